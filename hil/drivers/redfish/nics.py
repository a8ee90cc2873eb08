"""Find the ports of a server's cards, wherever its Redfish BMC lists them."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import unquote

from hil.drivers.redfish.client import RedfishClient, Resource
from hil.drivers.redfish.identity import managers, own_chassis
from hil.errors import InputError
from hil.model import Mac

# The host's end of the USB link to its BMC has one of these on a great many Supermicro boards.
USB_LINK_MACS = (Mac("be:3a:f2:b6:05:9f"), Mac("b0:3a:f2:b6:05:9f"))
USB_LINK_ID = re.compile(r"tomanager|usb\d*", re.IGNORECASE)
# iLO 5 and iLO 4 list adapters in a form of their own, with the ports inside.
MAKERS_LINKS = (("Oem", "Hpe", "Links"), ("Oem", "Hp", "Links"))
PORT_LISTS = ("Ports", "NetworkPorts", "NetworkDeviceFunctions")
# How a BMC says that it has no such list, or none for this account.
NOT_LISTED = (400, 403, 404, 405, 501)


def card_macs(client: RedfishClient, system: Resource) -> tuple[Mac, ...]:
    """Return the MACs of the system's interfaces and then of its adapters, each in port order.

    A list that is busy raises, because a part of the MACs would say that a card is missing.
    """
    interfaces = _in_order(client.members(system, "EthernetInterfaces"))
    macs = [shown_mac(each) or _permanent_mac(each) for each in interfaces if is_card(each)]
    # An adapter may go on showing the address that the firmware has replaced.
    replaced = {_permanent_mac(each) for each in interfaces} - set(macs)
    for adapter in _adapters(client, system):
        macs += [mac for mac in _adapter_macs(client, adapter) if mac not in replaced]
    excluded = _no_cards(client, system, interfaces)
    return tuple(dict.fromkeys(mac for mac in macs if mac and mac not in excluded))


def read_cards(client: RedfishClient, system: Resource) -> dict[str, set[Mac]]:
    """Return the MACs of each network adapter, by the label of its slot."""
    cards: dict[str, set[Mac]] = {}
    excluded = _no_cards(client, system, client.members(system, "EthernetInterfaces"))
    for adapter in _adapters(client, system):
        macs = set(_adapter_macs(client, adapter)) - excluded
        # iLO lists an adapter in two places.
        if macs.difference(*cards.values()):
            # Two adapters under one label must not become one card.
            label = _label(adapter)
            cards[adapter.path if label in cards else label] = macs
    return cards


def is_card(interface: Resource) -> bool:
    """Whether an EthernetInterface is a port of a card that is fitted."""
    return not (
        interface.at("EthernetInterfaceType") == "Virtual"
        or interface.at("Status", "State") == "Absent"
        or is_usb_link(interface)
        or under_managers(interface.path, *interface.links())
    )


def is_usb_link(interface: Resource) -> bool:
    """Whether an EthernetInterface shows by itself that it is the host's link to its BMC."""
    return bool(
        interface.links("Links", "HostInterface")
        or USB_LINK_ID.fullmatch(_id(interface))
        or shown_mac(interface) in USB_LINK_MACS
    )


def under_managers(*paths: str) -> bool:
    return any("managers" in unquote(path).lower().split("/") for path in paths)


def shown_mac(interface: Resource) -> Mac | None:
    """Return the present MAC of an interface or a device function, unless it is left blank."""
    # iLO 4 spells it MacAddress.
    spellings = (("MACAddress",), ("MacAddress",), ("Ethernet", "MACAddress"))
    return next(filter(None, (_usable_mac(interface.at(*keys)) for keys in spellings)), None)


def bmc_macs(client: RedfishClient, system: Resource) -> set[Mac | None]:
    """Return the MACs of the BMC and of the host's link to it. It may list them as the system's."""
    found = []
    for manager in map(client.get, managers(system)):
        found += client.members(manager, "EthernetInterfaces")
        for link in _listed(client, manager, "HostInterfaces"):
            # A link to all of the system's interfaces says nothing about any of them.
            if link.links("HostEthernetInterfaces") != system.links("EthernetInterfaces"):
                found += _listed(client, link, "HostEthernetInterfaces")
    return set(map(shown_mac, found))


