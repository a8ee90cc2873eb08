"""A technician's request outlives its run, and even its journal."""

import contextlib
from pathlib import Path

from hil.drivers import technician
from hil.errors import InputError, Refused
from hil.files import write_durably
from hil.swap.journal import Journal

_NODE_FILE = "node"


def note_node(directory: Path, node_uuid: str) -> None:
    write_durably(directory / _NODE_FILE, node_uuid.encode())


def node_of(directory: Path) -> str | None:
    with contextlib.suppress(InputError):
        return Journal.load(directory).baseline.node_uuid
    with contextlib.suppress(OSError, UnicodeDecodeError):
        return (directory / _NODE_FILE).read_text("utf-8")
    return None


def require_none_open(runs: Path, node_uuid: str) -> None:
    for directory in (file.parent for file in runs.glob(f"*/{technician.REQUEST_FILE}")):
        if technician.pending_request(directory) and node_of(directory) == node_uuid:
            raise Refused(
                f"run {directory.name} sent a technician to it, who has not answered. Once the "
                f"server is closed, run 'mac-update confirm {directory.name} --mac MAC'"
            )
