"""mac-update confirm: the technician says which card is in, and that the server is closed."""

import argparse

from hil.drivers import technician
from hil.errors import InputError
from hil.model import Mac
from hil.swap.journal import Journal, is_running, run_directory
from mac_update_tempest.cli import runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_run_argument(parser)
    parser.add_argument(
        "--mac",
        required=True,
        nargs="+",
        action="extend",
        help="the MACs on the label of the card that is in now, in the request's order; "
        "the old ones if nothing was changed. Confirm again to correct them",
    )


def run(args: argparse.Namespace) -> int:
    words = [args.mac] if isinstance(args.mac, str) else list(args.mac)
    # RUN may follow the MAC, as it could when there was only one.
    if not args.wanted and words[1:] and not _is_mac(words[-1]):
        args.wanted = words.pop()
    macs = [Mac(word) for word in words]
    if args.wanted and _answers_a_lost_run(args, macs):
        return 0
    journal = runs.find(args.state_dir, args.wanted)
    if journal.closed and not technician.pending_request(journal.directory):
        raise InputError(f"run {journal.run_id} is over: {journal.record.node_state}")
    if journal.ending and not journal.closed:
        raise InputError(f"run {journal.run_id} has checked the server, and is handing it back")
    _require_whole_card(journal, macs)
    technician.confirm(journal.directory, *macs)
    unchanged = macs == [change.old for change in journal.changes]
    print(f"Noted: {journal.record.node} has {'its old card, ' * unchanged}{', '.join(macs)}.")
    if is_running(journal.directory):
        print("The run goes on by itself. The server will be switched on: keep clear of it.")
    elif not journal.closed:
        print(f"Go on with: mac-update {'recover' if unchanged else 'resume'} {journal.run_id}")
    return 0


def _is_mac(word: str) -> bool:
    try:
        return bool(Mac(word))
    except InputError:
        return False


def _answers_a_lost_run(args: argparse.Namespace, macs: list[Mac]) -> bool:
    """A request that outlives its journal still keeps other runs from switching the server on."""
    directory = run_directory(args.state_dir, args.wanted)
    if not technician.pending_request(directory):
        return False
    try:
        Journal.load(directory)
    except InputError:
        technician.confirm(directory, *macs)
        print("Noted: the server is closed.")
        return True
    return False


def _require_whole_card(journal: Journal, macs: list[Mac]) -> None:
    if len(macs) != len(journal.changes):
        nics = ", ".join(f"{change.name} (was {change.old})" for change in journal.changes)
        raise InputError(f"give one MAC for each NIC of the card, in this order: {nics}")
