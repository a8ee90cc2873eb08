"""Read a file of waivers: who accepts that a test does not pass, why, and until when."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from hil import userfile
from mac_update_tempest.certify.suite import Case
from mac_update_tempest.report import scrub
from mac_update_tempest.report.model import Waiver

FORMAT_VERSION = 1
_WORDS = {"type": "string", "pattern": r"\S", "errorMessage": "must be some text"}
_FIELDS = ("test", "owner", "reason", "expires")
SCHEMA = {
    "type": "object",
    "required": ["version", "waivers"],
    "additionalProperties": False,
    "properties": {
        "version": {
            "type": "integer",
            "const": FORMAT_VERSION,
            "errorMessage": f"this mac-update reads version {FORMAT_VERSION} only",
        },
        "waivers": {
            "type": ["array", "null"],
            "items": {
                "type": "object",
                "required": list(_FIELDS),
                "additionalProperties": False,
                "properties": dict.fromkeys(_FIELDS, _WORDS),
            },
        },
    },
}


def load(path: Path, cases: Sequence[Case]) -> dict[str, Waiver]:
    """The waivers by their test's idempotent id."""
    document = userfile.load_yaml(path, SCHEMA)
    waivers: dict[str, Waiver] = {}
    for number, fields in enumerate(document.data["waivers"] or []):
        test, owner, reason, expires = (scrub.text(fields[name]).strip() for name in _FIELDS)
        matches = _named(test, cases)
        if len(matches) != 1:
            cause = "several tests have this name" if matches else "no installed test has this name"
            raise document.error(["waivers", number, "test"], f"{cause}; give a test's id")
        if matches[0].id in waivers:
            raise document.error(["waivers", number, "test"], "this test has a waiver already")
        if not (day := _day(expires)):
            cause = "expected a real date, as YEAR-MONTH-DAY"
            raise document.error(["waivers", number, "expires"], cause)
        waivers[matches[0].id] = Waiver(matches[0].name, owner, reason, day.isoformat())
    return waivers


def _named(test: str, cases: Sequence[Case]) -> list[Case]:
    """The tests with that id, that end of a dotted name, or that line of `--list-tests`."""
    named = Case.from_test_id(test)
    identifier = named.id.lower().removeprefix("id-")
    return [
        case
        for case in cases
        if case.id == identifier or f".{case.name}".endswith(f".{named.name}")
    ]


def _day(text: str) -> date | None:
    """Read a date that begins with the year. One such as 01/02/2027 means two things."""
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text)
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None
