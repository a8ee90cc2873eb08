"""Judge whether the server answers, and for how long it did not."""

from hil.checks import wire
from hil.checks.guest import NO_ADDRESS
from hil.checks.observed import Observed
from hil.checks.results import Check
from hil.model import WireKind
from hil.record import CheckResult, Outage

# On an ordinary switch port, the request is all that a capture hears of a lease.
_END_OF_DHCP = (WireKind.DHCP_REQUEST, WireKind.DHCP_ACK)


def outage_of(seen: Observed) -> Outage | None:
    """Measure from the last answer before the swap to the first one after it."""
    # Between two commands of one run, the system's clock may have been set back.
    if not (seen.last_ping and seen.answered_at and seen.last_ping <= seen.answered_at):
        return None
    macs = [change.port_mac for change, _ in seen.vifs if seen.address in change.addresses.values()]
    # The last lease, because the card's firmware may have taken one before the system did.
    leases = [
        event.time
        for event in seen.events or ()
        if event.mac in macs and event.kind in _END_OF_DHCP
        if seen.last_ping <= event.time <= seen.answered_at
    ]
    stale = seen.answered_at - leases[-1] if leases and not seen.flushed else None
    return Outage(seen.last_ping, seen.answered_at, stale)


def _judge_answer(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    waited = "; ".join(seen.silent.values())
    if not seen.answered_at and (not seen.address or seen.unseen_accepted):
        return PING.not_run(f"nothing showed that the server works: {waited or NO_ADDRESS}")
    if seen.silent:
        message = ". ".join(filter(None, [waited, seen.console_blame]))
        return PING.failed(wire.blame_for_silence(seen), message)
    if not seen.pinged:
        return PING.passed("the server answers SSH, which stands in for ping")
    verb = "answers" if len(seen.pinged) == 1 else "answer"
    return PING.passed(f"{', '.join(seen.pinged)} {verb} ping")


def _judge_outage(seen: Observed) -> CheckResult | None:
    if not (seen.checked and seen.answered_at):
        return None
    if not (outage := outage_of(seen)):
        return OUTAGE.skipped("its beginning is not known")
    message = f"a peer was cut off for {outage.seconds:.1f} s"
    if outage.stale_arp_seconds is not None:
        message += f", {outage.stale_arp_seconds:.1f} s of it after the server had its lease"
    if seen.announced_by and any(change.leads for change in seen.changes):
        message += f". The harness announced the new MAC {seen.announced_by}"
        if seen.events is not None and not _cloud_announced(seen):
            message += "; until then the cloud had not (no-gratuitous-arp)"
    return OUTAGE.passed(message)


def _cloud_announced(seen: Observed) -> bool:
    macs = {change.port_mac for change in seen.changes}
    return any(
        event.kind.startswith("arp") and event.address == event.target and not event.probe
        for event in seen.events or ()
        if event.mac in macs
    )


def _why_no_answer(seen: Observed) -> str | None:
    return None if seen.address or seen.baseline.deployed else "the node has no system to answer"


def _why_no_outage(seen: Observed) -> str | None:
    return None if seen.baseline.answered else "the server was not seen working before the swap"


PING = Check("ping", "nic-replacement", _why_no_answer, vital=True, judge=_judge_answer)
OUTAGE = Check("outage", "nic-replacement", _why_no_outage, judge=_judge_outage)
CHECKS = (PING, OUTAGE)
