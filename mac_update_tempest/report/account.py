"""What a swap's record comes to in words. The terminal, the HTML and JUnit all print these."""

from collections.abc import Iterator

from hil.model import Fidelity
from hil.record import OUTSIDE_WITNESSES, ChangeRecord, CheckResult, Outcome, SwapRecord

_WITNESSES = {"guest": "the guest", "wire": "the wire", "bmc": "the BMC"}


def changes(swap: SwapRecord) -> list[ChangeRecord]:
    """Every NIC of the card. A record of version 1 has one, and does not name it."""
    if swap.changes:
        return swap.changes
    saw = [name for name, seen in swap.after.items() if seen.mac and seen.mac == swap.new_mac]
    witnesses = [name for name in OUTSIDE_WITNESSES if name in saw]
    return [ChangeRecord("", swap.old_mac, swap.new_mac, witnesses)]


def title(swap: SwapRecord) -> str:
    return f"{'Adoption' if swap.procedure == 'adopt' else 'Swap'} on {swap.node}"


def method(swap: SwapRecord) -> str:
    return f"{observed_fidelity(swap).value}, by {swap.swapper}"


def outcome(check: CheckResult) -> str:
    return "skipped" if check.skipped else check.outcome.value


def evidence(change: ChangeRecord) -> str:
    """Who saw the new MAC in the server."""
    if not change.new_mac:
        return "No new MAC was learnt."
    if not change.witnesses:
        return "Nothing outside the cloud's records showed it."
    seen = f"Seen by {' and '.join(_WITNESSES.get(name, name) for name in change.witnesses)}."
    if "guest" in change.witnesses and "wire" not in change.witnesses:
        return f"{seen} No capture host saw it, so the evidence is the guest's own."
    return seen


def observed_fidelity(swap: SwapRecord) -> Fidelity:
    """What the swap counts as. In a record of version 1 the fidelity is only the swapper's word."""
    observed = swap.declared_fidelity and not swap.virtual_because
    return swap.fidelity if observed else Fidelity.VIRTUAL


def fidelity_cap(swap: SwapRecord) -> str | None:
    """Why the swap counts for less than its swapper declared."""
    declared, observed = swap.declared_fidelity or swap.fidelity, observed_fidelity(swap)
    if declared is observed:
        return None
    cause = swap.virtual_because or "its record does not show that the server is a physical one"
    return (
        f"The swapper declared {declared.value}, "
        f"but the swap counts as {observed.value}: {cause.rstrip('.')}."
    )


def remarks(swap: SwapRecord) -> Iterator[tuple[str, str]]:
    """What a reader must know beside the checks, each under a short label."""
    if swap.error:
        yield "stopped by", swap.error
    for reason in swap.shortfalls:
        yield "no pass", reason
    if cap := fidelity_cap(swap):
        yield "fidelity", cap
    for warning in swap.warnings:
        yield "warning", warning


def lines(swap: SwapRecord) -> Iterator[str]:
    """The whole account as plain text."""
    yield f"{title(swap)}: {swap.verdict.value} ({method(swap)})"
    for one in changes(swap):
        yield f"  {one.nic or 'NIC'}: {one.old_mac} -> {one.new_mac or 'none'}. {evidence(one)}"
    yield from (f"  {label}: {text}" for label, text in remarks(swap))
    for check in swap.checks:
        if check.outcome is not Outcome.PASS:
            yield f"  {check.name}: {outcome(check)}: {check.message}"
    yield from (f"  {name} does not apply: {why}" for name, why in swap.inapplicable.items())
    yield f"  node: {swap.node_state}"
