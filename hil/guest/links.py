"""The guest's Ethernet interfaces, as its kernel has them."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hil.guest.script import GuestError, run_script
from hil.model import Mac
from hil.protocols import Shell

# BusyBox's ip has no JSON output, and spaces its columns in another way than iproute2.
_LINK = re.compile(r"(\d+): ([^\s@]+)(?:@\S+)?: <([^>]*)>")
_ETHER = re.compile(r"\blink/ether ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})(?!\S)")
_ADDRESS = re.compile(r"(\d+): \S+\s+inet6? ([^\s/]+)(.*)")


@dataclass(frozen=True)
class Interface:
    name: str
    mac: Mac
    addresses: tuple[str, ...]  # the usable ones, without prefix length
    up: bool  # switched on, and with a carrier


def interfaces(shell: Shell) -> list[Interface]:
    script = "ip -o link show && ip -o addr show"
    return parse_interfaces(run_script(shell, "list its interfaces", script))


def find_interface(candidates: Iterable[Interface], mac: str) -> Interface | None:
    """The interface with that MAC, whatever its name has become.

    A bridge, bond or VLAN shares the MAC of its card: the one that is addressed wins.
    """
    wanted = Mac(mac)
    matches = [interface for interface in candidates if interface.mac == wanted]
    return max(matches, key=lambda match: (_is_addressed(match), match.up), default=None)


def _is_addressed(interface: Interface) -> bool:
    return any(not ipaddress.ip_address(one).is_link_local for one in interface.addresses)


def parse_interfaces(output: str) -> list[Interface]:
    links: dict[str, re.Match[str]] = {}
    addresses = defaultdict(list)
    for line in output.splitlines():
        if link := _LINK.match(line):
            links.setdefault(link[1], link)
        elif (found := _ADDRESS.match(line)) and not re.search("tentative|dadfailed", found[3]):
            try:
                addresses[found[1]].append(str(ipaddress.ip_address(found[2])))
            except ValueError:
                raise GuestError(f"the guest listed an invalid address: {line[:200]!r}") from None
    if not links:
        raise GuestError(f"the guest's `ip` listed no link, not even loopback: {output[:200]!r}")
    return [
        Interface(link[2], Mac(ether[1]), tuple(addresses[index]), _is_up(link[3].split(",")))
        for index, link in links.items()
        if (ether := _ETHER.search(link.string))
    ]


def _is_up(flags: list[str]) -> bool:
    return "UP" in flags and "NO-CARRIER" not in flags
