"""A run's journal: what it found, what it has done and what it is about to do.

It is one JSON file, replaced whole and synced before each action and after it.
"""

import contextlib
import enum
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hil import stored
from hil.catalog import Tolerance
from hil.change import NicChange
from hil.checks.observed import Baseline
from hil.clock import CLOCK
from hil.errors import InputError, Refused
from hil.files import try_lock, write_durably
from hil.model import Mac, Power
from hil.record import SwapRecord
from hil.swap.label import Shape
from hil.swap.run_folder import (
    FORMAT_VERSION,
    JOURNAL_FILE,
    OWNER_FILE,
    Outline,
    read_each,
    read_journal,
    run_directories,
)
from hil.swap.scenario import Scenario

# Long enough to outlast another process's glance at the owner lock.
OWNER_TIMEOUT = 2


class Card(str, enum.Enum):
    NEW = "new"
    OLD = "old"


class Ending(str, enum.Enum):
    SWAPPED = "swapped"
    RESTORED = "restored"
    GIVEN_UP = "given up"


@dataclass
class RunState:
    """Where the run stands. A flag that says "may" is set before the act, and saved."""

    wanted_power: Power = Power.ON  # how the server is to be left
    recorded_power: Power | None = None  # Ironic's record, as last accepted
    asked_of_ironic: Power | None = None  # Ironic may have this as its record, by our doing
    # Until that command is seen to end: when Ironic had last switched the server, or "" if never.
    switched_before: str | None = None
    in_maintenance: bool = False  # the node is this run's
    leaving: bool = False  # the maintenance may have been ended, by this run
    instance_locked: bool = False  # it may be, by this run
    unpinned: bool = False  # the guest's settings may have been edited
    disturbed: bool = False  # the server's power, card or ports may have been changed
    shutting_down: bool = False  # a shutdown may have been asked for that has not come
    alarm: str | None = None

    # The card. What is fitted is in the changes, and may be neither of these.
    wanted_card: Card = Card.NEW
    card_touched: bool = False  # a swapper or a technician may have been at it
    card_done: Card | None = None  # the last change of the card that came to its end
    answer_id: str | None = None  # the technician's answer that the changes have taken in
    overruled_by: str | None = None  # the witness that has contradicted what was stated
    refuted: str | None = None  # why it is not known which card is fitted
    shape: Shape = field(default_factory=Shape)

    # By NIC, the MACs that the hook last took, where they are not the old ones.
    hook_told: dict[str, str | None] = field(default_factory=dict)
    hook_unfinished: bool = False

    # The start that is under way.
    started_with: list[Mac] = field(default_factory=list)  # what the cloud had at that power-on
    boot_ends: float | None = None  # its boot timeout, on the wall clock, until the system is up
    silent_with: list[Mac] = field(default_factory=list)  # the card with which it did not work


@dataclass
class Journal:
    directory: Path
    origin: dict[str, str | None]  # how to reach the node again: inventory, cloud, and so on
    scenario: Scenario
    tolerance: Tolerance
    baseline: Baseline
    record: SwapRecord
    changes: list[NicChange]  # the card's NICs, in the inventory's order
    state: RunState
    others: list[NicChange] = field(default_factory=list)  # the node's other Ironic ports
    lost: list[NicChange] = field(default_factory=list)  # the ports that the new card lacks
    begun: list[str] = field(default_factory=list)  # every step started, finished or not
    pending: str | None = None  # the step in progress
    last_ping: float | None = None
    ending: Ending | None = None  # once set, all that is left is to hand the node back
    closed: bool = False

    @property
    def run_id(self) -> str:
        return self.record.run_id

    @property
    def added(self) -> dict[str, Mac]:
        """The ports that the old card lacked, each with a name that no NIC of the node has."""
        taken = {*self.baseline.nic_names, *(nic.name for nic in (*self.changes, *self.lost))}
        names = (name for number in itertools.count() if (name := f"nic{number}") not in taken)
        return dict(zip(names, self.state.shape.added, strict=False))

    @property
    def card_is_out(self) -> bool:
        """Whether the card has gone into another server, and none has taken its place."""
        return all(change.new and change.new.is_placeholder for change in self.changes)

    def reshape(self, shape: Shape) -> None:
        """Set aside the NICs that are said to have gone, and take back those that no longer are."""
        card, others = [*self.changes, *self.lost], list(self.others)
        self.lost[:] = [nic for nic in (*card, *others) if nic.name in shape.lost]
        self.changes[:] = [nic for nic in card if nic.name not in shape.lost]
        self.others[:] = [nic for nic in others if nic.name not in shape.lost]
        self.state.shape = shape

    @property
    def outline(self) -> Outline:
        return Outline.of(self.directory, json.loads(self._as_json()))

    def save(self) -> None:
        write_durably(self.directory / JOURNAL_FILE, self._as_json().encode())

    def _as_json(self) -> str:
        data = {"version": FORMAT_VERSION, **vars(self)}
        del data["directory"]
        return json.dumps(data, default=vars)

    @classmethod
    def load(cls, directory: Path) -> "Journal":
        """Read a journal of any released version."""
        return read_journal(
            directory, lambda data: stored.decode(cls, {**data, "directory": directory})
        )


def read_journals(state_dir: Path) -> tuple[list[Journal], list[str]]:
    """The journals, and what is wrong with those that cannot be read."""
    return read_each(Journal.load, run_directories(state_dir))


@contextlib.contextmanager
def owning(directory: Path) -> Iterator[None]:
    """Be the one process that works on this run. The kernel lets go if the process dies."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        owner = (directory / OWNER_FILE).open("a")
    except OSError as error:
        raise InputError(f"cannot keep a journal in {directory}: {error.strerror}") from None
    with owner:
        if not any(try_lock(owner) for _ in CLOCK.attempts(OWNER_TIMEOUT)):
            raise Refused(f"another process is working on run {directory.name}")
        yield
