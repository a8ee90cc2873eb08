"""The summary that ends a swap: the outcome, the servers, and what to do next.

No line is folded, so that a command in it can be copied. The run has printed its warnings
already, and they are only counted here.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mac_update_tempest.report import bundle, servers
from mac_update_tempest.report.model import Report, count
from mac_update_tempest.report.servers import Server, State

COLOURS = {State.PASS: "green", State.FAIL: "red", State.HELD: "red", State.REFUSED: "yellow"}
COLUMNS = ("Server", "State", "Port", "MAC before", "MAC now", "Outage", "Addresses", "")


def show(report: Report, folder: Path) -> None:
    console = Console(highlight=False, soft_wrap=True)
    for line in lines(report):
        console.print(line)
    inside = {
        "warning": servers.warnings(report.swaps),
        "skipped check": servers.skipped(report.swaps),
    }
    listed = " and ".join(count(len(found), noun) for noun, found in inside.items() if found)
    console.print(Text(f"Report: {folder / bundle.HTML}" + (f" ({listed})" if listed else "")))


def lines(report: Report) -> Iterator[Text]:
    listed = report.servers
    outcome = servers.outcome(listed, report.verdict)
    colour = COLOURS.get(outcome, "magenta")
    yield Text.assemble((outcome.value.upper(), f"bold {colour}"), "  ", report.headline)
    details = list(_one(listed[0]) if len(listed) == 1 else _several(listed))
    if report.unstarted:
        details.append(servers.GO_ON)
    details += servers.defects(report.swaps)
    if report.not_stock:
        details.append(report.not_stock)
    yield from (Text(f"  {line}") for line in details)


def _one(server: Server) -> Iterator[str]:
    if server.state is not State.REFUSED:
        yield from _aligned(
            [
                [port.name, port.before, "->", port.now, " ".join(port.addresses), port.remark]
                for port in server.ports
            ]
        )
    if server.outage:
        yield f"Outage: {server.outage}."
    yield from _notes(server)


def _several(listed: Sequence[Server]) -> Iterator[str]:
    rows: list[Sequence[str]] = [COLUMNS]
    for server in listed:
        name, state = server.name, server.state.value + (", earlier" if server.earlier else "")
        outage = server.outage or "-"
        for port in server.ports:
            addresses = " ".join(port.addresses)
            rows.append(
                [name, state, port.name, port.before, port.now, outage, addresses, port.remark]
            )
            name = state = outage = ""
        if not server.ports:
            rows.append([name, state])
    yield from _aligned(rows if listed else [])
    queued: dict[str, list[str]] = {}
    for server in listed:
        if server.state is State.NOT_STARTED:
            queued.setdefault(server.standing, []).append(server.name)
        elif notes := list(_notes(server)):
            yield f"{server.name} {server.standing}"
            yield from (f"  {note}" for note in notes)
    for standing, names in queued.items():
        others = f" The same goes for {len(names) - 1} more." if names[1:] else ""
        yield f"{names[0]} {standing}{others}"


def _notes(server: Server) -> Iterator[str]:
    if server.board:
        yield f"Mainboard: {server.board}"
    for number, problem in enumerate(server.problems):
        yield f"{'Also' if number else 'Why'}: {problem}"
    if server.next_step:
        yield f"Next: {server.next_step}"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    columns = range(max(map(len, rows), default=0))
    widths = [max(len(row[column]) for row in rows if row[column:]) for column in columns]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=False) if width)
        yield "  ".join(cells).rstrip()
