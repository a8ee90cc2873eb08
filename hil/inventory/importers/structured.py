"""What the readers of other tools' JSON and YAML share: schemas, and notes on what is unread.

The schemas check only the keys that are read, and keep digits text.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hil import userfile
from hil.inventory.importers.draft import canonical

TEXT = {"type": ["string", "null"]}
MOST_NAMED = 8

_MAC = re.compile(
    r"(?i)(?<![\w:.-])(?:[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4})(?![\w:-])"
)
_MAC_KEY = re.compile(r"(?i)(^|_)macs?($|_|addr)|hwaddr")
# Ironic's iLO driver names three of its keys without a prefix.
_BMC_KEY = re.compile(
    r"(?i)(pm|bmc|ipmi|redfish|i?drac|ilo|irmc|ibmc|xclarity|cimc|snmp)([_-]|$)"
    r"|(client_port|client_timeout|ca_file)$"
)
# No password is ever copied. The other keys choose the protocol, or get a note of their own.
# IPMI's BMC key is a secret too, but the driver cannot log in to a BMC that demands it.
_SETTLED = re.compile(
    r"(?i).*(password|passphrase|(?<!_kg)_key|community)|pm_type|redfish_verify_ca"
)


def mapping(*texts: str, **others: Any) -> dict[str, Any]:
    """A mapping that may be left empty."""
    return {"type": ["object", "null"], "properties": dict.fromkeys(texts, TEXT) | others}


def listing(item: dict[str, Any]) -> dict[str, Any]:
    """A list of mappings, none of them empty."""
    return {"type": ["array", "null"], "items": item | {"type": "object"}}


def unread_notes(source: object, taken: Mapping[str, Any]) -> list[str]:
    """Name the keys of `source` whose MAC or BMC setting did not reach the entry `taken`."""
    macs = {canonical(text) for _, text in _leaves(taken, ())}
    bmc = taken.get("bmc", {})
    values = {text for _, text in _leaves(bmc, ())}
    unread = []
    for keys, text in _leaves(source, ()):
        names = [key for key in keys if isinstance(key, str)]
        if not names or _SETTLED.fullmatch(names[-1]):
            continue
        held = _MAC.findall(text) or ([text] if _MAC_KEY.search(names[-1]) else [])
        is_address = bmc and names[-1].endswith(("addr", "address")) and bmc["address"] in text
        about_bmc = any(map(_BMC_KEY.match, names)) and text not in values and not is_address
        if about_bmc or set(map(canonical, held)) - macs - {None}:
            unread.append(userfile.dotted(keys))
    more = f" and {len(unread) - MOST_NAMED} more" if len(unread) > MOST_NAMED else ""
    return [f"not read: {', '.join(unread[:MOST_NAMED])}{more}"] if unread else []


def _leaves(data: object, keys: userfile.Keys) -> Iterator[tuple[userfile.Keys, str]]:
    if isinstance(data, Mapping | list):
        for key, value in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from _leaves(value, (*keys, key))
    elif data not in (None, ""):
        yield keys, str(data).strip()
