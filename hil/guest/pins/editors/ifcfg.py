"""The ifcfg files of Red Hat's and SUSE's families. HWADDR selects a NIC; the others set a MAC."""

import re
from collections.abc import Iterator, Sequence

from hil.guest.pins.editors.change import Change, Port, Unsafe, by_name, port_of, stop_setting
from hil.guest.pins.editors.settings import read_ini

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
            name = port.lasting_name(setting.start)
            device = values.get("DEVICE")
            # An alias or a VLAN may repeat the HWADDR of its NIC.
            if device is not None and not re.fullmatch(rf"{re.escape(name)}([.:]\w+)?", device):
                raise Unsafe(setting.start, f"its DEVICE is not {name}, which has that MAC")
            line = "" if device else setting.line("DEVICE", name)
            yield by_name(setting.start, setting.end, line, port)


def _word(value: str) -> str:
    """The value without quotes. Empty if it is more than a plain word to the shell."""
    return found[2] if (found := _WORD.fullmatch(value)) else ""
