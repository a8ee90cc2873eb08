"""The networks and ports that the API tests work on, and their removal."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar

import netaddr
from tempest import config
from tempest.lib.common.utils import data_utils

from hil.model import Mac
from mac_update_tempest.tests import tempest_internals
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import address_blocks
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.base import MacUpdateMixin
from mac_update_tempest.tests.features import Feature, option
from mac_update_tempest.tests.preparation import SetUpFailed
from mac_update_tempest.tests.tempest_internals import Json, OnCleanup

CONF = config.CONF

# OVN binds no port whose address pair has a MAC that is neither the port's nor a VRRP router's.
VRRP_PAIRS = [
    {"ip_address": "192.0.2.10", "mac_address": "00:00:5e:00:01:0a"},
    {"ip_address": "198.51.100.0/28", "mac_address": "00:00:5e:00:01:0b"},
]
DHCP_OPTIONS = [
    {"opt_name": "bootfile-name", "opt_value": "undionly.kpxe", "ip_version": 4},
    {"opt_name": "tftp-server", "opt_value": "192.0.2.69", "ip_version": 4},
]
# Values other than the defaults, each used if the cloud's ports have that attribute.
OPTIONAL_ATTRIBUTES: Json = {
    "description": "the server in rack 7",
    "allowed_address_pairs": VRRP_PAIRS,
    "extra_dhcp_opts": DHCP_OPTIONS,
    "dns_name": "server-7",
    "dns_domain": "example.org.",
    "numa_affinity_policy": "preferred",
    "device_profile": "smart-nic",
    "hints": {"openvswitch": {"other_config": {"tx-steering": "hash"}}},
    "propagate_uplink_status": False,
    "trusted": True,
}
TAGS = ["rack-7", "replaceable"]
_RANGE_OPTIONS = {4: "project_network_cidr", 6: "project_network_v6_cidr"}


def new_mac() -> str:
    """A random MAC with a vendor's prefix, as a real card has, and with letters in it."""
    return str(Mac.random("3c:fd:fe"))


def _why_too_small(version: int) -> str | None:
    name, longest = _RANGE_OPTIONS[version], address_blocks.LONGEST_RANGE[version]
    if address_blocks.is_too_small(cidr := getattr(CONF.network, name)):
        return f"[network] {name} is {cidr}, and the tests need a /{longest} or more"
    return None


def _why_no_ipv6(test: type["NeutronResources"]) -> str | None:
    return option("network-feature-enabled", "ipv6")(test) or _why_too_small(6)


