"""The Neutron resources of a data-plane test."""

import itertools
from typing import Any

import netaddr
from tempest import clients, config
from tempest.lib.common.utils import test_utils

from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.tempest_internals import Json, OnCleanup

CONF = config.CONF

# A small `project_network_cidr` is cut finer than Tempest would, so that subnets do not overlap.
_BITS_FOR_BLOCKS, _LONGEST_PREFIX = 4, 28


def _subnet_of(network: Json, block: netaddr.IPNetwork, **attributes: Any) -> Json:
    return {
        "name": new_name("subnet"),
        "network_id": network["id"],
        "cidr": str(block),
        "ip_version": block.version,
        **attributes,
    }


class Networks:
    """Makes resources in the primary project, and hands their removal to `on_cleanup`."""

    # One sequence for all, so that the subnets of a test and of its class can share a router.
    _serial = itertools.count()

    def __init__(
        self, owner: clients.Manager, admin: clients.Manager, on_cleanup: OnCleanup
    ) -> None:
        self.owner, self.admin, self.on_cleanup = owner, admin, on_cleanup

    def network(
        self,
        *,
        router: Json | None = None,
        ipv6_mode: str | None = None,
        enable_dhcp: bool = True,
        **attributes: Any,
    ) -> Json:
        """A network with an IPv4 subnet, and with an IPv6 one if a mode is given."""
        network = self._create(self.admin.networks_client, "network", **attributes)
        block = self._block(CONF.network.project_network_cidr, "project_network_mask_bits")
        # The last two addresses stay out of the pool, for an address pair or a change of address.
        pool = {"start": str(block[2]), "end": str(block[-4])}
        wanted = [_subnet_of(network, block, allocation_pools=[pool], enable_dhcp=enable_dhcp)]
        network.update(
            gateway=str(block[1]),
            spare_address=str(block[-2]),
            prefix_length=block.prefixlen,
        )
        if ipv6_mode:
            block6 = self._block(
                CONF.network.project_network_v6_cidr, "project_network_v6_mask_bits"
            )
            modes = {"ipv6_address_mode": ipv6_mode, "ipv6_ra_mode": ipv6_mode if router else None}
            wanted.append(_subnet_of(network, block6, **{k: v for k, v in modes.items() if v}))
            network.update(spare_address6=str(block6[-256]), prefix_length6=block6.prefixlen)
        # In one request, since a later subnet can make the DHCP agent resynchronise the network.
        # That hides a lease which was not released, and can lose a MAC that is updated meanwhile.
        with preparation.creating("the subnets"):
            subnets = self.owner.subnets_client.create_bulk_subnets(subnets=wanted)["subnets"]
        network["subnet_id"] = subnets[0]["id"]
        if router:
            for subnet in subnets:
                self._connect(router, subnet)
        return network

    def router(self, **attributes: Any) -> Json:
        return self._create(self.admin.routers_client, "router", **attributes)

    def security_group(self, *rules: Json, **attributes: Any) -> str:
        """A group that lets in what the rules describe. Without an egress rule, it lets all out."""
        group = self._create(self.owner.security_groups_client, "security_group", **attributes)
        client = self.owner.security_group_rules_client
        if any(rule.get("direction") == "egress" for rule in rules):
            for default in group["security_group_rules"]:
                client.delete_security_group_rule(default["id"])
        for rule in rules:
            client.create_security_group_rule(
                security_group_id=group["id"], **{"direction": "ingress", **rule}
            )
        return group["id"]

    def create(self, collection: str, kind: str, **attributes: Any) -> Json:
        """As the administrator, a resource of any kind, such as a "policy" in "qos/policies"."""
        client = self.admin.networks_client
        body = {kind: {"project_id": self.owner.credentials.project_id, **attributes}}
        with preparation.creating(f"a {kind}"):
            made = client.create_resource(f"/{collection}", body)[kind]
        self.remove_later(client.delete_resource, f"/{collection}/{made['id']}")
        return made

    def port(self, network: Json, **attributes: Any) -> Json:
        return self._create(self.admin.ports_client, "port", network_id=network["id"], **attributes)

    def floating_ip(self, port: Json, network: Json | None = None) -> Json:
        client = self.owner.floating_ips_client
        floating = client.create_floatingip(
            floating_network_id=network["id"] if network else CONF.network.public_network_id,
            port_id=port["id"],
            description=new_name("floating-ip"),
        )["floatingip"]
        self.remove_later(client.delete_floatingip, floating["id"])
        return floating

    def remove_later(self, remove: OnCleanup, *arguments: Any, **keywords: Any) -> None:
        self.on_cleanup(test_utils.call_and_ignore_notfound_exc, remove, *arguments, **keywords)

    def _block(self, cidr: str, size_option: str) -> netaddr.IPNetwork:
        whole, length = netaddr.IPNetwork(cidr), getattr(CONF.network, size_option)
        if whole.version == 4:
            length = max(length, min(whole.prefixlen + _BITS_FOR_BLOCKS, _LONGEST_PREFIX))
        position = next(self._serial) % 2 ** (length - whole.prefixlen)
        return netaddr.IPNetwork(f"{whole.network}/{length}").next(position)

    def _connect(self, router: Json, subnet: Json) -> None:
        routers = self.owner.routers_client
        routers.add_router_interface(router["id"], subnet_id=subnet["id"])
        self.remove_later(routers.remove_router_interface, router["id"], subnet_id=subnet["id"])

    def _create(self, client: Any, kind: str, **attributes: Any) -> Json:
        project = self.owner.credentials.project_id
        create = getattr(client, f"create_{kind}")
        with preparation.creating(f"a {kind}"):
            made = create(name=new_name(kind), project_id=project, **attributes)[kind]
        self.remove_later(getattr(client, f"delete_{kind}"), made["id"])
        return made
