"""The summary that ends a certification. The verdict comes last, where the eye rests."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hil.record import WITNESSES, Sighting, SwapRecord
from mac_update_tempest.report import account, swaps
from mac_update_tempest.report.model import (
    Report,
    Result,
    Status,
    count,
    group_by_message,
    network_interfaces,
    span,
)

COLOURS = {
    "pass": "green",
    "fail": "red",
    "incomplete": "magenta",
    "not run": "magenta",
    "deviation": "yellow",
    "waived": "cyan",
    "stopped by": "red",
    "no pass": "magenta",
    "fidelity": "yellow",
    "warning": "yellow",
}
WIDTH = 110
MOST_GROUPS = 12
MOST_NAMES = 3
MOST_LINES = 6

Row = Sequence[str | Text]


def show(report: Report, bundle: Path) -> None:
    # Names and messages come from the cloud, so they are never read as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    for swap in report.swaps:
        serial = swaps.console_path(swap.run_id)
        _swap(console, swap, bundle / serial if serial in report.consoles else None)
    _section(console, "Requirements", _requirements(report))
    absent = ", ".join(one.name for one in report.features if one.state == "not shown")
    _section(console, "Extended features not shown", [[absent]] if absent else [])
    _section(console, "Known deviations", _deviations(report))
    _section(console, "Passed only on a rerun", [[r.name] for r in report.results if r.rerun])
    _section(console, "Nudges that tests gave the cloud", _nudges(report))
    _section(console, "Notes", [[note] for note in report.notes])
    _section(console, "Without a result", _grouped(report.having(Status.INCOMPLETE)))
    _section(console, "Failed", _grouped(report.having(Status.FAIL)))
    _section(console, "Gaps in the run", [[gap] for gap in report.gaps])
    _section(console, "Waived", _waivers(report))
    _section(console, "The cloud", _cloud(report))
    _verdict(console, report, bundle)


def _section(console: Console, title: str, rows: Iterable[Row]) -> None:
    rows = list(rows)
    if not rows:
        return
    table = Table.grid(padding=(0, 2))
    for _ in rows[0][:-1]:
        table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print()
    console.print(title, style="bold")
    for line in console.render_lines(Padding(table, (0, 0, 0, 2)), pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text)


def _word(word: str) -> Text:
    return Text(word, style=COLOURS.get(word, "dim"))


def _swap(console: Console, swap: SwapRecord, serial: Path | None) -> None:
    title = f"{account.title(swap)} ({account.method(swap)})"
    steps: list[Row] = [[f"{s.end - s.start:6.1f} s", s.name, s.note] for s in swap.steps]
    if swap.interrupted and steps:
        # Listed again under the clean-up's progress, they would read as part of it.
        steps = [["It was interrupted. The report lists the steps that it took."]]
    _section(console, title, steps or [["No step was taken."]])
    card: list[Row] = [
        [one.nic or "NIC", account.macs(one), account.evidence(one)]
        for one in account.changes(swap)
    ]
    _section(console, "The card", card)
    seen: list[Row] = [
        [name, _sighting(swap.before.get(name)), "->", _sighting(swap.after.get(name))]
        for name in WITNESSES
        if name in swap.before or name in swap.after
    ]
    _section(console, "Seen before and after", seen)
    checks: list[Row] = [
        [_word(account.outcome(check)), check.name, account.explain(check)] for check in swap.checks
    ]
    _section(console, "Checks", checks)
    _section(console, "Checks that do not apply", swap.inapplicable.items())
    ending: list[Row] = [[_word(label), text] for label, text in account.remarks(swap)]
    if outage := swap.outage:
        stale = outage.stale_arp_seconds
        cause = f", of which {stale:.1f} s was a peer's stale ARP entry" if stale else ""
        ending.append(["outage", f"{outage.seconds:.1f} s{cause}"])
    if serial:
        ending.append(["console", str(serial)])
    _section(console, "Outcome", [*ending, ["node", swap.node_state]])


def _sighting(seen: Sighting | None) -> str:
    if not seen:
        return "not seen"
    mac = seen.mac or "no MAC"
    return f"{mac}  " + ("\n" + " " * (len(mac) + 2)).join(seen.addresses)


def _requirements(report: Report) -> Iterable[Row]:
    for row in report.requirements:
        if statuses := report.statuses_for(row.id):
            tally = [f"{statuses.count(one)} {one.value}" for one in Status if one in statuses]
            yield [_word(row.status.value), row.id, ", ".join(tally)]


def _deviations(report: Report) -> Iterable[Row]:
    for one in report.deviations:
        refusal = f"\nNot tolerated: {one.objection}." if one.objection else ""
        name = Text.assemble((one.id, "red" if one.objection else "yellow"), "\n", one.severity)
        yield [name, f"{one.effect}\nWorkaround: {one.workaround}{refusal}"]


def _nudges(report: Report) -> Iterable[Row]:
    for result in report.results:
        for nudge in result.nudges:
            yield [nudge.id, Text.assemble(nudge.seen, "\n", (result.name, "dim"))]


def _cloud(report: Report) -> Iterable[Row]:
    cloud = report.cloud
    for name, value, detail in (
        ("endpoint", cloud.get("endpoint"), cloud.get("region")),
        ("release", cloud.get("release"), cloud.get("release_source")),
        ("Ironic's network interfaces", network_interfaces(cloud), None),
    ):
        if value:
            yield [name, f"{value} ({detail})" if detail else value]
    if report.tested:
        yield ["tested", span(report.tested)]
    for caveat in report.caveats:
        yield ["note", Text(caveat, "yellow")]


def _waivers(report: Report) -> Iterable[Row]:
    for result in report.results:
        if waiver := result.waiver:
            yield [f"{result.name}\n  {waiver.reason} ({waiver.owner}, until {waiver.expires})"]


def _grouped(results: list[Result]) -> Iterable[Row]:
    groups = group_by_message(results)
    for message, group in list(groups.items())[:MOST_GROUPS]:
        for result in group[:MOST_NAMES]:
            yield [f"{result.name} ({', '.join(result.proves)})"]
        if len(group) > MOST_NAMES:
            yield [f"and {len(group) - MOST_NAMES} more"]
        yield [Text("\n".join(f"  {line}" for line in message.splitlines()[:MOST_LINES]), "dim")]
    if rest := sum(map(len, list(groups.values())[MOST_GROUPS:])):
        yield [f"The report has {rest} more."]


def _verdict(console: Console, report: Report, bundle: Path) -> None:
    verdict = report.verdict.value
    facts = [f"profile {report.profile}"]
    facts += [
        f"{key} {value}" for key in ("release", "backend") if (value := report.cloud.get(key))
    ]
    facts.append(f"{count(len(report.results), 'test')}: {report.tally}")
    console.print()
    console.print(
        Text.assemble((verdict.upper(), f"bold {COLOURS[verdict]}"), "  ", report.headline)
    )
    console.print("; ".join(facts), style="dim")
    console.print(f"Report: {bundle / 'report.html'}", soft_wrap=True)
