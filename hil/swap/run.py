"""One run in progress: what its steps have to work with."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from hil.change import NicChange
from hil.checks.observed import Observed
from hil.clock import Clock
from hil.drivers import technician
from hil.errors import Unavailable
from hil.model import Mac, Nic, SwapperChoice
from hil.protocols import Console, NicSwapper, Observer, Shell, SwapJob
from hil.record import CheckResult, StepRecord
from hil.secret import redact
from hil.snapshot import IronicNic, IronicNode, Port
from hil.swap._stopping import Interrupted, StartAgain, StoppableClock, TakenOver
from hil.swap.claims import Claims
from hil.swap.guard import _rules
from hil.swap.journal import Journal
from hil.swap.locks import Locks
from hil.swap.rig import Rig

__all__ = ["Interrupted", "Run", "StoppableClock", "TakenOver"]

T = TypeVar("T")

RETRY_INTERVAL = 2


@dataclass
class Watch:
    """What the probes hand on from step to step, while the server comes back."""

    began: float = 0  # on the monotonic clock
    deadline: float = 0  # for its first answer
    observer: Observer | None = None
    earlier: int = 0  # how many events the capture had before
    old_mac_probes: Iterator[None] = field(default_factory=lambda: iter(()))
    console: Console | None = None
    no_console: str = "this kind of BMC offers none"  # why there is none
    shell: Shell | None = None
    guest_announced_at: float | None = None
    strangers: set[Mac] = field(default_factory=set)  # those that the user has been told of


@dataclass
class Run:
    """Steps read through `rig`, and write only through `claims`."""

    rig: Rig
    journal: Journal
    clock: Clock
    say: Callable[[str], None]
    patience: float  # how long a BMC or a service may be away
    locks: Locks | None = None

    def __post_init__(self) -> None:
        self.cloud = self.rig.cloud
        self.record = self.journal.record
        self.scenario = self.journal.scenario
        self.timeouts = self.scenario.timeouts
        self.baseline = self.journal.baseline
        self.changes = self.journal.changes
        self.state = self.journal.state
        self.old_mac = self.changes[0].old
        self.claims = Claims(self.rig, self.journal, self.locks, self.warn)
        self.reports: dict[str, CheckResult] = {}  # results that no registered check judges
        self.rig.clock = self.clock
        self.forget_observations()

    def forget_observations(self) -> None:
        baseline, login = self.baseline, self.rig.node.ssh
        self.watch = Watch()
        self.seen = Observed(
            self.changes,
            has_login=bool(login),
            address=self.address or None,
            answered_before=baseline.answered,
            known_host_key=baseline.host_key or (login.host_key if login else None),
            pins=baseline.pins,
            other_macs=baseline.other_macs,
            last_ping=self.journal.last_ping,
            adopted=self.record.procedure == "adopt",
            reboot_wanted=self.scenario.reboot_through_nova,
        )

    @property
    def fitted_mac(self) -> Mac:
        return self.changes[0].fitted

    @property
    def port_mac(self) -> Mac:
        """The MAC that Neutron should have. A bond that has another member's MAC keeps it."""
        return self.changes[0].port_mac

    @property
    def addresses(self) -> list[str]:
        return [address for change in self.changes for address in change.addresses.values()]

    @property
    def address(self) -> str:
        """Where the server is, with the card that it has now. Empty if that is not known."""
        if found := self.baseline.address:
            return self._renumbering.get(found, found)
        return _rules.server_address(self.rig.node, self.addresses) if self.addresses else ""

    @property
    def _renumbering(self) -> dict[str, str]:
        return {old: new for change in self.changes for old, new in change.addresses.items()}

    def guest(self) -> Shell | None:
        self.rig.renumbered = self._renumbering
        return self.rig.guest(self.address, self.baseline.host_key) if self.address else None

    @property
    def swapper(self) -> NicSwapper:
        """Work that was given to a person stays theirs, whatever the inventory says by now."""
        by_hand = SwapperChoice("technician")
        given = self.record.swapper == by_hand.driver or technician.was_asked(
            self.journal.directory
        )
        return self.rig.drivers.swapper(by_hand) if given else self.rig.swapper

    def job(self, change: NicChange | None = None) -> SwapJob:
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
            card[(change or self.changes[0]).name],
            self.rig.bmc,
            self.journal.directory,
            self.timeouts.swap,
            self.clock,
            self.say,
            tuple(card.values()),
        )

    def heed_correction(self) -> None:
        """Start again if the technician has corrected their answer."""
        macs = technician.answer(self.journal.directory)
        if macs and macs != [change.fitted for change in self.changes]:
            raise StartAgain(f"the technician has corrected the answer to {', '.join(macs)}")

    def step(self, name: str, action: Callable[["Run"], str | None]) -> None:
        """Journal the step, do it, and journal that. An action is safe to repeat from its start."""
        self.clock.sleep(0)  # A stop that was asked for takes effect here, between actions.
        self.journal.begun.append(name)
        self.journal.pending = name
        self.journal.save()
        start = self.clock.wall()
        self.say(name)
        note = self.patiently(lambda: action(self))
        self.record.steps.append(StepRecord(name, start, self.clock.wall(), redact(note or "")))
        self.journal.pending = None
        self.journal.save()

    def patiently(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except Unavailable as error:
            trouble = error
        self.say(f"waiting up to {self.patience:g} s: {trouble}")
        for _ in self.clock.attempts(self.patience, RETRY_INTERVAL):
            try:
                return action()
            except Unavailable as error:
                trouble = error
        raise trouble

    def warn(self, message: str) -> None:
        if (message := redact(message)) not in self.record.warnings:
            self.record.warnings.append(message)
            self.say(f"warning: {message}")

    def report(self, result: CheckResult) -> None:
        """Keep a check's result, in place of an earlier one."""
        self.reports[result.name] = dataclasses.replace(result, message=redact(result.message))
        others = [check for check in self.record.checks if check.name != result.name]
        self.record.checks = [*others, self.reports[result.name]]
        self.journal.save()

    def reported(self, name: str) -> CheckResult | None:
        return next((check for check in self.record.checks if check.name == name), None)

    # Released fronts for `claims`. Those that name no change mean the first.

    def nic(self) -> IronicNic:
        for nic in self.cloud.nics(self.baseline.node_uuid):
            if nic.uuid == self.baseline.nic.uuid:
                return nic
        raise TakenOver(f"Ironic's port {self.baseline.nic.uuid} has been deleted")

    def port(self) -> Port:
        return self.cloud.port(self.baseline.port["id"])

    def owns_maintenance(self, node: IronicNode) -> bool:
        return self.claims.owns_maintenance(node)

    def set_maintenance(self, reason: str) -> None:
        self.claims.enter_maintenance(reason)

    def require_node(self) -> IronicNode:
        """Make sure that nobody else has taken the node, or handed it back, since the run began."""
        return self.claims.look().node
