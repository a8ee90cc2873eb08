"""Other tools' lists of servers to an inventory. No password is copied and no node opted in."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hil.errors import InputError
from hil.inventory.importers import devstack, enrolment, spreadsheet, workbook
from hil.inventory.importers.draft import Draft
from hil.inventory.importers.ironic import from_ironic
from hil.userfile.text import decode, read_bytes

__all__ = ["FORMATS", "Draft", "from_file", "from_ironic", "from_text"]

_STRUCTURED = ("ironic", "metal3", "instackenv", "bifrost")
FORMATS = (*_STRUCTURED, "devstack", "spreadsheet")

_KNOWN_KEY = re.compile(
    r"""["']?(nodes|nics|apiVersion|driver_info|pm_\w+)["']? ?:\s*([\[{#&"'a-z]|$)"""
)


def from_file(
    path: Path | str,
    kind: str | None = None,
    columns: Mapping[str, str] | None = None,
    protocol: str | None = None,
    sheets: Sequence[str] = (),
) -> Draft:
    """Read a list of servers, in the format `kind` or else the one that it shows.

    `columns` maps a spreadsheet's headings to fields. `protocol` is for BMCs that name none.
    """
    raw, source = read_bytes(path), str(path)
    if not workbook.recognises(raw):
        if sheets:
            raise InputError(f"--sheet applies to a workbook, and {source} is none")
        return from_text(decode(raw, source), source, kind, columns, protocol)
    if kind not in (None, "spreadsheet"):
        raise InputError(f"{source} is a workbook or an archive, not in the format {kind}")
    draft = Draft(source, protocol)
    workbook.read(raw, draft, columns or {}, sheets)
    return draft


def from_text(
    text: str,
    source: str,
    kind: str | None = None,
    columns: Mapping[str, str] | None = None,
    protocol: str | None = None,
) -> Draft:
    if not text.strip():
        raise InputError(f"{source} is empty")
    draft = Draft(source, protocol)
    guess = kind is None and not columns
    if kind in _STRUCTURED or (guess and _is_structured(text)):
        enrolment.read(text, draft, kind)
    elif kind == "devstack" or (guess and devstack.recognises(text)):
        devstack.read(text, draft)
    else:
        spreadsheet.read(text, draft, columns or {})
    return draft


def _is_structured(text: str) -> bool:
    # A sheet's title may look like YAML too, so this goes by the formats' own keys.
    lines = (line.strip().lstrip("- ") for line in text.split("\n"))
    return bool(re.match(r"\s*(\{|\[\s*[]{])", text)) or any(map(_KNOWN_KEY.match, lines))
