"""Judge one entry of a stream from its evidence, and keep only what is fit to publish."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any

import jsonschema

from hil import catalog
from hil.errors import InputError
from hil.record import Outcome, SwapRecord, Verdict
from mac_update_tempest import evidence
from mac_update_tempest.certify import scrub
from mac_update_tempest.certify.report import Attempt, Finding, Status
from mac_update_tempest.certify.stream import Entry

LONGEST_EVIDENCE = 64_000
PCAP_MAGIC = tuple(map(bytes.fromhex, ("a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1", "0a0d0d0a")))
TRACEBACK = re.compile(r"traceback|Failed expectation")
EXCEPTION = re.compile(r"^(?:[\w.]+\.)?(\w+(?:: |$)[\s\S]*)", re.MULTILINE)
OUTCOMES = {
    "success": (Status.PASS, ""),
    "skip": (Status.NOT_SHOWN, "It was skipped, with no reason given."),
    "inprogress": (Status.INCOMPLETE, "It started and never ended."),
    "fail": (Status.FAIL, "It failed, with no traceback."),
    "xfail": (Status.FAIL, "It failed. That the failure was expected does not excuse it."),
    "uxsuccess": (Status.FAIL, "It is marked as an expected failure, so its pass does not count."),
}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "required": list(properties), "properties": properties}


def _array(**properties: Any) -> dict[str, Any]:
    return {"type": "array", "items": _object(**properties)}


_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_TIME = {"type": "number", "minimum": 0, "maximum": 2**32}
_SEEN = {"additionalProperties": _object(addresses={"type": "array", "items": _TEXT})}
_RECORD = jsonschema.Draft202012Validator(
    _object(
        cloud=_object(release=_TEXT, backend=_MAYBE_TEXT, versions={"type": "object"}),
        deviations=_array(id=_TEXT, seen=_TEXT),
        swaps=_array(
            node=_TEXT,
            firmware={"type": "object"},
            steps=_array(name=_TEXT, start=_TIME, end=_TIME),
            checks=_array(name=_TEXT, message=_TEXT, deviation=_MAYBE_TEXT),
            before=_SEEN,
            after=_SEEN,
            outage={**_object(start=_TIME, end=_TIME), "type": ["object", "null"]},
        ),
    )
)


class Reader:
    """Turns entries into attempts, and gathers the clouds and the captures that they name."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.clouds: list[dict[str, Any]] = []
        self.captures: dict[str, bytes] = {}

    def attempt(self, entry: Entry) -> Attempt:
        status, message = OUTCOMES[entry.status]
        traces = [_text(data) for name, data in entry.files.items() if TRACEBACK.match(name)]
        if entry.status == "fail" and traces:
            message = _exception(traces[0])
        elif entry.status == "skip" and "reason" in entry.files:
            message = _text(entry.files["reason"])
        seconds = entry.end - entry.start if entry.start and entry.end else None
        attempt = Attempt(status, message, entry.start, seconds, _shorten("\n".join(traces)))
        self._add_evidence(attempt, entry)
        if evidence.RECORD_DETAIL not in entry.files:
            return attempt
        try:
            return self._weigh(attempt, _record(entry.files[evidence.RECORD_DETAIL]))
        except InputError as error:
            if status in (Status.FAIL, Status.INCOMPLETE):
                return attempt
            return replace(attempt, status=Status.INCOMPLETE, message=f"Unusable record: {error}.")

    def _add_evidence(self, attempt: Attempt, entry: Entry) -> None:
        """Only the two types that our tests attach are kept. Anything else may be a log."""
        for name, data in entry.files.items():
            kind = entry.types[name].partition(";")[0]
            if name == evidence.RECORD_DETAIL:
                continue
            if data.startswith(PCAP_MAGIC) and not kind.startswith("text/"):
                path = f"captures/{hashlib.sha256(data).hexdigest()[:16]}.pcap"
                self.captures[path] = bytes(data)
                attempt.captures.append(path)
            elif kind in ("application/json", "application/octet-stream"):
                attempt.evidence[scrub.text(name)] = _shorten(_readable(data))

    def _weigh(self, attempt: Attempt, record: dict[str, Any]) -> Attempt:
        """Judge the deviations and swaps anew: the run's own tolerance is not trusted."""
        swaps = [SwapRecord.from_json(swap) for swap in record["swaps"]]
        cloud = record["cloud"]
        strict = bool(cloud.pop("strict", False)) or self.strict
        if cloud not in self.clouds:
            self.clouds.append(cloud)
        tolerance = catalog.Tolerance(cloud["release"], cloud["backend"], strict)
        declared = {item["id"]: item["seen"] for item in record["deviations"]}
        checks = [check for swap in swaps for check in swap.checks]
        seen = {
            check.deviation or "unnamed": check.message
            for check in checks
            if check.deviation or check.outcome is Outcome.DEVIATION
        }
        findings = [
            Finding(name, text, _objection(tolerance, name))
            for name, text in {**declared, **seen}.items()
        ]
        attempt = replace(attempt, deviations=findings, swaps=swaps)
        if attempt.status in (Status.FAIL, Status.INCOMPLETE):
            return attempt
        status, message = _standing(attempt)
        return replace(attempt, status=status, message=message)


