"""Judge the server's leases, and the packets seen after it was switched on."""

from collections.abc import Sequence
from dataclasses import replace

from hil.change import NicChange, Vif
from hil.checks import results
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.model import Mac, WireEvent
from hil.record import Blame, CheckResult, Outcome

DHCP_ASKING = ("dhcp-discover", "dhcp-request")
ADDRESS_CLAIMS = ("arp-request", "arp-reply", "nd-solicit", "nd-advert")
NO_WIRE = "the inventory names no wire to capture on"


def requests_from(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    return [e for e in events if e.mac == mac and e.kind in DHCP_ASKING and not e.probe]


def sent_by(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    """A DHCP server's answer bears the client's MAC too, and shows nothing of the client."""
    kinds = (*DHCP_ASKING, *ADDRESS_CLAIMS, "dhcp6-solicit", "dhcp6-request")
    return [e for e in events if e.mac == mac and e.kind in kinds and not e.probe]


def leases_to(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    """Acknowledgements that answer a request which the server itself made."""
    asked = {request.transaction for request in requests_from(events, mac)}
    return [e for e in events if e.mac == mac and e.kind == "dhcp-ack" and e.transaction in asked]


def dhcp_lease(
    events: Sequence[WireEvent],
    mac: Mac,
    addresses: Sequence[str],
    pins: Sequence[str],
    *,
    is_new: bool = True,
) -> CheckResult:
    """`pins` says where the guest's configuration named the old MAC."""
    check, named = results.DHCP_LEASE, _named(mac, is_new)
    leased = {lease.address for lease in leases_to(events, mac)}
    if strange := leased - set(addresses):
        return check.failed(
            Blame.CLOUD,
            f"{named} was leased {min(map(str, strange))}, not {addresses[0]}",
        )
    if leased:
        return check.passed(f"{named} was leased {', '.join(sorted(map(str, leased)))}")
    missing = f"{named} got no lease"
    if requests := requests_from(events, mac):
        return check.failed(Blame.CLOUD, f"{missing}: it asked {len(requests)} times in vain")
    if pins:
        return check.failed(
            Blame.GUEST,
            f"{missing}: it never asked, and the guest is pinned to the old MAC in "
            + ", ".join(pins),
        )
    others = sorted({e.mac for e in events if e.kind in DHCP_ASKING and not e.probe})
    asked = f"; these MACs did ask: {', '.join(others)}" if others else ""
    return check.failed(
        Blame.LAB, f"{missing}: it never asked. Check the card, its label and its cable{asked}"
    )


def _named(mac: Mac, is_new: bool) -> str:
    return f"the new MAC {mac}" if is_new else f"the bond's unchanged MAC {mac}"


def old_mac_refused(old: Mac, offered: str | None, control: str | None) -> CheckResult:
    """`control` is what the same probe was offered as the new MAC."""
    check = results.OLD_MAC_REFUSED
    if offered:
        return check.failed(Blame.CLOUD, f"the old MAC {old} is still offered {offered}")
    if not control:
        return check.not_run("the probe got no offer as the new MAC either, so silence is no proof")
    return check.passed(f"the old MAC {old} gets no offer; the same probe as the new MAC does")


def wire_mac(events: Sequence[WireEvent], mac: Mac, address: str) -> CheckResult:
    check = results.WIRE_MAC
    claims = [e for e in events if e.kind in ADDRESS_CLAIMS and not e.probe]
    claimants = {claim.mac for claim in claims if claim.address == address}
    if others := claimants - {mac}:
        return check.failed(Blame.LAB, f"{address} is claimed by {', '.join(sorted(others))}")
    if not sent_by(events, mac):
        return check.failed(Blame.LAB, f"no DHCP, ARP or ND packet came from {mac}")
    return check.passed(f"the server sends from {mac}, and no other MAC claims {address}")


def captured(seen: Observed, change: NicChange) -> bool:
    """Whether the capture speaks for this NIC. The card's other ports may be on other networks."""
    if seen.events is None or not change.vif:
        return False
    first = change is seen.vifs[0][0]
    return first or change.vif.on_wire or bool(sent_by(seen.events, change.port_mac))


def leasing(seen: Observed) -> list[NicChange]:
    """The NICs that get an address by DHCPv4, as far as is known."""
    return [change for change, vif in seen.vifs if _leases(seen, change, vif)]


def _leases(seen: Observed, change: NicChange, vif: Vif) -> bool:
    addresses = [address for address in change.addresses if ":" not in address]
    if not addresses:
        return False
    if requests_from(seen.events or (), change.port_mac) and vif.in_use is None:
        return vif.dhcp
    known = seen.addressing if vif.in_use is None else vif.in_use
    methods = {known[address] for address in addresses if address in known}
    if "dhcp" in methods:
        return True
    if "unknown" not in methods and (methods or vif.in_use is not None):
        return False
    # A capture that hears the server, but hears it answer without asking, shows a static address.
    events = seen.events or ()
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


def _without_capture(check: Check, seen: Observed) -> CheckResult:
    return check.not_run(seen.wire_error) if seen.wire_error else check.skipped(NO_WIRE)


def _judge_leases(seen: Observed) -> CheckResult | None:
    return worst(_judge_lease(seen, one) for one in leasing(seen)) if seen.checked else None


def _judge_lease(seen: Observed, change: NicChange) -> CheckResult:
    check, mac, addresses = results.DHCP_LEASE, change.port_mac, list(change.addresses.values())
    if seen.wire_error:
        return check.not_run(seen.wire_error)
    events = seen.events or ()
    # A server that was not restarted may have had its lease before the capture began.
    if captured(seen, change) and (seen.restarted or leases_to(events, mac)):
        result = dhcp_lease(events, mac, addresses, seen.pins, is_new=change.leads)
        if result.blame is Blame.LAB and seen.console_blame:
            cause = (
                f"{_named(mac, change.leads)} got no lease: it never asked. {seen.console_blame}"
            )
            return check.failed(Blame.GUEST, cause)
        return result
    if seen.interfaces is None:
        unseen = "neither a capture nor the guest could show the lease"
        return check.skipped(unseen) if seen.answered_at else check.not_run(unseen)
    methods = {ip: seen.addressing.get(ip) for ip in addresses if ":" not in ip}
    if leased := [address for address, method in methods.items() if method == "dhcp"]:
        return check.passed(
            f"the guest's own lease shows {', '.join(leased)} for {mac}; no capture saw it"
        )
    if "unknown" in methods.values():
        return check.skipped("no capture saw the lease, and the guest does not show one")
    return check.failed(Blame.GUEST, f"the guest holds no lease of {addresses[0]} for {mac}")


def to_probe(seen: Observed) -> list[NicChange]:
    """The NICs whose old MAC the cloud's DHCP served."""
    served = leasing(seen)
    return [one for one, vif in seen.vifs if one.leads and (vif.on_wire or one in served)]


def _why_no_probe(seen: Observed) -> str | None:
    if to_probe(seen):
        return None
    return _why_no_lease(seen) or "the port has the MAC of its bond, which did not change"


def _judge_old_macs(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.events is None:
        return _without_capture(results.OLD_MAC_REFUSED, seen)
    probed = [change for change in to_probe(seen) if change.old in seen.offers]
    return worst(
        old_mac_refused(change.old, *seen.offers[change.old]) for change in probed
    ) or results.OLD_MAC_REFUSED.skipped("the capture host is not on the port's network")


def _judge_senders(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.events is None:
        return _without_capture(results.WIRE_MAC, seen)
    return worst(
        _judge_sender(seen, seen.events, change.port_mac, address)
        for change, _ in seen.vifs
        if captured(seen, change)
        for address in change.addresses.values()
    )


def _judge_sender(
    seen: Observed, events: Sequence[WireEvent], mac: Mac, address: str
) -> CheckResult:
    result = wire_mac(events, mac, address)
    held_back = (seen.pins or seen.console_blame) and not sent_by(events, mac)
    return replace(result, blame=Blame.GUEST) if held_back else result


def blame_for_silence(seen: Observed) -> Blame:
    """Whose fault it is that the server does not answer."""
    if seen.console_blame:
        return Blame.GUEST
    lease = _judge_leases(seen)
    if lease and lease.blame:
        return lease.blame
    if seen.pins:
        return Blame.GUEST
    heard = any(sent_by(seen.events or (), change.port_mac) for change in seen.changes)
    return Blame.CLOUD if heard or (lease and lease.outcome is Outcome.PASS) else Blame.LAB


CHECKS = (
    replace(results.DHCP_LEASE, applies=_why_no_lease, judge=_judge_leases, skippable=True),
    replace(results.OLD_MAC_REFUSED, applies=_why_no_probe, judge=_judge_old_macs, skippable=True),
    replace(
        results.WIRE_MAC,
        applies=lambda seen: None if seen.vifs else "the card has no VIF",
        judge=_judge_senders,
        skippable=True,
    ),
)
