"""mac-update doctor: everything that `swap` looks at first, and nothing more."""

import argparse
import dataclasses
import json
from dataclasses import dataclass

from hil.explain import explain
from hil.secret import redact
from hil.swap.guard import Finding, Level, Survey
from hil.swap.locks import Claim, needs_recovery
from hil.swap.procedure import Operator
from hil.swap.rig import Rig
from mac_update_tempest.cli import harness
from mac_update_tempest.cli.main import EXIT_FAIL


@dataclass(frozen=True)
class Examination:
    survey: Survey
    findings: list[Finding]

    @property
    def ready(self) -> bool:
        return all(finding.level is not Level.REFUSAL for finding in self.findings)

    def to_json(self) -> dict[str, object]:
        findings = [dataclasses.asdict(finding) for finding in self.findings]
        return {"node": self.survey.rig.node.name, "ready": self.ready, "findings": findings}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    harness.add_node_arguments(parser, "every node")


def run(args: argparse.Namespace) -> int:
    examined = examine(args, opted_in_only=False)
    if args.json:
        print(json.dumps({"version": 1, "nodes": [one.to_json() for one in examined]}, indent=1))
    else:
        for one in examined:
            print(f"{one.survey.rig.node.name}: {'ready' if one.ready else 'would be refused'}")
            for finding in one.findings:
                print(f"  {finding.level.value:8} {finding.topic:9} {finding.message}")
    return 0 if all(one.ready for one in examined) else EXIT_FAIL


def examine(args: argparse.Namespace, opted_in_only: bool) -> list[Examination]:
    chosen = harness.chosen_scenario(args)

    def look(operator: Operator, rig: Rig) -> Examination:
        survey = operator.survey(rig, chosen)
        findings = list(survey.findings())
        findings.append(_lock(operator, survey, findings))
        return Examination(
            survey, [dataclasses.replace(one, message=redact(one.message)) for one in findings]
        )

    with harness.Harness.from_args(args) as rack:
        nodes = harness.choose_nodes(rack.inventory, args.nodes, opted_in_only)
        return rack.each([rack.rig(node, args.nic) for node in nodes], look, args.concurrency)


def _lock(operator: Operator, survey: Survey, earlier: list[Finding]) -> Finding:
    rig = survey.rig

    def claims_on_it() -> list[Claim]:
        node = survey.node or rig.cloud.node(rig.node.ironic_node or rig.node.name)
        return operator.locks.claims(node.uuid)

    try:
        claims = rig.clock.abandonable(claims_on_it)
    except Exception as error:
        cause = explain(error)
        cause = next((f"see {one.topic}" for one in earlier if one.message == cause), cause)
        return Finding("lock", Level.REFUSAL, f"cannot tell who holds it: {cause}")
    if claims:
        return Finding("lock", Level.REFUSAL, needs_recovery(claims[0]))
    return Finding("lock", Level.OK, "no run holds it")
