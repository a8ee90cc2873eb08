"""What an operator needs to know of each server. A swap's page, summary and JUnit show this."""

import enum
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hil.record import ChangeRecord, Outcome, SwapRecord, Verdict
from mac_update_tempest.report import account
from mac_update_tempest.report.timeline import duration

GO_ON = "To go on with the servers that were not started, run the command again."


class State(str, enum.Enum):
    """How a server's run ended. Those that need a person come first."""

    HELD = "held"
    FAIL = "fail"
    REFUSED = "refused"
    INCOMPLETE = "incomplete"
    PASS = "pass"
    NOT_STARTED = "not started"


@dataclass(frozen=True)
class Port:
    name: str
    before: str  # a MAC, or a word where there is none to give
    now: str
    addresses: list[str]
    remark: str


@dataclass(frozen=True)
class Server:
    name: str
    state: State
    standing: str  # where it stands, as a sentence that follows its name
    swap: SwapRecord | None = None
    earlier: bool = False  # an earlier command made the swap
    ports: list[Port] = field(default_factory=list)
    outage: str | None = None
    problems: list[str] = field(default_factory=list)
    board: str | None = None
    next_step: str | None = None


def describe(
    swaps: Sequence[SwapRecord], earlier: Collection[str], unstarted: Mapping[str, str]
) -> list[Server]:
    """List the servers, with those first that need a person."""
    servers = [_swapped(swap, swap.run_id in earlier) for swap in swaps]
    servers += [
        Server(node, State.NOT_STARTED, f"was not started, because {cause}.")
        for node, cause in unstarted.items()
    ]
    return sorted(servers, key=lambda server: list(State).index(server.state))


def headline(servers: Sequence[Server]) -> str:
    if len(servers) == 1:
        return f"{servers[0].name} {servers[0].standing}"
    words = {State.PASS: "passed", State.FAIL: "failed"}
    tally = Counter(words.get(server.state, server.state.value) for server in servers)
    listed = ", ".join(f"{number} {word}" for word, number in tally.items())
    return f"{len(servers)} servers: {listed}." if servers else "No swap was run."


def outcome(servers: Sequence[Server], verdict: Verdict) -> State:
    """The word that heads the report: the state that all servers share, or else the verdict."""
    states = {server.state for server in servers}
    return states.pop() if len(states) == 1 else State(verdict.value)


def defects(swaps: Sequence[SwapRecord]) -> Iterator[str]:
    """One line for each known defect of OpenStack that the swaps met and got past."""
    for name in dict.fromkeys(name for swap in swaps for name in swap.worked_around):
        done = [swap.worked_around[name] for swap in swaps if name in swap.worked_around]
        where = f" on {len(done)} of {len(swaps)} servers" if swaps[1:] else ""
        how = f": {done[0].rstrip('.')}" if len(set(done)) == 1 else ""
        yield f"Worked around {name}{where}{how}."
    # The records of earlier releases do not say what was done about a defect.
    others = (
        check.deviation
        for swap in swaps
        for check in swap.checks
        if check.outcome is Outcome.DEVIATION and check.deviation not in swap.worked_around
    )
    yield from (f"Met OpenStack's known defect {name}." for name in dict.fromkeys(others))


def skipped(swaps: Sequence[SwapRecord]) -> list[str]:
    """The names of the checks that the inventory or the scenario ruled out."""
    checks = (check for swap in swaps for check in account.checks_reached(swap))
    return list(dict.fromkeys(check.name for check in checks if check.skipped))


def warnings(swaps: Sequence[SwapRecord]) -> list[str]:
    """Each warning once, with its servers' names unless it is about them all."""
    nodes: dict[str, list[str]] = {}
    for swap in swaps:
        for warning in dict.fromkeys(swap.warnings):
            nodes.setdefault(warning, []).append(swap.node)
    return [
        _sentence(text) if len(names) == len(swaps) else f"{', '.join(names)}: {_sentence(text)}"
        for text, names in nodes.items()
    ]


