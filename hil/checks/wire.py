"""Judge the packets seen after the server was switched on."""

from collections.abc import Sequence

from hil.checks import results
from hil.model import Mac, WireEvent
from hil.record import Blame, CheckResult

DHCP_ASKING = ("dhcp-discover", "dhcp-request")
ADDRESS_CLAIMS = ("arp-request", "arp-reply")


def requests_from(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    return [e for e in events if e.mac == mac and e.kind in DHCP_ASKING and not e.probe]


def leases_to(events: Sequence[WireEvent], mac: Mac) -> list[WireEvent]:
    """Acknowledgements that answer a request which the server itself made."""
    asked = {request.transaction for request in requests_from(events, mac)}
    return [e for e in events if e.mac == mac and e.kind == "dhcp-ack" and e.transaction in asked]


def dhcp_lease(
    events: Sequence[WireEvent], mac: Mac, addresses: Sequence[str], pins: Sequence[str]
) -> CheckResult:
    """`pins` says where the guest's configuration named the old MAC."""
    check = results.DHCP_LEASE
    leased = {lease.address for lease in leases_to(events, mac)}
    if strange := leased - set(addresses):
        return check.failed(
            Blame.CLOUD,
            f"the new MAC {mac} was leased {min(map(str, strange))}, not {addresses[0]}",
        )
    if leased:
        return check.passed(f"the new MAC {mac} was leased {', '.join(sorted(map(str, leased)))}")
    missing = f"the new MAC {mac} got no lease"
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
    claimants = {e.mac for e in events if e.kind in ADDRESS_CLAIMS and e.address == address}
    if others := claimants - {mac}:
        return check.failed(Blame.LAB, f"{address} is claimed by {', '.join(sorted(others))}")
    if not claimants and not requests_from(events, mac):
        return check.failed(Blame.LAB, f"no DHCP or ARP packet came from {mac}")
    return check.passed(f"the server sends from {mac}, and no other MAC claims {address}")
