"""mac-update recover: undo what software can, or give a run up."""

import argparse
import contextlib
import json
from pathlib import Path

from hil import inventory
from hil.errors import CloudError, HilError, InputError, Refused, Unavailable
from hil.guest.pins.backup import BACKUPS
from hil.model import Inventory
from hil.protocols import Cloud
from hil.snapshot import IronicNode
from hil.swap import mark, technician
from hil.swap.journal import Journal
from hil.swap.locks import Locks
from hil.swap.run_folder import DamagedJournal, node_of, run_directory
from hil.swap.runner import SwapRunner
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cli import common, resume, runs, status
from mac_update_tempest.cli.main import EXIT_INCOMPLETE
from mac_update_tempest.cli.swap_reports import Reports
from mac_update_tempest.report import scrub


def add_arguments(parser: argparse.ArgumentParser) -> None:
    resume.add_reopening_arguments(parser)
    parser.add_argument(
        "--give-up",
        action="store_true",
        help="you have put the node right by hand: close the run and take its marks off the node, "
        "changing nothing else. With --inventory or --from-ironic, the run may be a lost one",
    )
    parser.add_argument(
        "--from-ironic", metavar="NODE", help="in place of RUN: Ironic's node, by name or UUID"
    )
    parser.set_defaults(out=None)


def run(args: argparse.Namespace) -> int:
    if args.from_ironic and (args.wanted or args.inventory):
        raise InputError("--from-ironic stands in place of a run and an inventory")
    args.wanted = args.wanted or args.from_ironic
    if args.give_up and args.wanted and _is_damaged(run_directory(args.state_dir, args.wanted)):
        return _give_up_damaged(args)
    try:
        found = Journal.load(runs.find(args.state_dir, args.wanted).directory)
    except runs.NoSuchRun:
        if args.give_up and args.wanted and (args.inventory or args.from_ironic):
            return _give_up_foreign(args)
        raise
    if args.give_up:
        journal = _give_up(args, found)
    else:
        journal = resume.reopen(args, found, SwapRunner.recover, Reports(args))
    if args.json:
        print(json.dumps({"version": 1, **status.describe(journal)}, indent=1))
    else:
        print(scrub.text(f"{journal.record.node} is {journal.record.node_state}."))
    return 0 if journal.closed else EXIT_INCOMPLETE


def _is_damaged(directory: Path) -> bool:
    try:
        Journal.load(directory)
    except InputError as error:
        return isinstance(error, DamagedJournal)
    return False


def _give_up(args: argparse.Namespace, found: Journal) -> Journal:
    with common.Harness.from_journal(found, args) as rack:
        journal = rack.runner.give_up(found.directory)
    state, baseline = journal.state, journal.baseline
    _unmark(journal.directory, rack.runner.origin, baseline.taken_reason)
    left = {
        "Its maintenance is yours to end.": state.in_maintenance and not state.leaving,
        f"Its instance {baseline.instance} may still be locked in Nova.": state.instance_locked,
        f"Its guest has edited files, and their backup in {BACKUPS}.": state.unpinned,
    }
    for vif in (change.vif for change in journal.changes if change.vif):
        left[f"Its port {vif.id} may be unbound."] = vif.rebinding
    for sentence in (sentence for sentence, holds in left.items() if holds):
        common.tell(sentence)
    return journal


def _unmark(
    directory: Path,
    origin: dict[str, str | None],
    taken_reason: str | None = None,
) -> None:
    run_id, again = directory.name, f"'mac-update recover {directory.name} --give-up' again"
    if technician.pending_request(directory):
        common.tell(
            "A technician was sent to it and has not answered: keep it switched off. Once it is "
            f"closed, run 'mac-update confirm {run_id} --mac MAC', and {again}."
        )
    elif node := node_of(directory):
        try:
            cloud = clouds_yaml.connect(origin.get("cloud"), origin.get("ironic_cloud"))
            mark.remove(cloud, cloud.node(node), run_id, taken_reason)
        except HilError as error:
            common.tell(f"The node still has the run's marks: {error}. Run {again}.")


def _give_up_damaged(args: argparse.Namespace) -> int:
    """Only the journal said where the run's locks are, so it takes the inventory to say that."""
    rack = inventory.load(args.inventory) if args.inventory else Inventory(())
    directory = run_directory(args.state_dir, args.wanted)
    with contextlib.closing(Locks(rack, args.state_dir)) as locks:
        if not (args.inventory or any(one.run_id == args.wanted for one in locks.reservations())):
            raise InputError(
                f"the journal of {args.wanted} is damaged, so name its inventory with --inventory"
            )
        SwapRunner(args.state_dir, locks).give_up_damaged(directory)
    _unmark(directory, {"cloud": args.os_cloud, "ironic_cloud": args.os_ironic_cloud})
    _say_given_up(args, args.wanted, "Its node is unlocked, and the damaged journal is put aside.")
    return 0


def _give_up_foreign(args: argparse.Namespace) -> int:
    """Free a node from a run whose journal is elsewhere, or lost."""
    rack = inventory.load(args.inventory) if args.inventory else Inventory(())
    cloud = clouds_yaml.connect(args.os_cloud, args.os_ironic_cloud)
    with contextlib.closing(Locks(rack, args.state_dir)) as locks:
        node, run_id = _node_of_foreign_run(args, rack, cloud, locks)
        directory = run_directory(args.state_dir, run_id)
        answered_here = technician.was_asked(directory) and not technician.pending_request(
            directory
        )
        if mark.request_is_open(node) and not answered_here:
            raise Refused(
                f"run {run_id} has sent a technician to it, who has not answered. Once you have "
                f"seen that the server is closed, run 'openstack baremetal node unset {node.uuid} "
                "--extra mac_update', and then this command again"
            )
        # Where the locks are shared, taking this one shows that its owner is really gone.
        with locks.hold(node.uuid, run_id, resuming=True):
            mark.remove(cloud, node, run_id, None)
            locks.release(run_id)
    _say_given_up(args, run_id, f"Ironic's node {node.uuid} is unlocked.")
    return 0


def _node_of_foreign_run(
    args: argparse.Namespace, rack: Inventory, cloud: Cloud, locks: Locks
) -> tuple[IronicNode, str]:
    wanted = args.wanted
    for held in locks.reservations():
        if held.run_id == wanted:
            return cloud.node(held.node_uuid), wanted
    in_ironic = {entry.name: entry.ironic_node or entry.name for entry in rack.nodes}
    named = args.from_ironic or in_ironic.get(wanted)
    for name in [named] if named else in_ironic.values():
        try:
            node = cloud.node(name)
        except CloudError as error:
            if named or isinstance(error, Unavailable):
                raise
            continue
        for run_id in filter(None, (mark.in_extra(node), mark.in_reason(node))):
            if named or run_id == wanted:
                return node, run_id
    if named:
        raise InputError(f"no run holds {wanted}")
    raise InputError(f"no run {wanted!r} holds a node of {args.inventory}")


def _say_given_up(args: argparse.Namespace, run_id: str, sentence: str) -> None:
    if args.json:
        print(json.dumps({"version": 1, "run": run_id, "state": "given up"}, indent=1))
    else:
        print(f"{sentence} Its maintenance, and any lock on its instance, are yours to end.")
