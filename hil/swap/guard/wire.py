"""Prove what the capture host hears, so that its silence afterwards means something."""

from collections.abc import Sequence

from hil.change import NicChange
from hil.checks import wire
from hil.clock import CLOCK
from hil.protocols import Observer
from hil.swap.guard.rules import Caution
from hil.swap.rig import Rig
from hil.swap.scenario import Scenario

PROBE_TIMEOUT = 1
# One unanswered probe could be a lost packet, as while a switch learns that the MAC has moved.
SILENT_PROBES = 2


def look(rig: Rig, scenario: Scenario, changes: Sequence[NicChange]) -> str:
    """Ask for the card's addresses, and send the DHCP probes that forge nothing."""
    access, observer = rig.node.wire, rig.clock.abandonable(rig.observer)
    assert access
    vifs = [(change, change.vif) for change in changes if change.vif]
    answering = [(change, vif) for change, vif in vifs if vif.answering or vif.in_use]
    for change, _ in answering:
        for address in change.addresses:
            observer.ask_for(address)
    for _ in rig.clock.attempts(PROBE_TIMEOUT, interval=0.02):
        events = observer.events()
        for change, vif in answering:
            vif.on_wire = bool(wire.sent_by(events, change.port_mac))
        if all(vif.on_wire for _, vif in answering):
            break
    for change, _ in () if access.forge_macs else vifs:
        if is_probed(scenario, change):
            any(try_control(observer, change, forge=False) for _ in range(SILENT_PROBES))
    if unheard := [change.name for change, vif in answering if not vif.on_wire]:
        raise Caution(
            f"the capture on {access.interface} does not hear {', '.join(unheard)} answer, "
            "so the guest's own lease and links are the evidence"
        )
    return f"capturing on {access.interface} works" + (", and hears the card" if answering else "")


def is_probed(scenario: Scenario, change: NicChange) -> bool:
    """Whether DHCP probes have anything to show for this NIC."""
    served = bool(change.vif and change.vif.dhcp and change.leads)
    return served and wire.OLD_MAC_REFUSED.name not in scenario.skip_checks


def try_control(observer: Observer, change: NicChange, forge: bool) -> str | None:
    """Probe for the old MAC while the cloud still has it, and note who offers its address."""
    assert change.vif
    start = CLOCK.monotonic()
    offer = observer.probe_dhcp(
        change.old, PROBE_TIMEOUT, forge, lambda event: event.address in change.addresses
    )
    if not offer:
        return None
    change.vif.on_wire, change.vif.dhcp_server = True, offer.server or "unnamed"
    change.vif.dhcp_delay = round(CLOCK.monotonic() - start, 1)
    return offer.address
