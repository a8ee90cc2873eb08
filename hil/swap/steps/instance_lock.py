"""Maintenance does not stop Nova's user from rebooting or deleting the server. A lock does."""

from hil.errors import CloudError, Unavailable
from hil.swap.run import Run
from hil.swap.step import Step


def _lock(run: Run) -> str:
    assert run.baseline.instance
    try:
        locked = run.claims.lock_instance(run.baseline.instance, "its NIC is being replaced")
    except Unavailable:
        raise
    except CloudError as error:
        run.warn(f"the instance's user can switch the server on during the swap: {error}")
        return "it could not be locked"
    return "" if locked else "it is not this run's to lock"


def _unlock(run: Run) -> None:
    if run.baseline.instance and run.state.instance_locked:
        run.claims.unlock_instance(run.baseline.instance)


LOCK_INSTANCE = Step(
    "lock-instance",
    _lock,
    lambda run: [f"lock the instance {run.baseline.instance} in Nova"],
    applies=lambda run: run.baseline.lockable,
)
UNLOCK_INSTANCE = Step(
    "unlock-instance", _unlock, lambda run: ["unlock the instance"], LOCK_INSTANCE.applies
)
