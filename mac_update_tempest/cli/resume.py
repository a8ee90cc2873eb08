"""mac-update resume: take an unfinished run on from what can be seen now."""

import argparse
from collections.abc import Callable
from pathlib import Path

from hil.swap.journal import Journal
from hil.swap.probes.bmc import CONSOLE_FILE
from hil.swap.procedure import Operator
from hil.swap.rig import Rig
from mac_update_tempest import certify
from mac_update_tempest.cli import harness, runs, swap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reopening_arguments(parser)
    swap.add_out_argument(parser)


def add_reopening_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_run_argument(parser)
    parser.add_argument(
        "--inventory", type=Path, metavar="FILE", help="default: the one that the run began with"
    )
    harness.add_cloud_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    if args.out:
        certify.check_destination(args.out)
    journal, capture = reopen(args, Operator.resume)
    console = journal.directory / CONSOLE_FILE
    consoles = {journal.run_id: console.read_bytes()} if console.exists() else {}
    return swap.report([(journal.record, capture)], journal.tolerance, args, consoles)


def reopen(
    args: argparse.Namespace, action: Callable[[Operator, Rig, Path], Journal]
) -> tuple[Journal, bytes]:
    found = runs.find(args.state_dir, args.wanted)

    def work(operator: Operator, rig: Rig) -> tuple[Journal, bytes]:
        return action(operator, rig, found.directory), rig.capture()

    with harness.Harness.from_journal(found, args) as rack:
        [node] = harness.choose_nodes(rack.inventory, [found.record.node], opted_in_only=False)
        return rack.each([rack.rig(node, found.nic_name)], work)[0]
