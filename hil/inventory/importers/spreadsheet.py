"""A spreadsheet's export: a row of headings, then a row for each server or each NIC."""

import contextlib
import csv
import io
import re
from collections.abc import Iterator, Mapping

from hil.errors import InputError
from hil.inventory.importers import columns, tables
from hil.inventory.importers.draft import Draft

_SEPARATORS = ",;\t|"


def read(text: str, draft: Draft, chosen: Mapping[str, str]) -> None:
    """Add the sheet's nodes to the draft. `chosen` maps headings to fields, as --column does."""
    chosen = tables.choices(chosen)
    separator, header = _find_header(text, draft.source, chosen)
    if absent := set(chosen) - set(map(columns.squash, header.headings)):
        raise InputError(
            f"{draft.source}:{header.line}: no column is headed {min(absent)}, which --column names"
        )
    rows = list(_rows(text, separator, draft.source, strict=True))
    table = tables.Table(draft, header, chosen, rows)
    for line, cells in rows:
        if not table.is_node(line, cells):
            continue
        if cause := _slipped(table, cells):
            draft.reject(line, cause)
        else:
            table.add(line, cells)
    table.finish()


def _rows(text: str, separator: str, source: str, strict: bool) -> Iterator[tables.Row]:
    # The reader takes spaces after a closing quote for damage.
    text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in rows:
            if any(cells := [cell and tables.clean(cell) for cell in row]):
                yield line, cells
            line = rows.line_num + 1
    except csv.Error:
        raise InputError(
            f"{source}:{line}: a quotation mark is not closed, or text follows it"
        ) from None


def _find_header(text: str, source: str, chosen: Mapping[str, str]) -> tuple[str, tables.Header]:
    """The separator under which a row names the most fields, and that row."""
    found = {}
    for separator in _SEPARATORS:
        with contextlib.suppress(InputError):
            if header := tables.find_header(_rows(text, separator, source, strict=False), chosen):
                found[separator] = header
    if not found:
        raise InputError(
            f"{source} is not an Ironic, Metal3, instackenv, Bifrost or devstack file, and has no "
            "row of headings such as Name and MAC: add one, or say which is which with --column "
            "or --format"
        )
    return max(found.items(), key=lambda pair: pair[1].rank())


def _slipped(table: tables.Table, cells: list[str]) -> str | None:
    # Cells that have slipped could put the password in a field that is printed.
    has_password = "bmc_password" in table.fields
    used = max(index for index, heading in enumerate(table.headings) if heading) + 1
    if any(cells[used:]) and (len(cells) > len(table.headings) or has_password):
        return f"has more cells than the {used} headings: quote a cell that holds a separator"
    if len(cells) < used and has_password:
        return f"has {len(cells)} cells for {used} headings: keep empty cells' separators"
    for heading, field, cell in zip(table.headings, table.fields, cells, strict=False):
        if field != "mac" and tables.MAC_LIKE.search(cell.partition("\n")[2]):
            return f"the cell under {heading!r} runs over other rows: close its quotation mark"
    return None
