"""mac-update swap: replace the NICs of one or more nodes, and report."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from hil import catalog
from hil.record import SwapRecord
from hil.swap import scenario
from hil.swap.journal import Ending, Journal, run_directory
from hil.swap.procedure import Operator
from hil.swap.rig import Rig
from mac_update_tempest import certify
from mac_update_tempest.cli import harness

Swapped = tuple[SwapRecord, bytes]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    harness.add_node_arguments(parser, "every node that has opted in")
    parser.add_argument(
        "--no-workaround",
        action="store_true",
        help="fail, and put the old NIC back, if Ironic cannot update a bound port by itself",
    )
    parser.add_argument(
        "--release",
        choices=catalog.RELEASES,
        default=catalog.RELEASES[-1],
        help="the cloud's release, which decides the deviations tolerated (default: %(default)s)",
    )
    parser.add_argument("--strict", action="store_true", help="fail on every known deviation")
    add_out_argument(parser)


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where to write the report (default: a new folder under the state folder's reports/)",
    )


def run(args: argparse.Namespace) -> int:
    chosen = scenario.load(args.scenario)
    if args.no_workaround:
        chosen = dataclasses.replace(chosen, workaround=False)
    tolerance = catalog.Tolerance(args.release, strict=args.strict)
    if args.out:
        certify.check_destination(args.out)

    def swap(operator: Operator, rig: Rig) -> Swapped:
        return operator.swap(rig, chosen, tolerance), rig.capture()

    with harness.Harness.from_args(args) as rack:
        nodes = harness.choose_nodes(rack.inventory, args.nodes, opted_in_only=True)
        swapped = rack.each([rack.rig(node, args.nic) for node in nodes], swap, args.concurrency)
    return report(swapped, tolerance, args)


def report(
    swapped: Sequence[Swapped], tolerance: catalog.Tolerance, args: argparse.Namespace
) -> int:
    records = [record for record, _ in swapped]
    status = certify.report_swaps(
        records,
        {record.run_id: capture for record, capture in swapped},
        args.out or args.state_dir / "reports" / records[0].run_id,
        args.json,
        cloud={"release": tolerance.release, "strict": tolerance.strict},
    )
    for record in records:
        directory = run_directory(args.state_dir, record.run_id)
        if record.new_mac and Journal.load(directory).ending is Ending.SWAPPED:
            print(
                f"In the inventory, change the MAC of {record.node} "
                f"from {record.old_mac} to {record.new_mac}.",
                file=sys.stderr,
            )
    return status
