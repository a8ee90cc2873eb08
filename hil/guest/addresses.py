"""How the guest got each of its addresses, in this boot."""

import calendar
import ipaddress
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import netaddr

from hil.guest.dhcp_client import client_of, survey_clients
from hil.guest.leases import parse_client_lease
from hil.guest.links import Interface
from hil.guest.pins import places
from hil.guest.pins.files import HEX_OF
from hil.guest.script import GuestError, run_script
from hil.protocols import Shell

# The boot's time is known to a second, and so is a lease's.
_SLACK = 2
_SCRIPT = f"""
name=$1 lease_files=$2
shift 2
ip -o addr show dev "$name" || exit
index=$(ip -o link show "$name")
index=${{index%%:*}}
grep ^btime /proc/stat
for file in $lease_files /run/systemd/netif/leases/$index /run/NetworkManager/devices/$index \\
    /run/udhcpc."$name".lease /var/lib/NetworkManager/*-"$name".lease \\
    /var/lib/dhcp/dhclient*.leases /var/lib/dhclient/*.lease* \\
    /var/lib/dhcpcd/"$name".lease* /var/db/dhcpcd/"$name".lease* \\
    /var/lib/dhcpcd*/dhcpcd-"$name".lease*
do
    [ -f "$file" ] && [ -r "$file" ] || continue
    echo "lease $(date -r "$file" +%s) $(tail -c 16384 "$file" | hex_of)"
done
for address; do
    grep -qsiE -e "^([^#]*[^#[:xdigit:].:])?$address([^[:xdigit:].:]|\\$)" \\
        {places.configuration("udev", places.CONFIG_DRIVE, places.NOCLOUD, "ConnMan")} &&
        echo "configured $address"
done
true
"""
_ADDRESS = re.compile(r"^\d+: \S+\s+inet6? ([^\s/]+)(?:/(\d+))?(.*)", re.MULTILINE)
_LEASE_FILE = re.compile(r"^lease (\d{1,20}) ((?:[0-9a-f]{2})*)$", re.MULTILINE)


@dataclass(frozen=True)
class _Signs:
    """What speaks for one origin of an address or another."""

    dynamic: bool  # the kernel will expire it
    prefix: int
    advertised: bool  # made from a router's prefix, which may have no end to its life
    leased_at: list[float]  # in seconds after the boot, by each file that has it
    configured: bool
    client: str | None  # the interface's DHCPv4 client
    alone: bool  # it is the interface's only IPv4 address, and no file has a lease


def addressing(shell: Shell, interface: Interface) -> Mapping[str, str]:
    """How the guest got each address: "dhcp", "dhcp6", "slaac", "static" or "unknown".

    A client that fell back on a lease from before the boot has "unknown": no server answered it.
    """
    survey = survey_clients(shell, interface.name)
    lease_files = " ".join(re.findall(r"\t-lf\t(/\S+)", survey))
    args = interface.name, lease_files, *interface.addresses
    said = run_script(shell, "say how it got its addresses", HEX_OF + _SCRIPT, *args, root=True)
    return parse_addressing(said, interface, client_of(survey, interface.name))


def parse_addressing(output: str, interface: Interface, client: str | None) -> dict[str, str]:
    if not (boot := re.search(r"^btime (\d{1,20})$", output, re.MULTILINE)):
        raise GuestError("the guest did not say when it booted: is /proc mounted?")
    kernel = {address: (prefix, flags) for address, prefix, flags in _ADDRESS.findall(output)}
    files = [(int(at), bytes.fromhex(digits)) for at, digits in _LEASE_FILE.findall(output)]
    ipv4 = [address for address in interface.addresses if ":" not in address]
    any_lease = any(parse_client_lease(content) for at, content in files if at >= int(boot[1]))
    origins = dict.fromkeys(interface.addresses, "unknown")
    for address in origins.keys() & kernel.keys():
        prefix, flags = kernel[address]
        grants = [at for file in files for at in _grants(address, interface.name, *file)]
        signs = _Signs(
            dynamic="dynamic" in flags.split(),
            prefix=int(prefix[:3] or 0),
            advertised="mngtmpaddr" in flags.split() or _is_made_from(address, interface.mac),
            leased_at=[at - int(boot[1]) for at in grants],
            configured=f"configured {address}" in output.split("\n"),
            client=client,
            alone=len(ipv4) == 1 and not any_lease,
        )
        origins[address] = _origin(ipaddress.ip_address(address), signs)
    return origins


def _is_made_from(address: str, mac: str) -> bool:
    suffix = int(netaddr.EUI(mac).modified_eui64())
    return ":" in address and int(ipaddress.ip_address(address)) % (1 << 64) == suffix


def _origin(address: ipaddress.IPv4Address | ipaddress.IPv6Address, signs: _Signs) -> str:
    by_dhcp = "dhcp" if address.version == 4 else "dhcp6"
    if address.is_link_local:
        return "unknown" if address.version == 4 else "slaac"
    if any(at >= -_SLACK for at in signs.leased_at):
        return by_dhcp
    if signs.configured and not signs.dynamic:
        return "static"
    if signs.leased_at:
        return "unknown"
    if signs.advertised:
        return "slaac"
    if address.version == 6:
        # A router advertises a prefix, and DHCPv6 gives one address.
        return ("dhcp6" if signs.prefix == 128 else "slaac") if signs.dynamic else "static"
    if signs.dynamic:
        # These two may reuse an old lease, so only their files can vouch for one.
        return "unknown" if signs.client in ("dhclient", "dhcpcd") else "dhcp"
    # udhcpc keeps no lease, and clears the interface when it starts.
    if signs.client == "udhcpc" and signs.alone:
        return "dhcp"
    return "unknown" if signs.client else "static"


def _grants(address: str, interface: str, written: int, content: bytes) -> Iterator[float]:
    """When a lease file says that the address was granted."""
    blocks = re.split(r"\blease6?\s*\{", content.decode(errors="replace"))[1:]
    # dhclient rewrites its file when it starts, so the file's own time says nothing.
    for block in (one for one in blocks if f'interface "{interface}";' in one):
        if found := re.search(rf"iaaddr {re.escape(address)} \{{\s*starts (\d{{1,20}});", block):
            yield int(found[1])
        elif f"fixed-address {address};" in block:
            yield _dhclient_grant(block)
    if blocks:
        return
    lease = parse_client_lease(content)
    if ":" in address:
        spelt = re.search(rf"ip6_address=(.* )?{re.escape(address)}(?!\S)".encode(), content)
        if spelt or ipaddress.ip_address(address).packed in content:
            yield written
    elif lease and lease.address == address:
        yield written


def _dhclient_grant(block: str) -> float:
    length = re.search(r"option dhcp-lease-time (\d{1,10});", block)
    end = re.search(r"\bexpire (?:epoch (\d{1,20})|\d ([\d/]+ [\d:]+));", block)
    if not length or not end:
        return 0
    try:
        expiry = int(end[1] or calendar.timegm(time.strptime(end[2], "%Y/%m/%d %H:%M:%S")))
    except ValueError:
        return 0
    return expiry - int(length[1])
