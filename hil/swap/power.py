"""Switch the server off and on. Each command follows a look at who holds it and what it is."""

from hil.errors import BmcError, DeadlineExceeded, Refused, Unavailable
from hil.model import Power
from hil.swap import guard
from hil.swap.run import Run, TakenOver

# Firmware that is still starting ignores a request to shut down, so it is made again.
ASK_AGAIN_AFTER = 10


def switch_off(run: Run) -> str:
    bmc = run.rig.bmc
    if _state(run) is Power.OFF:
        return "it was off"
    deadline = run.clock.monotonic() + run.timeouts.shutdown
    asked = False
    while (left := deadline - run.clock.monotonic()) > 0:
        try:
            bmc.shut_down()
        except BmcError as error:
            # Some BMCs refuse a second request while the first is under way.
            if isinstance(error, Unavailable) or not (asked or run.scenario.cut_power):
                raise
        asked = True
        if _reaches(run, Power.OFF, min(left, ASK_AGAIN_AFTER)):
            return "the operating system shut down"
    if not run.scenario.cut_power:
        raise DeadlineExceeded(
            f"the server did not shut down within {run.timeouts.shutdown:g} s. To cut its power "
            "in that case, use a scenario with 'cut_power: true'"
        )
    _command(run, Power.OFF)
    return "it did not shut down, so its power was cut"


def switch_on(run: Run) -> str:
    if _state(run) is Power.ON:
        return "it was on"
    _command(run, Power.ON)
    return ""


def _state(run: Run) -> Power:
    run.require_node()
    try:
        guard.same_bmc(run.rig)
    except Refused as refusal:
        raise TakenOver(str(refusal)) from None
    return run.rig.bmc.power()


def _command(run: Run, state: Power) -> None:
    run.rig.bmc.set_power(state)
    if not _reaches(run, state, run.timeouts.power):
        raise DeadlineExceeded(
            f"the BMC took the command, but the power is not {state.value} "
            f"after {run.timeouts.power:g} s"
        )


def _reaches(run: Run, state: Power, timeout: float) -> bool:
    return run.clock.settle(run.rig.bmc.power, lambda now: now is state, timeout) is state
