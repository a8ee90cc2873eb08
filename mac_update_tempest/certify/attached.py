"""Read the record that each test attaches; `mac_update_tempest.evidence` describes it."""

import json
from typing import Any

import jsonschema

from hil.errors import InputError
from hil.record import SwapRecord
from mac_update_tempest import evidence
from mac_update_tempest.report import scrub


def _object(optional: dict[str, Any] | None = None, **required: Any) -> dict[str, Any]:
    properties = {**required, **(optional or {})}
    return {"type": "object", "required": list(required), "properties": properties}


def _array(**properties: Any) -> dict[str, Any]:
    return {"type": "array", "items": _object(**properties)}


_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_TIME = {"type": "number", "minimum": 0, "maximum": 2**32}
_SEEN = {
    "additionalProperties": _object(mac=_MAYBE_TEXT, addresses={"type": "array", "items": _TEXT})
}
_OUTAGE = _object(start=_TIME, end=_TIME, stale_arp_seconds={"type": ["number", "null"]})
_WORDS = {"type": "array", "items": _TEXT}
_CLOUD_FACTS = {
    **dict.fromkeys(("endpoint", "region", "release_source", "plugin", "fault"), _MAYBE_TEXT),
    "fixes": _WORDS,
}
_BY_NAME = {"type": "object", "additionalProperties": _TEXT}
_SINCE_VERSION_2 = {
    "changes": _array(nic=_TEXT, old_mac=_TEXT, new_mac=_MAYBE_TEXT, witnesses=_WORDS),
    "cloud": {"type": "object", "additionalProperties": _MAYBE_TEXT},
    "inapplicable": _BY_NAME,
    "virtual_because": _MAYBE_TEXT,
    "warnings": _WORDS,
}
_SWAPS = {
    "type": "array",
    "items": _object(
        _SINCE_VERSION_2,
        run_id=_TEXT,
        node=_TEXT,
        firmware={"type": "object"},
        error=_MAYBE_TEXT,
        node_state=_TEXT,
        steps=_array(name=_TEXT, note=_TEXT, start=_TIME, end=_TIME),
        checks=_array(name=_TEXT, requirement=_TEXT, message=_TEXT, deviation=_MAYBE_TEXT),
        before=_SEEN,
        after=_SEEN,
        outage={**_OUTAGE, "type": ["object", "null"]},
    ),
}
_RECORD = jsonschema.Draft202012Validator(
    _object(
        {"nudges": _array(id=_TEXT, seen=_TEXT)},
        cloud=_object(
            _CLOUD_FACTS, release=_TEXT, backend=_MAYBE_TEXT, versions={"type": "object"}
        ),
        deviations=_array(id=_TEXT, seen=_TEXT),
        swaps=_SWAPS,
    )
)


def parse(data: bytearray) -> dict[str, Any]:
    try:
        record = scrub.data(json.loads(data, parse_constant=int))  # int refuses NaN and Infinity
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None
    if isinstance(record, dict) and record.get("version") != evidence.FORMAT_VERSION:
        raise InputError(f"version {record.get('version')!r} needs a newer mac-update")
    if error := next(_RECORD.iter_errors(record), None):
        raise InputError(f"{error.json_path} is not as expected")
    return dict(record)


def swaps(stored: Any) -> list[SwapRecord]:
    """The swaps of a bundle's record, which have the form of a test's."""
    if error := next(jsonschema.Draft202012Validator(_SWAPS).iter_errors(stored), None):
        raise InputError(f"damaged swap record: {error.json_path} is not as expected")
    return [SwapRecord.from_json(swap) for swap in stored]
