"""A campaign: the cards of several servers, replaced over any number of commands.

Its file lists the cards. What has become of each is read from the runs' journals, so no kill can
make the two disagree, and a run counts whichever command has ended it.
"""

import dataclasses
import enum
import json
import secrets
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hil import stored
from hil.errors import InputError
from hil.files import write_durably
from hil.model import Mac
from hil.swap.journal import Ending, Journal
from hil.swap.run_folder import is_running, read_each

FORMAT_VERSION = 1
CAMPAIGN_FILE = "campaign.json"
# How long a swap's result may stand in for a new one. A nightly job must not see last night's.
RECENT_SECONDS = 12 * 3600
_STOP_FILE = "word-stop"


class State(str, enum.Enum):
    DONE = "done"  # it has its new card and has been handed back, whatever the verdict
    RUNNING = "running"
    HELD = "held"
    WAITING = "waiting"  # for the technician to be ready
    QUEUED = "queued"
    NOT_SWAPPED = "not swapped"  # it was refused, or has its old card


@dataclass
class Entry:
    """One server's card."""

    node: str
    nic: str  # the card's first
    mac: Mac  # of that NIC, before the campaign replaced it
    by_hand: bool
    turn: State | None = None  # waiting or running. It holds only while a command runs
    failure: str | None = None  # what ended its last turn

    @property
    def card(self) -> tuple[str, str]:
        return self.node, self.nic


@dataclass(frozen=True)
class Progress:
    entry: Entry
    state: State
    run: Journal | None  # the last one for this card

    @property
    def card(self) -> tuple[str, str]:
        """Like `Entry.card`, as the inventory has it now. A new card may lack the first NIC."""
        if self.run and self.state is State.DONE:
            return self.entry.node, self.run.changes[0].name
        return self.entry.card

    @property
    def is_begun(self) -> bool:
        """Whether it is done or has an unfinished run, so that no other may be started."""
        return self.run is not None and (self.state is State.DONE or not self.run.closed)


