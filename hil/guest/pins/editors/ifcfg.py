"""Edit Red Hat's and SUSE's ifcfg files. HWADDR selects a NIC, and the other keys set its MAC."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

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

_WORD = re.compile(r"""(["']?)([^\s"'\\$`;]*)\1(\s+#.*)?""")
_BOND_OR_BRIDGE = re.compile(r"TYPE=(bond|bridge|team|ovs\w+)|(BONDING_MASTER|BRIDGE)=yes", re.I)


def changes(path: str, text: str, ports: Sequence[Port]) -> Iterator[Change]:
    settings = read_ini(text)
    values = {one.key: _word(one.value) for one in settings}
    inherits = not any(_BOND_OR_BRIDGE.fullmatch(f"{key}={values[key]}") for key in values)
    for setting in settings:
        if not (port := port_of(_word(setting.value), ports)):
            continue
        if setting.key in ("MACADDR", "LLADDR"):
            yield stop_setting(setting.start, setting.end, port, inherits)
        elif setting.key == "HWADDR":
            yield _without_hwaddr(path, setting, values, port)


def _without_hwaddr(path: str, hwaddr: Setting, values: dict[str, str], port: Port) -> Change:
    start, end = hwaddr.start, hwaddr.end
    name, device = port.lasting_name(start), values.get("DEVICE")
    if values.get("VLAN", "").lower() == "yes" or values.get("TYPE", "").lower() == "vlan":
        if device or "PHYSDEV" in values:
            return stop_matching(start, end, port)
        return by_name(start, end, hwaddr.line("PHYSDEV", port.vlan_parent(start)), port)
    # The file of a VLAN, a bond or an alias may repeat the HWADDR of its NIC.
    meant = device or path.rpartition("/ifcfg-")[2]
    if meant in (*port.vlans, *port.bonds) or re.fullmatch(rf"{re.escape(name)}[.:]\w+", meant):
        line = "" if device else hwaddr.line("DEVICE", meant)
        return replace(stop_matching(start, end, port), text=line)
    if device not in (None, name):
        raise Unsafe(start, f"its DEVICE is not {name}, which has that MAC")
    return by_name(start, end, "" if device else hwaddr.line("DEVICE", name), port)


def _word(value: str) -> str:
    """The value without quotes. Empty if it is more than a plain word to the shell."""
    return found[2] if (found := _WORD.fullmatch(value)) else ""
