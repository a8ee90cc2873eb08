"""Where a BMC is, as the inventory and Ironic each write it. No name is ever looked up."""

import contextlib
import ipaddress
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from hil.errors import InputError
from hil.model import BmcAccess
from hil.snapshot import IronicNode

IPMI_PORT, _HTTP_PORT, _HTTPS_PORT = 623, 80, 443
USUAL_PORTS = (IPMI_PORT, _HTTP_PORT, _HTTPS_PORT)
_SYSTEMS = "/redfish/v1/Systems/"
_BRIDGED = "IPMB target"
# For each protocol, the keys of Ironic's driver_info that hold its address and its port.
_KEYS = {
    "ipmi": ("ipmi_address", "ipmi_port"),
    "redfish": ("redfish_address", ""),
    "idrac": ("drac_address", "drac_port"),
    "ilo": ("ilo_address", "client_port"),
    "irmc": ("irmc_address", "irmc_port"),
    "ibmc": ("ibmc_address", ""),
}
# The protocols that a hardware type controls the power with, where they are not its own name.
_SPOKEN = {"intel-ipmi": ("ipmi",), "ilo5": ("ilo",), "idrac": ("redfish", "idrac")}


class Location(NamedTuple):
    host: str
    port: int
    secure: bool = False  # https
    system: str | None = None  # the path of a Redfish system


def locate(access: BmcAccess) -> Location:
    """Parse an inventory's BMC address, for the drivers and for `compare` alike."""
    if access.protocol == "ipmi":
        return Location(access.address.strip("[]"), access.port or IPMI_PORT)
    if "@" in access.address:
        raise InputError("a BMC's address must not hold a username or password")
    found = from_url(access.address, access.port)
    if not found:
        raise InputError(f"{access.address!r} is neither a host nor an http or https URL")
    if access.port and found.port != access.port:
        raise InputError(f"the BMC {access.address} also has the port {access.port}: give one")
    system = access.system or found.system
    return found._replace(system=_SYSTEMS + system if system and "/" not in system else system)


def from_driver_info(
    driver: str, driver_info: Mapping[str, Any]
) -> tuple[dict[str, tuple[str, int]], str | None]:
    """Return `IronicNode.bmcs` and `IronicNode.bmc_system` for a node of this hardware type."""
    found = {
        protocol: _from_ironic(protocol, address, driver_info.get(port_key))
        for protocol, (address_key, port_key) in _KEYS.items()
        if (address := str(driver_info.get(address_key) or "").strip())
    }
    # A node that has changed its driver can keep the address of a BMC that is no longer its own.
    used = [found[each].host for each in _SPOKEN.get(driver, (driver,)) if each in found]
    bmcs = {
        protocol: (place.host, place.port)
        for protocol, place in found.items()
        if not (used and all(_surely_another(place.host, host) for host in used))
    }
    system = None
    if "ipmi" in bmcs and driver_info.get("ipmi_bridging") in ("single", "dual"):
        system = f"{_BRIDGED} {driver_info.get('ipmi_target_address')}"
    elif "redfish" in bmcs:
        system = str(driver_info.get("redfish_system_id") or "") or found["redfish"].system
    return bmcs, system


def compare(access: BmcAccess, node: IronicNode) -> tuple[str, str] | None:
    """Return None if both name one BMC and system, or else "refuse" or "warn" and why."""
    if not node.bmcs:
        return "warn", "Ironic has no BMC address for it to compare with the inventory's"
    try:
        ours = locate(access)
    except InputError as error:
        return "refuse", str(error)
    # Every protocol but IPMI is served by the BMC's one web server.
    alike = [
        at for name, at in node.bmcs.items() if (name == "ipmi") == (access.protocol == "ipmi")
    ]
    theirs = [node.bmcs[access.protocol]] if access.protocol in node.bmcs else alike
    theirs = theirs or list(node.bmcs.values())
    ports = [port for host, port in theirs if _canonical(host) == _canonical(ours.host)]
    both = (
        f"Ironic has its BMC at {', '.join(dict.fromkeys(_shown(*at) for at in theirs))}, "
        f"but the inventory at {_shown(ours.host, ours.port)}"
    )
    if not ports and not all(_surely_another(ours.host, host) for host, _ in theirs):
        return "refuse", f"{both}. If they are one BMC, write its address as Ironic does"
    if not ports or (alike and not any(_same_port(ours.port, port) for port in ports)):
        return "refuse", both
    if reason := _other_system(access.protocol, ours.system, node.bmc_system):
        return "refuse", reason
    if not alike and not {ours.port, *ports} <= set(USUAL_PORTS):
        return "warn", f"{both}: that host may serve several BMCs, so they cannot be compared"
    return None


def _other_system(protocol: str, ours: str | None, theirs: str | None) -> str | None:
    if theirs and theirs.startswith(_BRIDGED):
        if protocol == "ipmi":
            return (
                f"Ironic reaches it by bridging through that BMC, to {theirs}. The ipmi driver "
                "does not bridge, and would switch another machine: use Redfish"
            )
        return None if ours else f"Ironic has it as {theirs} of that BMC: name it in bmc.system"
    # Where either names no system, the BMC has only one: both refuse to choose among several.
    if ours and theirs and _system_id(ours) != _system_id(theirs):
        return f"Ironic has it as the system {theirs} of that BMC, but the inventory as {ours}"
    return None


def from_url(address: str, port: int | None) -> Location | None:
    if "://" not in address:
        bare_ipv6 = address.count(":") > 1 and "[" not in address and "@" not in address
        address = f"https://[{address}]" if bare_ipv6 else f"https://{address}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and " " not in parts.hostname:
            secure, path = parts.scheme == "https", parts.path.rstrip("/")
            port = parts.port or port or (_HTTPS_PORT if secure else _HTTP_PORT)
            return Location(parts.hostname, port, secure, path if _SYSTEMS in path else None)
    return None


def _from_ironic(protocol: str, address: str, given_port: object) -> Location:
    """Parse Ironic's address. Text that is none is kept, so that it agrees with nothing."""
    port = None
    with contextlib.suppress(ValueError):
        port = int(str(given_port))
    if protocol == "ipmi":
        return Location(address.strip("[]"), port or IPMI_PORT)
    return from_url(address, port) or Location(address.rpartition("@")[2], port or _HTTPS_PORT)


def _canonical(host: str) -> str | ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        # The zone of a link-local address names an interface of whoever dials it.
        address = ipaddress.ip_address(host.strip("[]").partition("%")[0])
    except ValueError:
        return host.lower().rstrip(".")
    return getattr(address, "ipv4_mapped", None) or address


def _surely_another(host: str, other: str) -> bool:
    """Whether two hosts differ. A name, an IPv4 and an IPv6 address may all be one BMC's."""
    first, second = _canonical(host), _canonical(other)
    return type(first) is type(second) and first != second


def _same_port(port: int, other: int) -> bool:
    return port == other or {port, other} == {_HTTP_PORT, _HTTPS_PORT}


def _system_id(path: str) -> str:
    return unquote(path).rstrip("/").rpartition("/")[2].lower()


def _shown(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
