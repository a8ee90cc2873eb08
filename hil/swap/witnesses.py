"""Which card is in the server, by what was seen of it. A witness wins over any statement."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from hil import guest
from hil.change import NicChange
from hil.checks import wire
from hil.checks.observed import Observed
from hil.guest.links import card_ports
from hil.model import Mac

# By NIC name, the MAC that it has. None if it is not the one that was stated, and not known.
Findings = dict[str, Mac | None]

_MOST_MACS_OF_A_CARD = 16


@dataclass(frozen=True)
class Contradiction:
    witness: str
    macs: Findings  # only where the run takes another MAC to be fitted
    shows: Sequence[Mac]  # the MACs that the witness shows, and that the run cannot place


def contradiction(seen: Observed, overruled_by: str | None = None) -> Contradiction | None:
    """Ask the best witness that has anything to say. None overrules a better one's earlier word."""
    nics = [*seen.changes, *seen.others]
    fitted = {nic.name: nic.fitted for nic in nics}
    for witness, testify in _WITNESSES.items():
        findings, shows = testify(seen)
        if wrong := {name: mac for name, mac in findings.items() if mac != fitted[name]}:
            return Contradiction(
                witness, wrong, [one for one in shows if one not in fitted.values()]
            )
        if witness == overruled_by or all(change.name in findings for change in seen.changes):
            break
    return None


def near_miss(typed: Mac, candidates: Collection[Mac]) -> Mac | None:
    """Find the one candidate that a slip in at most two octets would have made into `typed`."""
    near = [
        mac
        for mac in candidates
        if sum(a != b for a, b in zip(mac.split(":"), typed.split(":"), strict=True)) <= 2
    ]
    return near[0] if len(near) == 1 else None


def _by_guest(seen: Observed) -> tuple[Findings, Sequence[Mac]]:
    if seen.interfaces is None:
        return {}, ()
    listed, before = card_ports(seen.interfaces), seen.baseline.guest_macs
    ports = {port.own_mac: port for port in listed}
    nics = [*seen.changes, *seen.others]
    gone = [nic for nic in nics if nic.interface and nic.old not in ports]
    arrived = [port for mac, port in ports.items() if mac not in before]
    findings = _successors(gone, arrived) if before else without_a_baseline(seen.changes, listed)
    spoken_for = {*findings.values(), *(nic.fitted for nic in nics), *before}
    for change in seen.changes:
        if change.name in findings:
            continue
        anothers = {*findings.values(), *(nic.old for nic in nics if nic is not change and before)}
        if change.fitted in ports and change.fitted not in anothers:
            findings[change.name] = change.fitted
        elif change.bonded and len(ports) < len(listed):
            continue  # Its members all show the bond's MAC.
        elif change.old in ports:
            findings[change.name] = change.old
        elif change.new or change.interface:
            findings[change.name] = near_miss(change.fitted, ports.keys() - spoken_for)
    return findings, list(ports)


def _successors(gone: Sequence[NicChange], arrived: Sequence[guest.Interface]) -> Findings:
    """Pair each NIC that has left with the one that is on its cable now."""
    findings: Findings = {}
    for nic in gone:
        for port in arrived:
            # A name can follow a MAC, so it counts only where the socket is not known.
            if (port.place == nic.place) if nic.place else (port.name == nic.interface):
                findings[nic.name] = port.own_mac
    left = [nic for nic in gone if nic.name not in findings]
    free = [port for port in arrived if port.own_mac not in findings.values()]
    if len(left) == len(free):
        # In another slot, or with another driver, a card still has its ports in their order.
        left.sort(key=lambda nic: _in_order(nic.place or nic.interface or ""))
        free.sort(key=lambda port: _in_order(port.place or port.name))
        findings |= {nic.name: port.own_mac for nic, port in zip(left, free, strict=True)}
    return findings


