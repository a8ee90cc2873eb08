"""What an editor is given, and what it answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hil.guest.pins.spellings import spells
from hil.model import Mac

# The names that the kernel or udev gives by a NIC's place, and so gives to its successor too.
_NATURAL_NAME = re.compile(r"eth\d+|en[osdpP]\d\w*")


class Unsafe(Exception):
    """A setting cannot be made to fit both cards. `editors.edit` turns it into a refusal."""

    def __init__(self, at: int, reason: str) -> None:
        super().__init__(reason)
        self.at = at


@dataclass(frozen=True)
class Position:
    pci: str
    port: int
    shared: bool = False  # several ports have this PCI address


@dataclass(frozen=True)
class Port:
    """One port of the card that is replaced."""

    old: Mac
    new: Mac | None
    name: str | None  # None if the guest has no such NIC
    position: Position | None = None
    lent_to: tuple[str, ...] = ()  # interfaces with its MAC, other than itself and its VLANs
    other_macs: frozenset[Mac] = frozenset()  # of the guest's other interfaces

    def lasting_name(self, at: int) -> str:
        """Its name, if the new card can be counted on to get it too."""
        if not self.name:
            raise Unsafe(at, f"the guest has no NIC with the MAC {self.old}")
        if not (self.new or self.position or _NATURAL_NAME.fullmatch(self.name)):
            raise Unsafe(at, f"nothing would name the new card {self.name}; {GIVE_THE_MAC}")
        return self.name

    def place(self, at: int) -> Position:
        if not self.position:
            raise Unsafe(at, f"the card has no PCI address of its own; {GIVE_THE_MAC}")
        return self.position

    def must_be_alone(self, at: int, listed: Sequence[str]) -> None:
        """A list of MACs can give way to one name only if it selects no other NIC."""
        if any(spells(word, other) for word in listed for other in self.other_macs):
            raise Unsafe(at, f"it selects other NICs too; {GIVE_THE_MAC}")


GIVE_THE_MAC = "give the new MAC as the NIC's spare_mac"


@dataclass(frozen=True)
class Change:
    """Replace `text[start:end]`."""

    start: int
    end: int
    text: str
    note: str = ""  # for the plan: in our own words, since a line may also hold a secret
    named: Port | None = None  # the port whose name the result relies on


def port_of(text: str, ports: Sequence[Port]) -> Port | None:
    return next((port for port in ports if spells(text, port.old)), None)


def by_name(start: int, end: int, text: str, port: Port) -> Change:
    return Change(start, end, text, f"select {port.name} by name, not by {port.old}", port)


def stop_setting(start: int, end: int, port: Port, inherits: bool = True) -> Change:
    """Drop a setting that puts the old MAC on an interface, which then has its card's own."""
    if port.lent_to or not inherits:
        raise Unsafe(
            start,
            f"it gives {port.old} to {', '.join(port.lent_to) or 'a bond or bridge'}, and no "
            "address there would work both with the new card and after a roll-back",
        )
    return Change(start, end, "", f"no longer set the address {port.old}")
