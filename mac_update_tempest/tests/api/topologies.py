"""Larger set-ups: a router, and a routed network."""

import functools
from typing import TYPE_CHECKING, Any

from tempest import config

from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api.resources import NeutronResources
from mac_update_tempest.tests.features import Feature, HasFeatures, option
from mac_update_tempest.tests.tempest_internals import Json, OnCleanup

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
        external_id = self.external_network_id(self.addCleanup)
        router = self.create("routers", self.addCleanup, name=new_name("router"))
        self.add_interface(router, self.subnet, self.addCleanup)
        path, put = f"routers/{router['id']}", functools.partial(self.admin.require, "PUT")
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

    def published_port(self) -> tuple[Json, Json]:
        """A router that proxies NDP, and a port behind it with a static and a SLAAC address.

        Neutron proxies only within one address scope, so the external network is the test's own.
        """
        scope = self.create("address-scopes", name=new_name("scope"), ip_version=6)
        pool = self.create(
            "subnetpools",
            name=new_name("pool"),
            address_scope_id=scope["id"],
            prefixes=[CONF.network.project_network_v6_cidr],
        )
        pooled = {"subnetpool_id": pool["id"], "ip_version": 6}
        outside = self._own_external_network(self.addClassResourceCleanup, **pooled)
        network = self.create_network()
        static = self.create_subnet(network, enable_dhcp=False, **pooled)
        subnets = static, self.create_subnet(network, "slaac", **pooled)
        gateway = {"external_gateway_info": {"network_id": outside}, "enable_ndp_proxy": True}
        router = self.create("routers", self.addCleanup, name=new_name("router"), **gateway)
        for subnet in subnets:
            self.add_interface(router, subnet, self.addCleanup)
        addresses = [{"subnet_id": subnet["id"]} for subnet in subnets]
        return router, self.plain_port({"network_id": network["id"], "fixed_ips": addresses})

    @classmethod
    def add_interface(cls, router: Json, subnet: Json, cleanup: OnCleanup) -> None:
        path, interface = f"routers/{router['id']}", {"subnet_id": subnet["id"]}
        with preparation.creating("a router's interface"):
            cls.admin.require("PUT", f"{path}/add_router_interface", interface)
        cleanup(cls.admin.require, "PUT", f"{path}/remove_router_interface", interface)

    @classmethod
    def external_network_id(cls, cleanup: OnCleanup) -> str:
        """The cloud's external network, or else a new one."""
        return str(CONF.network.public_network_id or cls._own_external_network(cleanup))

    @classmethod
    def _own_external_network(cls, cleanup: OnCleanup, **subnet: Any) -> str:
        """Create an external network.

        It is external to the owner alone, so that no other project takes it for the cloud's.
        """
        network = cls.create("networks", cleanup, name=new_name("public"))
        cls.admin.create(
            "rbac-policies",
            object_type="network",
            object_id=network["id"],
            action="access_as_external",
            target_tenant=cls.owner.project_id,
        )
        cls.create_subnet(network, enable_dhcp=False, **subnet)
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
