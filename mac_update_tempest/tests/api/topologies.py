"""Larger set-ups, each built once for a class, when a test first asks for it."""

import functools

from tempest import config
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from mac_update_tempest.tests.api.resources import new_name

CONF = config.CONF


class RouterMixin:
    @classmethod
    @functools.cache
    def router_and_floating_ip(cls):
        """A router for the subnet, and a floating IP on the shared port."""
        port = cls.shared_port()
        external_id = CONF.network.public_network_id
        if not external_id:
            external = cls.create("networks", name=new_name("public"), **{"router:external": True})
            cls.create_subnet(external, enable_dhcp=False)
            external_id = external["id"]
        gateway = {"network_id": external_id}
        router = cls.create("routers", name=new_name("router"), external_gateway_info=gateway)
        path, interface = f"routers/{router['id']}", {"subnet_id": cls.subnet["id"]}
        cls.admin.require("PUT", f"{path}/add_router_interface", interface)
        cls.addClassResourceCleanup(
            cls.admin.require, "PUT", f"{path}/remove_router_interface", interface
        )
        floating_ip = cls.create(
            "floatingips",
            floating_network_id=external_id,
            port_id=port["id"],
            fixed_ip_address=port["fixed_ips"][0]["ip_address"],
        )
        return router, floating_ip

    @classmethod
    def lacks_floating_ips(cls):
        if not CONF.network_feature_enabled.floating_ips:
            return "[network-feature-enabled] floating_ips is false"
        return cls.lacks("router")


class RoutedNetworkMixin:
    @classmethod
    @functools.cache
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

    @classmethod
    def lacks_routed_host(cls):
        return None if cls.routed_network()[1] else "no agent maps a physical network with VLANs"

    @classmethod
    @functools.cache
    def deferred_port(cls):
        return cls.create("ports", network_id=cls.routed_network()[0]["network_id"])


def _physical_networks(agent):
    settings = agent["configurations"]
    # Open vSwitch agents report a mapping, and OVN controllers "name:bridge,name:bridge".
    mappings = settings.get("bridge_mappings") or settings.get("bridge-mappings") or {}
    if isinstance(mappings, str):
        return [mapping.partition(":")[0] for mapping in mappings.split(",")]
    return list(mappings)
