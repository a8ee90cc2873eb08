"""mac-update doctor: everything that `swap` looks at first, and nothing more."""

import argparse
import dataclasses
import json
from dataclasses import dataclass

from hil.explain import explain
from hil.swap.guard import Finding, Level, Survey
from hil.swap.locks import Reservation, needs_recovery
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from hil.swap.steps import inventory
from mac_update_tempest.cli import common, single_node
from mac_update_tempest.cli.main import EXIT_FAIL
from mac_update_tempest.report import scrub


@dataclass(frozen=True)
class Examination:
    survey: Survey
    findings: list[Finding]
    actions: list[str]  # what a swap would do, if that was asked and it is ready

    @property
    def ready(self) -> bool:
        return all(finding.level is not Level.REFUSAL for finding in self.findings)

    def to_json(self) -> dict[str, object]:
        findings = [dataclasses.asdict(finding) for finding in self.findings]
        return {"node": self.survey.rig.node.name, "ready": self.ready, "findings": findings}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_node_arguments(parser, "every node", common.LOOKING_CONCURRENCY)


def run(args: argparse.Namespace) -> int:
    examined = examine(args, planning=False)
    if args.json:
        print(json.dumps({"version": 1, "nodes": [one.to_json() for one in examined]}, indent=1))
    else:
        for one in examined:
            print(f"{one.survey.rig.node.name}: {'ready' if one.ready else 'would be refused'}")
            for finding in one.findings:
                print(f"  {finding.level.value:8} {finding.topic:10} {finding.message}")
    return 0 if all(one.ready for one in examined) else EXIT_FAIL


def examine(args: argparse.Namespace, planning: bool) -> list[Examination]:
    """Look at each node. `doctor` judges a node as a swap that names it would."""
    single_node.prepare(args)
    chosen = common.chosen_scenario(args, named=bool(args.nodes) or not planning)

    def look(runner: SwapRunner, rig: Rig) -> Examination:
        survey = runner.survey(rig, chosen)
        findings = list(survey.findings())
        findings.append(_lock(runner, survey, findings))
        shown = [dataclasses.replace(one, message=scrub.text(one.message)) for one in findings]
        found = Examination(survey, shown, [])
        if planning and found.ready:
            found.actions.extend(map(scrub.text, runner.plan(survey)))
        return found

    with common.Harness.from_args(args) as rack:
        nodes = list(rack.inventory.nodes)
        if planning or args.nodes or args.all:
            nodes = common.nodes_to_swap(rack.inventory, args, only_one=False)
        rack.runner.origin[inventory.WANTED] = "yes"
        return rack.each([rack.rig(node, args.nic) for node in nodes], look, args.concurrency)


def _lock(runner: SwapRunner, survey: Survey, earlier: list[Finding]) -> Finding:
    rig = survey.rig

    def reservations_on_it() -> list[Reservation]:
        node = survey.node or rig.cloud.node(rig.node.ironic_node or rig.node.name)
        return runner.locks.reservations(node.uuid)

    try:
        reservations = rig.clock.abandonable(reservations_on_it)
    except Exception as error:
        cause = explain(error)
        cause = next((f"see {one.topic}" for one in earlier if one.message == cause), cause)
        return Finding("lock", Level.REFUSAL, f"cannot tell who holds it: {cause}")
    if reservations:
        return Finding("lock", Level.REFUSAL, needs_recovery(reservations[0]))
    return Finding("lock", Level.OK, "no run holds it")
