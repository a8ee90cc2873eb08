"""mac-update status: the unfinished runs, what their nodes look like now, and the campaigns."""

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

from hil.clock import CLOCK
from hil.swap import technician
from hil.swap.campaign import Campaign, Progress, State, forget_command, read_campaigns
from hil.swap.journal import Journal, read_journals
from hil.swap.run_folder import is_running
from mac_update_tempest.cli import runs
from mac_update_tempest.cli.main import EXIT_INCOMPLETE, add_cloud_arguments, add_json_argument
from mac_update_tempest.report import scrub


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inventory",
        nargs="?",
        type=Path,
        metavar="INVENTORY",
        help="also list the runs of other machines that share this inventory's locks",
    )
    parser.add_argument("--offline", action="store_true", help="ask neither the BMCs nor the cloud")
    add_cloud_arguments(parser)
    runs.add_state_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    journals, problems = read_journals(args.state_dir)
    unfinished = [journal for journal in journals if not journal.closed]
    rows = [describe(one) for one in unfinished]
    if args.inventory or (unfinished and not args.offline):
        from mac_update_tempest.cli import status_online  # It takes most of a second.

        for row, one in zip(rows, unfinished, strict=True):
            row |= {} if args.offline else status_online.look(one, args)
        if args.inventory:
            rows += status_online.other_runners(args, {one.run_id for one in journals})
    for row in rows:
        # The run may be dead, and its last word out of date.
        if row.get("technician") and row.get("power") in ("on", "off"):
            row["alarm"] = technician.ALARM if row["power"] == "on" else None
    known, unreadable = read_campaigns(args.state_dir)
    live = [one for one in known if one.is_live(journals, CLOCK.wall())]
    campaigns = [_describe_campaign(one, one.progress(journals)) for one in live]
    problems += unreadable
    if args.json:
        found = {"runs": rows, "campaigns": campaigns, "unreadable": problems}
        print(json.dumps({"version": 1, **found}, indent=1))
    else:
        unfinished_runs = [*map(_paragraph, rows), *problems] or ["No run is unfinished."]
        print(scrub.text("\n\n".join([*map(_table, campaigns), *unfinished_runs])))
    return EXIT_INCOMPLETE if rows or problems else 0


def describe(journal: Journal) -> dict[str, Any]:
    record, running = journal.record, is_running(journal.directory)
    state = "running" if running else "needs recovery"
    commands = f"mac-update resume {journal.run_id}, or mac-update recover {journal.run_id}"
    return {
        "run": journal.run_id,
        "node": record.node,
        "state": journal.ending.value if journal.closed and journal.ending else state,
        "step": f"in {journal.pending}" if journal.pending else f"after {record.steps[-1].name}",
        "alarm": journal.state.alarm if technician.pending_request(journal.directory) else None,
        "old_mac": record.old_mac,
        "new_mac": journal.changes[0].new or record.new_mac,
        "other_macs": ", ".join(f"{one.old} to {one.new or '?'}" for one in journal.changes[1:]),
        "left": record.node_state,
        "error": record.error,
        "technician": technician.pending_request(journal.directory),
        "next": None if running or journal.closed else commands,
    }


def _describe_campaign(campaign: Campaign, progress: list[Progress]) -> dict[str, Any]:
    if campaign.running:
        state, go_on = "stopping" if campaign.stopping else "running", None
    elif all(one.state is State.DONE for one in progress):
        state, go_on = "finished", None
    else:
        state, go_on = "stopped", campaign.command
    return {
        "campaign": campaign.id,
        "inventory": campaign.inventory,
        "state": state,
        "nodes": [_describe_turn(one) for one in progress],
        "next": go_on,
        "forget": go_on and forget_command(campaign.directory),
    }


def _describe_turn(progress: Progress) -> dict[str, str | None]:
    entry, run, note = progress.entry, progress.run if progress.is_begun else None, None
    if run and progress.state is State.DONE:
        note = f"{run.record.verdict.value}, with {', '.join(one.fitted for one in run.changes)}"
    elif run:
        note = f"see run {run.run_id}"
    elif progress.state is State.WAITING:
        note = f"for the technician: mac-update ready {shlex.quote(entry.node)}"
    elif progress.state is State.NOT_SWAPPED:
        note = entry.failure
    return {
        "node": entry.node,
        "state": progress.state.value,
        "run": run.run_id if run else None,
        "verdict": run.record.verdict.value if run and run.closed else None,
        "note": note,
    }


def _table(campaign: dict[str, Any]) -> str:
    nodes = campaign["nodes"]
    done, width = (
        sum(one["state"] == State.DONE for one in nodes),
        max(len(one["node"]) for one in nodes),
    )
    lines = [f"Campaign {campaign['campaign']}  {campaign['state']}, {done} of {len(nodes)} done"]
    lines += [f"  {one['node']:{width}}  {one['state']:11}  {one['note'] or ''}" for one in nodes]
    if campaign["next"]:
        lines += [f"  To go on: {campaign['next']}", f"  To drop the rest: {campaign['forget']}"]
    return "\n".join(line.rstrip() for line in lines)


def _paragraph(row: dict[str, Any]) -> str:
    lines = [f"{row['run']}  {row['node']}  {row['state']}"]
    for key, value in row.items():
        if value and key not in ("run", "node", "state"):
            lines.append(f"  {key.replace('_', ' '):11}" + value.replace("\n", "\n" + " " * 13))
    return "\n".join(lines)
