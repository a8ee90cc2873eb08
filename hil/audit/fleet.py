"""Read what the cloud has on many servers, with list requests only."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hil import background
from hil.errors import HilError
from hil.model import Mac
from hil.snapshot import IronicNode, IronicPort, Port, PortGroup, mac_of, pairs_of, subports_of


class Lists(Protocol):
    """Ironic's and Neutron's lists. A port or a port group comes with its node's UUID."""

    def list_nodes(self) -> Sequence[IronicNode]: ...

    def list_ironic_ports(self) -> Sequence[tuple[str, IronicPort]]: ...

    def list_port_groups(self) -> Sequence[tuple[str, PortGroup]]: ...

    def list_ports(self, key: str, values: Sequence[str]) -> Sequence[Port]: ...


@dataclass
class Enrolled:
    """One server, as Ironic and Neutron have it."""

    node: IronicNode
    nics: list[IronicPort] = field(default_factory=list)  # by MAC, each with its own VIF
    groups: list[PortGroup] = field(default_factory=list)
    vifs: dict[str, Port] = field(default_factory=dict)  # by id, without any that Neutron lacks
    subports: dict[str, Port] = field(default_factory=dict)
    neighbours: set[Mac] = field(default_factory=set)  # its pairs' MACs that other ports have
    neutron_trouble: str | None = None  # why its ports could not be read

    @property
    def name(self) -> str:
        return self.node.name or self.node.uuid

    @property
    def macs(self) -> list[Mac]:
        """The MACs of its Ethernet ports in Ironic."""
        return [Mac(nic.mac) for nic in self.nics if not nic.infiniband]

    @property
    def vif_ids(self) -> list[str]:
        ids = [*(nic.vif for nic in self.nics), *(group.vif for group in self.groups)]
        return [one for one in ids if one]

    @property
    def ports(self) -> list[Port]:
        return [*self.vifs.values(), *self.subports.values()]


def read_ironic(cloud: Lists) -> list[Enrolled]:
    """List every node with its ports and port groups, by name."""
    nics = background.start(cloud.list_ironic_ports)
    groups = background.start(cloud.list_port_groups)
    servers = {node.uuid: Enrolled(node) for node in cloud.list_nodes()}
    # A node may be enrolled or deleted between two of the lists.
    for uuid, nic in sorted(nics.result(), key=lambda one: one[1].mac):
        if uuid in servers:
            servers[uuid].nics.append(nic)
    for uuid, group in groups.result():
        if uuid in servers:
            servers[uuid].groups.append(group)
    return sorted(servers.values(), key=lambda server: server.name)


def read_neutron(cloud: Lists, servers: Sequence[Enrolled]) -> None:
    """Add each server's VIFs and their trunks' subports, or why they cannot be read."""
    attached = [server for server in servers if server.vif_ids]
    try:
        vifs = _by_id(cloud, (vif for server in attached for vif in server.vif_ids))
        subports = _by_id(cloud, (one for vif in vifs.values() for one in subports_of(vif)))
        ports = [*vifs.values(), *subports.values()]
        foreign = {mac for port in ports for _, mac in pairs_of(port) if mac != mac_of(port)}
        holders = cloud.list_ports("mac_address", sorted(foreign)) if foreign else ()
    except HilError as error:
        for server in attached:
            server.neutron_trouble = str(error)
        return
    held = {(port["network_id"], mac_of(port)) for port in holders}
    for server in attached:
        server.vifs = {one: vifs[one] for one in server.vif_ids if one in vifs}
        below = (one for vif in server.vifs.values() for one in subports_of(vif))
        server.subports = {one: subports[one] for one in below if one in subports}
        server.neighbours = {
            mac
            for port in server.ports
            for _, mac in pairs_of(port)
            if mac != mac_of(port) and (port["network_id"], mac) in held
        }


def _by_id(cloud: Lists, ids: Iterable[str]) -> dict[str, Port]:
    wanted = list(dict.fromkeys(ids))
    return {port["id"]: port for port in cloud.list_ports("id", wanted)} if wanted else {}
