"""One run in progress: what a step is, and what it has to work with."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from hil.change import NicChange
from hil.checks.observed import Observed
from hil.clock import Clock
from hil.errors import Refused, Unavailable
from hil.model import TECHNICIAN, Doubt, Mac, Nic
from hil.protocols import Console, NicSwapper, Observer, Shell, SwapJob
from hil.record import StepRecord
from hil.secret import redact
from hil.swap import technician
from hil.swap.claims import Claims
from hil.swap.journal import Card, Journal
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.writes import Writes

T = TypeVar("T")

RETRY_INTERVAL = 2


@dataclass(frozen=True)
class Step:
    name: str  # for the journal, the record and the terminal
    # Safe to repeat from its start, for a run that is taken up replays it. Returns a note.
    do: Callable[["Run"], str | None]
    # What `plan` prints. It is called before anything has been done.
    describe: Callable[["Run"], Iterable[str]] = lambda run: ()
    applies: Callable[["Run"], object] = lambda run: True


@dataclass
class Watch:
    """What the probes hand on from step to step, while the server comes back."""

    began: float = 0  # on the monotonic clock, as are the other times here
    deadline: float = 0  # for its first answer
    observer: Observer | None = None
    earlier: int = 0  # how many events the capture had before
    console: Console | None = None
    no_console: str = "the run did not start the server"  # why there is none
    shell: Shell | None = None
    login_due: float = 0
    login_trouble: str | None = None
    refused_logins: int = 0
    due: dict[str, float] = field(default_factory=dict)  # see `Run.is_due`
    guest_announced_at: float | None = None  # on the wall clock
    strangers: set[Mac] = field(default_factory=set)  # those that the user has been told of


@dataclass
class Run:
    """Steps read through `rig` and `claims`, and write only through `write`."""

    rig: Rig
    journal: Journal
    clock: Clock
    say: Callable[[str], None]
    retry_timeout: float  # how long a BMC or a service may be away
    locks: Locks | None = None

    def __post_init__(self) -> None:
        self.cloud = self.rig.cloud
        self.record = self.journal.record
        self.scenario = self.journal.scenario
        self.timeouts = self.scenario.timeouts
        self.baseline = self.journal.baseline
        self.changes = self.journal.changes
        self.state = self.journal.state
        self.claims = Claims(self.rig, self.journal, self.locks, self.warn)
        self.write = Writes(self.rig, self.journal, self.claims)
        self.taken_up = bool(self.journal.begun)
        self.rig.clock = self.clock
        self.rig.expect_board(self.state.shape.serial)
        self.watch = Watch()
        self.forget_observations()

    def forget_observations(self) -> None:
        """Begin a new pass through the loop, or a new start of the server."""
        node = self.rig.node
        self.close_console()
        self.watch = Watch()
        self.seen = Observed(
            self.changes,
            self.baseline,
            self.journal.others,
            has_login=bool(node.ssh),
            known_host_key=self.baseline.host_key or (node.ssh.host_key if node.ssh else None),
            last_ping=self.journal.last_ping,
            unseen_accepted=self.accepts(Doubt.UNSEEN) and not self.baseline.answered,
            forges=bool(node.wire and node.wire.forge_macs),
            reboot_wanted=self.scenario.reboot_through_nova and self.has_new_card,
        )
        self.seen.address = next(iter(self.candidates), None)

    def close_console(self) -> None:
        if self.watch.console:
            self.watch.console.close()

    def accepts(self, doubt: Doubt) -> bool:
        return doubt in (*self.scenario.accept, *self.rig.node.accept)

    # The card.

    @property
    def adopting(self) -> bool:
        return self.record.procedure == "adopt"

    @property
    def typed(self) -> bool:
        """Whether a person says which card is in, whatever the inventory says by now."""
        asked = technician.was_asked(self.journal.directory)
        return self.adopting or asked or self.record.swapper == TECHNICIAN

    @property
    def swapper(self) -> NicSwapper:
        if not (driver := self.rig.swapper.driver):
            raise Refused(f"the inventory no longer has the run's swapper, {self.record.swapper}")
        return driver

    @property
    def fitted(self) -> list[Mac]:
        return [change.fitted for change in self.changes]

    @property
    def has_new_card(self) -> bool:
        return any(change.new for change in self.changes)

    def card_is_due(self, card: Card) -> bool:
        """Whether a swapper or a technician has yet to fit this card."""
        state = self.state
        if state.wanted_card is not card or state.card_done is card:
            return False
        if card is Card.OLD:
            return state.card_touched or self.adopting
        return not (self.adopting or (self.typed and technician.answer(self.journal)))

    @property
    def is_watched(self) -> bool:
        """Whether the server is waited for. With its old card, one that was not working is not."""
        if self.journal.card_is_out:
            return False
        if self.has_new_card or self.state.refuted:
            return True
        stated = self.adopting or (self.typed and self.state.card_touched)
        in_doubt = stated and self.state.wanted_card is Card.NEW
        return self.state.disturbed and (self.baseline.answered or in_doubt)

    def job(self, change: NicChange, timeout: float | None = None) -> SwapJob:
        # The journal's MACs, because the inventory may have been edited since the run began.
        listed = {nic.name: nic for nic in self.rig.node.nics}
        card = {
            one.name: dataclasses.replace(
                listed.get(one.name, Nic(one.name, one.old)), mac=one.old, spare_mac=one.spare
            )
            for one in self.changes
        }
        return SwapJob(
            self.journal.run_id,
            self.rig.node,
            card[change.name],
            self.rig.bmc,
            self.journal.directory,
            timeout or self.timeouts.swap,
            self.clock,
            self.say,
            tuple(card.values()),
        )

    # Where the server is.

    @property
    def addresses(self) -> list[str]:
        """Those of the card's ports, with the card that is fitted."""
        return [address for change in self.changes for address in change.addresses.values()]

    @property
    def address(self) -> str | None:
        return self.seen.address

    @property
    def candidates(self) -> list[str]:
        """Where the server may answer, the likeliest first."""
        baseline = self.baseline
        if not baseline.address:
            return []
        now = {old: new for change in self.changes for old, new in change.addresses.items()}
        first = now.get(baseline.address, baseline.address)
        # The port's owner may have given it another address meanwhile.
        present = [ip for one in self.changes if one.vif for ip in one.vif.present_addresses]
        known = [now.get(one, one) for one in baseline.addresses] + baseline.addresses
        others = [ip for ip in present if ip not in known] if baseline.answered else [*now.values()]
        replaced = baseline.address in baseline.addresses and first not in present
        return list(dict.fromkeys([*others, first] if replaced else [first, *others]))

    def guest(self) -> Shell | None:
        """Make a new shell on the server. An `ssh.address` of the card's may have changed."""
        named = self.rig.node.ssh.address if self.rig.node.ssh else None
        address = self.address if named in (None, *self.baseline.addresses) else named
        return self.rig.guest(address, self.baseline.host_key) if address else None

    # Taking a step.

    def step(self, name: str, action: Callable[["Run"], str | None]) -> None:
        """Journal the step, do it, and journal that."""
        self.clock.sleep(0)  # A stop that was asked for takes effect here, between actions.
        self.claims.forget_read_ahead()
        self.journal.begun.append(name)
        self.journal.pending = name
        self.journal.save()
        start = self.clock.wall()
        self.say(name)
        note = self.retrying(lambda: action(self))
        self.record.steps.append(StepRecord(name, start, self.clock.wall(), redact(note or "")))
        self.journal.pending = None
        self.journal.save()

    def retrying(self, action: Callable[[], T]) -> T:
        """Repeat the action for as long as a BMC or a service is away."""
        try:
            return action()
        except Unavailable as error:
            trouble = error
        self.say(f"waiting up to {self.retry_timeout:g} s: {trouble}")
        for _ in self.clock.attempts(self.retry_timeout, RETRY_INTERVAL):
            try:
                return action()
            except Unavailable as error:
                trouble = error
        raise trouble

    def is_due(self, what: str, interval: float = math.inf) -> bool:
        """Say yes at once, and then once in each interval of this pass."""
        if due := self.clock.monotonic() >= self.watch.due.get(what, 0):
            self.watch.due[what] = self.clock.monotonic() + interval
        return due

    def warn(self, message: str) -> None:
        if (message := redact(message)) not in self.record.warnings:
            self.record.warnings.append(message)
            self.say(f"warning: {message}")
