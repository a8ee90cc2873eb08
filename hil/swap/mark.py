"""How a run says on Ironic's node that the node is its own, for every user and machine to see.

It says so twice: in the maintenance reason, and in `extra/mac_update`. Ironic cannot compare and
set, but two fields are enough for two runs that start together to agree on one of them. The second
also outlives a maintenance that somebody ends while a technician is at work.
"""

import getpass
import re
import socket
from typing import Any

from hil.errors import Refused
from hil.protocols import Cloud
from hil.secret import redact
from hil.snapshot import IronicNode

_REASON = re.compile(r"mac-update run (\S+): ")
# Ironic takes 4,096 characters.
_LONGEST_REASON = 3000


def prefix(run_id: str) -> str:
    """How a run begins the reason of its maintenance, and of its lock on the instance."""
    return f"mac-update run {run_id}: "


def reason(run_id: str, text: str, taken_reason: str | None) -> str:
    """Word a maintenance reason. One that the run has taken over stays in sight."""
    taken = f" (found in maintenance: {taken_reason})" if taken_reason else ""
    return (prefix(run_id) + redact(text) + taken)[:_LONGEST_REASON]


def extra(run_id: str, request_open: bool = False) -> dict[str, Any]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = "?"
    return {"run": run_id, "by": f"{user}@{socket.gethostname()}", "technician": request_open}


def in_reason(node: IronicNode) -> str | None:
    """The run that the node's maintenance reason names."""
    found = _REASON.match(node.maintenance_reason or "") if node.maintenance else None
    return found[1] if found else None


def in_extra(node: IronicNode) -> str | None:
    """The run that the node's `extra` names."""
    return str(node.mark.get("run")) if node.mark else None


def request_is_open(node: IronicNode) -> bool:
    return bool(node.mark and node.mark.get("technician"))


def require_unmarked(node: IronicNode, but_for: str | None = None) -> None:
    """Refuse a node that another run has marked. No flag overrides this."""
    if not (others := {in_reason(node), in_extra(node)} - {None, but_for}):
        return
    run_id, by = min(map(str, others)), (node.mark or {}).get("by", "its user")
    if_lost = (
        f"If the run is lost, put the node right and run 'mac-update recover {run_id} --give-up "
        f"--inventory FILE', or 'mac-update recover --give-up --from-ironic {node.uuid}'"
    )
    if request_is_open(node):
        raise Refused(
            f"run {run_id} of {by} has sent a technician to it, who may have their hands in it. "
            f"Once it is closed, that user runs 'mac-update confirm {run_id} --mac MAC'. {if_lost}"
        )
    raise Refused(
        f"run {run_id} of {by} has not finished with it. That user runs 'mac-update resume "
        f"{run_id}' or 'mac-update recover {run_id}'. {if_lost}"
    )


def remove(cloud: Cloud, node: IronicNode, run_id: str, taken_reason: str | None) -> None:
    """Take a run that was given up off the node. Its maintenance stays, for a person to end."""
    if in_reason(node) == run_id:
        said = (node.maintenance_reason or "").removeprefix(prefix(run_id))
        cloud.set_maintenance(node.uuid, taken_reason or f"left to the operator after: {said}")
    if in_extra(node) == run_id:
        cloud.set_mark(node.uuid, None)
