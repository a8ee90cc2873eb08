"""Larger set-ups: a router, and a routed network."""

import functools
from typing import TYPE_CHECKING

from tempest import config

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api.resources import NeutronResources
from mac_update_tempest.tests.features import Feature, HasFeatures, option
from mac_update_tempest.tests.tempest_internals import Json

if TYPE_CHECKING:
    _Mixin = NeutronResources
else:
    _Mixin = HasFeatures

CONF = config.CONF

PHYSICAL_NETWORK = "provider:physical_network"


def _why_no_floating_ips(test: type[NeutronResources]) -> str | None:
    if reason := option("network-feature-enabled", "floating_ips")(test) or test.lacks("router"):
        return reason
    if not CONF.network.public_network_id and (reason := test.lacks("rbac-policies")):
        return f"[network] public_network_id is not set, and {reason}"
    return None


class RouterMixin(_Mixin):
    features = {"floating-ips": Feature(_why_no_floating_ips)}

    def router_and_floating_ip(self, port: Json) -> tuple[Json, Json]:
        """A router for the subnet, and a floating IP on the port, until the test ends."""
        external_id = CONF.network.public_network_id or self._own_external_network()
        router = self.create("routers", self.addCleanup, name=new_name("router"))
        path, interface = f"routers/{router['id']}", {"subnet_id": self.subnet["id"]}
        put = functools.partial(self.admin.require, "PUT")
        put(f"{path}/add_router_interface", interface)
        self.addCleanup(put, f"{path}/remove_router_interface", interface)
        # The gateway comes last and goes first, since OVN does the rest much faster without it.
        put(path, {"router": {"external_gateway_info": {"network_id": external_id}}})
        self.addCleanup(put, path, {"router": {"external_gateway_info": {}}})
        address = next(ip for ip in port["fixed_ips"] if ip["subnet_id"] == self.subnet["id"])
        # It has no name to carry the run's stamp.
        described = {"description": new_name("floating-ip")} if "description" in port else {}
        floating_ip = self.create(
            "floatingips",
            self.addCleanup,
            **described,
            floating_network_id=external_id,
            port_id=port["id"],
            fixed_ip_address=address["ip_address"],
        )
        return router, floating_ip

    def _own_external_network(self) -> str:
        """Create an external network.

        It is external to the owner alone, so that no other project takes it for the cloud's.
        """
        network = self.create("networks", self.addCleanup, name=new_name("public"))
        self.admin.create(
            "rbac-policies",
            object_type="network",
            object_id=network["id"],
            action="access_as_external",
            target_tenant=self.owner.project_id,
        )
        self.create_subnet(network, enable_dhcp=False)
        return network["id"]


class RoutedNetworkMixin(_Mixin):
    @classmethod
    def routed_network(cls) -> tuple[Json, str | None]:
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


def _provider_vlan() -> Json:
    """The attributes that put a network on [mac_update] provider_vlan.

    Never a VLAN of our own choosing: Neutron does not know which ones the switches use.
    """
    if not CONF.mac_update.provider_vlan:
        return {}
    physical_network, _, vlan = CONF.mac_update.provider_vlan.partition(":")
    placement: Json = {"provider:network_type": "vlan", PHYSICAL_NETWORK: physical_network}
    return {**placement, "provider:segmentation_id": int(vlan)} if vlan else placement


def _physical_networks(agent: Json) -> list[str]:
    settings = agent["configurations"]
    # Open vSwitch agents report a mapping, and OVN controllers "name:bridge,name:bridge".
    mappings = settings.get("bridge_mappings") or settings.get("bridge-mappings") or {}
    if isinstance(mappings, str):
        return [mapping.partition(":")[0] for mapping in mappings.split(",")]
    return list(mappings)
