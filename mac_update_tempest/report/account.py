"""What a swap's record comes to in words. The terminal, the HTML and JUnit all print these."""

from collections.abc import Iterator

from hil.model import Fidelity
from hil.record import OUTSIDE_WITNESSES, Blame, ChangeRecord, CheckResult, Outcome, SwapRecord

REFUSED = "refused: "  # how the error of a refused run begins
UNTOUCHED = "untouched"
_WITNESSES = {"guest": "the operating system", "wire": "a packet capture", "bmc": "the BMC"}
_CAUSES = {
    Blame.CLOUD: "the cloud",
    Blame.GUEST: "the server's operating system",
    Blame.LAB: "the hardware or its set-up",
}


def changes(swap: SwapRecord) -> list[ChangeRecord]:
    """Every NIC of the card. A record of version 1 has one, and does not name it."""
    if swap.changes:
        return swap.changes
    saw = [name for name, seen in swap.after.items() if seen.mac and seen.mac == swap.new_mac]
    witnesses = [name for name in OUTSIDE_WITNESSES if name in saw]
    return [ChangeRecord("", swap.old_mac, swap.new_mac, witnesses)]


def was_refused(swap: SwapRecord) -> bool:
    return (swap.error or "").startswith(REFUSED) and swap.node_state == UNTOUCHED


def checks_reached(swap: SwapRecord) -> list[CheckResult]:
    """The checks, without those that a run which was stopped never came to."""
    stopped = swap.error or swap.interrupted
    return [one for one in swap.checks if not (stopped and one.outcome is Outcome.NOT_RUN)]


def title(swap: SwapRecord) -> str:
    return f"{'Adoption' if swap.procedure == 'adopt' else 'Swap'} on {swap.node}"


def method(swap: SwapRecord) -> str:
    if was_refused(swap):
        return "refused"
    fidelity = observed_fidelity(swap).value
    return fidelity if swap.procedure == "adopt" else f"{fidelity}, by {swap.swapper}"


def outcome(check: CheckResult) -> str:
    return "skipped" if check.skipped else check.outcome.value


def plain_outcome(swap: SwapRecord, check: CheckResult) -> str:
    """The outcome, for a reader who does not know what a deviation is."""
    if check.outcome is not Outcome.DEVIATION:
        return outcome(check)
    return "worked around" if check.deviation in swap.worked_around else "known defect"


def explain(check: CheckResult) -> str:
    return check.message + (f" (the cause is in {_CAUSES[check.blame]})" if check.blame else "")


def finding(swap: SwapRecord, check: CheckResult) -> str:
    """What the check found, and what the run did about it."""
    done = swap.worked_around.get(check.deviation or "")
    return f"{explain(check)}. Worked around: {done}" if done else explain(check)


def identifiers(swap: SwapRecord) -> list[tuple[str, str]]:
    """What other systems know the server and its ports by, each under a label."""
    known = [("Ironic node", swap.ironic_node), ("Instance", swap.instance)]
    if board := swap.board:
        known += [("Old serial", board.old_serial), ("New serial", board.new_serial)]
        known += [("Old system UUID", board.old_uuid), ("New system UUID", board.new_uuid)]
    for one in swap.changes:
        switch = ", ".join(f"{key} {value}" for key, value in one.switch_port.items())
        known += [
            (f"{one.nic}: Ironic port", one.ironic_port),
            (f"{one.nic}: port group", one.port_group),
            (f"{one.nic}: Neutron port", one.vif),
            (f"{one.nic}: switch port", switch),
        ]
    known += [(f"Firmware: {name}", version) for name, version in swap.firmware.items()]
    return [(label, value) for label, value in known if value]


def macs(change: ChangeRecord) -> str:
    return f"{change.old_mac or 'none'} -> {change.new_mac or 'none'}"


def evidence(change: ChangeRecord) -> str:
    """Who saw the new MAC in the server."""
    if change.removed:
        return "The new card lacks this port."
    if not change.new_mac:
        return "No new MAC was learnt."
    if not change.witnesses:
        return "Nothing outside the cloud's records showed it."
    *others, last = (_WITNESSES.get(name, name) for name in change.witnesses)
    seen = f"Seen by {', '.join(others)} and {last}." if others else f"Seen by {last}."
    if "guest" in change.witnesses and "wire" not in change.witnesses:
        return f"{seen} No packet capture showed it, so the evidence is the server's own."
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
    for reason in () if was_refused(swap) else swap.shortfalls:
        yield "no pass", reason
    if cap := fidelity_cap(swap):
        yield "fidelity", cap
    for name, done in swap.worked_around.items():
        yield "worked around", f"{name}: {done}"
    for warning in swap.warnings:
        yield "warning", warning


def lines(swap: SwapRecord) -> Iterator[str]:
    """The whole account as plain text."""
    yield f"{title(swap)}: {swap.verdict.value} ({method(swap)})"
    for one in changes(swap):
        yield f"  {one.nic or 'NIC'}: {macs(one)}. {evidence(one)}"
    yield from (f"  {label}: {text}" for label, text in remarks(swap))
    for check in swap.checks:
        if check.outcome is not Outcome.PASS:
            yield f"  {check.name}: {outcome(check)}: {check.message}"
    yield from (f"  {name} does not apply: {why}" for name, why in swap.inapplicable.items())
    yield f"  node: {swap.node_state}"
