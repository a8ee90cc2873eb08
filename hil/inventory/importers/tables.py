"""Rows of cells under a row of headings, whether a text file or a workbook held them."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from hil.errors import InputError
from hil.inventory.importers import columns
from hil.inventory.importers.draft import Draft, filled, split_macs

HEADER_WITHIN = 50  # rows
MOST_HEADINGS = 1000
MAC_LIKE = re.compile(r"(?i)([0-9a-f]{2}[:-]){5}|([0-9a-f]{4}\.){2}|\b[0-9a-f]{12}\b")

_NOTHING = {"-", "--", "\u2013", "\u2014", "?", "n/a", "#n/a", "na", "nan", "none", "null", "tbd"}
_MANGLED = re.compile(
    r"[0-9][.,][0-9]+E\+[0-9]+|#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|#+)|Err:5[0-9]{2}",
    re.IGNORECASE,
)
# Between other scripts' letters, or emoji, a joiner is part of the text.
_INVISIBLE = re.compile(
    "[\u200b\u200e\u200f\u2060\xad]|(?<![^\0-~])[\u200c\u200d]+|[\u200c\u200d](?![^\0-~])"
)
_LOOKALIKE = re.compile(r"[^\S ]|[\uff01-\uff5e]")  # odd spaces, and full-width ASCII

Row = tuple[int, list[str]]  # its number, from 1, and its cells


class Header(NamedTuple):
    has_mac: bool
    fields: int
    line: int
    headings: list[str]

    def rank(self) -> tuple[bool, int]:
        return self.has_mac, self.fields


def choices(chosen: Mapping[str, str]) -> dict[str, str]:
    """`--column`'s map of headings to fields, in the form that the rest of this module takes."""
    if unknown := set(chosen.values()) - {*columns.FIELDS, "ignore"}:
        known = ", ".join(columns.FIELDS)
        raise InputError(f"--column: {min(unknown)} is no field; choose from {known} or ignore")
    return {columns.squash(heading): field for heading, field in chosen.items()}


def find_header(rows: Iterable[Row], chosen: Mapping[str, str]) -> Header | None:
    """The first of the rows that name the most fields."""
    found = []
    for line, cells in itertools.islice(rows, HEADER_WITHIN):
        if len(set(cells)) <= MOST_HEADINGS and not MAC_LIKE.search(" ".join(cells)):
            named = {_field(cell, chosen) for cell in set(cells)} - {None}
            if len(named) > 1:
                found.append(Header("mac" in named, len(named), line, cells))
    return max(found, key=Header.rank, default=None)


def clean(cell: str) -> str:
    cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
    # NFKC on the whole cell would also respell the user's own text: m² as m2.
    cell = _LOOKALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), cell).strip()
    # People write ="..." or '... to keep a spreadsheet from taking a MAC for a number.
    if match := re.fullmatch(r"""="(.*)"|'(.*?)'?""", cell):
        return (match[1] or match[2] or "").strip()
    return cell


def cell_name(column: int, line: int) -> str:
    """As a spreadsheet shows it: column 0 of line 1 is A1."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{line}"


def _whole(field: str | None, cell: str) -> str:
    """A number format, or a data tool, saves 12 as 12.0 or 1.2E+01."""
    if field in ("unit", "bmc_port") and re.fullmatch(
        r"[0-9]{1,5}([.,][0-9]+|(?=[Ee]))([Ee]\+0?[0-4])?", cell
    ):
        number = Decimal(cell.replace(",", "."))
        # 1,000 may be a thousand.
        if number == int(number) and not re.fullmatch(r".*[.,]000", cell):
            return str(int(number))
    return cell


def _field(heading: str, chosen: Mapping[str, str]) -> str | None:
    return chosen.get(columns.squash(heading)) or columns.field_of(heading)


class Table:
    def __init__(self, draft: Draft, header: Header, chosen: Mapping[str, str]) -> None:
        self.draft = draft
        self.start = header.line
        self.headings = header.headings
        self.fields = [_field(heading, chosen) for heading in self.headings]
        self._unheaded: set[int] = set()
        where = f"{draft.source}:{self.start}"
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

    def is_node(self, line: int, cells: list[str]) -> bool:
        """Any other row that may hold something is noted or rejected."""
        has_mac = MAC_LIKE.search(" ".join(cells))
        if line < self.start and has_mac:
            self.draft.reject(
                line, f"has a MAC, but stands above the headings on line {self.start}"
            )
        if line <= self.start or cells == self.headings or re.fullmatch("[-:=]*", "".join(cells)):
            return False
        words = list(filter(None, cells))
        caption = len(words) == 1 or re.match(r"(?i)(sub|grand )?(total|sum)\b", words[0])
        if re.match(r"#(?![0-9]+$|N/A$|REF!)", cells[0]) or (caption and not has_mac):
            self.draft.notes.append(f"line {line} is left out: a comment, a caption or a total")
            return False
        return True

    def add(self, line: int, cells: list[str]) -> None:
        if cause := self._damage(line, cells):
            self.draft.reject(line, cause)
            return
        for column, (heading, cell) in enumerate(itertools.zip_longest(self.headings, cells)):
            if cell and not heading and column not in self._unheaded:
                self._unheaded.add(column)
                name = cell_name(column, line)
                self.draft.notes.append(f"the column of cell {name} is not read: it has no heading")
        self._add_node(line, cells)

    def _damage(self, line: int, cells: list[str]) -> str | None:
        for column, (field, cell) in enumerate(zip(self.fields, cells, strict=False)):
            read = field not in (None, "ignore", "bmc_password")
            if read and _MANGLED.fullmatch(_whole(field, cell)):
                return f"the spreadsheet has spoilt {self.cell(column, line)}: enter it as text"
        return None

    def cell(self, column: int, line: int) -> str:
        return f"cell {cell_name(column, line)}, under {self.headings[column]!r}"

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
