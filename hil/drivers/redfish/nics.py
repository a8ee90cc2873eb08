"""Which of the interfaces that a BMC lists are the ports of the server's cards."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from hil.drivers.redfish.client import RedfishClient, Resource
from hil.drivers.redfish.identity import managers, own_chassis
from hil.errors import InputError
from hil.model import BmcAccess, Mac

# The host's end of the USB link to its BMC has one of these on a great many Supermicro boards.
USB_LINK_MACS = ("be:3a:f2:b6:05:9f", "b0:3a:f2:b6:05:9f")


def card_macs(client: RedfishClient, system: Resource) -> tuple[Mac, ...]:
    interfaces = client.members(system, "EthernetInterfaces")
    macs = [
        shown_mac(each) or usable_mac(each.at("PermanentMACAddress"))
        for each in interfaces
        if is_card(each)
    ]
    if not any(macs):
        # Lenovo's XCC may list a card under its chassis alone.
        macs = [mac for each in adapters(client, system) for mac in port_macs(client, each)]
    excluded = {None, *USB_LINK_MACS}
    with client.optional():
        excluded |= bmc_macs(client, system)
    return tuple(dict.fromkeys(mac for mac in macs if mac and mac not in excluded))


def is_card(interface: Resource) -> bool:
    return not (
        interface.at("EthernetInterfaceType") == "Virtual"
        or interface.at("Status", "State") == "Absent"
        or interface.links("Links", "HostInterface")
        or interface.path.rstrip("/").lower().endswith("/tomanager")
        or under_managers(interface.path, *interface.links())
    )


def shown_mac(interface: Resource) -> Mac | None:
    # iLO 4 spells it MacAddress.
    spellings = (("MACAddress",), ("MacAddress",), ("Ethernet", "MACAddress"))
    return next(filter(None, (usable_mac(interface.at(*keys)) for keys in spellings)), None)


def usable_mac(value: object) -> Mac | None:
    """None for a blank, for zeros, and for a Fibre Channel or InfiniBand address."""
    with contextlib.suppress(InputError):
        if isinstance(value, str) and (mac := Mac(value)).assignable:
            return mac
    return None


def bmc_macs(client: RedfishClient, system: Resource) -> set[Mac | None]:
    """A BMC may list its own interface under the system too."""
    return {
        shown_mac(interface)
        for manager in managers(system)
        for interface in client.members(client.get(manager), "EthernetInterfaces")
    }


def under_managers(*paths: str) -> bool:
    return any("managers" in unquote(path).lower().split("/") for path in paths)


def adapters(client: RedfishClient, system: Resource) -> Iterator[Resource]:
    for chassis in own_chassis(client, system):
        yield from client.members(chassis, "NetworkAdapters")


def port_macs(client: RedfishClient, adapter: Resource) -> Iterator[Mac | None]:
    for port in client.members(adapter, "Ports") or client.members(adapter, "NetworkPorts"):
        listed = port.items("Ethernet", "AssociatedMACAddresses")
        yield from map(usable_mac, listed or port.items("AssociatedNetworkAddresses"))


def read_cards(access: BmcAccess) -> dict[str, set[Mac]]:
    """Each card's MACs, by the label of its slot. Empty where the BMC does not tell."""
    cards: dict[str, set[Mac]] = {}
    with contextlib.closing(RedfishClient(access)) as client, client.optional():
        for adapter in adapters(client, client.system()):
            functions = map(shown_mac, client.members(adapter, "NetworkDeviceFunctions"))
            if macs := {mac for mac in (*functions, *port_macs(client, adapter)) if mac}:
                # Two adapters under one label must not become one card.
                label = _label(adapter)
                cards[adapter.path if label in cards else label] = macs
    return cards


def _label(adapter: Resource) -> str:
    places = [adapter, *(replace(adapter, body=one) for one in adapter.items("Controllers"))]
    labels = (place.at("Location", "PartLocation", "ServiceLabel") for place in places)
    return str(next(filter(None, labels), adapter.path.rstrip("/").rpartition("/")[2]))
