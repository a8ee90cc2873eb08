"""A run's journal: what it found, what it has done and what it is about to do.

It is one JSON file, replaced whole and synced before each action and after it.
"""

import contextlib
import dataclasses
import enum
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hil.catalog import Tolerance
from hil.clock import CLOCK
from hil.errors import InputError, Refused
from hil.files import write_durably
from hil.record import SwapRecord
from hil.snapshot import IronicNic, Port
from hil.swap.scenario import Scenario

FORMAT_VERSION = 1
JOURNAL_FILE = "journal.json"
OWNER_FILE = "owner.lock"
# Long enough to outlast another process's glance at the owner lock.
OWNER_TIMEOUT = 2


class Ending(str, enum.Enum):
    SWAPPED = "swapped"
    RESTORED = "restored"
    GIVEN_UP = "given up"


@dataclass
class Baseline:
    """The server as the run found it."""

    node_uuid: str
    nic: IronicNic
    port: Port
    was_on: bool = True
    answered: bool = False  # whether it answered ping, and SSH where there is a login
    host_key: str | None = None
    interface: str | None = None
    pins: list[str] = field(default_factory=list)


@dataclass
class Journal:
    directory: Path
    origin: dict[str, str | None]  # how to reach the node again: inventory, cloud, ironic_cloud
    nic_name: str
    spare_mac: str | None
    scenario: Scenario
    tolerance: Tolerance
    baseline: Baseline
    record: SwapRecord
    begun: list[str] = field(default_factory=list)  # every step started, finished or not
    pending: str | None = None  # the step in progress
    last_ping: float | None = None
    fitted_mac: str | None = None  # None until the swapper reports, and again once reverted
    fitted_link: dict[str, str] = field(default_factory=dict)
    link_moved: bool = False  # whether Ironic may have been given another switch port
    rolling_back: bool = False
    ending: Ending | None = None  # once set, all that is left is to hand the node back
    closed: bool = False

    @property
    def run_id(self) -> str:
        return self.record.run_id

    def finished(self, step: str) -> bool:
        return any(done.name == step for done in self.record.steps)

    def save(self) -> None:
        data = dataclasses.asdict(self)
        del data["directory"]
        data = {"version": FORMAT_VERSION, **data, "record": self.record.to_json()}
        write_durably(self.directory / JOURNAL_FILE, json.dumps(data, indent=1).encode())

    @classmethod
    def load(cls, directory: Path) -> "Journal":
        path = directory / JOURNAL_FILE
        try:
            data = json.loads(path.read_bytes())
            if (version := data.pop("version")) != FORMAT_VERSION:
                raise InputError(f"journal version {version!r} needs a newer mac-update")
            baseline = data["baseline"]
            data.update(
                scenario=Scenario.from_json(data["scenario"]),
                tolerance=Tolerance(**data["tolerance"]),
                baseline=Baseline(**{**baseline, "nic": IronicNic(**baseline["nic"])}),
                record=SwapRecord.from_json(data["record"]),
                ending=Ending(data["ending"]) if data["ending"] else None,
            )
            return cls(directory, **data)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error!r}") from None


def default_state_dir() -> Path:
    if chosen := os.environ.get("MAC_UPDATE_STATE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "mac-update"


def run_directory(state_dir: Path, run_id: str) -> Path:
    return state_dir.absolute() / "runs" / run_id


def run_directories(state_dir: Path) -> list[Path]:
    """Oldest first, since a run's id begins with its time."""
    return sorted(path.parent for path in state_dir.absolute().glob(f"runs/*/{JOURNAL_FILE}"))


@contextlib.contextmanager
def owning(directory: Path) -> Iterator[None]:
    """Be the one process that works on this run. The kernel lets go if the process dies."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        owner = (directory / OWNER_FILE).open("a")
    except OSError as error:
        raise InputError(f"cannot keep a journal in {directory}: {error.strerror}") from None
    with owner:
        if not any(_take(owner.fileno(), fcntl.LOCK_EX) for _ in CLOCK.attempts(OWNER_TIMEOUT)):
            raise Refused(f"another process is working on run {directory.name}")
        yield


def is_running(directory: Path) -> bool:
    try:
        with (directory / OWNER_FILE).open() as owner:
            return not _take(owner.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
