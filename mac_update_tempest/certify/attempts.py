"""Judge one entry of a stream from its evidence, and keep only what is fit to publish."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hil import catalog
from hil.errors import InputError
from hil.record import CheckResult, Outcome, SwapRecord, Verdict
from mac_update_tempest import evidence
from mac_update_tempest.certify import attached
from mac_update_tempest.certify.stream import Entry
from mac_update_tempest.evidence import CloudFacts
from mac_update_tempest.report import scrub
from mac_update_tempest.report import swaps as swap_reports
from mac_update_tempest.report.model import Attempt, Occurrence, Status

LONGEST_EVIDENCE = 64_000
PCAP_MAGIC = tuple(map(bytes.fromhex, ("a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1", "0a0d0d0a")))
TRACEBACK = re.compile(r"traceback|Failed expectation")
EXCEPTION = re.compile(r"^(?:[\w.]+\.)?(\w+(?:: |$)[\s\S]*)", re.MULTILINE)
# What our tests attach. Anything else, plain text above all, may be a log.
_EVIDENCE = re.compile(r"application/(json|octet-stream)|text/x-(json|evidence)|.*format=.?json")
OUTCOMES = {
    "success": (Status.PASS, ""),
    "skip": (Status.NOT_SHOWN, "It was skipped, with no reason given."),
    "inprogress": (Status.INCOMPLETE, "It started and never ended."),
    "fail": (Status.FAIL, "It failed, with no traceback."),
    "xfail": (Status.FAIL, "It failed. That the failure was expected does not excuse it."),
    "uxsuccess": (Status.FAIL, "It is marked as an expected failure, so its pass does not count."),
}


class Reader:
    """Turns entries into attempts, and gathers their clouds, captures and consoles."""

    def __init__(self, strict: bool, entries: Sequence[Entry], release: str | None = None) -> None:
        self.strict = strict
        self._release = release  # to judge by, in place of the one recorded
        self._owned = set(_owned(entries))
        self.clouds: list[CloudFacts] = []
        self.enabled_interfaces: set[str] = set()  # Ironic's network interfaces
        self.run_interfaces: set[str] = set()
        self.captures: dict[str, bytes] = {}
        self.consoles: dict[str, str] = {}
        self.strict_run = strict  # or Tempest was told to tolerate nothing

    def attempt(self, entry: Entry) -> Attempt:
        status, message = OUTCOMES[entry.status]
        traces = [_text(data) for name, data in entry.files.items() if TRACEBACK.match(name)]
        if entry.status == "fail" and traces:
            message = _exception(traces[0])
            if len(traces) == 1 and message.startswith(evidence.SET_UP_FAILED):
                cause = message.removeprefix(evidence.SET_UP_FAILED)
                status, message = Status.INCOMPLETE, f"It could not be set up. {cause}"
        elif entry.status == "skip" and "reason" in entry.files:
            message = _text(entry.files["reason"])
        seconds = entry.end - entry.start if entry.start and entry.end else None
        attempt = Attempt(status, message, entry.start, seconds, _shorten("\n".join(traces)))
        self._add_evidence(attempt, entry)
        if evidence.RECORD_DETAIL not in entry.files:
            # A class that is skipped or fails as a whole has no record, and that earns it nothing.
            return _unplaced(attempt) if status is Status.PASS else attempt
        try:
            record = attached.parse(entry.files[evidence.RECORD_DETAIL])
            if self._release and (excuse := _excuse(entry, record)):
                attempt = replace(attempt, status=Status.NOT_SHOWN, message=excuse, traceback="")
            attempt = self._weigh(attempt, record)
            self._move_console(attempt, entry)
            return attempt
        except InputError as error:
            if status in (Status.FAIL, Status.INCOMPLETE):
                return attempt
            return replace(attempt, status=Status.INCOMPLETE, message=f"Unusable record: {error}.")

    def _add_evidence(self, attempt: Attempt, entry: Entry) -> None:
        # By length too, so that update-2 comes before update-10.
        for name in sorted(entry.files, key=lambda name: (name.split("-")[0], len(name), name)):
            if name == evidence.RECORD_DETAIL:
                continue
            data, kind = _unpacked(bytes(entry.files[name]), entry.types[name])
            if data.startswith(PCAP_MAGIC) and not kind.startswith("text/"):
                path = f"captures/{hashlib.sha256(data).hexdigest()[:16]}.pcap"
                self.captures[path] = data
                attempt.captures.append(path)
            elif name == evidence.CONSOLE_DETAIL:
                attempt.evidence[name] = _shorten(scrub.console(data))
            elif _EVIDENCE.match(kind):
                attempt.evidence[scrub.text(name)] = _shorten(_readable(data))

    def _move_console(self, attempt: Attempt, entry: Entry) -> None:
        """Move a swap's console from the test's evidence to a file that its tests share."""
        if attempt.swaps and evidence.CONSOLE_DETAIL in attempt.evidence:
            del attempt.evidence[evidence.CONSOLE_DETAIL]
            path = swap_reports.console_path(attempt.swaps[0].run_id)
            if path not in self.consoles:
                self.consoles[path] = scrub.console(bytes(entry.files[evidence.CONSOLE_DETAIL]))

    def _weigh(self, attempt: Attempt, record: dict[str, Any]) -> Attempt:
        """Judge the deviations and swaps anew: the run's own tolerance is not trusted."""
        swaps = record["swaps"]
        cloud = record["cloud"]
        placed = cloud.get("id") or cloud.get("endpoint")
        strict = bool(cloud.pop("strict", False)) or self.strict
        self.strict_run |= strict
        if placed and cloud not in self.clouds:
            self.clouds.append(cloud)
        if interfaces := record.get("network_interfaces"):
            self.enabled_interfaces.update(interfaces["enabled"])
            self.run_interfaces.update(interfaces["run"])
        tolerance = catalog.Tolerance(self._release or cloud["release"], cloud["backend"], strict)
        if self._release:
            swaps = [judged_by(tolerance, swap) for swap in swaps]
        seen = {item["id"]: item["seen"] for item in record["deviations"]}
        for swap in swaps:
            for check in swap.checks:
                deviates = check.deviation or check.outcome is Outcome.DEVIATION
                if deviates and (swap.run_id, check.deviation) not in self._owned:
                    seen[check.deviation or "unnamed"] = check.message
        found = [
            Occurrence(name, text, objection_to(name, tolerance)) for name, text in seen.items()
        ]
        found += _no_longer_allowed(record, tolerance)
        nudges = [Occurrence(item["id"], item["seen"]) for item in record.get("nudges", ())]
        attempt = replace(attempt, deviations=found, swaps=swaps, nudges=nudges)
        if attempt.status in (Status.FAIL, Status.INCOMPLETE):
            return attempt
        status, message = self._standing(attempt)
        attempt = replace(attempt, status=status, message=message)
        return _unplaced(attempt) if status.shown and not placed else attempt

    def _standing(self, attempt: Attempt) -> tuple[Status, str]:
        """What an attempt that Tempest passed or skipped comes to."""
        for swap in attempt.swaps:
            if swap.verdict is Verdict.FAIL and (swap.run_id, Status.FAIL) not in self._owned:
                cause = swap.error or _failures(swap)
                return Status.FAIL, f"The swap on {swap.node} failed: {cause}"
        for one in attempt.deviations:
            if one.objection:
                return (
                    Status.FAIL,
                    f"{one.seen} This is the deviation {one.id}, but {one.objection}.",
                )
        excuses = tuple(f"{evidence.DEVIATION_SKIP}{one.id}:" for one in attempt.deviations)
        if attempt.status is Status.NOT_SHOWN and not attempt.message.startswith(excuses):
            return attempt.status, attempt.message
        for swap in attempt.swaps:
            if swap.verdict is Verdict.INCOMPLETE:
                reasons = " ".join(swap.shortfalls)
                return Status.INCOMPLETE, f"The swap on {swap.node} is no pass. {reasons}"
        seen = " ".join(f"{one.id}: {one.seen}" for one in attempt.deviations)
        return Status.DEVIATION if seen else Status.PASS, seen


