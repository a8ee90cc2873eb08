"""udev's rules. A comparison takes alternatives, and is made letter by letter."""

import re
from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import Change, Port, Position, port_of
from hil.guest.pins.spellings import without_comments

_ADDRESS = re.compile(r'\b(?:ATTRS?|SYSFS)\{address\}\s*==\s*"([^"\n]*)"')
_HEADING = "# Written by mac-update: the network settings select these interfaces by name.\n"


def changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    for found in _ADDRESS.finditer(without_comments(text)):
        words = found[1].split("|")
        listed = [port for word in words if (port := port_of(word, ports))]
        # In another spelling than the kernel's, it never matched. Our edit must not wake it.
        live = [port for port in listed if port.old in words]
        if listed and all(port.new for port in live):
            new = [port.new for port in live if port.new and port.new not in words]
            note = f"match {' and '.join(new)} too" if new else ""
            yield Change(*found.span(1), "|".join([*words, *new]), note)
        elif live:
            live[0].must_be_alone(found.start(), words)
            position = live[0].place(found.start())
            note = f"select the NIC at PCI {position.pci}, not {live[0].old}"
            yield Change(*found.span(), _at(position), note)


def add_names(text: str | None, ports: Sequence[Port]) -> tuple[str, list[str]]:
    """Rules that give each port's name to the old card and the new, and a note on each."""
    text = _HEADING if text is None else text
    notes = []
    for port in dict.fromkeys(ports):
        if port.new:
            which, whom = f'ATTR{{address}}=="{port.old}|{port.new}"', f"{port.old} or {port.new}"
        elif port.position:
            which, whom = _at(port.position), f"the NIC at PCI {port.position.pci} (the same slot)"
        else:
            continue
        # Only a card has a driver: a VLAN or bond with its MAC keeps its own name.
        rule = f'SUBSYSTEM=="net", ACTION=="add", DRIVERS=="?*", {which}, NAME="{port.name}"\n'
        if rule not in text:
            text += rule if text.endswith("\n") else f"\n{rule}"
            notes.append(f"the name {port.name} to {whom}")
    return text, notes


def _at(position: Position) -> str:
    return f'DEVPATH=="*/{position.pci}/*", ATTR{{dev_port}}=="{position.port}"'
