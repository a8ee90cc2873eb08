"""The record of a certification. The summary, the HTML and the JUnit all derive from it."""

import dataclasses
import enum
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from importlib import metadata
from typing import Any

from hil import catalog
from hil.record import SwapRecord, Verdict

FORMAT_VERSION = 1


class Status(str, enum.Enum):
    """How a test or a requirement stands, worst first."""

    FAIL = "fail"
    INCOMPLETE = "incomplete"
    WAIVED = "waived"
    DEVIATION = "deviation"
    PASS = "pass"
    NOT_SHOWN = "not shown"

    @property
    def shown(self) -> bool:
        """Whether the test ran to its end and found nothing but what is tolerated."""
        return self in (Status.PASS, Status.DEVIATION)


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(Status).index, default=Status.NOT_SHOWN)


@dataclass(frozen=True)
class Finding:
    """One sighting of a deviation."""

    id: str
    seen: str
    objection: str | None = None  # why it is not tolerated


@dataclass(frozen=True)
class Attempt:
    """One run of a test. Its status is NOT_SHOWN if it was skipped."""

    status: Status
    message: str = ""
    start: float | None = None
    seconds: float | None = None
    traceback: str = ""
    deviations: list[Finding] = field(default_factory=list)
    evidence: dict[str, str] = field(default_factory=dict)
    captures: list[str] = field(default_factory=list)  # paths in the bundle
    swaps: list[SwapRecord] = field(default_factory=list)


@dataclass(frozen=True)
class Waiver:
    test: str
    owner: str
    reason: str
    expires: str  # the last day on which it holds, in UTC


@dataclass(frozen=True)
class Result:
    """A test, or a check of a swap, with all its attempts."""

    id: str
    name: str
    proves: list[str]
    status: Status
    message: str = ""
    core: bool = True
    needs: list[str] = field(default_factory=list)
    summary: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    deviations: list[Finding] = field(default_factory=list)  # of the attempt that counts
    only_deviates: bool = False  # nothing but those deviations kept it from passing
    rerun: bool = False  # it stands only because it was run again after a failure
    waiver: Waiver | None = None

    def status_for(self, requirement: str) -> Status:
        """A deviation counts against its own requirement, not the others that the test proves."""
        known = catalog.deviations()
        blamed = {known[seen.id].requirement for seen in self.deviations if seen.id in known}
        if self.only_deviates and requirement not in blamed and blamed & set(self.proves):
            return Status.PASS
        return self.status


@dataclass(frozen=True)
class Requirement:
    id: str
    text: str
    status: Status
    tests: list[str]  # names; empty if the run was not about this requirement


@dataclass(frozen=True)
class Feature:
    name: str
    shown: int
    tests: int
    state: str  # "shown", or the worst status of its tests


@dataclass(frozen=True)
class Deviation:
    id: str
    requirement: str
    effect: str
    way_round: str
    objection: str | None
    seen: dict[str, str]  # by the name of the test


@dataclass(frozen=True)
class Report:
    profile: str | None  # None for the report of `mac-update swap`
    scope: str
    results: list[Result]
    swaps: list[SwapRecord]
    cloud: dict[str, Any] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)  # what keeps the run as a whole from passing
    notes: list[str] = field(default_factory=list)
    inputs: list[dict[str, str]] = field(default_factory=list)  # each with a name and a sha256
    captures: dict[str, bytes] = field(default_factory=dict)  # by path in the bundle
    created: str = field(default_factory=lambda: f"{datetime.now(timezone.utc):%Y-%m-%dT%H:%M:%SZ}")
    tool: str = field(default_factory=lambda: metadata.version("mac-update-tempest"))

    @property
    def verdict(self) -> Verdict:
        if self.having(Status.FAIL):
            return Verdict.FAIL
        if self.gaps or self.having(Status.INCOMPLETE) or not self.results:
            return Verdict.INCOMPLETE
        return Verdict.PASS

    @property
    def noun(self) -> str:
        return "test" if self.profile else "check"

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(result.status for result in self.results)
        return {status.value: counts[status] for status in Status}

    @property
    def tally(self) -> str:
        return ", ".join(f"{n} {status}" for status, n in self.counts.items() if n) or "none"

    @property
    def headline(self) -> str:
        """The verdict's reason, in a sentence."""
        if failed := self.having(Status.FAIL):
            broken = [row.id for row in self.requirements if row.status is Status.FAIL]
            unmet = f" Not met: {', '.join(broken)}." if broken else ""
            return f"{count(len(failed), self.noun)} failed.{unmet}"
        if self.verdict is Verdict.INCOMPLETE:
            absent = len(self.having(Status.INCOMPLETE))
            lacking = [f"{count(absent, self.noun)} gave no result."] if absent else []
            return " ".join([*lacking, *self.gaps[:1]])
        reservations = {
            "known deviation": len(self.deviations),
            "waiver": len(self.having(Status.WAIVED)),
            "rerun": sum(result.rerun for result in self.results),
        }
        claim = "The cloud meets the profile" if self.profile else "The replacement worked"
        listed = " and ".join(count(n, what) for what, n in reservations.items() if n)
        return f"{claim}, with {listed}." if listed else f"{claim}."

    def having(self, status: Status) -> list[Result]:
        return [result for result in self.results if result.status is status]

    def proving(self, requirement: str) -> list[Result]:
        return [result for result in self.results if requirement in result.proves]

    def statuses_for(self, requirement: str) -> list[Status]:
        return [result.status_for(requirement) for result in self.proving(requirement)]

    @property
    def requirements(self) -> list[Requirement]:
        rows = []
        for name, text in catalog.requirements().items():
            tests = [result.name for result in self.proving(name)]
            rows.append(Requirement(name, text, worst(self.statuses_for(name)), tests))
        return rows

    @property
    def features(self) -> list[Feature]:
        extended = [result for result in self.results if not result.core]
        features = []
        for name in sorted({name for result in extended for name in result.needs}):
            statuses = [result.status for result in extended if name in result.needs]
            shown = sum(status.shown for status in statuses)
            state = "shown" if worst(statuses) is Status.PASS else worst(statuses).value
            features.append(Feature(name, shown, len(statuses), state))
        return features

    @property
    def deviations(self) -> list[Deviation]:
        found = [(result.name, seen) for result in self.results for seen in result.deviations]
        return [
            Deviation(
                id=known.id,
                requirement=known.requirement,
                effect=known.effect,
                way_round=known.way_round,
                objection=next((seen.objection for _, seen in sightings if seen.objection), None),
                seen={name: seen.seen for name, seen in sightings},
            )
            for known in catalog.deviations().values()
            if (sightings := [(name, seen) for name, seen in found if seen.id == known.id])
        ]

    def to_json(self) -> str:
        record = {
            "version": FORMAT_VERSION,
            "verdict": self.verdict,
            "headline": self.headline,
            "counts": self.counts,
            "requirements": self.requirements,
            "features": self.features,
            "deviations": self.deviations,
            **vars(self),
            "captures": sorted(self.captures),
        }
        return json.dumps(record, indent=1, default=_as_json) + "\n"


def group_by_message(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Tests with one cause belong together, so that a broken class is told once."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.message, []).append(result)
    return groups


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _as_json(value: Any) -> dict[str, Any]:
    if isinstance(value, SwapRecord):
        return value.to_json()
    return {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
