"""The Neutron resources of a data-plane test."""

import itertools

import netaddr
from tempest import config
from tempest.lib.common.utils import data_utils, test_utils

CONF = config.CONF


def random_name(kind):
    return data_utils.rand_name(f"mac-update-{kind}", prefix=CONF.resource_name_prefix)


class Networks:
    """Makes resources in the primary project, and hands their removal to `on_cleanup`."""

    # One sequence for all, so that the subnets of a test and of its class can share a router.
    _serial = itertools.count()

    def __init__(self, owner, admin, on_cleanup):
        self.owner, self.admin, self.on_cleanup = owner, admin, on_cleanup

    def network(self, *, router=None, ipv6_mode=None, enable_dhcp=True, **attributes):
        """A network with an IPv4 subnet, and with an IPv6 one if a mode is given."""
        network = self._create(self.admin.networks_client, "network", **attributes)
        block = self._block(CONF.network.project_network_cidr, "project_network_mask_bits")
        # The last address stays out of the pool, for an allowed address pair.
        pool = {"start": str(block[2]), "end": str(block[-3])}
        self._subnet(network, block, router, allocation_pools=[pool], enable_dhcp=enable_dhcp)
        if ipv6_mode:
            block6 = self._block(
                CONF.network.project_network_v6_cidr, "project_network_v6_mask_bits"
            )
            modes = {"ipv6_address_mode": ipv6_mode, "ipv6_ra_mode": ipv6_mode if router else None}
            self._subnet(network, block6, router, **{k: v for k, v in modes.items() if v})
        return {
            **network,
            "gateway": str(block[1]),
            "spare_address": str(block[-2]),
            "prefix_length": block.prefixlen,
        }

    def router(self, **attributes):
        return self._create(self.admin.routers_client, "router", **attributes)

    def security_group(self, *rules):
        """A group that lets everything out, and lets in what the rules describe."""
        group = self._create(self.owner.security_groups_client, "security_group")
        for rule in rules:
            self.owner.security_group_rules_client.create_security_group_rule(
                security_group_id=group["id"], direction="ingress", **rule
            )
        return group["id"]

    def port(self, network, **attributes):
        return self._create(self.admin.ports_client, "port", network_id=network["id"], **attributes)

    def floating_ip(self, port):
        client = self.owner.floating_ips_client
        floating = client.create_floatingip(
            floating_network_id=CONF.network.public_network_id, port_id=port["id"]
        )["floatingip"]
        self.remove_later(client.delete_floatingip, floating["id"])
        return floating

    def remove_later(self, remove, *arguments, **keywords):
        self.on_cleanup(test_utils.call_and_ignore_notfound_exc, remove, *arguments, **keywords)

    def _block(self, cidr, size_option):
        whole, length = netaddr.IPNetwork(cidr), getattr(CONF.network, size_option)
        position = next(self._serial) % 2 ** (length - whole.prefixlen)
        return netaddr.IPNetwork(f"{whole.network}/{length}").next(position)

    def _subnet(self, network, block, router, **attributes):
        subnet = self.owner.subnets_client.create_subnet(
            name=random_name("subnet"),
            network_id=network["id"],
            cidr=str(block),
            ip_version=block.version,
            **attributes,
        )["subnet"]
        if router:
            routers = self.owner.routers_client
            routers.add_router_interface(router["id"], subnet_id=subnet["id"])
            self.remove_later(routers.remove_router_interface, router["id"], subnet_id=subnet["id"])

    def _create(self, client, kind, **attributes):
        project = self.owner.credentials.project_id
        create = getattr(client, f"create_{kind}")
        made = create(name=random_name(kind), project_id=project, **attributes)[kind]
        self.remove_later(getattr(client, f"delete_{kind}"), made["id"])
        return made
