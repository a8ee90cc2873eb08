"""Keep the inventory true once a node has its new card: write it, or say what to write."""

from pathlib import Path

from hil import inventory
from hil.errors import InputError
from hil.model import Mac
from hil.swap.journal import Ending
from hil.swap.run import Run, Step

# In a journal's origin, so that whichever command ends the run does it.
WANTED = "update_inventory"
# Likewise, where the command has made the inventory for this one run.
MADE_UP = "from_ironic"


def _update(run: Run) -> str:
    origin, node, record = run.journal.origin, run.rig.node, run.record
    listed = {nic.name for nic in node.nics}
    changed = [change for change in run.changes if change.new and change.name in listed]
    added = {one.nic: Mac(one.new_mac) for one in record.changes if one.added and one.new_mac}
    gone = {one.nic for one in record.changes if one.removed}
    lost = [nic.name for nic in run.journal.lost if nic.name in gone]
    edits = [
        *(f"change the MAC from {change.old} to {change.new}" for change in changed),
        *(f"add a NIC with {mac}" for mac in added.values()),
        *(f"remove {name}" for name in lost),
    ]
    if record.board and node.bmc:
        edits.append(
            f"give the bmc its new identity, {record.board.new_serial or record.board.new_uuid}"
        )
    words = ", and ".join(edits)
    if origin.get(WANTED) and (path := origin.get("inventory")):
        macs = {one.name: one.fitted for one in changed}
        try:
            inventory.write_macs(Path(path), node.name, macs, added, lost, record.board)
        except InputError as error:
            record.stale_inventory = True
            run.warn(str(error))
        else:
            record.stale_inventory = False
            run.say(f"{path} is up to date")
            return words
    record.next_step = f"In the inventory, {words}"
    run.say(f"in the inventory, {words}")
    return "it is left to the user"


UPDATE_INVENTORY = Step(
    "update-inventory",
    _update,
    lambda run: ["write the new MAC into the inventory"] if run.journal.origin.get(WANTED) else [],
    lambda run: run.journal.ending is Ending.SWAPPED and not run.journal.origin.get(MADE_UP),
)
