"""Shut the server down. To undo that, switch it on and see it work."""

from dataclasses import replace

from hil.errors import BmcError, DeadlineExceeded, Unavailable
from hil.model import Power
from hil.swap import power
from hil.swap.probes import reach
from hil.swap.run import Run
from hil.swap.step import Step
from hil.swap.steps.check_restored import CHECK_RESTORED


def _power_off(run: Run) -> str:
    if not run.state.disturbed or run.state.shutting_down:
        reach.note_last_ping(run)
    return power.switch_off(run)


def _describe(run: Run) -> list[str]:
    bmc, late = run.rig.node.bmc, "cut its power" if run.scenario.cut_power else "give up"
    assert bmc
    return [
        f"ask the server to shut down, over {bmc.protocol} at {bmc.address}; "
        f"after {run.timeouts.shutdown:g} s, {late}"
    ]


def _settle(run: Run) -> str:
    """A shutdown that was asked for may still come, so let it."""
    try:
        return power.switch_off(run)
    except Unavailable:
        raise
    except (BmcError, DeadlineExceeded):
        run.state.shutting_down = False
        return "it stayed on"


def _should_be_on(run: Run) -> bool:
    return run.state.disturbed and run.state.wanted_power is Power.ON


POWER_OFF = Step(
    "power-off",
    _power_off,
    _describe,
    undo=(
        Step("settle-power", _settle, applies=lambda run: run.state.shutting_down),
        Step("power-on", power.switch_on, lambda run: ["switch the server on"], _should_be_on),
        replace(CHECK_RESTORED, applies=_should_be_on),
    ),
)
