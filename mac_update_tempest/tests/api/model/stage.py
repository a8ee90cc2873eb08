"""The networks, groups and policy that every sequence finds, and that none may change."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import netaddr

HOME = "$home"  # the project's own network
AWAY = "$away"  # another project's, shared with it
SUBPORT = "$subport"
NO_SUCH_HOST = "mac-update-no-such-host"
NO_SUCH_GROUP = "6d6f6465-6c00-4000-8000-000000000000"
# Agents take addresses from a subnet's pool. Sequences take theirs from above it.
POOL = (2, 30)


@dataclass(frozen=True)
class Subnet:
    network: str
    cidr: str
    ipv6_mode: str | None = None
    dhcp: bool = True
    pool: tuple[int, int] = POOL

    @property
    def follows_mac(self) -> bool:
        return self.ipv6_mode in ("slaac", "dhcpv6-stateless")

    def address(self, index: int) -> str:
        return str(netaddr.IPNetwork(self.cidr)[index])

    def holds(self, address: str) -> bool:
        return netaddr.IPAddress(address) in netaddr.IPNetwork(self.cidr)


def subnets(ipv4: Iterator[str], ipv6: Iterator[str]) -> dict[str, Subnet]:
    """The stage's subnets.

    Each takes the next block of its family, if there is one. "$tiny" has room for one port.
    """
    first, second = next(ipv4), next(ipv4)
    modes = {"$slaac": "slaac", "$stateless": "dhcpv6-stateless", "$stateful": "dhcpv6-stateful"}
    return {
        "$ipv4": Subnet(HOME, first),
        "$tiny": Subnet(HOME, second, dhcp=False, pool=(2, 2)),
        "$spare": Subnet(AWAY, first, dhcp=False),
        **{name: Subnet(HOME, cidr, modes[name]) for name, cidr in zip(modes, ipv6, strict=False)},
    }


@dataclass(frozen=True)
class Fixture:
    name: str
    collection: str
    attributes: dict[str, Any]
    command: str  # what follows "openstack"

    @property
    def goes_with_its_owner(self) -> bool:
        return self.collection in ("subnets", "rbac-policies", "security-group-rules")


@dataclass(frozen=True)
class Stage:
    subnets: Mapping[str, Subnet]
    # Neutron's extensions, the callers' roles, binding-host, bulk-ports, own-project and spellings.
    features: Collection[str]
    # The attributes that this cloud's ports keep.
    attributes: Collection[str] = field(default_factory=set)
    # Ironic's addresses are unique in the whole cloud, so its runs each have their own.
    mac_prefix: str = "3c:fd:fe"

    def fixtures(self) -> Iterator[Fixture]:
        yield _fixture(HOME, "networks", "network create --project $project")
        yield from self._away()
        for name, subnet in self.subnets.items():
            yield _subnet(name, subnet)
        command = f"port create --project $project --network {AWAY} --no-fixed-ip"
        yield _fixture(SUBPORT, "ports", command, network_id=AWAY, fixed_ips=[])
        if "security-group" in self.features:
            yield from self._groups()
        if "qos" in self.features:
            yield _fixture("$qos", "qos/policies", "network qos policy create --project $project")

    def _away(self) -> Iterator[Fixture]:
        yield _fixture(AWAY, "networks", "network create", project_id="$admin_project")
        if "rbac-policies" in self.features:
            share = {"object_type": "network", "object_id": AWAY, "action": "access_as_shared"}
            yield Fixture(
                "$share",
                "rbac-policies",
                {**share, "target_tenant": "$project"},
                "network rbac create --type network --action access_as_shared "
                f"--target-project $project {AWAY}",
            )

    def _groups(self) -> Iterator[Fixture]:
        """Two security groups.

        The second admits the first's members, and an address group of the ports' subnet.
        """
        remotes = {"remote_group_id": ("$group_a", "--remote-group")}
        if "security-groups-remote-address-group" in self.features:
            cidr = self.subnets["$ipv4"].cidr
            command = f"address group create --project $project --address {cidr}"
            yield _fixture("$addresses", "address-groups", command, addresses=[cidr])
            remotes["remote_address_group_id"] = ("$addresses", "--remote-address-group")
        for name in ("$group_a", "$group_b"):
            yield _fixture(name, "security-groups", "security group create --project $project")
        for number, (key, (remote, flag)) in enumerate(remotes.items(), 1):
            rule = {"security_group_id": "$group_b", "direction": "ingress", key: remote}
            yield Fixture(
                f"$rule{number}",
                "security-group-rules",
                {**rule, "project_id": "$project"},
                f"security group rule create --project $project {flag} {remote} $group_b",
            )


def _fixture(name: str, collection: str, command: str, **attributes: Any) -> Fixture:
    label = name.removeprefix("$")
    attributes = {"name": label, "project_id": "$project", **attributes}
    return Fixture(name, collection, attributes, f"{command} {label}")


def _subnet(name: str, subnet: Subnet) -> Fixture:
    project = "$project" if subnet.network == HOME else "$admin_project"
    attributes: dict[str, Any] = {"network_id": subnet.network, "cidr": subnet.cidr}
    attributes |= {"project_id": project, "enable_dhcp": subnet.dhcp, "ip_version": 4}
    command = f"subnet create --project {project} --network {subnet.network}"
    command += f" --subnet-range {subnet.cidr}" + ("" if subnet.dhcp else " --no-dhcp")
    if mode := subnet.ipv6_mode:
        attributes |= {"ip_version": 6, "ipv6_address_mode": mode, "ipv6_ra_mode": mode}
        command += f" --ip-version 6 --ipv6-address-mode {mode} --ipv6-ra-mode {mode}"
    if not subnet.follows_mac:
        start, end = map(subnet.address, subnet.pool)
        attributes["allocation_pools"] = [{"start": start, "end": end}]
        command += f" --allocation-pool start={start},end={end}"
    return _fixture(name, "subnets", command, **attributes)
