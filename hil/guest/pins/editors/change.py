"""What the editors share: the port, a file's settings, and the changes that they answer with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hil.guest.pins.nics import GIVE_THE_MAC, Position
from hil.guest.pins.spellings import spells
from hil.model import Mac


class Unsafe(Exception):
    """A setting cannot be made to fit both cards. `editors.edit` turns it into a refusal."""

    def __init__(self, at: int, reason: str) -> None:
        super().__init__(reason)
        self.at = at


@dataclass(frozen=True)
class Port:
    """One port of the card that is replaced."""

    old: Mac
    new: Mac | None
    name: str | None  # None if the guest has no such NIC
    position: Position | None = None
    name_problem: str | None = None  # why the new card may not get that name
    vlans: tuple[str, ...] = ()  # interfaces that inherit its MAC, from it or from its bond
    bonds: tuple[str, ...] = ()  # bonds and bridges with its MAC, which will follow the card's
    lent_to: tuple[str, ...] = ()  # any other interfaces with its MAC
    other_macs: frozenset[Mac] = frozenset()  # of the guest's other interfaces

    def lasting_name(self, at: int) -> str:
        """The port's name, or `Unsafe` if the new card may not get it."""
        if not self.name:
            raise Unsafe(at, f"the guest has no NIC with the MAC {self.old}")
        if self.name_problem:
            raise Unsafe(at, self.name_problem)
        return self.name

    def vlan_parent(self, at: int) -> str:
        """Its name, for a VLAN that selects its parent by this MAC alone."""
        if self.bonds:
            raise Unsafe(at, f"the VLAN's parent could be {self.name} or {self.bonds[0]}")
        return self.lasting_name(at)

    def place(self, at: int) -> Position:
        if not self.position:
            raise Unsafe(at, f"the card has no PCI address of its own; {GIVE_THE_MAC}")
        return self.position

    def must_be_alone(self, at: int, listed: Sequence[str]) -> None:
        """Refuse a list of MACs that selects other NICs too: one name cannot replace it."""
        if any(spells(word, other) for word in listed for other in self.other_macs):
            raise Unsafe(at, f"it selects other NICs too; {GIVE_THE_MAC}")


@dataclass(frozen=True)
class Change:
    """Replace `text[start:end]`."""

    start: int
    end: int
    text: str
    note: str = ""  # for the plan: in our own words, since a line may also hold a secret


def port_of(text: str, ports: Sequence[Port]) -> Port | None:
    return next((port for port in ports if spells(text, port.old)), None)


def by_name(start: int, end: int, text: str, port: Port) -> Change:
    return Change(start, end, text, f"select {port.name} by name, not by {port.old}")


def stop_matching(start: int, end: int, port: Port) -> Change:
    """Drop the MAC from the match of a VLAN or bond, which its name selects anyway."""
    return Change(start, end, "", f"no longer ask for the address {port.old}")


def stop_setting(start: int, end: int, port: Port, inherits: bool = True) -> Change:
    """Drop a setting that puts the old MAC on an interface, which then has its card's own.

    A card or a VLAN `inherits` that by itself. A bond or bridge gets it from our udev rules.
    """
    if port.lent_to or not (inherits or port.bonds):
        raise Unsafe(
            start,
            f"it gives {port.old} to {', '.join(port.lent_to) or 'a bond or bridge'}, which is "
            "not up on that card, so nothing would give it the new card's MAC",
        )
    if port.bonds:
        port.lasting_name(start)
    return Change(start, end, "", f"no longer set the address {port.old}")


_LINE = re.compile(r"[^\n]*\n?")
_SECTION = re.compile(r"[\s\ufeff]*\[(.*)\]\s*")
_SETTING = re.compile(r"[\s\ufeff]*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*")


@dataclass(frozen=True)
class Setting:
    section: str
    key: str
    value: str
    start: int  # of its line
    end: int  # after its line's ending
    value_end: int
    ending: str

    def line(self, key: str, value: str) -> str:
        """Another setting to stand in this one's place."""
        return f"{key}={value}{self.ending}"


def read_ini(text: str) -> list[Setting]:
    """The KEY=VALUE lines of a file, each with its section and position.

    A line that continues another is no setting, and one that is continued keeps its backslash.
    """
    settings, section, continued = [], "", False
    for found in _LINE.finditer(text):
        line = found[0].rstrip()
        if continued:
            pass
        elif heading := _SECTION.fullmatch(line):
            section = heading[1]
        elif setting := _SETTING.match(line):
            ending = found[0][len(found[0].rstrip("\r\n")) :]
            value, value_end = line[setting.end() :], found.start() + len(line)
            settings.append(Setting(section, setting[1], value, *found.span(), value_end, ending))
        continued = line.endswith("\\") and not line.lstrip().startswith(("#", ";"))
    return settings
