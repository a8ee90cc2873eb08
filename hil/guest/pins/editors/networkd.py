"""systemd's .network, .link and .netdev files. A match takes a list of MACs."""

from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import (
    GIVE_THE_MAC,
    Change,
    Port,
    Unsafe,
    by_name,
    port_of,
    stop_setting,
)
from hil.guest.pins.editors.settings import Setting, read_ini
from hil.guest.pins.spellings import spells

_MAC_KEYS = ("MACAddress", "PermanentMACAddress")


def changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    settings = read_ini(text)
    match = [one for one in settings if one.section == "Match"]
    is_vlan = any((one.key, one.value) == ("Kind", "vlan") for one in settings)
    for setting in settings:
        listed = [port for word in setting.value.split() if (port := port_of(word, ports))]
        if setting.key not in _MAC_KEYS or not listed or setting.value.endswith("\\"):
            continue
        if setting.section in ("Link", "NetDev"):
            inherits = setting.section == "Link" or is_vlan
            yield stop_setting(setting.start, setting.end, listed[0], inherits)
        elif setting.section == "Match" and all(port.new for port in listed):
            yield _list_both(text, setting, listed)
        elif setting.section == "Match":
            yield from _match_otherwise(path, setting, match, listed[0])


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
        key = "Path"
        note = f"select the NIC at PCI {position.pci}, not {port.old}"
        yield Change(at, setting.end, setting.line(key, f"pci-{position.pci}"), note)
    else:
        key = "Name"
        yield by_name(at, setting.end, setting.line(key, port.lasting_name(at)), port)
    # Lines with the same key add up, so one with a pattern would let other NICs in.
    for other in (one for one in match if one.key == key):
        if other.value.endswith("\\"):
            raise Unsafe(other.start, "this line is continued")
        yield Change(other.start, other.end, "", f"drop the earlier {key}=")
