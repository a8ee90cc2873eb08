"""mac-update stop: let a campaign finish the servers that it is working on, and start no more."""

import argparse

from hil.errors import InputError
from hil.swap import campaign
from hil.swap.run_folder import is_running
from mac_update_tempest.cli import runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "campaign",
        nargs="?",
        metavar="CAMPAIGN",
        help="its id, which 'status' shows; not needed if there is only one",
    )
    parser.add_argument(
        "--forget",
        action="store_true",
        help="drop a campaign that is not running, so that its command swaps every node again",
    )
    runs.add_state_argument(parser)


def run(args: argparse.Namespace) -> int:
    known = campaign.directories(args.state_dir)
    found = [one for one in known if args.campaign in (None, one.name)]
    found = found if args.forget else [one for one in found if is_running(one)]
    if not found:
        which = f"campaign {args.campaign!r}" if args.campaign else "campaign"
        raise InputError(
            f"no {which} is {'known' if args.forget else 'running'} in {args.state_dir}"
        )
    if found[1:]:
        raise InputError(f"there are several, so name one: {', '.join(one.name for one in found)}")
    [directory] = found
    if not args.forget:
        campaign.Campaign.load(directory).ask_to_stop()
        print("Noted: no other server is started. One that has been is taken to its end.")
    elif is_running(directory):
        raise InputError(f"campaign {directory.name} is running. First run 'mac-update stop'")
    else:
        campaign.forget(directory)
        print(f"Campaign {directory.name} is forgotten. Its runs and their reports stay.")
    return 0