def _unplaced(attempt: Attempt) -> Attempt:
    message = "Its result does not say which cloud it ran on, so it counts for none."
    return replace(attempt, status=Status.INCOMPLETE, message=message)


def _no_longer_allowed(record: dict[str, Any], tolerance: catalog.Tolerance) -> list[Occurrence]:
    """The deviations that a test went past, and that are not tolerated on these terms."""
    found = (replace(one, objection=objection_to(one.id, tolerance)) for one in record["allowed"])
    return [one for one in found if one.objection]


def _owned(entries: Sequence[Entry]) -> Iterator[tuple[str, str | None]]:
    """Pairs of a swap's run id and a deviation, or the failure, that a test of it owns up to.

    Several tests share one swap. What none of them owns up to counts against them all.
    """
    for entry in entries:
        try:
            record = attached.parse(entry.files[evidence.RECORD_DETAIL])
        except (KeyError, InputError):
            continue
        for swap in record["swaps"]:
            yield from ((swap.run_id, item["id"]) for item in record["deviations"])
            if entry.status == "fail":
                yield swap.run_id, Status.FAIL


def _excuse(entry: Entry, record: dict[str, Any]) -> str | None:
    """The skip that a test would have ended with, if only an objection to a deviation failed it."""
    traces = [_text(data) for name, data in entry.files.items() if TRACEBACK.match(name)]
    if entry.status != "fail" or len(traces) != 1:  # a second one is a failed clean-up
        return None
    for item in record["deviations"]:
        objected = f"{item['seen']} This is the deviation {item['id']}, but "
        if item.get("tolerated") is False and _exception(traces[0], None).startswith(objected):
            return f"{evidence.DEVIATION_SKIP}{item['id']}: {item['seen']}"
    return None


