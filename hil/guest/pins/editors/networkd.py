"""Edit systemd's .network, .link and .netdev files. A match takes a list of MACs."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from hil.guest.pins.editors.change import (
    Change,
    Port,
    Setting,
    Unsafe,
    by_name,
    port_of,
    read_ini,
    stop_matching,
    stop_setting,
)
from hil.guest.pins.nics import GIVE_THE_MAC
from hil.guest.pins.spellings import spells

_MAC_KEYS = ("MACAddress", "PermanentMACAddress")
# Beside the MAC these select nothing more, and the new card may not pass them.
_CARD_KEYS = ("Driver", "Path")
_UPPER = re.compile(r"(mac|ip)?vlan|802\.1Q|bond|bridge")


def changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    settings = read_ini(text)
    match = [one for one in settings if one.section == "Match"]
    is_vlan = any((one.key, one.value) == ("Kind", "vlan") for one in settings)
    matched: list[Port] = []
    for setting in settings:
        listed = [port for word in setting.value.split() if (port := port_of(word, ports))]
        if setting.key not in _MAC_KEYS or not listed or setting.value.endswith("\\"):
            continue
        if setting.section in ("Link", "NetDev"):
            inherits = setting.section == "Link" or is_vlan
            yield stop_setting(setting.start, setting.end, listed[0], inherits)
        elif setting.section == "Match":
            matched += listed
            if all(port.new for port in listed):
                yield _list_both(text, setting, listed)
            else:
                yield from _match_otherwise(path, setting, match, listed[0])
    if matched and not _is_for_another_interface(match, matched):
        yield from _drop(match, *_CARD_KEYS)


def _is_for_another_interface(match: Sequence[Setting], ports: Sequence[Port]) -> bool:
    """Whether the match is for a VLAN or bond that has the card's MAC, and not for the card."""
    if any(one.key in ("Type", "Kind", "Driver") and _UPPER.match(one.value) for one in match):
        return True
    names = [word for one in match if one.key == "Name" for word in one.value.split()]
    if not names or names[0].startswith("!"):
        return False
    return not any(fnmatchcase(port.name or "", name) for port in ports for name in names)


def _drop(match: Sequence[Setting], *keys: str) -> Iterator[Change]:
    for setting in (one for one in match if one.key in keys):
        if setting.value.endswith("\\"):
            raise Unsafe(setting.start, "this line is continued")
        yield Change(setting.start, setting.end, "", f"drop the match on {setting.key}")


def _list_both(text: str, setting: Setting, ports: Sequence[Port]) -> Change:
    words = setting.value.split()
    new = [one.new for one in ports if one.new and not any(spells(w, one.new) for w in words)]
    line = " ".join([text[setting.start : setting.value_end], *new])
    note = f"match {' and '.join(new)} too" if new else ""
    return Change(setting.start, setting.value_end, line, note)


def _match_otherwise(
    path: str, setting: Setting, match: Sequence[Setting], port: Port
) -> Iterator[Change]:
    at = setting.start
    port.must_be_alone(at, setting.value.split())
    if path.endswith(".conf") or sum(one.key in _MAC_KEYS for one in match) > 1:
        raise Unsafe(at, f"the match is spread over several lines or files; {GIVE_THE_MAC}")
    if path.endswith(".link"):
        if (position := port.place(at)).shared:
            raise Unsafe(at, f"the card's ports share a PCI address; {GIVE_THE_MAC}")
        note = f"select the NIC at PCI {position.pci}, not {port.old}"
        yield Change(at, setting.end, setting.line("Path", f"pci-{position.pci}"), note)
    elif _is_for_another_interface(match, [port]):
        names = [word for one in match if one.key == "Name" for word in one.value.split()]
        if not names or not set(names) <= {*port.vlans, *port.bonds}:
            raise Unsafe(at, f"without the MAC it may select other interfaces; {GIVE_THE_MAC}")
        yield stop_matching(at, setting.end, port)
    else:
        yield by_name(at, setting.end, setting.line("Name", port.lasting_name(at)), port)
        # Lines with the same key add up, so one with a pattern would let other NICs in.
        yield from _drop(match, "Name")
