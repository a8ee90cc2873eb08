"""A run's journal: what it found, what it has done and what it is about to do.

It is one JSON file, replaced whole and synced before each action and after it.
"""

import contextlib
import enum
import fcntl
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hil.catalog import Tolerance
from hil.change import NicChange, Vif
from hil.checks import results
from hil.clock import CLOCK
from hil.errors import InputError, Refused
from hil.files import write_durably
from hil.model import Mac, Power
from hil.record import FORMAT_VERSION as RECORD_VERSION
from hil.record import Outcome, SwapRecord
from hil.snapshot import IronicNic, Port
from hil.swap.scenario import Scenario

FORMAT_VERSION = 2
JOURNAL_FILE = "journal.json"
OWNER_FILE = "owner.lock"
# Long enough to outlast another process's glance at the owner lock.
OWNER_TIMEOUT = 2


class DamagedJournal(InputError):
    """No version of mac-update can read it."""


class Ending(str, enum.Enum):
    SWAPPED = "swapped"
    RESTORED = "restored"
    GIVEN_UP = "given up"


@dataclass
class Baseline:
    """The server as the run found it. `nic`, `port` and `interface` are the first change's."""

    node_uuid: str
    nic: IronicNic
    port: Port  # empty if it has no VIF
    was_on: bool = True
    answered: bool = False  # whether it answered ping, and SSH where there is a login
    host_key: str | None = None
    interface: str | None = None
    pins: list[str] = field(default_factory=list)  # those that would cut it off
    provision_state: str | None = None  # None in a journal of version 1, until the first look
    instance: str | None = None
    lockable: bool = False  # whether Nova has the instance, and nobody has locked it
    taken_maintenance: bool = False  # someone else's, which the run works under
    address: str | None = None  # where it is pinged and logged in to
    edits: list[str] = field(default_factory=list)  # what `unpin` is to do, in words
    swapper_plan: list[str] = field(default_factory=list)
    # For each MAC of the node's other Ironic ports, who saw it: the guest, the BMC or neither.
    other_macs: dict[str, list[str]] = field(default_factory=dict)
    physical: bool = False  # whether the guest was asked, and showed no sign of being virtual


@dataclass
class RunState:
    """Where the run stands. A flag that says "may" is set before the act, and saved."""

    wanted_power: Power = Power.ON  # how the server is to be left
    recorded_power: Power | None = None  # Ironic's record, as last accepted
    in_maintenance: bool = False
    leaving: bool = False  # the maintenance may have been ended, by this run
    instance_locked: bool = False  # it may be, by this run
    unpinned: bool = False  # the guest's settings may have been edited
    disturbed: bool = False  # the server's power, card or ports may have been changed
    shutting_down: bool = False  # a shutdown may have been asked for that has not come
    round_trip: bool = False  # it is on the way back because the scenario says so
    alarm: str | None = None


