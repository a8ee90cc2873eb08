"""The networks and ports that the API tests work on, and their removal."""

import functools
import itertools

import netaddr
from tempest import config, test
from tempest.lib.common.utils import data_utils

from hil.model import Mac
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.base import MacUpdateMixin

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
OPTIONAL_ATTRIBUTES = {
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


def new_mac():
    """One with a vendor's prefix, as a real card has, and with letters in it."""
    return str(Mac.random("3c:fd:fe"))


def new_name(kind):
    return data_utils.rand_name(f"mac-update-{kind}", prefix=CONF.resource_name_prefix)


class NeutronResources(MacUpdateMixin, test.BaseTestCase):
    """A network with a subnet and a plain port, in the member's project if the class has one.

    Creating and deleting cost more than most tests do, so tests share ports where they can. They
    read a shared port afresh, and change it only under the rule, so that no damage goes unseen.
    """

    credentials = ["admin"]

    @classmethod
    def setup_credentials(cls):
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def setup_clients(cls):
        super().setup_clients()
        cls.admin = Neutron(cls.os_admin)
        cls.owner = Neutron(cls.os_primary) if "primary" in cls.credentials else cls.admin

    @classmethod
    def resource_setup(cls):
        super().resource_setup()
        cls.set_up_network()

    @classmethod
    def set_up_network(cls):
        cls.network_ids = []
        cls.autoconfigured_subnets = {}
        cls._blocks = {
            4: _blocks(CONF.network.project_network_cidr, 24),
            6: _blocks(CONF.network.project_network_v6_cidr, 64),
        }
        cls.device_id = data_utils.rand_uuid()
        cls.network = cls.create_network()
        block = netaddr.IPNetwork(next(cls._blocks[4]))
        half = block.size // 2
        pool = {"start": str(block[2]), "end": str(block[half])}
        cls.subnet = cls.create_subnet(cls.network, cidr=str(block), allocation_pools=[pool])
        # No agent takes these, and no allocator can give one back by chance.
        cls._outside_pool = itertools.cycle(block[half + 1 : -1])
        cls.other_port = cls.create(
            "ports", network_id=cls.network["id"], device_id=cls.device_id, name=new_name("other")
        )

    @classmethod
    def create(cls, collection, cleanup=None, **attributes):
        """Create it in the owner's project. It lasts for the class, or until `cleanup` says."""
        attributes = {"project_id": cls.owner.project_id, **attributes}
        resource = cls.admin.create(collection, **attributes)
        (cleanup or cls.addClassResourceCleanup)(cls.admin.delete, f"{collection}/{resource['id']}")
        return resource

    @classmethod
    def create_network(cls, **attributes):
        network = cls.create("networks", name=new_name("network"), **attributes)
        cls.addClassResourceCleanup(cls._delete_stray_ports, network)
        cls.network_ids.append(network["id"])
        return network

    @classmethod
    def create_subnet(cls, network, ipv6_mode=None, cidr=None, **attributes):
        """It goes with its network."""
        if ipv6_mode:
            attributes.update(ip_version=6, ipv6_address_mode=ipv6_mode, ipv6_ra_mode=ipv6_mode)
        version = attributes.setdefault("ip_version", 4)
        subnet = cls.admin.create(
            "subnets",
            name=new_name("subnet"),
            cidr=cidr or next(cls._blocks[version]),
            network_id=network["id"],
            project_id=network["project_id"],
            **attributes,
        )
        if ipv6_mode in ("slaac", "dhcpv6-stateless"):
            cls.autoconfigured_subnets[subnet["id"]] = subnet["cidr"]
        return subnet

    @classmethod
    def free_address(cls):
        return {"subnet_id": cls.subnet["id"], "ip_address": str(next(cls._outside_pool))}

    @classmethod
    def create_rich_port(cls, attributes=None, cleanup=None):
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
    def shared_port(cls):
        """A rich, unbound port for tests that leave it so. Its addresses are of two subnets."""
        second = cls.create_subnet(cls.network, enable_dhcp=False)
        addresses = [{"subnet_id": second["id"]}, {"subnet_id": cls.subnet["id"]}]
        return cls.create_rich_port({"fixed_ips": [*addresses, cls.free_address()]})

    @classmethod
    @functools.cache
    def bare_port(cls):
        """It is on another project's network, and has no address, so it is quick to update."""
        network = cls.create_network(project_id=cls.admin.project_id)
        cls.create_subnet(network, enable_dhcp=False)
        return cls.create("ports", network_id=network["id"], name=new_name("bare"), fixed_ips=[])

    def rich_port(self, attributes=None):
        return self.create_rich_port(attributes, self.addCleanup)

    def plain_port(self, attributes=None):
        attributes = {"network_id": self.network["id"], **(attributes or {})}
        return self.create("ports", self.addCleanup, name=new_name("port"), **attributes)

    def show(self, port):
        return self.admin.get(f"ports/{port['id']}")

    @classmethod
    def lacks_ipv6(cls):
        return (
            None if CONF.network_feature_enabled.ipv6 else "[network-feature-enabled] ipv6 is off"
        )

    @classmethod
    @functools.cache
    def _optional_attributes(cls):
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
    def _delete_stray_ports(cls, network):
        """A broken cloud may accept a port that it should refuse, or replace one with another."""
        for port in cls.admin.get("ports", network_id=network["id"], fields=["id", "device_owner"]):
            if not port["device_owner"].startswith("network:"):
                cls.admin.delete(f"ports/{port['id']}")


def _blocks(cidr, usual_length):
    whole = netaddr.IPNetwork(cidr)
    length = usual_length if whole.version == 6 else max(usual_length, whole.prefixlen + 2)
    return (str(block) for block in whole.subnet(length))
