"""The record of one swap. It is stored as JSON, and every report derives from it."""

import dataclasses
import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hil import stored
from hil.errors import InputError
from hil.model import Fidelity

FORMAT_VERSION = 3
WITNESSES = ("bmc", "guest", "ironic", "neutron", "wire")
# Ironic and Neutron only repeat the MAC that they were given.
OUTSIDE_WITNESSES = ("guest", "wire", "bmc")
# How version 1 began the state of a node that it had not handed back.
_HELD_STATES = ("in ", "not in maintenance", "left to the operator")


class Outcome(str, enum.Enum):
    PASS = "pass"
    FAIL = "fail"
    DEVIATION = "deviation"
    NOT_RUN = "not run"


class Blame(str, enum.Enum):
    CLOUD = "cloud"
    GUEST = "guest"
    LAB = "lab"


class Verdict(str, enum.Enum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "incomplete": 3}[self.value]


@dataclass(frozen=True)
class CheckResult:
    name: str
    requirement: str
    outcome: Outcome
    message: str
    blame: Blame | None = None  # set on a failure
    deviation: str | None = None  # the known deviation seen, tolerated or not
    skipped: bool = False  # it applies, and was not run by the user's own choice
    seen: str | None = None  # with a deviation: what was seen, without the verdict on it


@dataclass(frozen=True)
class StepRecord:
    name: str
    start: float  # seconds since the epoch, as are all times here
    end: float
    note: str = ""


@dataclass(frozen=True)
class Sighting:
    """The NIC as one witness saw it."""

    mac: str | None
    addresses: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ChangeRecord:
    """One NIC of the card. Other systems read these keys, in `--json` and in the hook."""

    nic: str
    old_mac: str | None  # None if it is `added`
    new_mac: str | None = None
    witnesses: list[str] = field(default_factory=list)  # who saw the new MAC, outside the cloud
    fitted_mac: str | None = None  # the one that the run left the cloud with; None if `removed`
    ironic_port: str | None = None
    port_group: str | None = None
    vif: str | None = None
    switch_port: dict[str, str] = field(default_factory=dict)  # Ironic's local_link_connection
    addresses: list[str] = field(default_factory=list)
    added: bool = False  # the old card lacked this port
    removed: bool = False  # the server no longer has this port


@dataclass(frozen=True)
class Board:
    """The BMC's identity before and after the mainboard was replaced."""

    old_serial: str | None = None
    old_uuid: str | None = None
    new_serial: str | None = None
    new_uuid: str | None = None


@dataclass(frozen=True)
class Outage:
    """The time from the server's last answer before the swap to its first after it."""

    start: float
    end: float
    # How long the peer stayed cut off after the server had its lease. None if not measured.
    stale_arp_seconds: float | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass
class SwapRecord:
    run_id: str
    node: str
    scenario: str
    swapper: str
    fidelity: Fidelity
    old_mac: str
    new_mac: str | None = None
    firmware: dict[str, str] = field(default_factory=dict)
    steps: list[StepRecord] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    before: dict[str, Sighting] = field(default_factory=dict)  # by witness; absent if unseen
    after: dict[str, Sighting] = field(default_factory=dict)
    outage: Outage | None = None
    error: str | None = None  # what stopped the swap
    node_state: str = "untouched"  # how the node was left, in words
    procedure: str = "replace"
    changes: list[ChangeRecord] = field(default_factory=list)  # the first is old_mac and new_mac
    cloud: dict[str, str] = field(default_factory=dict)  # endpoint, region, release, release_source
    interrupted: bool = False
    held: bool = False  # the run has not handed the node back
    declared_fidelity: Fidelity | None = None  # the swapper's word; `fidelity` is what was seen
    virtual_because: str | None = None
    warnings: list[str] = field(default_factory=list)
    inapplicable: dict[str, str] = field(default_factory=dict)  # check -> why it does not apply
    rerun: bool = False  # an earlier attempt of this run failed; the warnings say how
    stale_inventory: bool = False  # the new MACs should have been written there, and could not be
    ironic_node: str | None = None  # its UUID
    instance: str | None = None
    board: Board | None = None  # set if the mainboard was replaced
    next_step: str | None = None  # what the operator has to do now
    worked_around: dict[str, str] = field(default_factory=dict)  # deviation -> what the run did

    @property
    def verdict(self) -> Verdict:
        """Decide the swap's verdict, for `swap`, Tempest and `certify` alike."""
        if self.error or any(check.outcome is Outcome.FAIL for check in self.checks):
            return Verdict.FAIL
        return Verdict.INCOMPLETE if self.shortfalls else Verdict.PASS

    @property
    def shortfalls(self) -> list[str]:
        """What stands between the swap and a pass, besides its failures."""
        unmeasured = [c.name for c in self.checks if c.outcome is Outcome.NOT_RUN and not c.skipped]
        changed = [one for one in self.changes if one.new_mac] or self.changes
        kept = [one for one in changed if not (one.added or one.removed)]
        unseen = [f"the new MAC of {one.nic}" for one in kept if not one.witnesses]
        seen = {self.after[name].mac for name in OUTSIDE_WITNESSES if name in self.after}
        if not self.changes and self.new_mac not in seen:
            unseen.append("the new MAC")
        reasons = {
            "The run was interrupted.": self.interrupted,
            "The node has not been handed back.": self.held,
            "The inventory could not be updated.": self.stale_inventory,
            "No check was run.": not self.checks,
            f"These checks were not measured: {', '.join(unmeasured)}.": unmeasured,
            f"Nothing outside the cloud's records showed {' or '.join(unseen)}.": (
                self.checks and unseen
            ),
        }
        return [reason for reason, holds in reasons.items() if holds]

    def amend(self, nic: str, **facts: Any) -> None:
        self.changes = [
            dataclasses.replace(one, **facts) if one.nic == nic else one for one in self.changes
        ]

    def to_json(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **dataclasses.asdict(self)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "SwapRecord":
        """Read a record of any released version. Later versions have only added keys."""
        try:
            if (version := data["version"]) not in range(1, FORMAT_VERSION + 1):
                raise InputError(f"swap record version {version!r} needs a newer mac-update")
            if version == 1:
                data = {**data, "held": data["node_state"].startswith(_HELD_STATES)}
            return stored.decode(cls, data)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"damaged swap record: {error}") from None
