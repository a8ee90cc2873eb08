"""Larger set-ups: a router, and a routed network."""

import functools

from tempest import config
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from mac_update_tempest.tests.api.resources import new_name

CONF = config.CONF


class RouterMixin:
    def router_and_floating_ip(self, port):
        """A router for the subnet, and a floating IP on the port, until the test ends."""
        external_id = CONF.network.public_network_id
        if not external_id:
            external = self.create(
                "networks", self.addCleanup, name=new_name("public"), **{"router:external": True}
            )
            self.create_subnet(external, enable_dhcp=False)
            external_id = external["id"]
        router = self.create("routers", self.addCleanup, name=new_name("router"))
        path, interface = f"routers/{router['id']}", {"subnet_id": self.subnet["id"]}
        put = functools.partial(self.admin.require, "PUT")
        put(f"{path}/add_router_interface", interface)
        self.addCleanup(put, f"{path}/remove_router_interface", interface)
        # The gateway comes last and goes first, since OVN does the rest much faster without it.
        put(path, {"router": {"external_gateway_info": {"network_id": external_id}}})
        self.addCleanup(put, path, {"router": {"external_gateway_info": {}}})
        address = next(ip for ip in port["fixed_ips"] if ip["subnet_id"] == self.subnet["id"])
        floating_ip = self.create(
            "floatingips",
            self.addCleanup,
            floating_network_id=external_id,
            port_id=port["id"],
            fixed_ip_address=address["ip_address"],
        )
        return router, floating_ip

    @classmethod
    def lacks_floating_ips(cls):
        if not CONF.network_feature_enabled.floating_ips:
            return "[network-feature-enabled] floating_ips is false"
        return cls.lacks("router")


class RoutedNetworkMixin:
    @classmethod
    def routed_network(cls):
        """A network whose one subnet is on a segment, and a host that reaches it, if any does."""
        host, placement = None, {}
        for agent in cls.agents():
            if agent["alive"] and (physical_networks := _physical_networks(agent)):
                host = agent["host"]
                placement = {
                    "provider:network_type": "vlan",
                    "provider:physical_network": physical_networks[0],
                    "provider:segmentation_id": data_utils.rand_int_id(3000, 4000),
                }
                break
        try:
            network = cls.create_network(**placement)
        except (exceptions.BadRequest, exceptions.Conflict):
            # The cloud has no VLAN networks, or somebody uses that VLAN.
            host, network = None, cls.create_network()
        (segment,) = cls.admin.get("segments", network_id=network["id"])
        return cls.create_subnet(network, segment_id=segment["id"], enable_dhcp=False), host


def _physical_networks(agent):
    settings = agent["configurations"]
    # Open vSwitch agents report a mapping, and OVN controllers "name:bridge,name:bridge".
    mappings = settings.get("bridge_mappings") or settings.get("bridge-mappings") or {}
    if isinstance(mappings, str):
        return [mapping.partition(":")[0] for mapping in mappings.split(",")]
    return list(mappings)