def _standing(attempt: Attempt) -> tuple[Status, str]:
    """What an attempt that Tempest passed or skipped comes to."""
    for swap in attempt.swaps:
        if swap.verdict is Verdict.FAIL:
            failed = (check.message for check in swap.checks if check.outcome is Outcome.FAIL)
            return Status.FAIL, f"The swap on {swap.node} failed: {swap.error or next(failed)}"
    for seen in attempt.deviations:
        if seen.objection:
            return (
                Status.FAIL,
                f"{seen.seen} This is the deviation {seen.id}, but {seen.objection}.",
            )
    for swap in attempt.swaps:
        if swap.verdict is Verdict.INCOMPLETE:
            return Status.INCOMPLETE, f"The swap on {swap.node} left checks unmeasured."
    excuses = tuple(f"{evidence.DEVIATION_SKIP}{seen.id}:" for seen in attempt.deviations)
    if excuses and (attempt.status is Status.PASS or attempt.message.startswith(excuses)):
        return Status.DEVIATION, " ".join(f"{seen.id}: {seen.seen}" for seen in attempt.deviations)
    return attempt.status, attempt.message


def _objection(tolerance: catalog.Tolerance, name: str) -> str | None:
    return tolerance.objection(name) if name in catalog.deviations() else "it is not a known one"


def _record(data: bytearray) -> dict[str, Any]:
    try:
        record = scrub.data(json.loads(data, parse_constant=int))  # int refuses NaN and Infinity
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None
    if isinstance(record, dict) and record.get("version") != evidence.FORMAT_VERSION:
        raise InputError(f"version {record.get('version')!r} needs a newer mac-update")
    if error := next(_RECORD.iter_errors(record), None):
        raise InputError(f"{error.json_path} is not as expected")
    return dict(record)


def _text(data: bytearray) -> str:
    return scrub.text(data.decode("utf-8", "replace")).strip()


def _readable(data: bytearray) -> str:
    try:
        value = scrub.data(json.loads(data))
    except (ValueError, RecursionError):
        return f"{len(data)} bytes of binary data, left out" if 0 in data else _text(data)
    return value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)


def _exception(traceback: str) -> str:
    """The last exception of a traceback, without its module."""
    frames_end = traceback.rfind('\n  File "')
    match = EXCEPTION.search(traceback, max(frames_end, 0))
    message = match[1] if match else traceback
    return _shorten(re.sub(r"^(AssertionError|MismatchError): ", "", message), 2000)


def _shorten(text: str, limit: int = LONGEST_EVIDENCE) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
