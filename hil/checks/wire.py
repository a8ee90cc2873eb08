"""Judge the server's leases, and the packets seen after it was switched on.

A capture host on an ordinary switch port hears the server's broadcasts, and not the replies to
them. So no check fails for want of a reply.
"""

from collections.abc import Sequence

from hil.change import NicChange, Vif
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.model import Mac, WireEvent, WireKind
from hil.record import Blame, CheckResult, Outcome

DHCP_ASKING = (WireKind.DHCP_DISCOVER, WireKind.DHCP_REQUEST)
ADDRESS_CLAIMS = (WireKind.ARP_REQUEST, WireKind.ARP_REPLY, WireKind.ND_SOLICIT, WireKind.ND_ADVERT)
NO_WIRE = "there is no capture host (an inventory's wire)"
OUT_OF_EARSHOT = "the capture host does not hear the port's network"


def sent_by(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    """The packets that this MAC sent. A DHCP server's answer bears the client's MAC too."""
    kinds = (*DHCP_ASKING, *ADDRESS_CLAIMS, WireKind.DHCP6_SOLICIT, WireKind.DHCP6_REQUEST)
    return [e for e in events if e.mac == mac and e.kind in kinds and not e.probe]


def requests_from(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    """The operating system's DHCP requests. Firmware turns down offers that have no boot file."""
    return [e for e in sent_by(events, mac) if e.kind in DHCP_ASKING and not e.firmware]


def leases_to(events: Sequence[WireEvent], mac: Mac, firmware: bool = False) -> set[str]:
    """The addresses that were acknowledged to the system, or also to the card's firmware."""
    requests = sent_by(events, mac) if firmware else requests_from(events, mac)
    asked = {request.transaction for request in requests}
    acks = (e for e in events if (e.mac, e.kind) == (mac, WireKind.DHCP_ACK))
    return {ack.address for ack in acks if ack.address and ack.transaction in asked}


def captured(seen: Observed, change: NicChange) -> bool:
    """Whether the capture speaks for this NIC. The card's other ports may be on other networks."""
    if seen.events is None or not change.vif:
        return False
    return change.vif.on_wire or bool(sent_by(seen.events, change.port_mac))


def leasing(seen: Observed) -> list[NicChange]:
    """The NICs that get an address by DHCPv4, as far as is known."""
    return [change for change, vif in seen.vifs if _leases(seen, change, vif)]


def to_probe(seen: Observed) -> list[NicChange]:
    """The NICs whose old MAC the cloud's DHCP served."""
    served = leasing(seen)
    return [
        change
        for change, vif in seen.vifs
        if change.new and change.leads and (vif.dhcp_server or change in served)
    ]


def blame_for_silence(seen: Observed) -> Blame:
    """Say whose fault it is that the server does not answer."""
    if seen.console_blame:
        return Blame.GUEST
    lease = _judge_leases(seen)
    if lease and lease.blame:
        return lease.blame
    if seen.baseline.pins:
        return Blame.GUEST
    sent = (e for change in seen.changes for e in sent_by(seen.events or (), change.port_mac))
    started = any(not event.firmware for event in sent)
    return Blame.CLOUD if started or (lease and lease.outcome is Outcome.PASS) else Blame.LAB


def _leases(seen: Observed, change: NicChange, vif: Vif) -> bool:
    addresses = [address for address in change.addresses if ":" not in address]
    if not addresses:
        return False
    events = seen.events or ()
    if requests_from(events, change.port_mac) and vif.in_use is None:
        return vif.dhcp
    known = seen.addressing if vif.in_use is None else vif.in_use
    methods = {known[address] for address in addresses if address in known}
    if "dhcp" in methods:
        return True
    if "unknown" not in methods and (methods or vif.in_use is not None):
        return False
    # A capture that hears the server, but hears it answer without asking, shows a static address.
    unasked = sent_by(events, change.port_mac) and not requests_from(events, change.port_mac)
    return vif.dhcp and not (unasked and seen.answered_at)


def _why_no_lease(seen: Observed) -> str | None:
    if leasing(seen):
        return None
    if not seen.vifs:
        return "the card has no VIF"
    if all(":" in address for change, _ in seen.vifs for address in change.addresses):
        return "the port has no IPv4 address"
    if not any(vif.dhcp for _, vif in seen.vifs):
        return "the subnet has no DHCP"
    return "the server does not get its IPv4 address by DHCP"


def _judge_leases(seen: Observed) -> CheckResult | None:
    return worst(_judge_lease(seen, one) for one in leasing(seen)) if seen.checked else None


def _judge_lease(seen: Observed, change: NicChange) -> CheckResult:
    mac, events = change.port_mac, seen.events or ()
    addresses = [address for address in change.addresses.values() if ":" not in address]
    named = f"the new MAC {mac}" if change.new and change.leads else f"the unchanged MAC {mac}"
    if strange := leases_to(events, mac) - set(addresses):
        message = f"{named} was leased {min(strange)}, not {addresses[0]}"
        return DHCP_LEASE.failed(Blame.CLOUD, message)
    if leased := leases_to(events, mac, firmware=True).intersection(addresses):
        return DHCP_LEASE.passed(f"{named} was leased {', '.join(sorted(leased))}")
    if own := [address for address in addresses if seen.addressing.get(address) == "dhcp"]:
        return DHCP_LEASE.passed(f"the guest's own lease shows {', '.join(own)} for {named}")
    held = set(addresses) & {*seen.guest_addresses, *seen.pinged}
    if taken := held & _requested(requests_from(events, mac)):
        return DHCP_LEASE.passed(f"{named} was heard to take {min(taken)}, and has it")
    if any(seen.addressing.get(address) == "static" for address in held):
        return DHCP_LEASE.failed(Blame.GUEST, f"the guest holds no lease of {min(held)} for {mac}")
    if held and not requests_from(events, mac):
        if taken := held & _requested(sent_by(events, mac)):
            return DHCP_LEASE.passed(f"firmware with {named} took {min(taken)}, and has it")
        return DHCP_LEASE.skipped("neither a capture nor the guest could show the lease")
    return _judge_no_lease(seen, change, f"{named} got no lease")


def _requested(sent: Sequence[WireEvent]) -> set[str | None]:
    return {e.address for e in sent if e.kind is WireKind.DHCP_REQUEST}


def _judge_no_lease(seen: Observed, change: NicChange, missing: str) -> CheckResult:
    events = seen.events or ()
    if requests := requests_from(events, change.port_mac):
        return DHCP_LEASE.failed(Blame.CLOUD, f"{missing}: it asked {len(requests)} times in vain")
    others = sorted({e.mac for e in events if e.kind in DHCP_ASKING and not e.probe})
    asked = f"; these MACs did ask: {', '.join(others)}" if others else ""
    if not captured(seen, change):
        if seen.interfaces is not None:
            return DHCP_LEASE.failed(Blame.GUEST, f"{missing}: the guest does not have its address")
        unseen = f"neither a capture nor the guest showed a lease{asked}"
        return DHCP_LEASE.not_run(seen.wire_error or unseen)
    missing += ": it never asked"
    if pins := ", ".join(seen.baseline.pins):
        message = f"{missing}, and the guest is pinned to the old MAC in {pins}"
        return DHCP_LEASE.failed(Blame.GUEST, message)
    if seen.console_blame:
        return DHCP_LEASE.failed(Blame.GUEST, f"{missing}. {seen.console_blame}")
    if sent_by(events, change.port_mac):
        return DHCP_LEASE.failed(Blame.GUEST, f"{missing}, although its card was heard")
    return DHCP_LEASE.failed(
        Blame.LAB, f"{missing}. Check the card, its label and its cable{asked}"
    )


def _without_capture(check: Check, seen: Observed) -> CheckResult:
    return check.not_run(seen.wire_error) if seen.wire_error else check.skipped(NO_WIRE)


def _why_no_probe(seen: Observed) -> str | None:
    if to_probe(seen) or not any(change.new for change in seen.changes):
        return None
    return _why_no_lease(seen) or "the port has the MAC of its bond, which did not change"


def _judge_old_macs(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.events is None:
        return _without_capture(OLD_MAC_REFUSED, seen)
    if probed := [change for change in to_probe(seen) if change.old in seen.old_offers]:
        return worst(_judge_old_mac(seen, change) for change in probed)
    if any(vif.dhcp_server for _, vif in seen.vifs):
        return OLD_MAC_REFUSED.not_run("the old MAC was not seen to have left, so no probe had it")
    remedy = "" if seen.forges else ". Some DHCP servers answer only with wire.forge_macs"
    return OLD_MAC_REFUSED.skipped(
        f"no probe got an offer before the swap, so silence after it would prove nothing{remedy}"
    )


def _judge_old_mac(seen: Observed, change: NicChange) -> CheckResult:
    old = change.old
    if offered := seen.old_offers[old]:
        return OLD_MAC_REFUSED.failed(Blame.CLOUD, f"the old MAC {old} is still offered {offered}")
    leased = change in leasing(seen) and _judge_lease(seen, change).outcome is Outcome.PASS
    if change not in leasing(seen) and old not in seen.new_offers:
        return OLD_MAC_REFUSED.skipped(
            "the server takes no lease, and no probe could safely have the new MAC"
        )
    if not (leased or seen.new_offers.get(old)):
        return OLD_MAC_REFUSED.not_run("DHCP was not seen to answer the new MAC either")
    return OLD_MAC_REFUSED.passed(
        f"the old MAC {old} gets no offer. It got one before the swap, and the new MAC does now"
    )


def _judge_senders(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.events is None:
        return _without_capture(WIRE_MAC, seen)
    return worst(
        _judge_sender(seen, change.port_mac, address)
        for change, _ in seen.vifs
        if captured(seen, change)
        for address in change.addresses.values()
    ) or WIRE_MAC.skipped(OUT_OF_EARSHOT)


def _judge_sender(seen: Observed, mac: Mac, address: str) -> CheckResult:
    events = seen.events or ()
    claims = [e for e in events if e.kind in ADDRESS_CLAIMS and not e.probe]
    # Linux answers for any of its addresses on each of its ports.
    own = {one.port_mac for one in (*seen.changes, *seen.others)}
    if others := {claim.mac for claim in claims if claim.address == address} - own:
        return WIRE_MAC.failed(Blame.LAB, f"{address} is claimed by {', '.join(sorted(others))}")
    if not sent_by(events, mac):
        blame = Blame.GUEST if seen.baseline.pins or seen.console_blame else Blame.LAB
        return WIRE_MAC.failed(blame, f"no DHCP, ARP or ND packet came from {mac}")
    return WIRE_MAC.passed(f"the server sends from {mac}, and no other machine claims {address}")


DHCP_LEASE = Check("dhcp-lease", "dhcp", _why_no_lease, judge=_judge_leases, skippable=True)
OLD_MAC_REFUSED = Check(
    "old-mac-refused", "dhcp", _why_no_probe, judge=_judge_old_macs, skippable=True
)
WIRE_MAC = Check(
    "wire-mac",
    "nic-replacement",
    lambda seen: None if seen.vifs else "the card has no VIF",
    judge=_judge_senders,
    skippable=True,
)
CHECKS = (DHCP_LEASE, OLD_MAC_REFUSED, WIRE_MAC)
