"""mac-update unpin: ready running guests for any future card, while their cards still work."""

import argparse
import contextlib
import dataclasses
import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from hil import guest
from hil.errors import HilError, Refused
from hil.protocols import Shell
from hil.swap import guard, scenario
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from mac_update_tempest.cli import common
from mac_update_tempest.cli.main import EXIT_FAIL, add_cloud_arguments, add_json_argument
from mac_update_tempest.cli.runs import add_state_argument
from mac_update_tempest.report import scrub

# The guard's findings that show whose server this is. The others are about a shutdown.
_HEEDED = ("opt-in", "bmc", "cloud", "baseline")


@dataclass
class Result:
    """What became of one guest."""

    node: str
    outcome: str = "refused"
    edits: list[guest.Edit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inventory", type=Path, metavar="INVENTORY")
    parser.add_argument("nodes", nargs="+", metavar="NODE")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--dry-run", action="store_true", help="show the edits, and make none")
    action.add_argument("--undo", action="store_true", help="put the guest's files back")
    add_cloud_arguments(parser)
    add_state_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    def work(runner: SwapRunner, rig: Rig) -> Result:
        result = Result(rig.node.name)
        try:
            shell, node_uuid = _log_in(runner, rig)
            with runner.locks.hold(node_uuid, f"unpin-{secrets.token_hex(3)}"):
                if args.undo:
                    _undo(shell, result)
                else:
                    _ready(shell, result, args.dry_run)
        except HilError as error:
            result.error = scrub.text(str(error))
        return result

    with common.Harness.from_args(args) as rack:
        nodes = common.named_nodes(rack.inventory, args.nodes)
        # Nothing is captured, so no capture is to be started.
        rigs = [rack.rig(dataclasses.replace(node, wire=None), None) for node in nodes]
        results = rack.each(rigs, work, common.LOOKING_CONCURRENCY)
    if args.json:
        print(json.dumps({"version": 1, "nodes": list(map(dataclasses.asdict, results))}, indent=1))
    else:
        for result in results:
            print(f"{result.node}: {result.outcome}")
            said = [*(edit.summary for edit in result.edits), *result.notes, result.error]
            for line in filter(None, said):
                print(f"  {scrub.text(line)}")
    return EXIT_FAIL if any(result.error for result in results) else 0


def _log_in(runner: SwapRunner, rig: Rig) -> tuple[Shell, str]:
    """A shell on the guest and the node's UUID, once the guard has seen it is the right server."""
    guard.opted_in(rig.node)
    login = rig.node.ssh
    if not login:
        raise Refused("the inventory has no ssh login for it, by which its guest could be edited")
    # A maintenance does not matter, since neither the power nor the cloud is touched.
    chosen = dataclasses.replace(scenario.load(scenario.DEFAULT), take_maintenance=True)
    survey = runner.survey(rig, chosen)
    with contextlib.closing(survey.findings()) as findings:
        for finding in findings:
            if finding.topic in _HEEDED and finding.level is guard.Level.REFUSAL:
                raise Refused(finding.message)
            if finding.topic == "baseline":
                break
    baseline = survey.baseline
    if not (baseline.answered and baseline.address):
        raise Refused("no address of the server is known: give one as ssh.address")
    shell = rig.guest(login.address or baseline.address, baseline.host_key)
    assert shell
    return shell, baseline.node_uuid


def _ready(shell: Shell, result: Result, dry_run: bool) -> None:
    edits = guest.plan_ready(shell)
    if not edits:
        result.outcome = "already ready"
    elif dry_run:
        result.outcome, result.edits = "would be readied", edits
    else:
        result.edits = guest.ready(shell)
        result.outcome = "readied"


def _undo(shell: Shell, result: Result) -> None:
    paths = guest.undo_ready(shell, result.notes.append)
    result.outcome = "undone" if paths else "nothing to undo"
    result.edits = [guest.Edit(path, f"{path} is as it was before.") for path in paths]
