"""mac-update cleanup: list or delete what a killed test run left in the cloud."""

import argparse
import json
import sys
from dataclasses import dataclass, field
from typing import Any

from hil.errors import HilError, InputError
from hil.secret import redact
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cleanup import ledger, ownership, removal, survey
from mac_update_tempest.cleanup.ownership import Leftovers, Resource, State
from mac_update_tempest.cleanup.services import Services
from mac_update_tempest.cli import runs
from mac_update_tempest.cli.main import (
    EXIT_FAIL,
    EXIT_INCOMPLETE,
    add_cloud_arguments,
    add_json_argument,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--delete", action="store_true", help="remove what ended runs left")
    parser.add_argument(
        "--ended",
        action="append",
        default=[],
        type=_run_id,
        metavar="RUN",
        help="a run of another machine that you know to be over (may be repeated)",
    )
    add_cloud_arguments(parser)
    runs.add_state_argument(parser)
    add_json_argument(parser)


@dataclass
class _Outcome:
    found: Leftovers
    deleted: list[Resource] = field(default_factory=list)
    error: str | None = None

    @property
    def remains(self) -> bool:
        return self.found.state is not State.RUNNING and self.deleted != self.found.resources


def run(args: argparse.Namespace) -> int:
    region = clouds_yaml.load_region(args.os_cloud)
    ironic_region = (
        clouds_yaml.load_region(args.os_ironic_cloud) if args.os_ironic_cloud else region
    )
    services = Services(region, ironic_region)
    outcomes = [_Outcome(found) for found in _find(services, args)]
    for outcome in outcomes:
        if args.delete and outcome.found.state is State.ENDED and not outcome.found.ties:
            _delete(services, outcome)
    if args.json:
        print(json.dumps({"version": 1, "runs": list(map(_as_json, outcomes))}, indent=1))
    else:
        print("\n\n".join(map(_paragraph, outcomes)) or "No test run has left anything.")
    if any(outcome.error for outcome in outcomes):
        return EXIT_FAIL
    return EXIT_INCOMPLETE if any(outcome.remains for outcome in outcomes) else 0


def _find(services: Services, args: argparse.Namespace) -> list[Leftovers]:
    before = ledger.read_all(args.state_dir)
    resources = survey.survey(services, {user for one in before.values() for user in one.users})
    # Only a run that was over before the survey began is fully in it.
    ledgers = dict.fromkeys(ledger.read_all(args.state_dir), ledger.Entry(running=True)) | before
    if running := [name for name in args.ended if name in ledgers and ledgers[name].running]:
        raise InputError(f"run {running[0]} has not ended: its process is alive on this machine")
    return ownership.sort_out(resources, ledgers, args.ended)


def _delete(services: Services, outcome: _Outcome) -> None:
    """Stop at the first refusal: the projects, which go last, show whose the rest is."""
    for resource in outcome.found.resources:
        print(f"Deleting {resource}", file=sys.stderr)
        try:
            removal.remove(services, resource)
        except HilError as error:
            outcome.error = redact(str(error))
            return
        outcome.deleted.append(resource)


def _paragraph(outcome: _Outcome) -> str:
    found = outcome.found
    if found.state is State.RUNNING:
        return f"Run {found.run} is still going on, so its resources are left alone."
    lines = [
        f"  {'deleted ' if resource in outcome.deleted else ''}{resource}"
        for resource in found.resources
    ]
    if found.state is State.UNKNOWN:
        head = (
            f"Run {found.run} has no ledger in this state directory, and may be going on. It has:"
        )
        lines.append(f"If you know that it is over, add: --ended {found.run} --delete")
        return "\n".join([head, *lines])
    if found.ties:
        lines += ["None of it is deleted while others depend on it:"]
        lines += [f"  {tie}" for tie in found.ties]
    elif outcome.error:
        lines.append(f"{outcome.error}. Put that right, and run this again.")
    elif outcome.remains:
        lines.append("To remove these, add --delete.")
    return "\n".join([f"Run {found.run} has ended, and left:", *lines])


def _as_json(outcome: _Outcome) -> dict[str, Any]:
    found = outcome.found
    resources = [
        {"kind": one.kind.value, "id": one.id, "name": one.name, "deleted": one in outcome.deleted}
        for one in found.resources
    ]
    return {
        "run": found.run,
        "state": found.state.value,
        "resources": resources,
        "ties": found.ties,
        "error": outcome.error,
    }


def _run_id(text: str) -> str:
    if not ledger.RUN_ID.fullmatch(text):
        raise argparse.ArgumentTypeError("give a run's id as this command lists it")
    return text
