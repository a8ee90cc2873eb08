"""mac-update recover: put back what software can, and leave the rest in maintenance."""

import argparse
import json

from hil.errors import InputError
from hil.swap.journal import run_directory
from hil.swap.procedure import Operator
from mac_update_tempest.cli import harness, resume, runs, status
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
    elif args.inventory and args.wanted and not run_directory(args.state_dir, args.wanted).exists():
        return _release_foreign_run(args)
    else:
        found = runs.find(args.state_dir, args.wanted)
        with harness.Harness.from_journal(found, args) as rack:
            journal = rack.operator.give_up(found.directory)
    if args.json:
        print(json.dumps({"version": 1, **status.describe(journal)}, indent=1))
    else:
        print(f"{journal.record.node} is {journal.record.node_state}.")
    return 0 if journal.closed else EXIT_INCOMPLETE


def _release_foreign_run(args: argparse.Namespace) -> int:
    with harness.Harness.from_args(args) as rack:
        locks = rack.operator.locks
        claim = next((claim for claim in locks.claims() if claim.run_id == args.wanted), None)
        if not claim:
            raise InputError(f"run {args.wanted} holds no node of {args.inventory}")
        # Taking the lock shows that its owner is really gone.
        with locks.hold(claim.node_uuid, claim.run_id, resuming=True):
            locks.release(claim.run_id)
    if args.json:
        print(json.dumps({"version": 1, "run": claim.run_id, "state": "given up"}, indent=1))
    else:
        print(f"Ironic's node {claim.node_uuid} is unlocked. Its maintenance is yours to end.")
    return 0
