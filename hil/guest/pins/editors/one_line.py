"""Edit the formats in which only one kind of line changes: ifupdown, os-net-config and udev."""

import re
from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import Change, Port, by_name, port_of, stop_setting
from hil.guest.pins.nics import Position
from hil.guest.pins.spellings import without_comments

_ADDRESS = re.compile(r'\b(?:ATTRS?|SYSFS)\{address\}\s*==\s*"([^"\n]*)"')
_HWADDRESS = re.compile(r"^[ \t]*hwaddress[ \t]+(?:ether[ \t]+)?(\S+)[ \t\r]*$\n?", re.MULTILINE)
_MAPPED = re.compile(r"""^[ \t]+[\w-]+:[ \t]+((["']?)([\w:]+)\2)[ \t\r]*(#.*)?$""", re.MULTILINE)


def ifupdown_changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    for line in _HWADDRESS.finditer(text):
        if port := port_of(line[1], ports):
            yield stop_setting(*line.span(), port)


def os_net_config_changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    """Put the interface's name in the MAC's place in a mapping file, which takes either."""
    if re.findall(r"^(\w+):", text, re.MULTILINE) != ["interface_mapping"]:
        return
    for line in _MAPPED.finditer(text):
        if port := port_of(line[3], ports):
            yield by_name(*line.span(1), f'"{port.lasting_name(line.start())}"', port)


def udev_changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    """Edit a rule that does more than name a NIC. udev compares letter by letter."""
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
