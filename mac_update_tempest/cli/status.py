"""mac-update status: the unfinished runs, and what their nodes look like now."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hil.explain import explain
from hil.snapshot import addresses_of, mac_of
from hil.swap import technician
from hil.swap.journal import Journal, is_running
from hil.swap.rig import Rig
from mac_update_tempest.cli import common, runs
from mac_update_tempest.cli.main import EXIT_INCOMPLETE, add_json_argument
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
    common.add_cloud_arguments(parser)
    runs.add_state_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    journals, problems = runs.read_all(args.state_dir)
    unfinished = [journal for journal in journals if not journal.closed]
    rows = [describe(one) | ({} if args.offline else _look(one, args)) for one in unfinished]
    for row in rows:
        # The run may be dead, and its last word out of date.
        if row["technician"] and row.get("power") in ("on", "off"):
            row["alarm"] = technician.ALARM if row["power"] == "on" else None
    if args.inventory:
        rows += _other_runners(args, {journal.run_id for journal in journals})
    if args.json:
        print(json.dumps({"version": 1, "runs": rows, "unreadable": problems}, indent=1))
    else:
        text = "\n\n".join([*map(_paragraph, rows), *problems])
        print(scrub.text(text) or "No run is unfinished.")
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


def _look(journal: Journal, args: argparse.Namespace) -> dict[str, str]:
    own = argparse.Namespace(**{**vars(args), "inventory": None})
    try:
        with common.Harness.from_journal(journal, own) as rack:
            [node] = common.named_nodes(rack.inventory, [journal.record.node])
            with rack.rig(node, None) as rig:
                return {
                    "power": _or_why_not(lambda: rig.bmc.power().value),
                    "ironic": _or_why_not(lambda: _ironic(rig, journal)),
                    "neutron": _or_why_not(lambda: _neutron(rig, journal)),
                }
    except Exception as error:
        return dict.fromkeys(("power", "ironic", "neutron"), _unknown(error))


def _ironic(rig: Rig, journal: Journal) -> str:
    node = rig.cloud.node(journal.baseline.node_uuid)
    ours = {change.ironic_port.uuid for change in journal.changes if change.ironic_port}
    macs = [nic.mac for nic in rig.cloud.ironic_ports(node.uuid) if nic.uuid in ours]
    flag = f"in maintenance ({node.maintenance_reason})" if node.maintenance else "in service"
    return f"{', '.join(macs) or 'its port is gone'}, {flag}"


def _neutron(rig: Rig, journal: Journal) -> str:
    ports = [rig.cloud.port(change.vif.id) for change in journal.changes if change.vif]
    lines = [
        ", ".join([mac_of(port), *addresses_of(port), f"vif_type {port['binding:vif_type']}"])
        for port in ports
    ]
    return "\n".join(lines) or "it has no VIF"


def _or_why_not(read: Callable[[], str]) -> str:
    try:
        return read()
    except Exception as error:
        return _unknown(error)


def _unknown(error: Exception) -> str:
    return f"unknown: {explain(error)}"


def _other_runners(args: argparse.Namespace, own: set[str]) -> list[dict[str, Any]]:
    with common.Harness.from_args(args) as rack:
        held = [one for one in rack.runner.locks.reservations() if one.run_id not in own]
    return [
        {
            "run": one.run_id,
            "node": one.node_uuid,
            "state": f"unfinished on {one.runner}",
            "next": f"mac-update status, on {one.runner}",
        }
        for one in held
    ]


def _paragraph(row: dict[str, Any]) -> str:
    lines = [f"{row['run']}  {row['node']}  {row['state']}"]
    for key, value in row.items():
        if value and key not in ("run", "node", "state"):
            lines.append(f"  {key.replace('_', ' '):11}" + value.replace("\n", "\n" + " " * 13))
    return "\n".join(lines)
