"""Excel and OpenDocument workbooks. Unlike a text file's, their cells may be numbers or dates."""

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

from hil.errors import InputError, import_extra
from hil.inventory.importers import columns, tables, workbook_worker
from hil.inventory.importers.draft import Draft

MOST_UNPACKED = 64 * 2**20
TIMEOUT = 60

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive; .xls, or an encrypted .xlsx
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_EXACT_DIGITS = 15  # all that a spreadsheet keeps of a number
_DAMAGED = "is damaged, or is not an .xlsx, .xls or .ods workbook"
_TOO_LARGE = (
    f"expands past the limit of {workbook_worker.MOST_CELLS:,} cells and "
    f"{workbook_worker.MOST_CHARACTERS:,} characters: copy the rack's rows to a new workbook"
)


def recognises(raw: bytes) -> bool:
    return raw.startswith(_SIGNATURES)


def read(raw: bytes, draft: Draft, chosen: Mapping[str, str], names: Sequence[str]) -> None:
    """Read the sheets that `names` lists, or else every visible one that has a MAC column."""
    source, chosen = draft.source, tables.choices(chosen)
    sheets = _sheets(raw, source)
    if absent := set(names) - {sheet["name"] for sheet in sheets}:
        known = ", ".join(repr(sheet["name"]) for sheet in sheets)
        raise InputError(f"{source} has no sheet {min(absent)!r}, only {known}")
    wanted = []
    for sheet in sheets:
        if not (rows := _text_rows(sheet)) or (names and sheet["name"] not in names):
            continue
        header = tables.find_header(rows, chosen)
        if sheet["hidden"] and not names:
            draft.notes.append(f"sheet {sheet['name']!r} is left out (see --sheet): it is hidden")
        elif header and header.has_mac:
            wanted.append((sheet, rows, header))
        else:
            draft.notes.append(f"sheet {sheet['name']!r} is left out: it has no MAC column")
    if not wanted:
        raise InputError(
            f"{source} has no visible sheet with a row of headings such as Name and MAC: add one, "
            "or say which is which with --column or --sheet"
        )
    headings = {columns.squash(heading) for *_, header in wanted for heading in header.headings}
    if absent := set(chosen) - headings:
        raise InputError(f"{source}: no column is headed {min(absent)}, which --column names")
    if len(wanted) > 1:
        read = ", ".join(repr(sheet["name"]) for sheet, *_ in wanted)
        draft.notes.append(f"sheets read (see --sheet): {read}")
    for sheet, rows, header in wanted:
        with draft.part(sheet["name"] if len(wanted) > 1 else None):
            _read_sheet(tables.Table(draft, header, chosen, rows), rows, sheet["rows"])


def _sheets(raw: bytes, source: str) -> list[dict[str, Any]]:
    if not hasattr(import_extra("python_calamine", "hil"), "CellError"):
        raise InputError(
            f"{source} is a workbook, which needs python-calamine 0.12 and so Python 3.11: "
            "upgrade, or save it as CSV"
        )
    if _ENCRYPTED in raw:
        raise InputError(f"{source} is protected by a password: save a copy without one")
    if _unpacked_size(raw, source) > MOST_UNPACKED:
        raise InputError(f"{source} unpacks to more than the limit of {MOST_UNPACKED >> 20} MiB")
    argv = [sys.executable, workbook_worker.__file__]
    try:
        done = subprocess.run(argv, input=raw, capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise InputError(f"{source} was not read within {TIMEOUT} s: save it as CSV") from None
    if done.returncode:
        raise InputError(f"{source} {_DAMAGED}, or has a password, or {_TOO_LARGE}")
    answer = json.loads(done.stdout)
    if "too_large" in answer:
        raise InputError(f"{source} {_TOO_LARGE}")
    return list(answer["sheets"])


def _unpacked_size(raw: bytes, source: str) -> int:
    if not raw.startswith(b"PK"):
        return len(raw)
    try:
        return sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(raw)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{source} {_DAMAGED}") from None


def _text_rows(sheet: Mapping[str, Any]) -> list[tables.Row]:
    rows = enumerate(([_text(cell) for cell in row] for row in sheet["rows"]), 1)
    return [(line, cells) for line, cells in rows if any(cells)]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell and tables.clean(cell)
    if isinstance(cell, dict):
        return str(cell["date"])
    return str(cell).upper() if isinstance(cell, bool) else f"{cell:.{_EXACT_DIGITS}g}"


def _read_sheet(table: tables.Table, rows: list[tables.Row], stored: list[list[Any]]) -> None:
    numeric_serials = []
    for line, cells in rows:
        if not table.is_node(line, cells):
            continue
        causes = []
        for column, (field, cell) in enumerate(zip(table.fields, stored[line - 1], strict=True)):
            if isinstance(cell, str) or field in (None, "ignore", "bmc_password"):
                continue
            if cause := _spoilt(field, cell, cells[column]):
                causes.append(f"{table.cell(column, line)}, {cause}: enter it again as text")
            elif field == "bmc_serial":
                numeric_serials.append(tables.cell_name(column, line))
        for cause in causes:
            table.draft.reject(line, cause)
        if not causes:
            table.add(line, cells)
    table.finish()
    if numeric_serials:
        table.draft.notes.append(
            f"a serial is stored as a number in {', '.join(numeric_serials[:10])}"
            f"{' and more' if numeric_serials[10:] else ''}: any leading zeros are lost"
        )


def _spoilt(field: str | None, cell: object, text: str) -> str | None:
    """What the spreadsheet may have lost, when it took this cell for something other than text."""
    if isinstance(cell, dict):
        return "was stored as a date or a time"
    if field in ("mac", "spare_mac", "switch_id"):
        if not text.isdigit() or len(text) != 12:
            return "was stored as a number and lost digits"
        # Typed into a cell, 5254001234e2 becomes 525400123400.
        if text.endswith("00"):
            return "was stored as a number, and its last zeros may stand for an E"
    elif field == "bmc_address" or (field in ("bmc_serial", "bmc_uuid") and not text.isdigit()):
        return "was stored as a number and may have lost digits"
    return None
