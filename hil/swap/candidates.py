"""Find the MACs of a card whose label nobody has read. It only looks."""

import contextlib
from collections.abc import Collection, Mapping, Sequence

from hil.checks import wire
from hil.errors import InputError, ShellError, WireError
from hil.model import Mac, Power
from hil.swap.guard import rules
from hil.swap.rig import Rig

_LISTENING = 30


def find(rig: Rig, card: Mapping[str, Mac], listed_before: Sequence[Mac] = ()) -> dict[str, Mac]:
    """Give each NIC's new MAC if the BMC leaves no doubt, or else raise with the candidates.

    `card` has the old MACs. `listed_before` is what the BMC listed with the old card in.
    """
    rules.same_bmc(rig)
    node = rig.cloud.node(rig.node.ironic_node or rig.node.name)
    enrolled = {Mac(port.mac) for port in rig.cloud.ironic_ports(node.uuid)}
    known = {*enrolled, *card.values(), *listed_before}
    known |= {nic.mac for nic in rig.node.nics}
    inspected = _macs_of(rig.cloud.inspection(node.uuid))
    # An inspection that saw the old card shows which other NICs were there all along.
    if not inspected.isdisjoint(card.values()):
        known |= inspected
    listed = rig.ask_bmc(lambda bmc: bmc.host_macs())
    arrived = [mac for mac in listed if mac not in known]
    still = [mac for mac in card.values() if mac in listed]
    if len(arrived) == len(card) and not still:
        return dict(zip(card, arrived, strict=True))
    shown = {
        "its BMC lists": arrived,
        "Ironic's inspection found": sorted(inspected - known),
        "these ask for a lease on the wire": _asking(rig, known, len(card)),
    }
    found = [f"{source} {', '.join(macs)}" for source, macs in shown.items() if macs]
    raise InputError(
        f"{_doubt(listed, still, arrived, len(card))}. "
        + (f"The candidates: {'; '.join(found)}. " if found else "Nothing shows a candidate. ")
        + "Nothing was written. Compare with the card's label, and give --mac"
    )


def _doubt(listed: Sequence[Mac], still: Sequence[Mac], arrived: Sequence[Mac], ports: int) -> str:
    if not listed:
        return "no BMC lists the server's MACs"
    if still:
        return f"its BMC still lists {', '.join(still)}, as many do until the server has started"
    return f"its BMC lists {len(arrived)} unknown MAC(s), for a card with {ports} port(s)"


def _macs_of(inspection: Mapping[str, Sequence[Mapping[str, str]]]) -> set[Mac]:
    macs = set()
    for interface in inspection.get("interfaces") or ():
        with contextlib.suppress(InputError):  # InfiniBand has longer addresses.
            macs.add(Mac(interface.get("mac_address", "")))
    return macs


def _asking(rig: Rig, known: Collection[Mac], wanted: int) -> list[Mac]:
    """Listen for DHCP requests from MACs that no node has. They may be any server's."""
    if not rig.node.wire or rig.ask_bmc(lambda bmc: bmc.power()) is Power.OFF:
        return []
    is_free: dict[Mac, bool] = {}
    with contextlib.suppress(WireError, ShellError):
        observer = rig.observer()
        for _ in rig.clock.attempts(_LISTENING, what="an unknown MAC to ask for a lease"):
            events = observer.events()
            for mac in {one.mac for one in events if one.kind in wire.DHCP_ASKING} - is_free.keys():
                is_free[mac] = mac not in known and not rig.cloud.holders(mac, "")
            if sum(is_free.values()) >= wanted:
                break
    return sorted(mac for mac, free in is_free.items() if free)
