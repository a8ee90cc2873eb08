"""Keep the inventory true once a node has its new card: write it, or say what to write."""

from pathlib import Path

from hil import inventory
from hil.errors import InputError
from hil.swap.journal import Ending
from hil.swap.run import Run, Step

# In a journal's origin, so that whichever command ends the run does it.
WANTED = "update_inventory"


def _update(run: Run) -> str:
    origin, node = run.journal.origin, run.rig.node
    listed = {nic.name for nic in node.nics}
    changed = [change for change in run.changes if change.new and change.name in listed]
    words = " and ".join(f"from {change.old} to {change.new}" for change in changed)
    if origin.get(WANTED) and (path := origin.get("inventory")):
        try:
            inventory.write_macs(Path(path), node.name, {one.name: one.fitted for one in changed})
        except InputError as error:
            run.record.stale_inventory = True
            run.warn(str(error))
        else:
            run.record.stale_inventory = False
            run.say(f"in {path}, the MAC was changed {words}")
            return words
    run.say(f"in the inventory, change the MAC {words}")
    return "it is left to the user"


UPDATE_INVENTORY = Step(
    "update-inventory",
    _update,
    lambda run: ["write the new MAC into the inventory"] if run.journal.origin.get(WANTED) else [],
    lambda run: run.journal.ending is Ending.SWAPPED,
)
