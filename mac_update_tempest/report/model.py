"""The record of a certification. The summary, the HTML and the JUnit all derive from it."""

import dataclasses
import enum
import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from hil import catalog
from hil.record import SwapRecord, Verdict
from mac_update_tempest.evidence import CloudFacts
from mac_update_tempest.report import servers
from mac_update_tempest.report.servers import Server
from mac_update_tempest.version import build_version

FORMAT_VERSION = 1
TESTS_PACKAGE = "mac_update_tempest.tests."  # the names of results begin after this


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
class Occurrence:
    """One sighting of a deviation, or one nudge that a test gave the cloud."""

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
    deviations: list[Occurrence] = field(default_factory=list)
    evidence: dict[str, str] = field(default_factory=dict)
    captures: list[str] = field(default_factory=list)  # paths in the bundle
    swaps: list[SwapRecord] = field(default_factory=list)
    nudges: list[Occurrence] = field(default_factory=list)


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
    deviations: list[Occurrence] = field(default_factory=list)  # of the attempt that counts
    only_deviates: bool = False  # nothing but those deviations kept it from passing
    rerun: bool = False  # it stands only because it was run again after a failure
    waiver: Waiver | None = None
    nudges: list[Occurrence] = field(default_factory=list)  # of the attempt that counts

    def status_for(self, requirement: str) -> Status:
        """How the test stands for one requirement.

        A deviation counts against its own requirement, not the others that the test proves.
        """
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
class SeenDeviation:
    id: str
    requirement: str
    effect: str
    workaround: str
    objection: str | None
    seen: dict[str, str]  # by the name of the test
    severity: str = "medium"
    affects: str = ""
    fix: str = ""


