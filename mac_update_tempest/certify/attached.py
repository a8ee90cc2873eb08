"""Read the record that each test attaches; `mac_update_tempest.evidence` describes it."""

import json
from dataclasses import dataclass, field
from typing import Any

from hil import stored
from hil.errors import InputError
from hil.record import SwapRecord
from mac_update_tempest import evidence
from mac_update_tempest.report import scrub
from mac_update_tempest.report.model import Occurrence
from mac_update_tempest.report.swaps import scrubbed

_LATEST_TIME = 2**32


@dataclass
class _Cloud:
    release: str
    backend: str | None
    versions: dict[str, Any]
    endpoint: str | None = None
    region: str | None = None
    release_source: str | None = None
    plugin: str | None = None
    fault: str | None = None
    fixes: list[str] = field(default_factory=list)


@dataclass
class _Interfaces:
    enabled: list[str]
    run: list[str]


@dataclass
class _Record:
    """What `parse` demands. Its callers take the JSON itself, with any further keys."""

    cloud: _Cloud
    deviations: list[Occurrence]
    swaps: list[dict[str, Any]]
    nudges: list[Occurrence] = field(default_factory=list)
    allowed: list[Occurrence] = field(default_factory=list)
    network_interfaces: _Interfaces | None = None


def parse(data: bytearray) -> dict[str, Any]:
    """Check and mask a test's record. Its swaps and its allowed deviations become objects."""
    try:
        raw = json.loads(data, parse_constant=int)  # int refuses NaN and Infinity
        record = scrub.data(raw)
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None
    if isinstance(record, dict) and record.get("version") != evidence.FORMAT_VERSION:
        raise InputError(f"version {record.get('version')!r} needs a newer mac-update")
    try:
        allowed = stored.decode(_Record, record).allowed
    except ValueError as error:
        raise InputError(f"it is not as expected: {error}") from None
    return {**record, "swaps": swaps(raw["swaps"]), "allowed": allowed}


def swaps(listed: Any) -> list[SwapRecord]:
    """Read and mask the swaps of a test's record, or of a bundle's."""
    if not isinstance(listed, list):
        raise InputError("damaged swap record: the swaps are not a list")
    found = [scrubbed(SwapRecord.from_json(swap)) for swap in listed]
    spans = [span for swap in found for span in (*swap.steps, swap.outage) if span]
    if not all(0 <= moment <= _LATEST_TIME for span in spans for moment in (span.start, span.end)):
        raise InputError("damaged swap record: a time is not as expected")
    return found
