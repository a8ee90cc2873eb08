"""The files in which dnsmasq and DHCP clients keep their leases.

A lease file tells what was once agreed. For what a guest has now, ask `hil.guest.interfaces`.
"""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass

from hil.errors import HilError
from hil.model import Mac

_MAC = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)
_BOOTP_YOUR_ADDRESS = slice(16, 20)
_BOOTP_COOKIE = slice(236, 240)
_PAD, _SERVER_IDENTIFIER, _END = 0, 54, 255


class LeaseFileError(HilError):
    """A line of a lease file is damaged. Skipping it could hide the lease that a check seeks."""


@dataclass(frozen=True)
class Reservation:
    """A line of dnsmasq's hosts file."""

    macs: tuple[Mac, ...]
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class Lease:
    """A line of dnsmasq's lease file."""

    address: str
    mac: Mac | None  # DHCPv6 has none, and a client id is never taken for one
    expires: int  # 0 is never. Neutron writes such leases itself, with no client asking
    client_id: str | None = None
    iaid: int | None = None  # DHCPv6


@dataclass(frozen=True)
class ClientLease:
    address: str
    server: str | None = None


def parse_dnsmasq_hosts(text: str) -> list[Reservation]:
    reservations = []
    for line in text.splitlines():
        fields = [field.strip() for field in line.partition("#")[0].split(",")]
        macs = tuple(Mac(field) for field in fields if _MAC.fullmatch(field.replace("-", ":")))
        addresses = tuple(filter(None, (_address(field.strip("[]")) for field in fields)))
        if (macs or addresses) and "ignore" not in fields:
            reservations.append(Reservation(macs, addresses))
    return reservations


def parse_dnsmasq_leases(text: str) -> list[Lease]:
    leases = []
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if not fields or fields[0] in ("duid", "vendorclass", "agent-info"):
            continue
        address = _address(fields[2]) if len(fields) == 5 else None
        if not address or not re.fullmatch("[0-9]{1,20}", fields[0]):
            raise LeaseFileError(
                f"line {number} of dnsmasq's lease file is damaged: {line[:200]!r}"
            )
        expires, holder, _, _, client_id = fields
        iaid = re.fullmatch("T?([0-9]{1,10})", holder) if ":" in address else None
        leases.append(
            Lease(
                address,
                Mac(holder) if _MAC.fullmatch(holder) else None,
                int(expires),
                None if client_id == "*" else client_id,
                int(iaid[1]) if iaid else None,
            )
        )
    return leases


def stale_leases(
    reservations: Iterable[Reservation], leases: Iterable[Lease], now: float
) -> list[Lease]:
    """Live leases on an address that is reserved for another MAC, which dnsmasq then refuses."""
    owners: dict[str, set[Mac]] = {}
    for reservation in reservations:
        for address in reservation.addresses:
            owners.setdefault(address, set()).update(reservation.macs)
    return [
        lease
        for lease in leases
        if lease.mac and owners.get(lease.address) and lease.mac not in owners[lease.address]
        if not lease.expires or lease.expires > now
    ]


def parse_client_lease(content: bytes) -> ClientLease | None:
    """The newest IPv4 lease in a file of dhclient, dhcpcd, networkd or NetworkManager."""
    if content[_BOOTP_COOKIE] == b"\x63\x82\x53\x63":
        return _parse_packet(content)
    # dhclient appends a block for each lease.
    text = re.split(r"\blease\s*\{", content.decode(errors="replace"))[-1]
    address = _setting(text, "fixed-address|ADDRESS|ip_address")
    server = _setting(text, "option dhcp-server-identifier|SERVER_ADDRESS|dhcp_server_identifier")
    return ClientLease(address, server) if address else None


def _setting(text: str, names: str) -> str | None:
    found = re.search(rf"^[ \t]*(?:{names})[ =]['\"]?([0-9.]+)", text, re.MULTILINE)
    return _address(found[1]) if found else None


def _parse_packet(packet: bytes) -> ClientLease:
    """The lease in a DHCP server's answer, which dhcpcd keeps as it came."""
    address = str(ipaddress.IPv4Address(packet[_BOOTP_YOUR_ADDRESS]))
    at = _BOOTP_COOKIE.stop
    while at + 6 <= len(packet) and packet[at] != _END:
        if packet[at] == _SERVER_IDENTIFIER:
            return ClientLease(address, str(ipaddress.IPv4Address(packet[at + 2 : at + 6])))
        at += 1 if packet[at] == _PAD else 2 + packet[at + 1]
    return ClientLease(address)


def _address(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        return None
