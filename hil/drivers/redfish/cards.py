"""Which of a server's ports share a card, as its Redfish BMC lists its network adapters."""

import contextlib
from dataclasses import replace

from hil.drivers.redfish.client import RedfishClient, Resource
from hil.drivers.redfish.interfaces import adapters, port_macs, shown_mac
from hil.model import BmcAccess, Mac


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
