"""mac-update confirm: the technician says which card is in, and that the server is closed."""

import argparse

from hil.errors import InputError
from hil.model import Mac
from hil.swap import technician
from hil.swap.journal import Journal, is_running, run_directory
from mac_update_tempest.cli import runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_run_argument(parser)
    parser.add_argument(
        "--mac",
        required=True,
        nargs="+",
        action="extend",
        help="the MACs on the label of the card that is in now, in the request's order or as "
        "NIC=MAC; the old ones if nothing was changed. Confirm again to correct them",
    )


def run(args: argparse.Namespace) -> int:
    words = list(args.mac)
    # RUN may follow the MACs.
    if not args.wanted and words[1:] and not _is_mac(words[-1].rpartition("=")[2]):
        args.wanted = words.pop()
    if args.wanted and _answers_a_lost_run(args, words):
        return 0
    journal = runs.find(args.state_dir, args.wanted)
    run_id, directory = journal.run_id, journal.directory
    if not (technician.was_asked(directory) or journal.record.procedure == "adopt"):
        raise InputError("this run has not asked a technician for anything")
    if journal.ending and not technician.pending_request(directory):
        when = "is over" if journal.closed else "is handing the server back"
        raise InputError(f"run {run_id} {when}. If a MAC is wrong, use 'mac-update adopt'")
    macs = technician.name_macs(journal, words)
    technician.confirm(directory, macs)
    unchanged = all(macs[change.name] == change.old for change in journal.changes)
    card = "its old card, " if unchanged else ""
    print(f"Noted: {journal.record.node} has {card}{', '.join(macs.values())}.")
    if journal.closed:
        print(f"Take the run's mark off the node with: mac-update recover {run_id} --give-up")
    elif is_running(directory):
        print("The run goes on by itself. The server will be switched on: keep clear of it.")
    else:
        print(f"Go on with: mac-update resume {run_id}")
    return 0


def _is_mac(word: str) -> bool:
    try:
        return bool(Mac(word))
    except InputError:
        return False


def _answers_a_lost_run(args: argparse.Namespace, words: list[str]) -> bool:
    """Close a request that has outlived its journal. It keeps other runs off the server."""
    directory = run_directory(args.state_dir, args.wanted)
    if not technician.pending_request(directory):
        return False
    try:
        Journal.load(directory)
    except InputError:
        technician.confirm(directory, {word: Mac(word.rpartition("=")[2]) for word in words})
        print(
            f"Noted: the server is closed. Go on with: mac-update recover {args.wanted} --give-up"
        )
        return True
    return False