def _no_cards(
    client: RedfishClient, system: Resource, interfaces: Iterable[Resource]
) -> set[Mac | None]:
    macs = {*USB_LINK_MACS, *(shown_mac(each) for each in interfaces if is_usb_link(each))}
    with client.optional():
        macs |= bmc_macs(client, system)
    return macs


def _adapters(client: RedfishClient, system: Resource) -> list[Resource]:
    makers = [replace(system, body=system.at(*keys) or {}) for keys in MAKERS_LINKS]
    adapters = {
        adapter.path.rstrip("/"): adapter
        for owner in (*own_chassis(client, system), system, *makers)
        for adapter in _listed(client, owner, "NetworkAdapters")
    }
    # In a chassis that systems share, only these links tell which adapters are this one's.
    for interface in _listed(client, system, "NetworkInterfaces"):
        paths = interface.links("Links", "NetworkAdapter")
        if not paths or paths[0].rstrip("/") not in adapters:
            adapters[interface.path] = interface
            # Its own lists are the system's share of the adapter, if it has any.
            if paths and not any(map(interface.links, PORT_LISTS)):
                with client.optional(worth_waiting_for=True):
                    adapters[interface.path] = client.get(paths[0])
    return [each for each in adapters.values() if each.at("Status", "State") != "Absent"]


def _adapter_macs(client: RedfishClient, adapter: Resource) -> Iterator[Mac]:
    functions = [
        function
        for function in _listed(client, adapter, "NetworkDeviceFunctions")
        if function.at("DeviceEnabled") is not False
        and function.at("NetDevFuncType") in (None, "Ethernet")
    ]
    present = [shown_mac(each) or _permanent_mac(each) for each in functions]
    replaced = set(map(_permanent_mac, functions)) - set(present)
    macs: list[Mac | None] = []
    for port in _listed(client, adapter, "Ports") or _listed(client, adapter, "NetworkPorts"):
        listed = port.items("Ethernet", "AssociatedMACAddresses")
        macs += map(_usable_mac, listed or port.items("AssociatedNetworkAddresses"))
    macs += (shown_mac(replace(adapter, body=port)) for port in adapter.items("PhysicalPorts"))
    return (mac for mac in (*present, *macs) if mac and mac not in replaced)


def _listed(client: RedfishClient, owner: Resource, collection: str) -> list[Resource]:
    return _in_order(client.each_member(owner, collection, skip=NOT_LISTED))


def _in_order(members: Iterable[Resource]) -> list[Resource]:
    """Sort by id, with port 2 before port 10. Redfish promises no order of its own."""

    def position(member: Resource) -> str:
        # An id that is the MAC says nothing about the port, so those stay as they are listed.
        if _usable_mac(_id(member)):
            return ""
        return re.sub(r"\d+", lambda number: number[0].zfill(9), _id(member))

    return sorted(members, key=position)


def _id(resource: Resource) -> str:
    return unquote(resource.path).rstrip("/").rpartition("/")[2]


def _label(adapter: Resource) -> str:
    places = [adapter, *(replace(adapter, body=one) for one in adapter.items("Controllers"))]
    labels = (place.at("Location", "PartLocation", "ServiceLabel") for place in places)
    return str(next(filter(None, labels), _id(adapter)))


def _permanent_mac(interface: Resource) -> Mac | None:
    key = "PermanentMACAddress"
    return _usable_mac(interface.at(key) or interface.at("Ethernet", key))


def _usable_mac(value: object) -> Mac | None:
    """Return the MAC, or None for a blank, zeros, or a Fibre Channel or InfiniBand address."""
    with contextlib.suppress(InputError):
        if isinstance(value, str) and (mac := Mac(value)).assignable:
            return mac
    return None
