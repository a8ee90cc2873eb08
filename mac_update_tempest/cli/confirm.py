"""mac-update confirm: the technician says which card is in, and that the server is closed."""

import argparse

from hil.errors import InputError
from hil.model import Mac
from hil.swap import technician
from hil.swap.label import NONE, Label
from hil.swap.run_folder import Outline, is_running, run_directory
from mac_update_tempest.cli import runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_run_argument(parser)
    parser.add_argument(
        "--mac",
        default=[],
        nargs="+",
        action="extend",
        help="the MACs on the label of the card that is in now, in the request's order or as "
        "NIC=MAC; new=MAC for a port more, and none for one less; the old ones if nothing was "
        "changed (default: those that the BMC lists, if it leaves no doubt). Confirm again to "
        "correct them",
    )
    parser.add_argument("--serial", help="the serial number of the mainboard that is in now")


def run(args: argparse.Namespace) -> int:
    words = list(args.mac)
    # RUN may follow the MACs.
    if not args.wanted and words[1:] and not _is_mac(words[-1].rpartition("=")[2]):
        args.wanted = words.pop()
    if args.wanted and _answers_a_lost_run(args, words):
        return 0
    found = runs.find(args.state_dir, args.wanted)
    run_id, directory = found.run_id, found.directory
    if not (technician.was_asked(directory) or found.adopting):
        raise InputError("this run has not asked a technician for anything")
    if found.ending and not technician.pending_request(directory):
        when = "is over" if found.closed else "is handing the server back"
        raise InputError(f"run {run_id} {when}. If a MAC is wrong, use 'mac-update adopt'")
    said = technician.read_label(found, words or _ask_bmc(found, args), args.serial)
    technician.confirm(directory, said)
    macs = [*said.macs.values(), *said.shape.added]
    unchanged = found.kept.items() <= said.macs.items()
    card = "its old card, " if unchanged else ""
    print(f"Noted: {found.node} has {card}{', '.join(macs)}.")
    if found.closed:
        print(f"Take the run's mark off the node with: mac-update recover {run_id} --give-up")
    elif is_running(directory):
        print("The run goes on by itself. The server will be switched on: keep clear of it.")
    else:
        print(f"Go on with: mac-update resume {run_id}")
    return 0


def _ask_bmc(found: Outline, args: argparse.Namespace) -> list[str]:
    """Have the BMC read the label. Only this needs the harness, which is slow to import."""
    from hil.swap import candidates
    from hil.swap.journal import Journal
    from mac_update_tempest.cli import common

    technician.require_serial(found, args.serial)
    journal, card = Journal.load(found.directory), found.card
    with common.Harness(journal.origin, args.state_dir) as rack:
        [node] = common.named_nodes(rack.inventory, [journal.record.node])
        with rack.rig(node, None) as rig:
            rig.expect_board(args.serial)
            # An adoption has never seen the BMC's list with the old card in.
            before = () if found.adopting else journal.baseline.bmc_macs
            return [f"{name}={mac}" for name, mac in candidates.find(rig, card, before).items()]


def _is_mac(word: str) -> bool:
    try:
        return word.lower() == NONE or bool(Mac(word))
    except InputError:
        return False


def _answers_a_lost_run(args: argparse.Namespace, words: list[str]) -> bool:
    """Close a request that has outlived its journal. It keeps other runs off the server."""
    directory = run_directory(args.state_dir, args.wanted)
    if not technician.pending_request(directory):
        return False
    try:
        Outline.load(directory)
    except InputError:
        technician.confirm(directory, Label({word: Mac(word.rpartition("=")[2]) for word in words}))
        print(
            f"Noted: the server is closed. Go on with: mac-update recover {args.wanted} --give-up"
        )
        return True
    return False
