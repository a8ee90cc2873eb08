"""The udev rules by which NICs keep their names, and bonds follow their card's MAC.

The first rule that fits a NIC is final. A card that the rules know gets its name by its MAC. A name
may also be open to any card: an unknown one gets it in the same slot, or in a slot that was free if
the name's own slot has no NIC now. No rule tests the NIC's present name or its driver, so it does
not matter what the initramfs has called it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from hil.guest.pins.nics import Hardware, Nic, Position
from hil.model import Mac

PATH = "/etc/udev/rules.d/70-mac-update.rules"
FOLLOW_PATH = "/etc/udev/mac-update-follow.sh"
# Without a MAC in its settings, a bond takes that of whichever member comes first, or one that
# systemd makes up. udev runs this when the card appears and when the bond does, in either order.
FOLLOW_SCRIPT = """\
# Written by mac-update: gives a bond or bridge the MAC of the card that is fitted.
# Arguments: the bond's name, and the card's MAC if it is the card that has just appeared.
PATH=/usr/sbin:/usr/bin:/sbin:/bin
bond=$1 fitted=/run/udev/mac-update-$1.mac last=/etc/udev/mac-update-$1.mac
take() { read -r mac <"$1" && ip link set dev "$bond" address "$mac" 2>/dev/null; }
[ -z "$2" ] || { echo "$2" >"$fitted.new" && mv "$fitted.new" "$fitted"; }
# While the card is dead, the bond works on its other members with the MAC that it had last.
[ -e "$fitted" ] || take "$last"
[ -e "$fitted" ] || exit 0
take "$fitted"
[ "$(cat "$fitted")" = "$(cat "$last")" ] || cat "$fitted" >"$last"
"""

_SKIP = 'GOTO="mac_update_named"'
_ADDED = 'SUBSYSTEM=="net", ACTION=="add"'
_BY_MAC = re.compile(r'^[^#\n]*ATTR\{address\}=="([0-9a-f:|]+)".*NAME:?="([^"]+)"', re.MULTILINE)
_BY_SLOT = re.compile(r'^[^#\n]*DEVPATH==.*NAME:?="([^"]+)"', re.MULTILINE)
_FOLLOWS = re.compile(rf'NAME=="([^"]+)", RUN\+="/bin/sh {FOLLOW_PATH} (\S+) ')


def last_mac_path(bond: str) -> str:
    return f"/etc/udev/mac-update-{bond}.mac"


@dataclass
class Rules:
    """What the file says, by each NIC's name."""

    macs: dict[str, list[str]] = field(default_factory=dict)  # the newest card's comes last
    any_card: dict[str, list[str]] = field(default_factory=dict)  # the rules, as lines
    followers: dict[str, str] = field(default_factory=dict)  # a bond's name to its NIC's

    @classmethod
    def parse(cls, text: str | None) -> "Rules":
        """Read the file, as this release or an earlier one wrote it."""
        rules = cls()
        for listed, name in _BY_MAC.findall(text or ""):
            rules.macs.setdefault(name, []).extend(listed.split("|"))
        for line in _BY_SLOT.finditer(text or ""):
            rules.any_card.setdefault(line[1], []).append(line[0].replace('NAME="', 'NAME:="'))
        rules.followers = {bond: name for name, bond in _FOLLOWS.findall(text or "")}
        return rules

    def is_open_to_any_card(self, nic: Nic) -> bool:
        lines = self.any_card.get(nic.name, [])
        return bool(nic.position and any(f"/{nic.position.pci}/" in line for line in lines))

    def names_successor(self, nic: Nic, new: Mac | None) -> bool:
        """Whether the card with the `new` MAC, or any card if that is None, gets the NIC's name."""
        owner = next((name for name, macs in self.macs.items() if new in macs), None)
        return owner == nic.name if owner else self.is_open_to_any_card(nic)

    def add(self, hardware: Hardware, successors: Mapping[Nic, Mac | None]) -> list[str]:
        """Name every NIC that can be named, and its successor. Returns a note on each."""
        notes = []
        for nic in hardware.nics:
            if hardware.why_name_cannot_last(nic, next_mac_known=True) or not nic.device:
                continue
            new = successors.get(nic)
            macs = list(dict.fromkeys(filter(None, (nic.mac, new))))
            for listed in self.macs.values():
                listed[:] = [mac for mac in listed if mac not in macs]
            self.macs.setdefault(nic.name, []).extend(macs)
            note = f"the name {nic.name} to {' or '.join(macs)}"
            is_open = nic.name in self.any_card or (nic in successors and not new)
            if is_open and nic.position:
                self.any_card[nic.name] = _for_any_card(nic.name, nic.position, hardware)
                note += " or any card that replaces it"
            notes.append(note)
        return notes

    def render(self, hardware: Hardware) -> str:
        named = {mac for macs in self.macs.values() for mac in macs}
        lines = [
            "# Written by mac-update (format 2), which rewrites it: each NIC keeps its name when",
            "# its card is replaced. To rename a NIC, change its name here.",
            f'SUBSYSTEM!="net", {_SKIP}',
            f'ACTION!="add", {_SKIP}',
            "# A bond's member no longer shows its own MAC. A VLAN or a bond has no driver.",
            f'TEST=="master", {_SKIP}',
            *(
                f'DRIVERS=="?*", ATTR{{address}}=="{"|".join(macs)}", NAME:="{name}"'
                for name, macs in self.macs.items()
                if macs
            ),
        ]
        if self.any_card:
            unnamed = [nic.mac for nic in hardware.nics if nic.mac not in named]
            # A rule for the same slot comes before any for a card that has moved.
            by_slot = [line for rules in self.any_card.values() for line in rules]
            lines += [
                "# A card that is not known, but no virtual function and none with a random MAC.",
                *(f'ATTR{{address}}=="{mac}", {_SKIP}' for mac in unnamed),
                f'TEST=="device/physfn", {_SKIP}',
                f'ATTR{{addr_assign_type}}=="1", {_SKIP}',
                *sorted(by_slot, key=lambda line: "PROGRAM" in line),
            ]
        lines.append('LABEL="mac_update_named"')
        for bond, name in self.followers.items():
            run = f"/bin/sh {FOLLOW_PATH} {bond}"
            lines.append(f'{_ADDED}, NAME=="{name}", RUN+="{run} $attr{{address}}"')
            lines.append(f'{_ADDED}, KERNEL=="{bond}", RUN+="{run}"')
        return "\n".join(lines) + "\n"


def _for_any_card(name: str, position: Position, hardware: Hardware) -> list[str]:
    """Rules that give the name to the same port of another card."""
    # A card's second port is its function 1 with most drivers, and dev_port 1 with others.
    number = position.port if position.shared else position.function
    ways = [(position.function, str(position.port)), (0, str(number))]
    if number:
        ways.append((number, "*"))
    taken = "|".join(f"*/{slot}.?/*" for slot in sorted(hardware.slots))
    # Another kind of device may have got the address, when the buses were numbered anew.
    vacated = (
        f"read class </sys/bus/pci/devices/{position.pci}/class; "
        "case $$class in 0x02*) exit 1;; esac"
    )
    moved = f'DEVPATH!="{taken}", PROGRAM=="/bin/sh -c \'{vacated}\'", '
    return [
        f'{condition}DEVPATH=="*/{slot}.{function}/net/*|*/{slot}.{function}/virtio*", '
        f'ATTR{{dev_port}}=="{port}", NAME:="{name}"'
        for condition, slot in (("", position.slot), (moved, "*:??:??"))
        for function, port in dict.fromkeys(ways)
    ]
