"""The HTML report: one file, with no script and nothing to fetch."""

import base64
from datetime import datetime, timezone

import jinja2

from hil import catalog
from hil.model import Fidelity
from hil.record import SwapRecord
from mac_update_tempest.report import account, servers, swaps, timeline
from mac_update_tempest.report.history import History
from mac_update_tempest.report.model import (
    Report,
    Status,
    count,
    group_by_message,
    network_interfaces,
    span,
)

# A larger capture is linked in the bundle, not copied into the page.
LARGEST_EMBEDDED = 500_000
WITNESS_NAMES = {
    "bmc": "BMC",
    "guest": "Operating system",
    "ironic": "Ironic",
    "neutron": "Neutron",
    "wire": "Packet capture",
}
FIDELITY = {
    Fidelity.PHYSICAL: "a card was replaced by hand",
    Fidelity.OTHER_NIC: "traffic moved to another real NIC",
    Fidelity.FIRMWARE: "the card's firmware took a new MAC",
    Fidelity.VIRTUAL: "no physical card was changed",
}


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=timeline.duration, moment=_moment, counted=count, span=span)
    environment.globals.update(Status=Status, severities=catalog.SEVERITIES)
    return environment


def render(report: Report) -> str:
    environment = _environment()
    environment.filters.update(
        observed_fidelity=account.observed_fidelity, network_interfaces=network_interfaces
    )
    environment.tests.update(refused=account.was_refused)
    environment.globals.update(
        report=report,
        witnesses=WITNESS_NAMES,
        fidelity=FIDELITY,
        lay_out=timeline.lay_out,
        group_by_message=group_by_message,
        worst_first=lambda results: sorted(results, key=lambda r: list(Status).index(r.status)),
        account=account,
        console_path=swaps.console_path,
        captures_of=lambda swap: _captures(report, swap),
        capture_link=lambda path: _link(path, report.captures[path]),
        anchors={result.name: f"test-{number}" for number, result in enumerate(report.results)},
    )
    if report.profile:
        return environment.get_template("report.html.j2").render()
    return environment.get_template("servers.html.j2").render(
        outcome=servers.outcome(report.servers, report.verdict),
        defects=list(servers.defects(report.swaps)),
        skipped=servers.skipped(report.swaps),
        go_on=servers.GO_ON,
        warnings=servers.warnings(report.swaps),
    )


def render_history(history: History) -> str:
    return _environment().get_template("history.html.j2").render(history=history)


def _captures(report: Report, swap: SwapRecord) -> list[str]:
    attempts = [attempt for result in report.results for attempt in result.attempts]
    paths = [path for attempt in attempts if swap in attempt.swaps for path in attempt.captures]
    return sorted({*paths, swaps.capture_path(swap.run_id)} & report.captures.keys())


def _link(path: str, capture: bytes) -> str:
    if len(capture) > LARGEST_EMBEDDED:
        return path
    return "data:application/vnd.tcpdump.pcap;base64," + base64.b64encode(capture).decode()


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
