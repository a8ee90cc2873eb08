"""A spreadsheet's export: a row of headings, then a row for each node."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal

from hil.errors import InputError
from hil.inventory.importers import columns
from hil.inventory.importers.draft import Draft, filled, split_macs

HEADER_WITHIN = 50  # rows

_SEPARATORS = ",;\t|"
_NOTHING = {"-", "--", "\u2013", "\u2014", "?", "n/a", "#n/a", "na", "nan", "none", "null", "tbd"}
_MAC_LIKE = re.compile(r"(?i)([0-9a-f]{2}[:-]){5}|([0-9a-f]{4}\.){2}|\b[0-9a-f]{12}\b")
_MANGLED = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+|#(REF!|VALUE!|NAME\?|DIV/0!|#+)", re.IGNORECASE)


def read(text: str, draft: Draft, chosen: Mapping[str, str]) -> None:
    """`chosen` maps headings to fields, ahead of the usual names."""
    if unknown := set(chosen.values()) - {*columns.FIELDS, "ignore"}:
        known = ", ".join(columns.FIELDS)
        raise InputError(f"--column: {min(unknown)} is no field; choose from {known} or ignore")
    chosen = {columns.squash(heading): field for heading, field in chosen.items()}
    separator, start, headings = _find_header(text, draft.source, chosen)
    sheet = _Sheet(draft, start, headings, chosen)
    for line, cells in _rows(text, separator, draft.source, strict=True):
        if line > start:
            sheet.add(line, cells)
        elif line < start and _MAC_LIKE.search(" ".join(cells)):
            draft.reject(line, f"has a MAC, but stands above the headings on line {start}")


def _rows(text: str, separator: str, source: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    # The reader takes spaces after a closing quote for damage.
    text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in rows:
            if any(cells := [_clean(cell) for cell in row]):
                yield line, cells
            line = rows.line_num + 1
    except csv.Error:
        raise InputError(
            f"{source}:{line}: a quotation mark is not closed, or text follows it"
        ) from None


def _clean(cell: str) -> str:
    # NFKC turns no-break spaces and full-width letters into the usual ones.
    cell = unicodedata.normalize("NFKC", re.sub("[\u200b-\u200f\u2060\xad]", "", cell)).strip()
    # People write ="..." or '... to keep a spreadsheet from taking a MAC for a number.
    if match := re.fullmatch(r"""="(.*)"|'(.*?)'?""", cell):
        return (match[1] or match[2] or "").strip()
    return cell


def _whole(field: str | None, cell: str) -> str:
    """A number format, or a data tool, saves 12 as 12.0 or 1.2E+01."""
    if field in ("unit", "bmc_port") and re.fullmatch(
        r"[0-9]{1,5}[.,][0-9]+([Ee]\+0?[0-4])?", cell
    ):
        number = Decimal(cell.replace(",", "."))
        # 1,000 may be a thousand.
        if number == int(number) and not re.fullmatch(r".*[.,]000", cell):
            return str(int(number))
    return cell


def _field(heading: str, chosen: Mapping[str, str]) -> str | None:
    return chosen.get(columns.squash(heading)) or columns.field_of(heading)


def _find_header(text: str, source: str, chosen: Mapping[str, str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the row that names the most fields."""
    best, found = (False, 0), None
    for separator in _SEPARATORS:
        try:
            rows = _rows(text, separator, source, strict=False)
            for line, cells in itertools.islice(rows, HEADER_WITHIN):
                named = {_field(cell, chosen) for cell in cells} - {None}
                rank = "mac" in named, len(named)
                if len(named) > 1 and rank > best and not _MAC_LIKE.search(" ".join(cells)):
                    best, found = rank, (separator, line, cells)
        except InputError:
            continue
    if not found:
        raise InputError(
            f"{source} is not an instackenv, Bifrost or devstack file, and has no row of headings "
            "such as Name and MAC: add one, or say which is which with --column or --format"
        )
    return found


