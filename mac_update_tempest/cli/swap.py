"""mac-update swap: replace the cards of one or more nodes, and report."""

import argparse
from pathlib import Path

from hil import catalog
from mac_update_tempest.cli import campaign, common, single_node


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_node_arguments(parser, "the node that has opted in, if only one has", concurrency=1)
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
        action=argparse.BooleanOptionalAction,
        default=True,
        help="write the MACs of a card that is kept into the inventory, with its comments and "
        "layout as they are",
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
    single_node.prepare(args)
    chosen = common.chosen_scenario(args, named=bool(args.nodes))
    # After a round trip the inventory is still true.
    args.update_inventory &= not chosen.swap_back
    return campaign.conduct(
        args,
        lambda rack: common.nodes_to_swap(rack.inventory, args),
        lambda runner, rig, tolerance: runner.swap(rig, chosen, tolerance),
        chosen,
    )
