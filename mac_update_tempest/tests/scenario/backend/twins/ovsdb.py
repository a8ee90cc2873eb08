"""Pick a twin's rows out of a dump of any OVSDB database. There is no I/O."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from mac_update_tempest.tests.api.twins.comparison import Names
from mac_update_tempest.tests.tempest_internals import Json

Tables = dict[str, list[Json]]


def parse(dump: str, skipped: Collection[str] = ()) -> Tables:
    """The tables of `ovsdb-client --format=json dump`, with no UUID of a row left in them.

    A reference becomes the name of its row, or the row itself if that has no name.
    """
    rows = {uuid: (table, row) for table, uuid, row in _rows(dump) if table not in skipped}

    def plain(value: Any, nested: bool) -> Any:
        match value:
            case ["set", members]:
                return [plain(member, nested) for member in members]
            case ["map", pairs]:
                return {str(key): plain(inner, nested) for key, inner in pairs}
            case ["uuid", uuid]:
                table, row = rows.get(uuid, ("a row", {}))
                return _name_of(row) or (table if nested or not row else columns(row, True))
        return value

    def columns(row: Json, nested: bool = False) -> Json:
        return {column: plain(value, nested) for column, value in row.items()}

    tables: Tables = {}
    for table, row in rows.values():
        tables.setdefault(table, []).append(columns(row))
    return tables


def _name_of(row: Json) -> str | None:
    names = row.get("name"), row.get("logical_port")
    if "tunnel_key" in row and "external_ids" in row:  # a datapath has no column for it
        return next(filter(None, names), dict(row["external_ids"][1]).get("name"))
    return next((name for name in names if name and isinstance(name, str)), None)


def rows_of(tables: Tables, names: Names) -> Tables:
    """The rows that mention one of the names.

    Of a row that only lists one among others, such as a group of all ports, that entry is taken.
    """
    found: Tables = {}
    for table, rows in tables.items():
        for row in rows:
            naming = {key: value for key, value in row.items() if names.are_in(str(value))}
            if not all(isinstance(value, list) for value in naming.values()):
                found.setdefault(table, []).append(row)
            elif naming:
                entries = {
                    key: [member for member in members if names.are_in(str(member))]
                    for key, members in naming.items()
                }
                found.setdefault(table, []).append({"name": row.get("name"), **entries})
    return found


def cookies(dump: str, tables: Collection[str]) -> set[int]:
    """The cookies that OVN gives the flows of these tables' rows."""
    return {int(uuid[:8], 16) for table, uuid, _ in _rows(dump) if table in tables}


def _rows(dump: str) -> Iterator[tuple[str, str, Json]]:
    for table in map(json.loads, dump.splitlines()):
        for values in table["data"]:
            row = dict(zip(table["headings"], values, strict=True))
            yield table["caption"].removesuffix(" table"), row.pop("_uuid")[1], row
