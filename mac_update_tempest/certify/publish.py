"""Write a report's bundle, print its summary and give the exit status."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hil.record import SwapRecord
from mac_update_tempest.certify import profiles, stream, suite
from mac_update_tempest.certify.judge import judge
from mac_update_tempest.report import bundle, html, junit, swap_summary, terminal
from mac_update_tempest.report.model import Report
from mac_update_tempest.report.swaps import judge_swaps


def report_results(
    subunit_path: Path | str, profile_name: str, out_dir: Path | str, as_json: bool = False
) -> int:
    cases = suite.installed()
    report = judge(stream.read([Path(subunit_path)]), profiles.load(profile_name, cases), cases)
    return publish(report, Path(out_dir), as_json)


def report_swaps(
    records: Sequence[SwapRecord],
    captures: Mapping[str, bytes],
    out_dir: Path | str,
    as_json: bool = False,
    cloud: Mapping[str, Any] | None = None,
    consoles: Mapping[str, bytes] | None = None,
) -> int:
    """Publish the report of `swap_report`."""
    return publish(swap_report(records, captures, cloud, consoles), Path(out_dir), as_json)


def swap_report(
    records: Sequence[SwapRecord],
    captures: Mapping[str, bytes],
    cloud: Mapping[str, Any] | None = None,
    consoles: Mapping[str, bytes] | None = None,
) -> Report:
    """Judge the swaps. `captures` are pcap files, and `consoles` serial output, by run id.

    `cloud` has `evidence.CloudFacts` to add to those in the records.
    """
    return judge_swaps(records, captures, {**_modifications(), **(cloud or {})}, consoles)


def _modifications() -> dict[str, Any]:
    """A swap reads no tempest.conf, so it takes these two options in their form as variables."""
    fault, fixes = (os.environ.get(f"OS_MAC_UPDATE__{name}", "") for name in ("FAULT", "FIXES"))
    facts = {"fault": fault, "fixes": fixes.replace(",", " ").split()}
    return {name: value for name, value in facts.items() if value}


def publish(report: Report, folder: Path, as_json: bool = False, key: Path | None = None) -> int:
    write(report, folder, key)
    return show(report, folder, as_json)


def write(report: Report, folder: Path, key: Path | None = None) -> None:
    files = {
        bundle.RECORD: report.to_json().encode(),
        bundle.HTML: html.render(report).encode(),
        bundle.JUNIT: junit.render(report),
        **report.captures,
        **{path: text.encode() for path, text in report.consoles.items()},
    }
    bundle.write(folder, files, key)


def show(report: Report, folder: Path, as_json: bool) -> int:
    """Print the report's summary or its JSON, and return its exit status."""
    if as_json:
        sys.stdout.write(report.to_json())
    elif report.profile:
        terminal.show(report, folder)
    else:
        swap_summary.show(report, folder)
    return report.verdict.exit_status
