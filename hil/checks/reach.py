"""Judge whether a peer reaches the server, and for how long it did not."""

from dataclasses import replace

from hil.checks import results, wire
from hil.checks.guest import NO_ADDRESS
from hil.checks.observed import Observed
from hil.record import CheckResult, Outage


def outage_of(seen: Observed) -> Outage | None:
    if not (seen.last_ping and seen.answered_at):
        return None
    # The last lease, because the card's firmware may have taken one before the system did.
    leases = [
        lease.time
        for change, _ in seen.vifs[:1]
        for lease in wire.leases_to(seen.events or (), change.port_mac)
        if lease.time <= seen.answered_at
    ]
    stale = seen.answered_at - leases[-1] if leases and not seen.flushed else None
    return Outage(seen.last_ping, seen.answered_at, stale)


def _judge_ping(seen: Observed) -> CheckResult | None:
    if not seen.checked:
        return None
    if seen.silent:
        message = ". ".join(filter(None, ["; ".join(seen.silent.values()), seen.console_blame]))
        return results.PING.failed(wire.blame_for_silence(seen), message)
    addresses = seen.pinged_addresses()
    verb = "answers" if len(addresses) == 1 else "answer"
    return results.PING.passed(f"{', '.join(addresses)} {verb} ping")


def _judge_outage(seen: Observed) -> CheckResult | None:
    if not (seen.checked and (outage := outage_of(seen))):
        return None
    message = f"a peer was cut off for {outage.seconds:.1f} s"
    if outage.stale_arp_seconds is not None:
        message += f", {outage.stale_arp_seconds:.1f} s of it after the server had its lease"
    if seen.announced_by and any(change.leads for change in seen.changes):
        message += f". The harness announced the new MAC {seen.announced_by}"
        if seen.events is not None and not _cloud_announced(seen):
            message += "; until then the cloud had not (no-gratuitous-arp)"
    return results.OUTAGE.passed(message)


def _cloud_announced(seen: Observed) -> bool:
    macs = {change.port_mac for change in seen.changes}
    return any(
        event.kind.startswith("arp") and event.address == event.target and not event.probe
        for event in seen.events or ()
        if event.mac in macs
    )


def _why_no_outage(seen: Observed) -> str | None:
    return None if seen.answered_before else "the server was not seen working before the swap"


CHECKS = (
    replace(
        results.PING,
        applies=lambda seen: None if seen.address else NO_ADDRESS,
        vital=True,
        judge=_judge_ping,
    ),
    replace(results.OUTAGE, applies=_why_no_outage, judge=_judge_outage),
)