@dataclass
class Campaign:
    directory: Path
    inventory: str
    began: float  # seconds since the epoch
    earlier_runs: list[str]  # the ids of those that do not count for it
    command: str = ""  # the last one, as it could be typed again
    entries: list[Entry] = field(default_factory=list)

    @classmethod
    def new(cls, state_dir: Path, inventory: Path, now: float, earlier: list[str]) -> "Campaign":
        name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
        return cls(_folder(state_dir) / name, str(inventory.resolve()), now, earlier)

    @classmethod
    def load(cls, directory: Path) -> "Campaign":
        path = directory / CAMPAIGN_FILE
        try:
            data = json.loads(path.read_bytes())
            if (version := data["version"]) == FORMAT_VERSION:
                return stored.decode(cls, {**data, "directory": directory})
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (InputError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is damaged: {error!r}. Run '{forget_command(directory)}', "
                "and swap only the servers that are left"
            ) from None
        raise InputError(f"{path}: campaign version {version!r} needs a newer mac-update")

    def save(self) -> None:
        data = {"version": FORMAT_VERSION, **vars(self)}
        del data["directory"]
        write_durably(self.directory / CAMPAIGN_FILE, json.dumps(data, default=vars).encode())

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def by_hand(self) -> bool:
        return any(entry.by_hand for entry in self.entries)

    @property
    def running(self) -> bool:
        return is_running(self.directory)

    def progress(self, journals: Sequence[Journal]) -> list[Progress]:
        """Say where each card stands."""
        runs, running = self._runs_by_node(journals), self.running
        return [_progress(entry, runs.get(entry.node, []), running) for entry in self.entries]

    def is_recent(self, journals: Sequence[Journal], now: float) -> bool:
        """Whether it began, or replaced a card, within `RECENT_SECONDS`."""
        done = [one.run for one in self.progress(journals) if one.run and one.state is State.DONE]
        # An automatic run that someone resumed by day is still last night's.
        times = [run.record.steps[-1 if self.by_hand else 0].start for run in done]
        return now - max([self.began, *times]) < RECENT_SECONDS

    def is_live(self, journals: Sequence[Journal], now: float) -> bool:
        """Whether it is still of interest. Only a technician's work is left open for days."""
        unfinished = any(one.state is not State.DONE for one in self.progress(journals))
        return self.running or (self.by_hand and unfinished) or self.is_recent(journals, now)

    def is_continued_by(
        self, wanted: Sequence[Entry], journals: Sequence[Journal], now: float
    ) -> bool:
        """Whether a command for these cards goes on with it, and does not begin another."""
        progress = self.progress(journals)
        cards, own = {one.card for one in wanted}, {one.card for one in progress}
        if not self.is_live(journals, now):
            # To repeat a technician's command by mistake must shut nothing down.
            return self.by_hand and cards == own
        left = {one.card for one in progress if one.state is not State.DONE}
        return cards >= own or bool(cards & left)

    def take_in(self, wanted: Sequence[Entry], journals: Sequence[Journal]) -> None:
        """Add the cards of a command that begins, and drop what the last one was told."""
        runs, progress = self._runs_by_node(journals), self.progress(journals)
        begun = {one.card for one in progress if one.is_begun}
        entries = {one.card: dataclasses.replace(one.entry, turn=None) for one in progress}
        for entry in wanted:
            # A MAC that none of its runs has seen belongs to another card, or another server.
            if entry.card not in begun or entry.mac not in _macs_in(runs[entry.node]):
                entries[entry.card] = entry
        self.entries = list(entries.values())
        for word in self.directory.glob("word-*"):
            word.unlink()

    def say_ready(self, entry: Entry) -> None:
        write_durably(self._ready_file(entry), b"")

    def is_ready(self, entry: Entry) -> bool:
        return self._ready_file(entry).exists()

    def ask_to_stop(self) -> None:
        write_durably(self.directory / _STOP_FILE, b"")

    @property
    def stopping(self) -> bool:
        return (self.directory / _STOP_FILE).exists()

    def _ready_file(self, entry: Entry) -> Path:
        # By number, since a node's name need not be fit for a file.
        return self.directory / f"word-ready-{self.entries.index(entry)}"

    def _runs_by_node(self, journals: Sequence[Journal]) -> dict[str, list[Journal]]:
        earlier, found = set(self.earlier_runs), dict[str, list[Journal]]()
        for run in sorted(journals, key=lambda run: run.record.steps[0].start):
            if run.run_id not in earlier:
                found.setdefault(run.record.node, []).append(run)
        return found


def _progress(entry: Entry, runs: Sequence[Journal], command_runs: bool) -> Progress:
    own = [run for run in runs if entry.mac in (nic.old for nic in (*run.changes, *run.lost))]
    run = own[-1] if own else None
    if run and not run.closed:
        state = State.RUNNING if is_running(run.directory) else State.HELD
    elif run and run.ending is Ending.SWAPPED and not run.card_is_out:
        state = State.DONE
    elif command_runs and entry.turn:
        state = entry.turn
    else:
        state = State.NOT_SWAPPED if entry.failure else State.QUEUED
    return Progress(entry, state, run)


def _macs_in(runs: Sequence[Journal]) -> Collection[Mac]:
    return {mac for run in runs for change in run.changes for mac in (change.old, change.fitted)}


def directories(state_dir: Path) -> list[Path]:
    """List the campaigns, oldest first."""
    return sorted(path.parent for path in _folder(state_dir).glob(f"*/{CAMPAIGN_FILE}"))


def read_campaigns(state_dir: Path) -> tuple[list[Campaign], list[str]]:
    """The campaigns, and what is wrong with those that cannot be read."""
    return read_each(Campaign.load, directories(state_dir))


def forget(directory: Path) -> None:
    """Delete a campaign. Its runs' journals and reports stay."""
    (directory / CAMPAIGN_FILE).unlink(missing_ok=True)
    shutil.rmtree(directory, ignore_errors=True)


def forget_command(directory: Path) -> str:
    return f"mac-update stop {directory.name} --forget"


def _folder(state_dir: Path) -> Path:
    return state_dir.absolute() / "campaigns"
