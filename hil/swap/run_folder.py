"""Where runs are kept, and what the quick commands read there. It imports little."""

import os
from pathlib import Path

from hil.errors import InputError
from hil.files import try_lock

FORMAT_VERSION = 3  # the journal's
JOURNAL_FILE = "journal.json"
NODE_FILE = "node"  # the node's UUID, which outlives a damaged journal
OWNER_FILE = "owner.lock"


class DamagedJournal(InputError):
    """No version of mac-update can read it."""


def default_state_dir() -> Path:
    if chosen := os.environ.get("MAC_UPDATE_STATE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "mac-update"


def run_directory(state_dir: Path, run_id: str) -> Path:
    return state_dir.absolute() / "runs" / run_id


def run_directories(state_dir: Path) -> list[Path]:
    """List the runs, oldest first: a run's id begins with its time."""
    return sorted(path.parent for path in state_dir.absolute().glob(f"runs/*/{JOURNAL_FILE}"))


def is_running(directory: Path) -> bool:
    try:
        with (directory / OWNER_FILE).open() as owner:
            return not try_lock(owner, shared=True)
    except FileNotFoundError:
        return False
