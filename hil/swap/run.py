"""One run in progress: its journal, its steps and its hold on Ironic's maintenance flag."""

import dataclasses
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from hil.clock import Clock
from hil.errors import Refused, Unavailable
from hil.model import Mac
from hil.protocols import SwapJob
from hil.record import CheckResult, StepRecord
from hil.secret import redact
from hil.snapshot import IronicNic, IronicNode, Port, addresses_after, mac_of
from hil.swap import guard
from hil.swap.journal import Journal
from hil.swap.rig import Rig

T = TypeVar("T")

RETRY_INTERVAL = 2


class Interrupted(BaseException):
    """The user asked the run to stop. Like KeyboardInterrupt, no driver may swallow it."""


class TakenOver(Refused):
    """The node is no longer ours, or not the one we began with. Even cleaning up is unsafe."""


class StoppableClock(Clock):
    """Waiting on it ends in `Interrupted` once `stop` is set."""

    def __init__(self, clock: Clock, stop: threading.Event) -> None:
        self.unstoppable = clock
        self._stop = stop

    def monotonic(self) -> float:
        return self.unstoppable.monotonic()

    def wall(self) -> float:
        return self.unstoppable.wall()

    def sleep(self, seconds: float) -> None:
        self.unstoppable.sleep(seconds)
        if self._stop.is_set():
            raise Interrupted


@dataclass
class Run:
    rig: Rig
    journal: Journal
    clock: Clock
    say: Callable[[str], None]
    patience: float  # how long a BMC or a service may be away

    def __post_init__(self) -> None:
        self.cloud = self.rig.cloud
        self.record = self.journal.record
        self.scenario = self.journal.scenario
        self.timeouts = self.scenario.timeouts
        self.baseline = self.journal.baseline
        self.old_mac = Mac(self.record.old_mac)
        self._reason_prefix = f"mac-update run {self.journal.run_id}: "

    @property
    def fitted_mac(self) -> Mac:
        return Mac(self.journal.fitted_mac or self.old_mac)

    @property
    def port_mac(self) -> Mac:
        """The MAC that Neutron should have. A bond that has another member's MAC keeps it."""
        before = mac_of(self.baseline.port)
        return self.fitted_mac if before == self.old_mac else before

    @property
    def addresses(self) -> list[str]:
        return addresses_after(self.baseline.port, self.port_mac)

    @property
    def address(self) -> str:
        return guard.server_address(self.rig.node, self.addresses)

    def job(self) -> SwapJob:
        # The journal's MACs, because the inventory may have been edited since the run began.
        spare = Mac(self.journal.spare_mac) if self.journal.spare_mac else None
        nic = dataclasses.replace(self.rig.nic, mac=self.old_mac, spare_mac=spare)
        return SwapJob(
            self.journal.run_id,
            self.rig.node,
            nic,
            self.rig.bmc,
            self.journal.directory,
            self.timeouts.swap,
            self.clock,
            self.say,
        )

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

    def report(self, result: CheckResult) -> None:
        """Keep a check's result, in place of an earlier one."""
        others = [check for check in self.record.checks if check.name != result.name]
        self.record.checks = [*others, dataclasses.replace(result, message=redact(result.message))]
        self.journal.save()

    def reported(self, name: str) -> CheckResult | None:
        return next((check for check in self.record.checks if check.name == name), None)

    def nic(self) -> IronicNic:
        for nic in self.cloud.nics(self.baseline.node_uuid):
            if nic.uuid == self.baseline.nic.uuid:
                return nic
        raise TakenOver(f"Ironic's port {self.baseline.nic.uuid} has been deleted")

    def port(self) -> Port:
        return self.cloud.port(self.baseline.port["id"])

    def owns_maintenance(self, node: IronicNode) -> bool:
        return node.maintenance and (node.maintenance_reason or "").startswith(self._reason_prefix)

    def set_maintenance(self, reason: str) -> None:
        self.cloud.set_maintenance(self.baseline.node_uuid, self._reason_prefix + redact(reason))

    def require_node(self) -> IronicNode:
        """Make sure that nobody else has taken the node, or handed it back, since the run began."""
        node = self.cloud.node(self.baseline.node_uuid)
        try:
            guard.opted_in(self.rig.node)
            guard.free_to_use(self.rig.node, node)
        except Refused as refusal:
            raise TakenOver(str(refusal)) from None
        if node.maintenance and not self.owns_maintenance(node):
            raise TakenOver(f"someone else has it in maintenance: {node.maintenance_reason}")
        if not node.maintenance and self.journal.finished("maintenance-on"):
            raise TakenOver("someone has ended this run's maintenance")
        return node
