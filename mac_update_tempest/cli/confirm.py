"""mac-update confirm: the technician says which card is in, and that the server is closed."""

import argparse

from hil.drivers import technician
from hil.errors import InputError
from hil.model import Mac
from hil.swap.journal import is_running
from mac_update_tempest.cli import runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_run_argument(parser)
    parser.add_argument(
        "--mac",
        required=True,
        help="the MAC on the label of the card that is in now; the old one if nothing was changed",
    )


def run(args: argparse.Namespace) -> int:
    mac = Mac(args.mac)
    journal = runs.find(args.state_dir, args.wanted)
    if journal.closed:
        raise InputError(f"run {journal.run_id} is over: {journal.record.node_state}")
    technician.confirm(journal.directory, mac)
    unchanged = mac == journal.record.old_mac
    print(f"Noted: {journal.record.node} has {'its old card, ' if unchanged else ''}{mac}.")
    if is_running(journal.directory):
        print("The run goes on by itself. The server will be switched on: keep clear of it.")
    else:
        print(f"Go on with: mac-update {'recover' if unchanged else 'resume'} {journal.run_id}")
    return 0
