"""Keep the inventory true once a node has its new card: write it, or say what to write."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from hil import inventory
from hil.errors import InputError
from hil.swap.journal import Ending, Journal, run_directory
from hil.swap.procedure import Operator
from hil.swap.rig import Rig

# In a journal's origin, so that whichever command ends the run does it.
_WANTED = "update_inventory"


def prepare(operator: Operator, rigs: Sequence[Rig]) -> None:
    """A file that cannot be written is found out before any server is touched."""
    for rig in rigs:
        names = [nic.name for nic in rig.card]
        inventory.check_writable(Path(str(operator.origin["inventory"])), rig.node.name, names)
    operator.origin[_WANTED] = "yes"


def finish(args: argparse.Namespace, run_id: str) -> bool:
    """False if the inventory should have been written, and could not be."""
    try:
        journal = Journal.load(run_directory(args.state_dir, run_id))
    except InputError:
        return True  # It was refused, so it has no journal.
    if not (journal.closed and journal.ending is Ending.SWAPPED):
        return True
    node, path = journal.record.node, vars(args).get("inventory") or journal.origin.get("inventory")
    changes = " and ".join(f"from {one.old} to {one.fitted}" for one in journal.changes)
    if journal.origin.get(_WANTED) and path:
        try:
            inventory.write_macs(
                Path(path), node, {one.name: one.fitted for one in journal.changes}
            )
        except InputError as error:
            print(f"mac-update: {error}", file=sys.stderr)
        else:
            print(f"In {path}, the MAC of {node} was changed {changes}.", file=sys.stderr)
            return True
    print(f"In the inventory, change the MAC of {node} {changes}.", file=sys.stderr)
    return not journal.origin.get(_WANTED)