def _swapped(swap: SwapRecord, earlier: bool) -> Server:
    state = State(swap.verdict.value)
    if swap.held:
        state = State.HELD
    elif account.was_refused(swap):
        state = State.REFUSED
    next_step = swap.next_step and _sentence(swap.next_step)
    if state is State.REFUSED and not next_step:
        next_step = "Put that right, and run the command again."
    return Server(
        swap.node,
        state,
        _standing(swap, state),
        swap,
        earlier,
        [_port(swap, change) for change in account.changes(swap)],
        _outage(swap),
        [_sentence(problem) for problem in _problems(swap)],
        _board(swap),
        next_step,
    )


def _standing(swap: SwapRecord, state: State) -> str:
    if state is State.HELD:
        return f"is {swap.node_state.partition(': ')[0]}, and waits for you."
    if state is State.REFUSED:
        return "was refused, and nothing was changed."
    if swap.node_state == account.UNTOUCHED:
        return "was not changed."
    # The ports' own rows take the place of the MACs that these words end with.
    where, card, _ = swap.node_state.partition(", with the ")
    if not card:
        return f"is {swap.node_state}."
    if _kept_new_card(swap):
        return f"has the new card, and is {where}."
    if state is State.PASS:
        return f"passed with the new card, has the old one back, and is {where}."
    return f"has its old card, and is {where}."


def _mac_now(swap: SwapRecord, change: ChangeRecord) -> str | None:
    if change.fitted_mac or change.added or change.removed:
        return change.fitted_mac
    # The records of earlier releases say it only in words.
    named = (mac for mac in (change.new_mac, change.old_mac) if mac and mac in swap.node_state)
    return None if swap.held else next(named, None)


def _kept_new_card(swap: SwapRecord) -> bool:
    return any(_mac_now(swap, one) != one.old_mac for one in account.changes(swap))


def _port(swap: SwapRecord, change: ChangeRecord) -> Port:
    now, remarks = _mac_now(swap, change), []
    if change.added:
        remarks.append("only on the new card")
    if change.removed:
        remarks.append("only on the old card")
    if change.new_mac and change.new_mac != now:
        remarks.append(f"the new card's MAC is {change.new_mac}")
    if not now:
        now = "none" if change.added or change.removed else "not known"
    addresses = change.addresses
    if not addresses and change.old_mac == swap.old_mac:
        # Without a VIF only the server knows them, and earlier releases kept only these.
        seen = swap.after if now == change.new_mac else swap.before
        addresses = next((seen[one].addresses for one in ("neutron", "guest") if one in seen), [])
    if swap.node_state == account.UNTOUCHED:
        now = "unchanged"
    return Port(change.nic or "NIC", change.old_mac or "none", now, addresses, "; ".join(remarks))


def _outage(swap: SwapRecord) -> str | None:
    if not swap.outage:
        return None
    one_way = "" if swap.held or _kept_new_card(swap) else ", not counting the swap back"
    return duration(swap.outage.seconds) + one_way


def _problems(swap: SwapRecord) -> Iterator[str]:
    """Why the swap is no pass. What a stopped run never came to is left out."""
    error = (swap.error or "").removeprefix(account.REFUSED).rstrip(".")
    # A held node's words have the cause, and then the way on.
    held_for = swap.node_state.partition(": ")[2] if swap.held else ""
    held_for = held_for.removesuffix(swap.next_step or "").strip()
    if error not in held_for:
        yield error
    if held_for:
        yield held_for
    elif swap.interrupted:
        yield "The run was interrupted."
    for check in swap.checks:
        told = f"{check.name}: {check.message}" in f"{error} {held_for}"
        if check.outcome is Outcome.FAIL and not told:
            yield f"The check {check.name} failed: {account.explain(check)}"
    if swap.verdict is Verdict.INCOMPLETE and not (swap.held or swap.interrupted):
        yield from swap.shortfalls
    elif swap.stale_inventory:
        yield "The inventory could not be updated."


def _board(swap: SwapRecord) -> str | None:
    if not (board := swap.board):
        return None
    old, new = board.old_serial or board.old_uuid, board.new_serial or board.new_uuid
    return f"{old or 'not known'} was replaced by {new}." if new else None


def _sentence(text: str) -> str:
    # A first word such as eno1 or node-7 is a name, and keeps its case.
    if text.partition(" ")[0].isalpha():
        text = text[0].upper() + text[1:]
    return text if text.endswith(".") else f"{text}."