class _Sheet:
    def __init__(
        self, draft: Draft, line: int, headings: list[str], chosen: Mapping[str, str]
    ) -> None:
        self.draft = draft
        self.headings = headings
        self.fields = [_field(heading, chosen) for heading in headings]
        where = f"{draft.source}:{line}"
        if absent := set(chosen) - set(map(columns.squash, headings)):
            raise InputError(f"{where}: no column is headed {min(absent)}, which --column names")
        for field in columns.FIELDS:
            named = self._headed(field)
            if not named and field in ("name", "mac"):
                raise InputError(
                    f"{where}: no {field} column: name it with --column HEADING={field}"
                )
            if len(named) > 1 and field != "mac":
                raise InputError(
                    f"{where}: columns {' and '.join(map(repr, named))} could both be {field}: "
                    "leave one out with --column HEADING=ignore"
                )
        macs = list(map(columns.squash, self._headed("mac")))
        if len(set(macs)) < len(macs):
            # Under a heading that spans several columns, one of them is often the BMC's.
            raise InputError(f"{where}: two MAC columns have one heading: say whose each is")
        if unread := list(filter(None, self._headed(None))):
            draft.notes.append(f"columns not read (see --column): {', '.join(unread)}")

    def _headed(self, field: str | None) -> list[str]:
        return [head for head, its in zip(self.headings, self.fields, strict=True) if its == field]

    def add(self, line: int, cells: list[str]) -> None:
        if cells == self.headings or all(re.fullmatch("[-:=]*", cell) for cell in cells):
            return
        words = list(filter(None, cells))
        caption = len(words) == 1 or re.match(r"(?i)(sub|grand )?(total|sum)\b", words[0])
        comment = re.match(r"#(?![0-9]+$|N/A$|REF!)", cells[0])
        if comment or (caption and not _MAC_LIKE.search(" ".join(cells))):
            self.draft.notes.append(f"line {line} is left out: a comment, a caption or a total")
        elif cause := self._damage(cells):
            self.draft.reject(line, cause)
        else:
            self._add_node(line, cells)

    def _damage(self, cells: list[str]) -> str | None:
        width = len(self.headings)
        # Cells that have slipped could put the password in a field that is printed.
        used = max(index for index, heading in enumerate(self.headings) if heading) + 1
        if any(cells[used:]) and (len(cells) > width or "bmc_password" in self.fields):
            return f"has more cells than the {used} headings: quote a cell that holds a separator"
        if len(cells) < used and "bmc_password" in self.fields:
            return f"has {len(cells)} cells for {used} headings: keep empty cells' separators"
        for heading, field, cell in zip(self.headings, self.fields, cells, strict=False):
            if field != "mac" and _MAC_LIKE.search(cell.partition("\n")[2]):
                return f"the cell under {heading!r} runs over other rows: close its quotation mark"
            read = field not in (None, "ignore", "bmc_password")
            if read and _MANGLED.fullmatch(_whole(field, cell)):
                return f"the spreadsheet has spoilt the cell under {heading!r}: enter it as text"
        return None

    def _add_node(self, line: int, cells: list[str]) -> None:
        row: dict[str | None, str] = {}
        nics: list[dict[str, object]] = []
        for field, cell in zip(self.fields, cells, strict=False):
            if cell.lower() in _NOTHING and field != "name":
                continue
            if field == "mac":
                nics += [{"mac": mac} for mac in split_macs(cell)]
            elif cell:
                row[field] = _whole(field, cell)
        link = filled(**{key: row.get(key) for key in ("switch_id", "port_id", "switch_info")})
        if details := filled(spare_mac=row.get("spare_mac"), slot=row.get("slot"), link=link):
            if len(nics) > 1:
                self.draft.reject(line, "has several MACs: whose spare, slot or switch is given?")
            nics = [nic | details for nic in nics]
        if "name" not in row:
            self.draft.reject(line, "this node has no name")
        place = {key: row.get(key) for key in ("ironic_node", "rack", "unit")}
        entry = self.draft.add(line, row.get("name"), nics, **place)
        bmc = {
            key: row.get(f"bmc_{key}") for key in ("port", "username", "serial", "uuid", "system")
        }
        self.draft.add_bmc(entry, self._driver(row), row.get("bmc_address"), **bmc)

    def _driver(self, row: Mapping[str | None, str]) -> str | None:
        stated = re.search("ipmi|redfish", "".join(self._headed("bmc_address")).lower())
        if "bmc_protocol" in row or "://" in row.get("bmc_address", ""):
            return row.get("bmc_protocol")
        return "redfish" if "bmc_system" in row else stated and stated[0]
