"""mac-update swap: replace the cards of one or more nodes, and report."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hil import catalog
from hil.errors import InputError
from hil.explain import explain
from hil.model import Node
from hil.record import SwapRecord, Verdict
from hil.swap.procedure import Operator
from hil.swap.rig import Rig
from mac_update_tempest import certify
from mac_update_tempest.cli import _write_back, harness
from mac_update_tempest.cli.main import EXIT_FAIL, EXIT_INCOMPLETE

Swapped = tuple[SwapRecord, bytes]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    harness.add_node_arguments(parser, "every node that has opted in")
    add_run_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-workaround",
        action="store_true",
        help="fail, and put the old NIC back, if Ironic cannot update a bound port by itself",
    )
    parser.add_argument(
        "--release",
        type=catalog.release_name,
        help="the cloud's release, which decides the deviations tolerated (default: ask its APIs)",
    )
    parser.add_argument("--strict", action="store_true", help="fail on every known deviation")
    parser.add_argument(
        "--update-inventory",
        action="store_true",
        help="write the new MACs into the inventory, keeping its comments and layout",
    )
    add_out_argument(parser)


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where to write the report (default: a new folder under the state folder's reports/)",
    )


def run(args: argparse.Namespace) -> int:
    chosen = harness.chosen_scenario(args)
    return conduct(
        args,
        lambda rack: harness.choose_nodes(rack.inventory, args.nodes, opted_in_only=True),
        lambda operator, rig, tolerance: operator.swap(rig, chosen, tolerance),
        args.concurrency,
    )


def conduct(
    args: argparse.Namespace,
    choose: Callable[[harness.Harness], Sequence[Node]],
    start: Callable[[Operator, Rig, catalog.Tolerance], SwapRecord],
    concurrency: int = 1,
) -> int:
    """Start a run on each chosen node, and report on them all."""
    if args.out:
        certify.check_destination(args.out)
    with harness.Harness.from_args(args) as rack:
        rigs = [rack.rig(node, args.nic) for node in choose(rack)]
        if vars(args).get("update_inventory"):
            _write_back.prepare(rack.operator, rigs)
        release = rack.cloud.release(args.release, "--release")
        rack.operator.cloud = {"release_source": release.source}
        tolerance = catalog.Tolerance(release.name, strict=args.strict)
        swapped = rack.each(
            rigs,
            lambda operator, rig: (start(operator, rig, tolerance), rig.capture()),
            concurrency,
        )
    consoles = {one[0].run_id: rig.console_log for one, rig in zip(swapped, rigs, strict=True)}
    return report(swapped, tolerance, args, consoles)


def report(
    swapped: Sequence[Swapped],
    tolerance: catalog.Tolerance,
    args: argparse.Namespace,
    consoles: Mapping[str, bytes] | None = None,
) -> int:
    records = [record for record, _ in swapped]
    try:
        status = certify.report_swaps(
            records,
            {record.run_id: capture for record, capture in swapped},
            args.out or args.state_dir / "reports" / records[0].run_id,
            args.json,
            cloud={"release": tolerance.release, "strict": tolerance.strict},
            consoles={run: text for run, text in (consoles or {}).items() if text},
        )
    except (InputError, OSError) as error:
        status = _report_in_brief(records, error)
    written = [_write_back.finish(args, record.run_id) for record in records]
    return status or (0 if all(written) else EXIT_INCOMPLETE)


def _report_in_brief(records: Sequence[SwapRecord], error: Exception) -> int:
    """The nodes have been worked on, so a report that cannot be written is no error of usage."""
    print(f"mac-update: the report could not be written: {explain(error)}", file=sys.stderr)
    for record in records:
        cause = f" ({record.error})" if record.error else ""
        print(f"{record.node}: {record.verdict.value}{cause}; {record.node_state}", file=sys.stderr)
    return EXIT_FAIL if any(one.verdict is Verdict.FAIL for one in records) else EXIT_INCOMPLETE
