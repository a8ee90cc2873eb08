"""Take the node and lock its instance, and give both back.

Maintenance comes before power, or Ironic's power sync could switch the server on again. It does
not stop Nova's user from rebooting or deleting the server, and the lock does.
"""

from hil.errors import CloudError, Refused, Unavailable
from hil.model import Doubt
from hil.swap.journal import Card
from hil.swap.run import Run, Step
from hil.swap.steps import power


def _enter(run: Run) -> str:
    run.write.take_node()
    run.record.node_state = "in maintenance"
    return "it was in maintenance already" if run.baseline.taken_maintenance else ""


def _leave(run: Run) -> None:
    # From here on Ironic's power sync acts on any difference, so this is the moment that counts.
    if run.state.disturbed and run.claims.power() is not run.state.wanted_power:
        power.match(run)
    run.write.release_node()


def _has_work(run: Run) -> bool:
    return run.state.wanted_card is Card.NEW or run.state.disturbed


def _lock(run: Run) -> str:
    assert run.baseline.instance
    try:
        locked = run.write.lock_instance(run.baseline.instance, "its NIC is being replaced")
    except Unavailable:
        raise
    except CloudError as error:
        risk = f"the instance's user can switch the server on during the swap: {error}"
        if not (run.accepts(Doubt.UNLOCKED) or run.state.disturbed):
            raise Refused(f"{risk}. To go on regardless, use --accept unlocked") from None
        run.warn(risk)
        return "it could not be locked"
    return "" if locked else "it is not this run's to lock"


def _unlock(run: Run) -> None:
    if run.baseline.instance and run.state.instance_locked:
        run.write.unlock_instance(run.baseline.instance)


def _describe_entering(run: Run) -> list[str]:
    node = f"mark Ironic's node {run.baseline.node_uuid} as this run's"
    if run.baseline.taken_maintenance:
        return [f"{node}, and work under the maintenance that it is in"]
    return [f"{node}, and put it in maintenance"]


def _describe_leaving(run: Run) -> list[str]:
    if run.baseline.taken_maintenance:
        return ["remove the run's mark, and leave the maintenance as it was found"]
    return ["remove the run's mark, and end the maintenance"]


MAINTENANCE_ON = Step(
    "maintenance-on",
    _enter,
    _describe_entering,
    lambda run: not run.state.in_maintenance and _has_work(run),
)
MAINTENANCE_OFF = Step("maintenance-off", _leave, _describe_leaving)
LOCK_INSTANCE = Step(
    "lock-instance",
    _lock,
    lambda run: [f"lock the instance {run.baseline.instance} in Nova"],
    lambda run: run.baseline.lockable and _has_work(run),
)
UNLOCK_INSTANCE = Step(
    "unlock-instance",
    _unlock,
    lambda run: ["unlock the instance"],
    lambda run: run.baseline.lockable,
)
