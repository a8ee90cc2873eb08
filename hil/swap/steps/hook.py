"""Tell other systems which MACs the server has, before it is switched on with them."""

import json
from dataclasses import asdict

from hil.errors import SwapperError
from hil.swap import judging
from hil.swap.run import Run, Step
from hil.swap.stopping import HookFailed

FORMAT_VERSION = 1


def _tell(run: Run) -> None:
    record, told, news = run.record, run.state.hook_told, _news(run)
    facts = {
        "version": FORMAT_VERSION,
        "event": "changed" if news else "restored",
        "run_id": record.run_id,
        "node": record.node,
        "ironic_node": record.ironic_node,
        "instance": record.instance,
        "changes": [
            asdict(one) | {"previous_mac": told.get(one.nic, one.old_mac)}
            for one in judging.changes_of(run.journal)
        ],
    }
    try:
        run.write.call_hook(run.job(run.changes[0], run.timeouts.hook), json.dumps(facts))
    except SwapperError as error:
        raise HookFailed(str(error)) from None
    run.state.hook_told, run.state.hook_unfinished = news, False


def _news(run: Run) -> dict[str, str | None]:
    changes = judging.changes_of(run.journal)
    return {one.nic: one.fitted_mac for one in changes if one.fitted_mac != one.old_mac}


def _is_due(run: Run) -> bool:
    if not (run.rig.node.hook and run.scenario.update_cloud):
        return False
    # A call that failed or was cut short may have done half of its work.
    return run.state.hook_unfinished or _news(run) != run.state.hook_told


HOOK = Step("hook", _tell, lambda run: [f"give {run.rig.node.hook[0]} the MACs"], _is_due)