@dataclass(frozen=True)
class Report:
    profile: str | None  # None for the report of `mac-update swap`
    scope: str
    results: list[Result]
    swaps: list[SwapRecord]
    cloud: CloudFacts = field(default_factory=CloudFacts)
    gaps: list[str] = field(default_factory=list)  # what keeps the run as a whole from passing
    notes: list[str] = field(default_factory=list)
    inputs: list[dict[str, str]] = field(default_factory=list)  # each with a name and a sha256
    captures: dict[str, bytes] = field(default_factory=dict)  # by path in the bundle
    created: str = field(default_factory=lambda: _timestamp(time.time()))
    tool: str = field(default_factory=build_version)
    consoles: dict[str, str] = field(default_factory=dict)  # by path in the bundle
    earlier: list[str] = field(default_factory=list)  # ids of runs that an earlier command made
    unstarted: dict[str, str] = field(default_factory=dict)  # node -> why; each is a gap too

    @property
    def verdict(self) -> Verdict:
        if self.having(Status.FAIL):
            return Verdict.FAIL
        if self.gaps or self.having(Status.INCOMPLETE) or not self.results:
            return Verdict.INCOMPLETE
        return Verdict.PASS

    @property
    def tested(self) -> tuple[str, str] | None:
        """When the first test or swap began, and when the last one ended."""
        attempts = [one for result in self.results for one in result.attempts]
        spans = [(one.start, one.start + (one.seconds or 0)) for one in attempts if one.start]
        spans += [(step.start, step.end) for swap in self.swaps for step in swap.steps]
        if not spans:
            return None
        return _timestamp(min(map(min, spans))), _timestamp(max(map(max, spans)))

    @property
    def caveats(self) -> list[str]:
        """What a reader must know beside the verdict, about the cloud that it is for."""
        release = self.cloud.get("release")
        caveats = [catalog.Tolerance(str(release)).caveat] if release else []
        return [caveat for caveat in (*caveats, self.not_stock) if caveat]

    @property
    def not_stock(self) -> str | None:
        changed = ", ".join(modifications(self.cloud))
        return f"This cloud is not stock. It ran with: {changed}." if changed else None

    @property
    def servers(self) -> list[Server]:
        return servers.describe(self.swaps, self.earlier, self.unstarted)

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
        if not self.profile:
            return servers.headline(self.servers)
        if failed := self.having(Status.FAIL):
            broken = [row.id for row in self.requirements if row.status is Status.FAIL]
            unmet = f" Not met: {', '.join(broken)}." if broken else ""
            return f"{count(len(failed), 'test')} failed.{unmet}"
        if self.verdict is Verdict.INCOMPLETE:
            absent = len(self.having(Status.INCOMPLETE))
            lacking = [f"{count(absent, 'test')} gave no result."] if absent else []
            return " ".join([*lacking, *self.gaps[:1]])
        reservations = {
            "known deviation": len(self.deviations),
            "waiver": len(self.having(Status.WAIVED)),
            "rerun": sum(result.rerun for result in self.results),
            "skipped check": sum(check.skipped for swap in self.swaps for check in swap.checks),
            "nudge": sum(len(result.nudges) for result in self.results),
        }
        claim = "The cloud meets the profile"
        *others, last = [count(n, what) for what, n in reservations.items() if n] or [""]
        listed = f"{', '.join(others)} and {last}" if others else last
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
    def deviations(self) -> list[SeenDeviation]:
        """The deviations seen: first those that are not tolerated, then by severity."""
        found = [(result.name, seen) for result in self.results for seen in result.deviations]
        shown = [
            SeenDeviation(
                id=known.id,
                requirement=known.requirement,
                effect=known.effect,
                workaround=known.workaround,
                objection=next((seen.objection for _, seen in sightings if seen.objection), None),
                seen={name: seen.seen for name, seen in sightings},
                severity=known.severity,
                affects=known.affects,
                fix=known.fix,
            )
            for known in catalog.deviations().values()
            if (sightings := [(name, seen) for name, seen in found if seen.id == known.id])
        ]
        order = list(catalog.SEVERITIES)
        return sorted(shown, key=lambda one: (not one.objection, order.index(one.severity)))

    def to_json(self) -> str:
        record = {
            "version": FORMAT_VERSION,
            "verdict": self.verdict,
            "headline": self.headline,
            "caveats": self.caveats,
            "tested": self.tested,
            "counts": self.counts,
            "requirements": self.requirements,
            "features": self.features,
            "deviations": self.deviations,
            **vars(self),
            "captures": sorted(self.captures),
            "consoles": sorted(self.consoles),
        }
        return json.dumps(record, indent=1, default=_as_json) + "\n"


def group_by_message(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Group the results by their message, so that a broken class is told once."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.message, []).append(result)
    return groups


def network_interfaces(cloud: CloudFacts) -> str | None:
    """Which of Ironic's network interfaces the tests ran with, and which enabled ones not."""
    if "network_interfaces" not in cloud:
        return None
    tested = ", ".join(cloud["network_interfaces"]) or "none"
    untested = ", ".join(cloud.get("untested_network_interfaces", ()))
    return f"{tested} (enabled, but not tested: {untested})" if untested else tested


def modifications(cloud: CloudFacts) -> list[str]:
    """The fault and the fixes that a lab was running with."""
    fault = [f"fault {cloud['fault']}"] if cloud.get("fault") else []
    return fault + [f"fix {name}" for name in cloud.get("fixes") or ()]


def span(tested: tuple[str, str]) -> str:
    """Two timestamps for a reader, such as "2027-01-05 09:30 to 09:41 UTC"."""
    first, last = (stamp[:16].replace("T", " ") for stamp in tested)
    return f"{first} to {last.removeprefix(first[:11])} UTC" if first != last else f"{first} UTC"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _timestamp(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def _as_json(value: Any) -> dict[str, Any]:
    if isinstance(value, SwapRecord):
        return value.to_json()
    fields = {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
    if isinstance(value, SeenDeviation):
        fields["way_round"] = value.workaround  # The format has it under both keys.
    return fields