def without_a_baseline(changes: Sequence[NicChange], found: Sequence[guest.Interface]) -> Findings:
    """Tell the stated MACs' ports apart with no look beforehand. Empty if nothing does that."""
    stated = {change.fitted for change in changes}
    ports = [port for port in card_ports(found) if port.own_mac in stated]
    if len(ports) != len(changes):
        return {}
    if {port.name for port in ports} == {change.name for change in changes}:
        return {port.name: port.own_mac for port in ports}
    # A maker numbers a card's MACs upwards from its first port.
    olds = sorted(changes, key=lambda change: change.old)
    lowest, highest = (int(one.old.replace(":", ""), 16) for one in (olds[0], olds[-1]))
    if highest - lowest >= _MOST_MACS_OF_A_CARD:
        return {}
    ports.sort(key=lambda port: _in_order(port.place or port.name))
    return {change.name: port.own_mac for change, port in zip(olds, ports, strict=True)}


def _in_order(name: str) -> str:
    # In a PCI address the numbers have a fixed width already.
    return name if ":" in name else re.sub(r"\d+", lambda number: number[0].zfill(8), name)


def _by_peer(seen: Observed) -> tuple[Findings, Sequence[Mac]]:
    """The neighbour table shows a MAC that answers, and not on which of the server's ports."""
    nics = [*seen.changes, *seen.others]
    known = {mac for nic in nics for mac in (nic.fitted, nic.port_mac)}
    findings: Findings = {}
    for address, mac in seen.neighbours.items():
        if mac in known:
            continue
        owners = [nic for nic in seen.changes if mac in (nic.old, nic.stated)]
        if owners:
            # A bond may have been told to keep its MAC, whichever cards its members are.
            findings |= {nic.name: mac for nic in owners if not nic.bonded}
        elif mac != seen.baseline.neighbour and not seen.unseen_accepted:
            # Whatever has taken the address might be another machine, so its MAC is not adopted.
            at_address = [nic for nic in seen.changes if address in nic.addresses.values()]
            findings |= {nic.name: None for nic in at_address if not nic.bonded}
    return findings, list(seen.neighbours.values())


def _by_wire(seen: Observed) -> tuple[Findings, Sequence[Mac]]:
    """The old card may be heard from another server by now, so the stated one counts first."""
    findings: Findings = {}
    for change in seen.changes:
        # A bond may keep the old MAC, and a standby NIC leaves the old one in the server.
        old = None if change.bonded or change.link else change.old
        candidates = filter(None, (change.new, change.stated, old))
        if heard := [mac for mac in candidates if wire.sent_by(seen.events or (), mac)]:
            findings[change.name] = heard[0]
    return findings, ()


def _by_bmc(seen: Observed) -> tuple[Findings, Sequence[Mac]]:
    """A BMC's list may be stale until the server has started, and may leave cards out."""
    listed, before = seen.bmc_macs, seen.baseline.bmc_macs
    nics = [*seen.changes, *seen.others]
    known = {mac for nic in nics for mac in (nic.old, nic.fitted, *nic.written)}
    unknown = [mac for mac in listed if mac not in known]
    absent = [one for one in seen.changes if one.fitted not in listed and one.old not in listed]
    arrived = [mac for mac in unknown if mac not in before]
    if all(change.old in before for change in absent) and len(absent) == len(arrived):
        absent.sort(key=lambda change: before.index(change.old))
        return {change.name: mac for change, mac in zip(absent, arrived, strict=True)}, listed
    slips = {change.name: near_miss(change.new, unknown) for change in absent if change.new}
    # With the old card seen in its list, a MAC that was there already is another card's.
    saw_old = any(change.old in before for change in seen.changes)
    return {n: mac for n, mac in slips.items() if mac and not (saw_old and mac in before)}, listed


# The best first.
_WITNESSES: dict[str, Callable[[Observed], tuple[Findings, Sequence[Mac]]]] = {
    "the guest": _by_guest,
    "the peer's neighbour table": _by_peer,
    "the wire": _by_wire,
    "the BMC": _by_bmc,
}
