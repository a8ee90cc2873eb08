"""What Ironic and Neutron say about a server."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import netaddr

from hil.model import Mac

# Kept as Neutron's own JSON, so that attributes we have never heard of are compared too.
Port = dict[str, Any]

HOST = "binding:host_id"
PAIRS = "allowed_address_pairs"


@dataclass(frozen=True)
class IronicNode:
    uuid: str
    provision_state: str
    busy_with: str | None = None  # the power or provision state that it is moving to
    instance: str | None = None
    protected: bool = False
    maintenance: bool = False
    maintenance_reason: str | None = None
    bmcs: Mapping[str, tuple[str, int]] = field(default_factory=dict)  # protocol -> host, port
    bmc_system: str | None = None  # Redfish: which of the BMC's systems the node is


@dataclass(frozen=True)
class IronicNic:
    """An Ironic port. In a port group, `vif` is the group's."""

    uuid: str
    mac: str
    link: Mapping[str, str] = field(default_factory=dict)
    vif: str | None = None
    group: str | None = None
    group_mac: str | None = None


def mac_of(port: Port) -> Mac:
    return Mac(port["mac_address"])


def is_bound(port: Port) -> bool:
    return port["binding:vif_type"] not in ("unbound", "binding_failed")


def addresses_of(port: Port) -> list[str]:
    """The port's addresses, IPv4 first."""
    return sorted((entry["ip_address"] for entry in port["fixed_ips"]), key=lambda ip: ":" in ip)


def pairs_of(port: Port) -> set[tuple[str, Mac]]:
    return {(pair["ip_address"], Mac(pair["mac_address"])) for pair in port.get(PAIRS) or ()}


def pairs_after(port: Port, mac: Mac) -> set[tuple[str, Mac]]:
    """The pairs that the port should have once its MAC is `mac`.

    Neutron does not remember that a pair's MAC was a default, so one equal to the port's counts.
    """
    return {(ip, mac if own == mac_of(port) else own) for ip, own in pairs_of(port)}


def addresses_after(port: Port, mac: Mac) -> list[str]:
    """The addresses that the port should have once its MAC is `mac`: only SLAAC ones change."""

    def follow(address: str) -> str:
        parsed = ipaddress.ip_address(address)
        prefix = int(parsed) >> 64 << 64
        if parsed.version == 6 and int(netaddr.EUI(mac_of(port)).ipv6(prefix)) == int(parsed):
            return str(netaddr.EUI(mac).ipv6(prefix))
        return address

    return [follow(address) for address in addresses_of(port)]
