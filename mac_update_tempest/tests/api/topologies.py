"""Larger set-ups: a router, and a routed network."""

import functools

from tempest import config

from mac_update_tempest.tests.api.resources import new_name

CONF = config.CONF

PHYSICAL_NETWORK = "provider:physical_network"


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
        placement = _provider_vlan()
        reaching = (
            agent["host"]
            for agent in cls.agents()
            if agent["alive"] and placement.get(PHYSICAL_NETWORK) in _physical_networks(agent)
        )
        network, host = cls.create_network(**placement), next(reaching, None)
        (segment,) = cls.admin.get("segments", network_id=network["id"])
        return cls.create_subnet(network, segment_id=segment["id"], enable_dhcp=False), host


def _provider_vlan():
    """Never a VLAN of our own choosing: Neutron does not know which ones the switches use."""
    if not CONF.mac_update.provider_vlan:
        return {}
    physical_network, _, vlan = CONF.mac_update.provider_vlan.partition(":")
    placement = {"provider:network_type": "vlan", PHYSICAL_NETWORK: physical_network}
    return {**placement, "provider:segmentation_id": int(vlan)} if vlan else placement


def _physical_networks(agent):
    settings = agent["configurations"]
    # Open vSwitch agents report a mapping, and OVN controllers "name:bridge,name:bridge".
    mappings = settings.get("bridge_mappings") or settings.get("bridge-mappings") or {}
    if isinstance(mappings, str):
        return [mapping.partition(":")[0] for mapping in mappings.split(",")]
    return list(mappings)
