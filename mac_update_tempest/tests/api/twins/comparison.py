"""Compare two readings of a cloud, whatever they hold. There is no I/O.

A reading is any JSON. It is flattened into facts, one line for each value, in which the names of
things stand for their ids. Lists have no order. Two readings are alike if they give the same facts.
"""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import netaddr

Facts = Counter[str]

# The attributes by which a list's entry is known, the best first.
_KEYS = ("id", "name", "logical_port")
_NEVER = "(?!)"
_SHOWN = 12


@dataclass(frozen=True)
class Harmless:
    """Text in which twins differ on stock OpenStack, and why that does no harm."""

    pattern: str  # each match is cut out of its fact, and a fact with nothing left is dropped
    reason: str


class Names:
    """The names that stand for ids and MACs, in each spelling that a service uses."""

    def __init__(self, ids: Mapping[str, str], macs: Mapping[str, str]) -> None:
        """Both map a name to its value."""
        self._names: dict[str, str] = {}
        for name, value in ids.items():
            # OVN's groups have underscores, and the names of devices and chains are cut short.
            spellings = value, value.replace("-", "_"), *(value[:length] for length in range(8, 12))
            self._names.update(dict.fromkeys(spellings, name))
        for name, mac in macs.items():
            self._names.update(dict.fromkeys(_spellings(mac), name))
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or _NEVER, re.IGNORECASE)

    def are_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def put_in(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"<{self._names[found[0].lower()]}>", text)


def _spellings(mac: str) -> list[str]:
    """With each separator, as a number, and as the second half of an IPv6 address."""
    octets = mac.split(":")
    derived = str(netaddr.EUI(mac).ipv6_link_local()).removeprefix("fe80::")
    return [*(separator.join(octets) for separator in (":", "-", ".", "")), derived]


def facts(reading: Mapping[str, object], names: Names, harmless: Iterable[Harmless]) -> Facts:
    cut = functools.partial(re.compile("|".join(each.pattern for each in harmless)).sub, "")

    def text(value: object) -> str:
        """The value in one piece, so that the parts of an entry without a key stay together."""
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {text(value[key])}" for key in sorted(value)) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(sorted(filter(None, map(text, value)))) + "]"
        return cut(value) if isinstance(value, str) and value else json.dumps(value)

    def flatten(path: str, value: object) -> Iterator[str]:
        if isinstance(value, dict) and value:
            for key, inner in value.items():
                yield from flatten(f"{path} {key}", inner)
        elif isinstance(value, list) and value:
            for entry in value:
                key = _key_of(entry)
                yield from flatten(f"{path} {key}", entry) if key else [f"{path} has {text(entry)}"]
        else:
            yield f"{path} = {text(value)}"

    named = json.loads(names.put_in(json.dumps(reading)))
    lines = (cut(line) for view in named for line in flatten(view, named[view]))
    return Counter(filter(None, lines))


def _key_of(entry: object) -> str | None:
    keys = map(entry.get, _KEYS) if isinstance(entry, dict) else ()
    return next((key for key in keys if key and isinstance(key, str)), None)


def differences(expected: Facts, seen: Facts) -> list[str]:
    """The facts that are missing, marked with -, and those that are extra, marked with +."""
    marked = [(fact, "-") for fact in (expected - seen).elements()]
    marked += [(fact, "+") for fact in (seen - expected).elements()]
    return [f"{mark} {fact}" for fact, mark in sorted(marked)]


def tally(facts: Facts) -> Counter[str]:
    """How many facts each layer has. A layer is the first word of its views' names."""
    return Counter(fact.split()[0] for fact in facts.elements())


def summary(found: list[str]) -> list[str]:
    """The first few differences of each layer, for a failure's message."""
    layers: dict[str, list[str]] = {}
    for difference in found:
        layers.setdefault(difference.split()[1], []).append(difference)
    shown = []
    for layer, lines in layers.items():
        shown += lines[:_SHOWN]
        if len(lines) > _SHOWN:
            shown.append(f"and {len(lines) - _SHOWN} more in {layer}")
    return shown
