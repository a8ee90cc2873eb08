"""The record of one swap. It is stored as JSON, and every report derives from it."""

import dataclasses
import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hil.errors import InputError
from hil.model import Fidelity

FORMAT_VERSION = 1
WITNESSES = ("bmc", "guest", "ironic", "neutron", "wire")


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
class Outage:
    """From a peer's last answered ping to its next."""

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

    @property
    def verdict(self) -> Verdict:
        outcomes = {check.outcome for check in self.checks}
        if self.error or Outcome.FAIL in outcomes:
            return Verdict.FAIL
        if not outcomes or Outcome.NOT_RUN in outcomes:
            return Verdict.INCOMPLETE
        return Verdict.PASS

    def to_json(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **dataclasses.asdict(self)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "SwapRecord":
        try:
            fields = dict(data)
            if (version := fields.pop("version")) != FORMAT_VERSION:
                raise InputError(f"swap record version {version!r} needs a newer mac-update")
            fields["fidelity"] = Fidelity(data["fidelity"])
            fields["steps"] = [StepRecord(**step) for step in data["steps"]]
            fields["checks"] = [_check_from_json(check) for check in data["checks"]]
            for moment in ("before", "after"):
                fields[moment] = {name: Sighting(**seen) for name, seen in data[moment].items()}
            fields["outage"] = Outage(**data["outage"]) if data["outage"] else None
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"damaged swap record: {error!r}") from None


def _check_from_json(data: Mapping[str, Any]) -> CheckResult:
    blame = Blame(data["blame"]) if data["blame"] else None
    return CheckResult(**{**data, "outcome": Outcome(data["outcome"]), "blame": blame})