class NeutronResources(MacUpdateMixin, tempest_internals.BaseTestCase):
    """A network with a subnet and a plain port, in the member's project if the class has one.

    Creating and deleting cost more than most tests do, so tests share ports where they can. They
    read a shared port afresh, and change it only under the rule, so that no damage goes unseen.
    """

    credentials = ["admin"]
    features = {"ipv6": Feature(_why_no_ipv6)}

    admin: ClassVar[Neutron]
    owner: ClassVar[Neutron]
    network: ClassVar[Json]
    subnet: ClassVar[Json]
    other_port: ClassVar[Json]
    device_id: ClassVar[str]
    network_ids: ClassVar[list[str]]
    autoconfigured_subnets: ClassVar[dict[str, str]]  # their prefixes, by id
    _ranges: ClassVar[dict[int, address_blocks.Blocks]]
    _outside_pool: ClassVar[Iterator[netaddr.IPAddress]]

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if reason := _why_too_small(4):
            raise cls.skipException(reason)

    @classmethod
    def setup_credentials(cls) -> None:
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def setup_clients(cls) -> None:
        super().setup_clients()
        cls.admin = Neutron(cls.os_admin)
        cls.owner = Neutron(cls.os_primary) if "primary" in cls.credentials else cls.admin

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        cls.set_up_network()

    @classmethod
    def set_up_network(cls) -> None:
        cls.network_ids = []
        cls.autoconfigured_subnets = {}
        cls._ranges = {
            version: address_blocks.Blocks(getattr(CONF.network, name))
            for version, name in _RANGE_OPTIONS.items()
        }
        cls.device_id = data_utils.rand_uuid()
        cls.network = cls.create_network()
        block = netaddr.IPNetwork(cls._block_for(cls.network, 4))
        half = block.size // 2
        pool = {"start": str(block[2]), "end": str(block[half])}
        cls.subnet = cls.create_subnet(cls.network, cidr=str(block), allocation_pools=[pool])
        # No agent takes these, and no allocator can give one back by chance.
        cls._outside_pool = itertools.cycle(block[half + 1 : -1])
        cls.other_port = cls.create(
            "ports", network_id=cls.network["id"], device_id=cls.device_id, name=new_name("other")
        )

    @classmethod
    def create(cls, collection: str, cleanup: OnCleanup | None = None, **attributes: Any) -> Json:
        """Create it in the owner's project. It lasts for the class, or until `cleanup` says."""
        attributes = {"project_id": cls.owner.project_id, **attributes}
        resource = cls.admin.create(collection, **attributes)
        (cleanup or cls.addClassResourceCleanup)(cls.admin.delete, f"{collection}/{resource['id']}")
        return resource

    @classmethod
    def create_network(cls, **attributes: Any) -> Json:
        try:
            network = cls.create("networks", name=new_name("network"), **attributes)
        except SetUpFailed as error:
            # Neutron answers 503 when it has no segments for project networks.
            if CONF.network.shared_physical_network and error.status == 503:
                reason = "[network] shared_physical_network is true, and projects get no networks"
                raise cls.skipException(reason) from None
            raise
        cls.addClassResourceCleanup(cls._delete_stray_ports, network)
        cls.network_ids.append(network["id"])
        return network

    @classmethod
    def create_subnet(cls, network: Json, ipv6_mode: str | None = None, **attributes: Any) -> Json:
        """Create a subnet, which is removed with its network."""
        return cls.create_subnets(network, cls.subnet_request(ipv6_mode, **attributes))[0]

    @staticmethod
    def subnet_request(ipv6_mode: str | None = None, **attributes: Any) -> Json:
        if ipv6_mode:
            attributes.update(ip_version=6, ipv6_address_mode=ipv6_mode, ipv6_ra_mode=ipv6_mode)
        return {"name": new_name("subnet"), "ip_version": 4, **attributes}

    @classmethod
    def create_subnets(cls, network: Json, *requests: Json) -> list[Json]:
        """Create them in one request. Each gets the next free block, unless it names its `cidr`."""
        place = {"network_id": network["id"], "project_id": network["project_id"]}
        bodies = [
            {**one, **place, "cidr": one.get("cidr") or cls._block_for(network, one["ip_version"])}
            for one in requests
        ]
        subnets = cls.admin.create_many("subnets", bodies)
        for subnet, body in zip(subnets, bodies, strict=True):
            if body.get("ipv6_address_mode") in ("slaac", "dhcpv6-stateless"):
                cls.autoconfigured_subnets[subnet["id"]] = subnet["cidr"]
        return subnets

    @classmethod
    def _block_for(cls, network: Json, version: int) -> str:
        if block := cls._ranges[version].take(network["id"]):
            return block
        raise cls.skipException(f"[network] {_RANGE_OPTIONS[version]} has room for no more subnets")

    @classmethod
    def free_address(cls) -> Json:
        return {"subnet_id": cls.subnet["id"], "ip_address": str(next(cls._outside_pool))}

    @classmethod
    def create_rich_port(
        cls, attributes: Json | None = None, cleanup: OnCleanup | None = None
    ) -> Json:
        """A port with every attribute in use that the cloud supports."""
        rich = {
            "network_id": cls.network["id"],
            "name": new_name("port"),
            "device_id": cls.device_id,
            "device_owner": "compute:mac-update",
            "fixed_ips": [{"subnet_id": cls.subnet["id"]}, cls.free_address()],
            **cls._optional_attributes(),
        }
        port = cls.create("ports", cleanup, **{**rich, **(attributes or {})})
        if "data_plane_status" in port:
            cls.admin.update_port(port, {"data_plane_status": "ACTIVE"})
        if "tags" in port:
            cls.admin.require("PUT", f"ports/{port['id']}/tags", {"tags": TAGS})
        return port

    @classmethod
    @functools.cache
    def shared_port(cls) -> Json:
        """A rich, unbound port for tests that leave it so. Its addresses are of two subnets."""
        second = cls.create_subnet(cls.network, enable_dhcp=False)
        addresses = [{"subnet_id": second["id"]}, {"subnet_id": cls.subnet["id"]}]
        return cls.create_rich_port({"fixed_ips": [*addresses, cls.free_address()]})

    @classmethod
    @functools.cache
    def bare_port(cls) -> Json:
        """A port with no address, which is quick to update, on another project's network."""
        network = cls.create_network(project_id=cls.admin.project_id)
        cls.create_subnet(network, enable_dhcp=False)
        return cls.create("ports", network_id=network["id"], name=new_name("bare"), fixed_ips=[])

    def rich_port(self, attributes: Json | None = None) -> Json:
        return self.create_rich_port(attributes, self.addCleanup)

    def plain_port(self, attributes: Json | None = None) -> Json:
        attributes = {"network_id": self.network["id"], **(attributes or {})}
        return self.create("ports", self.addCleanup, name=new_name("port"), **attributes)

    def show(self, port: Json) -> Json:
        return self.admin.get(f"ports/{port['id']}")

    @classmethod
    @functools.cache
    def _optional_attributes(cls) -> Json:
        # What a real port shows decides: OVN lists some extensions whose drivers are not loaded.
        shown = cls.other_port
        attributes = {name: value for name, value in OPTIONAL_ATTRIBUTES.items() if name in shown}
        if shown.get("port_security_enabled") is False:
            attributes["port_security_enabled"] = True
        if "security_groups" in shown and cls.has_extension("security-group"):
            group = cls.create("security-groups", name=new_name("group"))
            attributes["security_groups"] = [group["id"], *shown["security_groups"]]
        if "qos_policy_id" in shown and cls.has_extension("qos"):
            attributes["qos_policy_id"] = cls.create("qos/policies", name=new_name("qos"))["id"]
        # Ports must go before the group and the policy, even those that a test did not expect.
        cls.addClassResourceCleanup(cls._delete_stray_ports, cls.network)
        return attributes

    @classmethod
    def _delete_stray_ports(cls, network: Json) -> None:
        """Delete the ports that are left on the network.

        A broken cloud may accept a port that it should refuse, or replace one with another.
        """
        for port in cls.admin.get("ports", network_id=network["id"], fields=["id", "device_owner"]):
            if not port["device_owner"].startswith("network:"):
                cls.admin.delete(f"ports/{port['id']}")
