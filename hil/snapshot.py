"""What Ironic and Neutron say about a server."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hil.model import Mac, Power

# Kept as Neutron's own JSON, so that attributes we have never heard of are compared too.
Port = dict[str, Any]

HOST = "binding:host_id"
PAIRS = "allowed_address_pairs"
PROFILE = "binding:profile"
VIF_TYPE = "binding:vif_type"
BINDING = (HOST, VIF_TYPE, "binding:vnic_type", "binding:vif_details", PROFILE)
# Any update changes these.
BOOKKEEPING = ("revision_number", "updated_at")
DEPLOYED_STATES = ("active", "rescue")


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
    power: Power | None = None  # Ironic's record, which in maintenance is not the BMC's word
    fault: str | None = None  # set if Ironic began the maintenance by itself
    always_on: bool = False  # disable_power_off
    owner: str | None = None
    lessee: str | None = None
    name: str | None = None
    mark: Mapping[str, Any] | None = None  # see `hil.swap.mark`
    netboots: bool = False  # it boots from the network at every start
    sets_boot_device: bool = False  # Ironic chooses the boot device anew at each power-on
    power_interface: str | None = None
    switched_at: str | None = None  # when Ironic last found the power otherwise than it was asked
    last_error: str | None = None

    @property
    def deployed(self) -> bool:
        return self.provision_state in DEPLOYED_STATES


@dataclass(frozen=True)
class IronicPort:
    """One NIC, as Ironic has it. In a port group, `vif` is the group's."""

    uuid: str
    mac: str
    link: Mapping[str, str] = field(default_factory=dict)
    vif: str | None = None
    group: str | None = None
    group_mac: str | None = None
    dynamic_group: bool = False  # Ironic made the group for the VIF, and deletes it with it
    smart: bool = False
    infiniband: bool = False


@dataclass(frozen=True)
class PortGroup:
    """A bond, as Ironic has it."""

    uuid: str
    mac: Mac | None = None
    vif: str | None = None


@dataclass(frozen=True)
class Instance:
    """Nova's server."""

    status: str
    locked: bool
    lock_reason: str | None = None


@dataclass(frozen=True)
class Rights:
    """What Ironic makes of the token."""

    roles: frozenset[str]
    project: str | None  # None if it may work on every project's nodes


def mac_of(port: Port) -> Mac:
    return Mac(port["mac_address"])


def is_bound(port: Port) -> bool:
    return port["binding:vif_type"] not in ("unbound", "binding_failed")


def addresses_of(port: Port) -> list[str]:
    """The port's addresses, IPv4 first."""
    return sorted((entry["ip_address"] for entry in port["fixed_ips"]), key=lambda ip: ":" in ip)


def subports_of(port: Port) -> dict[str, Mac]:
    """If the port is a trunk's parent, the MAC of each subport by its id."""
    subports = (port.get("trunk_details") or {}).get("sub_ports", ())
    return {subport["port_id"]: Mac(subport["mac_address"]) for subport in subports}


def pairs_of(port: Port) -> set[tuple[str, Mac]]:
    return {(pair["ip_address"], Mac(pair["mac_address"])) for pair in port.get(PAIRS) or ()}


def pairs_after(port: Port, mac: Mac) -> set[tuple[str, Mac]]:
    """The pairs that the port should have once its MAC is `mac`.

    Neutron does not remember that a pair's MAC was a default, so one equal to the port's counts.
    """
    return {(ip, mac if own == mac_of(port) else own) for ip, own in pairs_of(port)}


def addresses_after(port: Port, mac: Mac) -> list[str]:
    """The addresses that the port should have once its MAC is `mac`: only SLAAC ones change."""
    return list(renumbering(port, mac).values())


def renumbering(port: Port, mac: Mac) -> dict[str, str]:
    """For each of the port's addresses, what it becomes once the port's MAC is `mac`."""
    import netaddr  # Late, because the quick commands need this module and not this function.

    def follow(address: str) -> str:
        parsed = ipaddress.ip_address(address)
        prefix = int(parsed) >> 64 << 64
        if parsed.version == 6 and int(netaddr.EUI(mac_of(port)).ipv6(prefix)) == int(parsed):
            return str(netaddr.EUI(mac).ipv6(prefix))
        return address

    return {address: follow(address) for address in addresses_of(port)}