class Journal:
    """The arguments that name one NIC are those of version 1, which had no list of changes."""

    def __init__(
        self,
        directory: Path,
        origin: dict[str, str | None],  # how to reach the node again: inventory, cloud, and so on
        nic_name: str,
        spare_mac: str | None,
        scenario: Scenario,
        tolerance: Tolerance,
        baseline: Baseline,
        record: SwapRecord,
        begun: Sequence[str] = (),  # every step started, finished or not
        pending: str | None = None,  # the step in progress
        last_ping: float | None = None,
        fitted_mac: str | None = None,
        fitted_link: Mapping[str, str] | None = None,
        link_moved: bool = False,
        rolling_back: bool = False,
        ending: Ending | None = None,  # once set, all that is left is to hand the node back
        closed: bool = False,
        changes: Sequence[NicChange] = (),
        state: RunState | None = None,
    ) -> None:
        self.directory, self.origin = directory, origin
        self.scenario, self.tolerance = scenario, tolerance
        self.baseline, self.record = baseline, record
        self.begun, self.pending, self.last_ping = list(begun), pending, last_ping
        self.rolling_back, self.ending, self.closed = rolling_back, ending, closed
        self.changes = list(changes)
        if not changes:
            spare, new = (Mac(mac) if mac else None for mac in (spare_mac, fitted_mac))
            only = NicChange(nic_name, Mac(record.old_mac), spare, new=new, link_moved=link_moved)
            self.changes = [_change_of_version_1(self, replace(only, link=dict(fitted_link or {})))]
        self.state = state or _state_of_version_1(self)

    @property
    def run_id(self) -> str:
        return self.record.run_id

    @property
    def nic_name(self) -> str:
        return self.changes[0].name

    @property
    def spare_mac(self) -> str | None:
        return self.changes[0].spare

    @property
    def fitted_mac(self) -> str | None:
        return self.changes[0].new

    @property
    def fitted_link(self) -> dict[str, str]:
        return self.changes[0].link

    @property
    def link_moved(self) -> bool:
        return self.changes[0].link_moved

    def finished(self, step: str) -> bool:
        return any(done.name == step for done in self.record.steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Journal) and vars(self) == vars(other)

    def save(self) -> None:
        record = {"version": RECORD_VERSION, **vars(self.record)}
        data = {"version": FORMAT_VERSION, **vars(self), "record": record}
        del data["directory"]
        write_durably(self.directory / JOURNAL_FILE, json.dumps(data, default=vars).encode())

    @classmethod
    def load(cls, directory: Path) -> "Journal":
        path = directory / JOURNAL_FILE
        try:
            data = json.loads(path.read_bytes())
            if (version := data.pop("version")) in (1, FORMAT_VERSION):
                return cls(directory, **_typed(data))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (AttributeError, InputError, LookupError, TypeError, ValueError) as error:
            raise DamagedJournal(
                f"{path} is damaged: {error!r}. Put its node right by hand, "
                f"then run 'mac-update recover {directory.name} --give-up'"
            ) from None
        raise InputError(f"{path}: journal version {version!r} needs a newer mac-update")


def _typed(data: dict[str, Any]) -> dict[str, Any]:
    baseline = data["baseline"]
    data.update(
        scenario=Scenario.from_json(data["scenario"]),
        tolerance=Tolerance(**data["tolerance"]),
        baseline=Baseline(**{**baseline, "nic": IronicNic(**baseline["nic"])}),
        record=SwapRecord.from_json(data["record"]),
        ending=Ending(data["ending"]) if data["ending"] else None,
    )
    if "changes" in data:
        changes, state = [NicChange.from_json(one) for one in data["changes"]], data["state"]
        power = {key: state[key] and Power(state[key]) for key in state if key.endswith("_power")}
        data.update(changes=changes, nic_name=changes[0].name, spare_mac=changes[0].spare)
        data["state"] = RunState(**{**state, **power})
    return data


def _change_of_version_1(journal: Journal, change: NicChange) -> NicChange:
    """Version 1 kept its progress as the names of steps, so they say what it may have written."""
    baseline, record = journal.baseline, journal.record
    updating = bool({"update-cloud", "restore-nic"} & set(journal.begun))
    written = [Mac(mac) for mac in (change.new, record.new_mac) if mac and updating]
    judged_once = (results.IRONIC_UPDATE.name, results.ADDRESS_PAIRS.name)
    return replace(
        change,
        nic=baseline.nic,
        vif=Vif(baseline.port, written=list(written), rebinding=updating, on_wire=True),
        moving_vif=change.link_moved,
        written=written,
        interface=baseline.interface,
        judged={
            check.name: check
            for check in record.checks
            if check.name in judged_once and check.outcome is not Outcome.NOT_RUN
        },
    )


def _state_of_version_1(journal: Journal) -> RunState:
    journal.record.held = not journal.closed or journal.ending is Ending.GIVEN_UP
    return RunState(
        wanted_power=Power.ON if journal.baseline.was_on else Power.OFF,
        in_maintenance=journal.finished("maintenance-on"),
        leaving="maintenance-off" in journal.begun,
        disturbed="power-off" in journal.begun,
        shutting_down=journal.pending == "power-off",
    )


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
