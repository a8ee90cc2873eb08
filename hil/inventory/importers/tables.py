"""Rows of cells under a row of headings, whether a text file or a workbook held them."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from hil.errors import InputError
from hil.inventory.importers import columns
from hil.inventory.importers.draft import Draft, canonical, filled, split_macs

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
_LOGICAL = re.compile(r"lo|(bond|team|br|vmbr|virbr|vlan)(\d+|-.+)|(eth|en|em|bond|team)\w+\.\d+")
_LOOKALIKE = re.compile(r"[^\S ]|[\uff01-\uff5e]")  # odd spaces, and full-width ASCII

Row = tuple[int, list[str]]  # its number, from 1, and its cells
Record = tuple[int, dict[str, str], list[str]]  # a row's number, its other fields, and its MACs
_NIC_FIELDS = ("nic_name", "spare_mac", "slot", "switch_id", "port_id", "switch_info")


class Header(NamedTuple):
    has_mac: bool
    fields: int
    line: int
    headings: list[str]

    def rank(self) -> tuple[bool, int]:
        return self.has_mac, self.fields


def choices(chosen: Mapping[str, str]) -> dict[str, str]:
    """Check `--column`'s map of headings to fields, and squash its headings."""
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
    """Return the cell's text without invisible characters, padding or protective quotes."""
    cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
    # NFKC on the whole cell would also respell the user's own text: m² as m2.
    cell = _LOOKALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), cell).strip()
    # People write ="..." or '... to keep a spreadsheet from taking a MAC for a number.
    if match := re.fullmatch(r"""="(.*)"|'(.*?)'?""", cell):
        return (match[1] or match[2] or "").strip()
    return cell