def judged_by(tolerance: catalog.Tolerance, swap: SwapRecord) -> SwapRecord:
    """The swap, with each check that failed by a now tolerated deviation as a deviation."""

    def judged(check: CheckResult) -> CheckResult:
        tolerated = check.deviation and not objection_to(check.deviation, tolerance)
        if tolerated and check.outcome is Outcome.FAIL:
            return replace(check, outcome=Outcome.DEVIATION, blame=None)
        return check

    return replace(swap, checks=[judged(check) for check in swap.checks])


def _failures(swap: SwapRecord) -> str:
    return "; ".join(f"{c.name}: {c.message}" for c in swap.checks if c.outcome is Outcome.FAIL)


def objection_to(name: str, tolerance: catalog.Tolerance) -> str | None:
    return tolerance.objection(name) if name in catalog.deviations() else "it is not a known one"


def _unpacked(data: bytes, kind: str) -> tuple[bytes, str]:
    if not kind.startswith(f"text/{evidence.SUBTYPE}"):
        return data, kind
    lost = b"This attachment is damaged or too large, and was left out."
    return evidence.unpack(data) or lost, "application/octet-stream"


def _text(data: bytes | bytearray) -> str:
    return scrub.text(data.decode("utf-8", "replace")).strip()


def _readable(data: bytes) -> str:
    try:
        value = scrub.data(json.loads(data))
    except (ValueError, RecursionError):
        return f"{len(data)} bytes of binary data, left out" if 0 in data else _text(data)
    return value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)


def _exception(traceback: str, limit: int | None = 2000) -> str:
    """The last exception of a traceback, without its module."""
    frames_end = traceback.rfind('\n  File "')
    match = EXCEPTION.search(traceback, max(frames_end, 0))
    message = re.sub(r"^(AssertionError|MismatchError): ", "", match[1] if match else traceback)
    return _shorten(message, limit) if limit else message


def _shorten(text: str, limit: int = LONGEST_EVIDENCE) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
