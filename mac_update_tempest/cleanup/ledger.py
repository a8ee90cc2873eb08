"""Which test run made a resource, and whether that run is still going on.

Each Tempest worker is a run with a random id, which it stamps on all that it creates. It also
keeps a ledger, a file of JSON lines that names its accounts. It holds a lock on that file, and the
kernel frees the lock however the process ends.
"""

import contextlib
import json
import re
import secrets
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from hil.files import try_lock

FORMAT_VERSION = 1
FOLDER = "test-runs"
KEPT_FOR_SECONDS = 90 * 24 * 3600

RUN_ID = re.compile(r"[0-9a-f]{10}")
THIS_RUN = secrets.token_hex(5)
STAMP = f"mac-update-run-{THIS_RUN}"
# The stamp, then the kind of resource and Tempest's random number.
_STAMPED = re.compile(rf"mac-update-run-({RUN_ID.pattern})-[\w-]{{1,64}}-\d{{1,10}}\Z")


def run_of(*texts: str | None) -> str | None:
    """The run whose stamp one of these names, descriptions or tags carries."""
    return next((found[1] for text in texts if (found := _STAMPED.search(text or ""))), None)


@dataclass(frozen=True)
class Entry:
    """What a ledger says of its run."""

    running: bool
    projects: frozenset[str] = frozenset()
    users: frozenset[str] = frozenset()


class Ledger:
    """A run's open ledger. It stays locked for as long as the object or its process lives."""

    def __init__(self, state_dir: Path, run: str = THIS_RUN) -> None:
        folder = state_dir / FOLDER
        folder.mkdir(parents=True, exist_ok=True)
        _forget_old_runs(folder)
        # It gets its name only once it is locked, or a reader could take the run for ended.
        draft = folder / f".{run}"
        self._file = draft.open("x", buffering=1)
        if not try_lock(self._file):
            raise BlockingIOError(f"{draft} is locked by another process")
        self._write(version=FORMAT_VERSION, host=socket.gethostname())
        draft.rename(folder / run)

    def note_account(self, project: str | None, user: str) -> None:
        self._write(project=project, user=user)

    def close(self) -> None:
        self._file.close()

    def _write(self, **line: object) -> None:
        self._file.write(json.dumps(line) + "\n")


def read_all(state_dir: Path) -> dict[str, Entry]:
    """The runs of this machine, by id. A ledger that cannot be read says nothing."""
    paths = (path for path in (state_dir / FOLDER).glob("*") if RUN_ID.fullmatch(path.name))
    return {path.name: entry for path in paths if (entry := _read(path))}


def _read(path: Path) -> Entry | None:
    try:
        with path.open() as file:
            if not try_lock(file, shared=True):
                return Entry(running=True)
            head, *accounts = (json.loads(line) for line in file if line.endswith("\n"))
        # A lock says nothing about a copy of the file on another machine.
        if (head["version"], head["host"]) != (FORMAT_VERSION, socket.gethostname()):
            return None
        projects = frozenset(account["project"] for account in accounts if account["project"])
        return Entry(False, projects, frozenset(account["user"] for account in accounts))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _forget_old_runs(folder: Path) -> None:
    for path in folder.iterdir():
        # Another worker may remove it first.
        with contextlib.suppress(FileNotFoundError):
            old = time.time() - path.stat().st_mtime > KEPT_FOR_SECONDS
            if old and (entry := _read(path)) and not entry.running:
                path.unlink()
