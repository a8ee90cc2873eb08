"""Which of a server's ports share a card, as its Redfish BMC lists its network adapters."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from hil.drivers._redfish_identity import own_chassis
from hil.drivers._redfish_interfaces import shown_mac, usable_mac
from hil.drivers.redfish_client import RedfishClient, Resource
from hil.model import BmcAccess, Mac


def read_cards(access: BmcAccess) -> dict[str, set[Mac]]:
    """Each card's MACs, by the label of its slot. Empty where the BMC does not tell."""
    cards: dict[str, set[Mac]] = {}
    with contextlib.closing(RedfishClient(access)) as client, client.optional():
        for chassis in own_chassis(client, client.system()):
            for adapter in client.members(chassis, "NetworkAdapters"):
                if macs := set(filter(None, _macs(client, adapter))):
                    # Two adapters under one label must not become one card.
                    label = _label(adapter)
                    cards[adapter.path if label in cards else label] = macs
    return cards


def _label(adapter: Resource) -> str:
    places = [adapter, *(replace(adapter, body=one) for one in adapter.items("Controllers"))]
    labels = (place.at("Location", "PartLocation", "ServiceLabel") for place in places)
    return str(next(filter(None, labels), adapter.path.rstrip("/").rpartition("/")[2]))


def _macs(client: RedfishClient, adapter: Resource) -> Iterator[Mac | None]:
    yield from map(shown_mac, client.members(adapter, "NetworkDeviceFunctions"))
    for port in client.members(adapter, "Ports") or client.members(adapter, "NetworkPorts"):
        listed = port.items("Ethernet", "AssociatedMACAddresses")
        yield from map(usable_mac, listed or port.items("AssociatedNetworkAddresses"))
