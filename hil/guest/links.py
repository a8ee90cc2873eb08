"""The guest's Ethernet interfaces, as its kernel has them."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from hil.guest.script import GuestError, run_script
from hil.model import Mac
from hil.protocols import Shell

# BusyBox's ip has no JSON output, and spaces its columns in another way than iproute2.
# Neither it nor iproute2 before 5.6 prints a permanent address, which a bond keeps in sysfs.
_SCRIPT = """
ip -o link show && ip -o addr show || exit
for link in /sys/class/net/*; do
    { read -r index <"$link/ifindex"; } 2>/dev/null || continue
    [ -e "$link/device" ] && echo "hardware $index ${link##*/}"
    [ -e "$link/device" ] && echo "place $index ${link##*/}" \\
        "$(readlink -f "$link/device")" "$(cat "$link/dev_port" 2>/dev/null)"
    { read -r own <"$link/bonding_slave/perm_hwaddr"; } 2>/dev/null &&
        echo "member $index ${link##*/} permaddr $own"
done
true
"""
_MAC = r"((?:[0-9a-f]{2}:){5}[0-9a-f]{2})(?![^\s\\])"
_LINK = re.compile(r"(\d+): ([^\s@]+)(?:@(\S+))?: <([^>]*)>")
_ETHER = re.compile(rf"\blink/ether {_MAC}")
_PERMANENT = re.compile(rf"\bpermaddr {_MAC}")
_MASTER = re.compile(r"[^\\]* master ([^\s\\]+)")
_SYSFS = re.compile(r"(hardware|member|place) (\d+) (\S+)")
_PCI = re.compile(r"/([0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])(?=[/ ])")
_ADDRESS = re.compile(r"(\d+): \S+\s+inet6? ([^\s/]+)(.*)")


@dataclass(frozen=True)
class Interface:
    name: str
    mac: Mac
    addresses: tuple[str, ...]  # the usable ones, without prefix length
    up: bool  # switched on, and with a carrier
    permanent_mac: Mac | None = None  # the card's own, where it now sends from another
    master: str | None = None  # its bond or bridge
    parent: str | None = None  # the interface whose MAC it has inherited, as a VLAN does
    software: bool = False  # it has no device behind it, in a guest where others have
    place: str | None = None  # its PCI function, and its port there: the same for the same socket

    @property
    def own_mac(self) -> Mac:
        return self.permanent_mac or self.mac


def interfaces(shell: Shell) -> list[Interface]:
    return parse_interfaces(run_script(shell, "list its interfaces", _SCRIPT))


def find_interface(candidates: Iterable[Interface], mac: str) -> Interface | None:
    """The interface with that MAC, whatever its name has become.

    A bridge, bond or VLAN shares the MAC of its card: the one that is addressed wins.
    A bond's member, which sends from the bond's MAC, is also found by its own.
    """
    wanted, present = Mac(mac), list(candidates)
    matches = [one for one in present if one.mac == wanted] or [
        one for one in present if one.master and one.permanent_mac == wanted
    ]
    return max(matches, key=lambda match: (_is_addressed(match), match.up), default=None)


def card_ports(candidates: Iterable[Interface]) -> list[Interface]:
    """The NICs themselves, without the bonds, bridges and VLANs above them."""
    present = list(candidates)
    masters = {one.master for one in present}
    return [one for one in present if not (one.name in masters or one.parent or one.software)]


def find_card_port(candidates: Iterable[Interface], mac: str) -> Interface | None:
    """The NIC whose own MAC that is, and never a bond, bridge or VLAN that has taken it."""
    matches = [one for one in card_ports(candidates) if one.own_mac == Mac(mac)]
    return max(matches, key=lambda match: bool(match.master), default=None)


def _place(line: str) -> str | None:
    functions = _PCI.findall(line)
    return f"{functions[-1]}/{line.rpartition(' ')[2].strip() or 0}" if functions else None


def _is_addressed(interface: Interface) -> bool:
    return any(not ipaddress.ip_address(one).is_link_local for one in interface.addresses)


def parse_interfaces(output: str) -> list[Interface]:
    links: dict[str, re.Match[str]] = {}
    addresses = defaultdict(list)
    sysfs: dict[tuple[str, ...], str] = {}
    for line in output.splitlines():
        if link := _LINK.match(line):
            links.setdefault(link[1], link)
        elif fact := _SYSFS.match(line):
            sysfs[fact.groups()] = line
        elif (found := _ADDRESS.match(line)) and not re.search("tentative|dadfailed", found[3]):
            try:
                addresses[found[1]].append(str(ipaddress.ip_address(found[2])))
            except ValueError:
                raise GuestError(f"the guest listed an invalid address: {line[:200]!r}") from None
    if not links:
        raise GuestError(f"the guest's `ip` listed no link, not even loopback: {output[:200]!r}")
    # Index and name must both agree, for sysfs may be that of another network namespace.
    hardware = {index for index, link in links.items() if ("hardware", index, link[2]) in sysfs}
    macs = {link[2]: ether[1] for link in links.values() if (ether := _ETHER.search(link.string))}
    return [
        replace(
            _interface(link, macs, sysfs.get(("member", index, link[2]), "")),
            addresses=tuple(addresses[index]),
            software=bool(hardware) and index not in hardware,
            place=_place(sysfs.get(("place", index, link[2]), "")),
        )
        for index, link in links.items()
        if link[2] in macs
    ]


def _interface(link: re.Match[str], macs: dict[str, str], as_member: str) -> Interface:
    _, name, below, flags = link.groups()
    permanent = _PERMANENT.search(f"{link.string} {as_member}")
    master = _MASTER.match(link.string)
    return Interface(
        name,
        Mac(macs[name]),
        addresses=(),
        up=_is_up(flags.split(",")),
        permanent_mac=Mac(permanent[1]) if permanent and permanent[1] != macs[name] else None,
        master=master[1] if master else None,
        parent=below if macs.get(below) == macs[name] else None,
    )


def _is_up(flags: list[str]) -> bool:
    return "UP" in flags and "NO-CARRIER" not in flags
