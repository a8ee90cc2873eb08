"""Maintenance comes before power, or Ironic's power sync could switch the server on again."""

from hil.swap.run import Run
from hil.swap.step import Step
from hil.swap.steps.match_power import MATCH_POWER


def _enter(run: Run) -> str:
    run.claims.enter_maintenance(f"replacing the NIC {', '.join(one.old for one in run.changes)}")
    run.record.node_state = "in maintenance"
    return "it was in maintenance already" if run.baseline.taken_maintenance else ""


def _leave(run: Run) -> None:
    # From here on Ironic's power sync acts on any difference, so this is the moment that counts.
    if run.state.disturbed and run.claims.power() is not run.state.wanted_power:
        MATCH_POWER.do(run)
    run.claims.leave_maintenance()


def _describe_entering(run: Run) -> list[str]:
    node = f"Ironic's node {run.baseline.node_uuid}"
    if run.baseline.taken_maintenance:
        return [f"lock {node}, and work under the maintenance that it is in"]
    return [f"lock the node, and put {node} in maintenance"]


def _describe_leaving(run: Run) -> list[str]:
    if run.baseline.taken_maintenance:
        return ["unlock the node, and leave its maintenance as it is"]
    return ["end the maintenance and unlock the node"]


MAINTENANCE_ON = Step("maintenance-on", _enter, _describe_entering)
MAINTENANCE_OFF = Step("maintenance-off", _leave, _describe_leaving)
