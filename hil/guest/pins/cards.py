"""What the guest knows of a port that is about to be replaced."""

import re
from collections.abc import Mapping

from hil.errors import Refused
from hil.guest.links import find_card_port, interfaces
from hil.guest.pins.editors.change import Port, Position
from hil.guest.pins.naming import PLAIN_NAME
from hil.guest.script import run_script
from hil.model import Mac
from hil.protocols import Shell

_POSITIONS = """
for link in /sys/class/net/*; do
    [ -e "$link/device" ] || continue
    { read -r port <"$link/dev_port"; } 2>/dev/null || continue
    echo "${link##*/} $port $(readlink -f "$link/device")"
done
"""
_ON_PCI = re.compile(
    r"^(\S+) (\d+) \S*/([0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])(?:/virtio\d+)?$", re.MULTILINE
)


def survey_ports(shell: Shell, macs: Mapping[Mac, Mac | None]) -> list[Port]:
    present = interfaces(shell)
    positions = parse_positions(run_script(shell, "say where its NICs are", _POSITIONS))
    ports = []
    for old, new in macs.items():
        nic, spare = find_card_port(present, old), find_card_port(present, new) if new else None
        if nic and spare and nic != spare:
            raise Refused(
                f"cannot unpin {old}: {new} is in the server already, as {spare.name}, and "
                f"{nic.name}'s settings cannot serve both. Configure {spare.name} by hand"
            )
        nic = nic or spare
        name = nic.name if nic and PLAIN_NAME.fullmatch(nic.name) else None
        wearers = [one for one in present if one.mac == old and one != nic]
        strangers = [one.name for one in wearers if not nic or one.parent != nic.name]
        others = {one.permanent_mac or one.mac for one in present} - {old}
        position = positions.get(name or "")
        ports.append(Port(old, new, name, position, tuple(strangers), frozenset(others)))
    return ports


def parse_positions(output: str) -> dict[str, Position]:
    """Only positions that one interface has for itself."""
    found = _ON_PCI.findall(output)
    places = [(address, port) for _, port, address in found]
    addresses = [address for address, _ in places]
    return {
        name: Position(address, int(port), shared=addresses.count(address) > 1)
        for name, port, address in found
        if places.count((address, port)) == 1
    }
