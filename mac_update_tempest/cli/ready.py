"""mac-update ready: the technician is ready for a campaign's next server, which may go down."""

import argparse
import shlex

from hil.errors import InputError
from hil.swap.campaign import Campaign, Progress, State, read_campaigns
from hil.swap.journal import read_journals
from mac_update_tempest.cli import runs
from mac_update_tempest.report import scrub


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "node",
        nargs="?",
        metavar="NODE",
        help="default: the one that waits. A node that is still queued goes down at its turn",
    )
    runs.add_state_argument(parser)


def run(args: argparse.Namespace) -> int:
    journals = read_journals(args.state_dir)[0]
    ahead = [
        (campaign, one)
        for campaign in read_campaigns(args.state_dir)[0]
        for one in campaign.progress(journals)
        if one.entry.by_hand and one.state in (State.WAITING, State.QUEUED)
    ]
    campaign, chosen = _choose(ahead, args.node)
    campaign.say_ready(chosen.entry)
    when = "now" if chosen.state is State.WAITING else "when its turn comes"
    print(
        scrub.text(
            f"Noted: {chosen.entry.node} is checked and shut down {when}. "
            "Do not touch it until 'mac-update status' shows the request for it."
        )
    )
    return 0


def _choose(ahead: list[tuple[Campaign, Progress]], name: str | None) -> tuple[Campaign, Progress]:
    named = [(campaign, one) for campaign, one in ahead if name in (None, one.entry.node)]
    if not named:
        which = f"{name!r} does not wait" if name else "no server waits"
        raise InputError(f"{which} for a technician. See 'mac-update status'")
    # A word that was kept for a later command could shut a server down with nobody there.
    live = [
        (campaign, one) for campaign, one in named if campaign.running and not campaign.stopping
    ]
    if not live:
        again = scrub.text(named[-1][0].command)
        raise InputError(f"the campaign has been stopped. First start it again: {again}")
    waiting = [(campaign, one) for campaign, one in live if one.state is State.WAITING]
    if waiting[1:]:
        names = ", ".join(one.entry.node for _, one in waiting)
        raise InputError(f"several servers wait, so name one: {names}")
    if not (waiting or name):
        raise InputError(
            "no server waits yet. To have the next one shut down as soon as its turn comes, run "
            f"'mac-update ready {shlex.quote(live[0][1].entry.node)}'"
        )
    return (waiting or live)[0]
