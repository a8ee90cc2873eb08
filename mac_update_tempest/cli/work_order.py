"""The sheet that a technician takes to the racks: where each card is, and what to type."""

import argparse
import shlex
from collections.abc import Sequence

from hil.clock import CLOCK
from hil.model import Nic
from hil.swap.campaign import State
from hil.swap.guard import Level, Survey
from hil.swap.journal import read_journals
from mac_update_tempest.cli import campaign
from mac_update_tempest.cli.doctor import Examination
from mac_update_tempest.report import scrub

_BLANK = "________"
_BLANK_MAC = "____:____:____:____:____:____"
_RULES = """\
Touch a server only when 'mac-update status' shows the request for it, and follow that request.
Keep each cable on the same port, and do not press the power button.
To stop after the server that you are at: mac-update stop"""


def text(args: argparse.Namespace, examined: Sequence[Examination]) -> str:
    """List the servers in the order in which `swap` takes them, then those to be left alone."""
    done, sheets, left_alone = _done(args, examined), list[str](), []
    for one in examined:
        name = one.survey.rig.node.name
        if name in done:
            left_alone.append(f"  {name} is done.")
        elif not one.ready:
            cause = next(found for found in one.findings if found.level is Level.REFUSAL)
            left_alone.append(f"  {name} would be refused: {cause.message}")
        elif not campaign.entry_of(one.survey.rig).by_hand:
            left_alone.append(f"  {name} needs no technician.")
        else:
            sheets.append(f"{len(sheets) + 1}. {_sheet(one.survey, alone=not examined[1:])}")
    parts = [f"Work order for {args.inventory}\n{_RULES}", *sheets]
    if left_alone:
        parts.append("\n".join(["Leave these alone:", *left_alone]))
    return scrub.text("\n\n".join(parts))


def _done(args: argparse.Namespace, examined: Sequence[Examination]) -> set[str]:
    """The nodes that `swap` would skip."""
    wanted = [campaign.entry_of(one.survey.rig) for one in examined]
    journals = read_journals(args.state_dir)[0]
    for known in campaign.known_campaigns(args) if wanted[1:] else ():
        if known.is_continued_by(wanted, journals, CLOCK.wall()):
            return {one.entry.node for one in known.progress(journals) if one.state is State.DONE}
    return set()


def _sheet(survey: Survey, alone: bool) -> str:
    node, card = survey.rig.node, survey.rig.card
    serial, name = node.bmc.serial if node.bmc else None, shlex.quote(node.name)
    facts = {"rack": node.rack, "unit": node.unit, "serial": serial, "slot": card[0].slot}
    lines = [node.name, ", ".join(f"{fact} {value or _BLANK}" for fact, value in facts.items())]
    for nic in card:
        lines.append(f"{nic.name}: old MAC {nic.mac}, switch port {_switch_port(survey, nic)}")
        lines.append(f"{' ' * len(nic.name)}  new MAC {nic.spare_mac or _BLANK_MAC}")
    if survey.baseline.card_demand:
        lines.append(survey.baseline.card_demand)
    answer = ["NEW-MAC" for _ in card]
    if survey.scenario.mainboard:
        lines.append(f"Replace the mainboard. New serial {_BLANK}")
        answer += ["--serial", "NEW-SERIAL"]
    if not alone:
        lines.append(f"If it waits for you:  mac-update ready {name}")
    lines.append(f"Once it is closed:    mac-update confirm {name} --mac {' '.join(answer)}")
    return "\n   ".join(lines)


def _switch_port(survey: Survey, nic: Nic) -> str:
    ports = [change.ironic_port for change in survey.changes if change.name == nic.name]
    link = nic.link or next((port.link for port in ports if port), {})
    switch = link.get("switch_info") or link.get("switch_id")
    return " on ".join(filter(None, (link.get("port_id"), switch))) or _BLANK
