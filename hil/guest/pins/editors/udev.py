"""Edit udev rules that do more than name a NIC.

A comparison takes alternatives, and is made letter by letter.
"""

import re
from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import Change, Port, port_of
from hil.guest.pins.nics import Position
from hil.guest.pins.spellings import without_comments

_ADDRESS = re.compile(r'\b(?:ATTRS?|SYSFS)\{address\}\s*==\s*"([^"\n]*)"')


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


def _at(position: Position) -> str:
    return f'DEVPATH=="*/{position.pci}/*", ATTR{{dev_port}}=="{position.port}"'
