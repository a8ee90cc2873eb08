"""Formats in which we edit only one kind of line."""

import re
from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import Change, Port, by_name, port_of, stop_setting

_HWADDRESS = re.compile(r"^[ \t]*hwaddress[ \t]+(?:ether[ \t]+)?(\S+)[ \t\r]*$\n?", re.MULTILINE)
_MAPPED = re.compile(r"""^[ \t]+[\w-]+:[ \t]+((["']?)([\w:]+)\2)[ \t\r]*(#.*)?$""", re.MULTILINE)


def ifupdown_changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    for line in _HWADDRESS.finditer(text):
        if port := port_of(line[1], ports):
            yield stop_setting(*line.span(), port)


def os_net_config_changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    """Its mapping file takes an interface's name wherever it takes a MAC."""
    if re.findall(r"^(\w+):", text, re.MULTILINE) != ["interface_mapping"]:
        return
    for line in _MAPPED.finditer(text):
        if port := port_of(line[3], ports):
            yield by_name(*line.span(1), f'"{port.lasting_name(line.start())}"', port)