def cell_name(column: int, line: int) -> str:
    """Name a cell as a spreadsheet does: column 0 of line 1 is A1."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{line}"


def _whole(field: str | None, cell: str) -> str:
    """Spell a unit or a port as a whole number, which a tool may have saved as 12.0 or 1.2E+01."""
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


def _no_card(interface: str, macs: list[str], earlier: list[dict[str, Any]]) -> str | None:
    """Say why the row of this interface is no further port of a card, if it is none."""
    if columns.is_bmc_interface(interface):
        return "is the BMC's own"
    if _LOGICAL.fullmatch(interface):
        return "is a bond, a bridge, a VLAN or the loopback"
    for nic in earlier:
        same = canonical(nic["mac"]) in set(map(canonical, macs)) - {None}
        if same and nic.get("name") != interface:
            return "has the MAC of an earlier row"
    return None


class Table:
    """Makes nodes of a sheet's rows. A server has one row, or one for each of its NICs."""

    def __init__(
        self, draft: Draft, header: Header, chosen: Mapping[str, str], rows: Sequence[Row]
    ) -> None:
        self.draft = draft
        self.start = header.line
        self.headings = header.headings
        self.fields = [_field(heading, chosen) for heading in self.headings]
        body = [cells for line, cells in rows if line > self.start and cells != self.headings]
        for column, heading in enumerate(self.headings):
            if columns.squash(heading) not in chosen:
                cells = (row[column] for row in body if len(row) > column)
                values = (cell for cell in cells if cell.lower() not in _NOTHING)
                if columns.holds_other_drivers(heading, values):
                    self.fields[column] = None
        self._unheaded: set[int] = set()
        self._servers: dict[str, list[Record]] = {}
        self._last_name = ""
        where = f"{draft.source}:{self.start}"
        for field in columns.FIELDS:
            named = self._headed(field)
            if not named and field in ("name", "mac"):
                raise InputError(
                    f"{where}: no {field} column: name it with --column HEADING={field}"
                )
            if len(named) > 1 and field not in ("mac", "nic_name"):
                or_nic = ", or name a NIC's with HEADING=nic_name" if field == "name" else ""
                raise InputError(
                    f"{where}: columns {' and '.join(map(repr, named))} could both be {field}: "
                    f"leave one out with --column HEADING=ignore{or_nic}"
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
        """Whether the row is about a server. Another that holds anything is noted or rejected."""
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
            self._last_name = ""
            return False
        return True

    def add(self, line: int, cells: list[str]) -> None:
        """Keep the row for its server, or reject it. `finish` makes the nodes."""
        if cause := self._damage(line, cells):
            self.draft.reject(line, cause)
            return
        for column, (heading, cell) in enumerate(itertools.zip_longest(self.headings, cells)):
            if cell and not heading and column not in self._unheaded:
                self._unheaded.add(column)
                name = cell_name(column, line)
                self.draft.notes.append(f"the column of cell {name} is not read: it has no heading")
        _, row, _ = record = self._record(line, cells)
        # Where one cell spans a server's rows, only the first has its name.
        if "nic_name" in row and row.keys() <= set(_NIC_FIELDS) and self._last_name:
            self.draft.notes.append(
                f"line {line} names no server, and is taken for a NIC of {self._last_name}"
            )
        elif "name" in row:
            self._last_name = row["name"]
        else:
            self.draft.reject(line, "this node has no name")
            return
        self._servers.setdefault(self._last_name, []).append(record)

    def finish(self) -> None:
        """Add a node to the draft for each server of the rows."""
        row_per_nic = any(len(records) > 1 for records in self._servers.values())
        for name, records in self._servers.items():
            self._add_node(name, records, row_per_nic)

    def _damage(self, line: int, cells: list[str]) -> str | None:
        for column, (field, cell) in enumerate(zip(self.fields, cells, strict=False)):
            read = field not in (None, "ignore", "bmc_password")
            if read and _MANGLED.fullmatch(_whole(field, cell)):
                return f"the spreadsheet has spoilt {self.cell(column, line)}: enter it as text"
        return None

    def cell(self, column: int, line: int) -> str:
        return f"cell {cell_name(column, line)}, under {self.headings[column]!r}"

    def _record(self, line: int, cells: list[str]) -> Record:
        row: dict[str, str] = {}
        macs: list[str] = []
        for field, cell in zip(self.fields, cells, strict=False):
            if field in (None, "ignore", "bmc_password") or not cell:
                continue
            if cell.lower() in _NOTHING and field != "name":
                continue
            if field == "mac":
                macs += split_macs(cell)
            else:
                row.setdefault(str(field), _whole(field, cell))
        return line, row, macs

    def _add_node(self, name: str, records: list[Record], row_per_nic: bool) -> None:
        first = records[0][0]
        row: dict[str, str] = {}
        for line, fields, _ in records:
            for field in fields:
                if (
                    field not in _NIC_FIELDS
                    and row.setdefault(field, fields[field]) != fields[field]
                ):
                    cause = f"an earlier row of this name has another {field}"
                    self.draft.reject(line, f"{cause}: the rows of one server must agree")
        found = self._nics(records, row_per_nic)
        place = {key: row.get(key) for key in ("ironic_node", "rack", "unit")}
        entry = self.draft.add(first, name, [nic for _, nic in found], **place)
        entry.nic_lines = [line for line, _ in found]
        bmc = {
            key: row.get(f"bmc_{key}") for key in ("port", "username", "serial", "uuid", "system")
        }
        self.draft.add_bmc(entry, self._driver(row), row.get("bmc_address"), **bmc)

    def _nics(self, records: list[Record], row_per_nic: bool) -> list[tuple[int, dict[str, Any]]]:
        """Return a server's NICs, each with its line."""
        found: list[tuple[int, dict[str, Any]]] = []
        for line, row, macs in records:
            interface = row.get("nic_name") if row_per_nic else None
            if interface and (cause := _no_card(interface, macs, [nic for _, nic in found])):
                self.draft.notes.append(f"line {line} is left out: {interface} {cause}")
                continue
            if not macs and len(records) > 1:
                self.draft.notes.append(f"line {line} gives no NIC: it has no MAC")
            link = filled(**{key: row.get(key) for key in ("switch_id", "port_id", "switch_info")})
            details = filled(spare_mac=row.get("spare_mac"), slot=row.get("slot"), link=link)
            if details and len(macs) > 1:
                self.draft.reject(line, "has several MACs: whose spare, slot or switch is given?")
            found += [(line, filled(name=interface, mac=mac) | details) for mac in macs]
        # A column that repeats itself, as a card's model does, names no NIC.
        if len({nic.get("name") for _, nic in found}) < len(found):
            for _, nic in found:
                nic.pop("name", None)
        return found

    def _driver(self, row: Mapping[str, str]) -> str | None:
        stated = re.search("ipmi|redfish", "".join(self._headed("bmc_address")).lower())
        if "bmc_protocol" in row or "://" in row.get("bmc_address", ""):
            return row.get("bmc_protocol")
        return "redfish" if "bmc_system" in row else stated and stated[0]
