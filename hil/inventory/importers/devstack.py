"""Devstack's IRONIC_HWINFO_FILE: BMC address, MAC, user, password and a Redfish system, by line."""

import re
from collections.abc import Iterator

from hil.inventory.importers.draft import Draft, canonical

_FORM = "BMC-ADDRESS MAC USER PASSWORD [REDFISH-SYSTEM]"


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if fields := line.split():
            yield number, fields


def recognises(text: str) -> bool:
    """Whether the first line starts with an address and a MAC: such a file has no header."""
    first = next((fields for _, fields in _lines(text) if not fields[0].startswith("#")), [])
    if len(first) < 2:
        return False
    mac_like = canonical(first[1]) or re.fullmatch(r"(\w\w[:-]){3,}\w*", first[1])
    return _is_virtual(first) or bool(mac_like and re.fullmatch(r"[^,;|]+", first[0]))


def _is_virtual(fields: list[str]) -> bool:
    mac, comma, _ = fields[0].partition(",tap-")
    return bool(comma and canonical(mac))


def read(text: str, draft: Draft) -> None:
    for line, fields in _lines(text):
        if fields[0].startswith("#"):
            if any(map(canonical, fields)):
                draft.notes.append(f"line {line} is left out: it is commented out")
        elif _is_virtual(fields):
            draft.reject(
                line, "devstack's virtual nodes have no BMC address here: use --from-ironic"
            )
        elif len(fields) not in (4, 5):
            draft.reject(line, f"has {len(fields)} fields; expected {_FORM}")
        elif len(fields) == 5 and not fields[4].startswith("/"):
            draft.reject(line, "the fifth field must be a Redfish system's path, starting with /")
        elif re.fullmatch(r"[0-9]+(\.[0-9]+){3}", fields[2]):
            draft.reject(line, f"has an address where the user belongs; expected {_FORM}")
        else:
            address, mac, username, _, *system = fields
            entry = draft.add(line, f"node-{len(draft.entries)}", [{"mac": mac}])
            entry.notes.append("named by position, as devstack does by default")
            driver = "redfish" if system else None
            draft.add_bmc(entry, driver, address, username=username, system="".join(system))
