"""Leave the real power and Ironic's record alike. Its power sync is not gentle about a mismatch."""

from hil.errors import CloudError
from hil.model import Power
from hil.swap import power
from hil.swap.run import Run
from hil.swap.step import Step
from hil.swap.steps.check_restored import see_it_work


def _match(run: Run) -> str:
    claims, state = run.claims, run.state
    if not state.disturbed or (state.leaving and not claims.owns_maintenance(claims.node())):
        return "the run has no power to put right"
    recorded = claims.look().node.power
    wanted = state.wanted_power
    if wanted is Power.OFF:
        power.switch_off(run)
    elif claims.power() is Power.OFF:
        run.warn("the server had gone off, although Ironic has it as on")
        power.switch_on(run)
        see_it_work(run)
    if recorded not in (None, wanted):
        claims.record_power(wanted)
        node = run.clock.settle(claims.node, lambda now: not now.busy_with, run.timeouts.power)
        if node.power is not wanted:
            raise CloudError(f"Ironic did not take note that the power is {wanted.value}")
    return f"it is {wanted.value}"


def _describe(run: Run) -> list[str]:
    state = run.state
    told = ", and tell Ironic" if state.recorded_power not in (None, state.wanted_power) else ""
    if state.wanted_power is Power.OFF:
        return [f"shut the server down again, as it was found{told}"]
    return [f"leave the server on{told}"]


MATCH_POWER = Step("match-power", _match, _describe)
