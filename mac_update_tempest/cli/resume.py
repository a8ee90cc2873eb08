"""mac-update resume: take an unfinished run on from what can be seen now."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from hil.model import Doubt
from hil.swap.journal import Journal
from hil.swap.probes.bmc import CONSOLE_FILE
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from mac_update_tempest.cli import common, runs, swap
from mac_update_tempest.cli.main import add_cloud_arguments, add_json_argument
from mac_update_tempest.cli.swap_reports import Reports


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reopening_arguments(parser)
    swap.add_out_argument(parser)


def add_reopening_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_run_argument(parser)
    parser.add_argument(
        "--inventory", type=Path, metavar="FILE", help="default: the one that the run began with"
    )
    common.add_accept_argument(parser)
    add_cloud_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    reports = Reports(args)
    journal = Journal.load(runs.find(args.state_dir, args.wanted).directory)
    if journal.closed:
        common.tell(f"Run {journal.run_id} is over, so only its report is written again.")
        _add(reports, journal, b"")
    else:
        reopen(args, journal, SwapRunner.resume, reports)
    return reports.finish([journal.record.node])


def reopen(
    args: argparse.Namespace,
    found: Journal,
    action: Callable[[SwapRunner, Rig, Path, Sequence[Doubt]], Journal],
    reports: Reports,
) -> Journal:
    """Take the run up again, and write its report."""

    def work(runner: SwapRunner, rig: Rig) -> Journal:
        journal = action(runner, rig, found.directory, [Doubt(name) for name in args.accept])
        _add(reports, journal, rig.capture())
        return journal

    with common.Harness.from_journal(found, args) as rack:
        [node] = common.named_nodes(rack.inventory, [found.record.node])
        return rack.each([rack.rig(node, None)], work)[0]


def _add(reports: Reports, journal: Journal, capture: bytes) -> None:
    console = journal.directory / CONSOLE_FILE
    reports.add(
        journal.record,
        journal.tolerance,
        capture,
        console.read_bytes() if console.exists() else b"",
    )
