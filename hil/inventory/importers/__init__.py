"""Other tools' lists of servers to an inventory. No password is copied and no node opted in."""

import re
from collections.abc import Mapping
from pathlib import Path

from hil import userfile
from hil.errors import InputError
from hil.inventory.importers import devstack, spreadsheet, structured
from hil.inventory.importers.draft import Draft
from hil.inventory.importers.ironic import from_ironic

__all__ = ["FORMATS", "Draft", "from_file", "from_ironic", "from_text"]

FORMATS = ("instackenv", "bifrost", "devstack", "spreadsheet")

_KNOWN_KEY = re.compile(r"""["']?(nodes|nics|driver_info|pm_\w+)["']? ?:\s*([\[{#&"'a-z]|$)""")


def from_file(
    path: Path | str,
    kind: str | None = None,
    columns: Mapping[str, str] | None = None,
    protocol: str | None = None,
) -> Draft:
    """`columns` maps a spreadsheet's headings to fields. `protocol` is for BMCs that name none."""
    return from_text(userfile.read_text(path), str(path), kind, columns, protocol)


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
    if kind in ("instackenv", "bifrost") or (guess and _is_structured(text)):
        structured.read(text, draft, kind)
    elif kind == "devstack" or (guess and devstack.recognises(text)):
        devstack.read(text, draft)
    else:
        spreadsheet.read(text, draft, columns or {})
    return draft


def _is_structured(text: str) -> bool:
    # A sheet's title may look like YAML too, so this goes by the formats' own keys.
    lines = (line.strip().lstrip("- ") for line in text.split("\n"))
    return bool(re.match(r"\s*(\{|\[\s*[]{])", text)) or any(map(_KNOWN_KEY.match, lines))
