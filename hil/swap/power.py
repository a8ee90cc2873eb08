"""Switch the server off and on, and see it happen."""

from hil.errors import BmcError, DeadlineExceeded, Unavailable
from hil.model import Power
from hil.swap.run import Run

# Firmware that is still starting ignores a request to shut down, so it is made again.
ASK_AGAIN_AFTER = 10
# Some BMCs accept a power-on soon after a power-off, and drop it.
_COMMAND_AGAIN_AFTER = 30


def switch_off(run: Run) -> str:
    note = _shut_down(run)
    run.state.shutting_down = False
    return note


def switch_on(run: Run) -> str:
    if run.claims.power() is Power.ON:
        return "it was on"
    _command(run, Power.ON)
    return ""


def _shut_down(run: Run) -> str:
    if run.claims.power() is Power.OFF:
        return "it was off"
    deadline = run.clock.monotonic() + run.timeouts.shutdown
    asked = False
    while (left := deadline - run.clock.monotonic()) > 0:
        try:
            run.claims.shut_down()
        except BmcError as error:
            # Some BMCs refuse a second request while the first is under way.
            if isinstance(error, Unavailable) or not (asked or _may_cut(run)):
                raise
        asked = True
        if _reaches(run, Power.OFF, min(left, ASK_AGAIN_AFTER)):
            return "the operating system shut down"
    if not _may_cut(run):
        raise DeadlineExceeded(
            f"the server did not shut down within {run.timeouts.shutdown:g} s. To cut its power "
            "in that case, use a scenario with 'cut_power: true'"
        )
    _command(run, Power.OFF)
    return "it did not shut down, so its power was cut"


def _may_cut(run: Run) -> bool:
    """An idle node that the run itself switched on has no system to answer the button."""
    idle = run.baseline.provision_state in ("enroll", "manageable", "available")
    return run.scenario.cut_power or (idle and not (run.baseline.was_on or run.address))


def _command(run: Run, state: Power) -> None:
    deadline = run.clock.monotonic() + run.timeouts.power
    while (left := deadline - run.clock.monotonic()) > 0:
        run.claims.set_power(state)
        if _reaches(run, state, min(left, _COMMAND_AGAIN_AFTER)):
            return
    raise DeadlineExceeded(
        f"the BMC took the command, but the power is not {state.value} "
        f"after {run.timeouts.power:g} s"
    )


def _reaches(run: Run, state: Power, timeout: float) -> bool:
    return run.clock.settle(run.claims.power, lambda now: now is state, timeout) is state
