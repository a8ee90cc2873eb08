"""mac-update recover: put back what software can, and leave the rest in maintenance."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from hil import inventory
from hil.drivers import technician
from hil.errors import InputError
from hil.guest.pins.backup import BACKUPS
from hil.model import Inventory
from hil.swap.journal import JOURNAL_FILE, DamagedJournal, Journal, run_directory
from hil.swap.locks import Locks
from hil.swap.procedure import Operator
from mac_update_tempest.cli import _write_back, harness, resume, runs, status
from mac_update_tempest.cli.main import EXIT_INCOMPLETE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    resume.add_reopening_arguments(parser)
    parser.add_argument(
        "--give-up",
        action="store_true",
        help="you have put the node right by hand: close the run and unlock the node, changing "
        "nothing else. With --inventory, this also frees a node whose runner is gone",
    )


def run(args: argparse.Namespace) -> int:
    if not args.give_up:
        journal, _ = resume.reopen(args, Operator.recover)
        _write_back.finish(args, journal.run_id)
    elif args.wanted and _is_damaged(run_directory(args.state_dir, args.wanted)):
        return _give_up_damaged(args)
    elif args.inventory and args.wanted and not _has_journal(args):
        return _release_foreign_run(args)
    else:
        found = runs.find(args.state_dir, args.wanted)
        with harness.Harness.from_journal(found, args) as rack:
            journal = rack.operator.give_up(found.directory)
        _say_what_is_left(journal)
    if args.json:
        print(json.dumps({"version": 1, **status.describe(journal)}, indent=1))
    else:
        print(f"{journal.record.node} is {journal.record.node_state}.")
    return 0 if journal.closed else EXIT_INCOMPLETE


def _has_journal(args: argparse.Namespace) -> bool:
    return (run_directory(args.state_dir, args.wanted) / JOURNAL_FILE).exists()


def _is_damaged(directory: Path) -> bool:
    try:
        Journal.load(directory)
    except InputError as error:
        return isinstance(error, DamagedJournal)
    return False


def _say_what_is_left(journal: Journal) -> None:
    state, baseline = journal.state, journal.baseline
    left = {
        "A technician was sent to it and has not answered: keep it switched off.": (
            technician.pending_request(journal.directory)
        ),
        "Its maintenance is yours to end.": state.in_maintenance and not state.leaving,
        f"Its instance {baseline.instance} may still be locked in Nova.": state.instance_locked,
        f"Its guest has edited files, and their backup in {BACKUPS}.": state.unpinned,
    }
    for change in journal.changes:
        if change.vif and change.vif.rebinding:
            left[f"Its port {change.vif.id} may be unbound."] = True
    for sentence in (sentence for sentence, holds in left.items() if holds):
        print(sentence, file=sys.stderr)


def _give_up_damaged(args: argparse.Namespace) -> int:
    """Only the journal said where the run's locks are, so it takes the inventory to say that."""
    rack = inventory.load(args.inventory) if args.inventory else Inventory(())
    with contextlib.closing(Locks(rack, args.state_dir)) as locks:
        if not (args.inventory or any(claim.run_id == args.wanted for claim in locks.claims())):
            raise InputError(
                f"the journal of {args.wanted} is damaged, so name its inventory with --inventory"
            )
        Operator(args.state_dir, locks).give_up_damaged(run_directory(args.state_dir, args.wanted))
    _say_given_up(args, "Its node is unlocked, and the damaged journal has been put aside.")
    return 0


def _say_given_up(args: argparse.Namespace, sentence: str) -> None:
    if args.json:
        print(json.dumps({"version": 1, "run": args.wanted, "state": "given up"}, indent=1))
    else:
        print(f"{sentence} Its maintenance, and any lock on its instance, are yours to end.")


def _release_foreign_run(args: argparse.Namespace) -> int:
    with harness.Harness.from_args(args) as rack:
        locks = rack.operator.locks
        claim = next((claim for claim in locks.claims() if claim.run_id == args.wanted), None)
        if not claim:
            raise InputError(f"run {args.wanted} holds no node of {args.inventory}")
        # Taking the lock shows that its owner is really gone.
        with locks.hold(claim.node_uuid, claim.run_id, resuming=True):
            locks.release(claim.run_id)
    _say_given_up(args, f"Ironic's node {claim.node_uuid} is unlocked.")
    return 0
