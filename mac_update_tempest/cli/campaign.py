"""Take the chosen nodes through their runs, and report on them."""

import argparse
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from hil import catalog, inventory
from hil.errors import InputError
from hil.model import Node
from hil.record import SwapRecord
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from hil.swap.steps.inventory import WANTED
from mac_update_tempest.cli import common
from mac_update_tempest.cli.swap_reports import Reports


def conduct(
    args: argparse.Namespace,
    choose: Callable[[common.Harness], Sequence[Node]],
    start: Callable[[SwapRunner, Rig, catalog.Tolerance], SwapRecord],
    concurrency: int = 1,
) -> int:
    """Start a run on each chosen node, until one is held, and report on each as it ends."""
    reports, one_is_held = Reports(args), threading.Event()

    def work(runner: SwapRunner, rig: Rig) -> None:
        if one_is_held.is_set():
            return reports.add_unstarted(rig.node.name, "another node is held")
        record = start(runner, rig, tolerance)
        if record.held:
            one_is_held.set()
        return reports.add(record, tolerance, rig.capture(), rig.console_log)

    with common.Harness.from_args(args) as rack:
        rigs = [rack.rig(node, args.nic) for node in choose(rack)]
        if args.update_inventory:
            _require_writable(args.inventory, rigs)
            rack.runner.origin[WANTED] = "yes"
        release = rack.cloud.release(args.release, "--release")
        rack.runner.cloud = {"release_source": release.source}
        tolerance = catalog.Tolerance(release.name, strict=args.strict)
        rack.each(rigs, work, concurrency)
    return reports.finish([rig.node.name for rig in rigs])


def _require_writable(path: Path, rigs: Sequence[Rig]) -> None:
    """Find out before any server is touched that the inventory cannot be written."""
    cards = {rig.node.name: [nic.name for nic in rig.card] for rig in rigs if rig.node.allow_swap}
    try:
        inventory.check_writable(path, cards)
    except InputError as error:
        raise InputError(f"{error}. To edit it yourself, use --no-update-inventory") from None
