"""Give a running server the chance to come back without a restart."""

from hil.model import Power
from hil.swap.probes import reach
from hil.swap.run import Run
from hil.swap.step import Step
from hil.swap.steps import announce, power_on


def _rejoin(run: Run) -> str:
    if run.claims.power() is not Power.ON:
        return "it is off"
    power_on.begin_watching(run, run.timeouts.rejoin)
    if reach.await_answer(run, announce.repeatedly(run)):
        return "it answers without a restart"
    run.seen.silent.clear()
    run.seen.offers.clear()
    return "it does not answer, so it is restarted"


def _describe(run: Run) -> list[str]:
    return [f"give it {run.timeouts.rejoin:g} s to answer, and restart it only if it does not"]


REJOIN = Step("rejoin", _rejoin, _describe, applies=lambda run: run.address)
