"""Traffic to each of a changed port's addresses, from near and far."""

from typing import ClassVar

from tempest.lib import decorators

from hil import snapshot
from mac_update_tempest.tests.features import Feature, Features, option
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.backend.namespaces import VirtualGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE


class _RoutingChecks(HostsTest):
    def check_routed_traffic_arrives(self) -> None:
        router = self.for_class.router()
        far = self.start_guest(self.new_network(router=router), self.peer_host())
        guest = self.start_guest(self.new_network(router=router))
        self.assert_reaches(far, guest.address, BEFORE)
        self.replace_nic(guest)
        self.assert_reaches(far, guest.address, AFTER)


class AddressesTest(_RoutingChecks):
    """Ping a guest, replace its NIC, and ping it again."""

    @decorators.idempotent_id("785e6b97-e922-496b-beb3-0f1b823364c4")
    @proves("update", "ipv6")
    @needs("hosts", "ipv6")
    def test_every_address_of_the_port_answers(self) -> None:
        """Two IPv4 addresses and a stateful IPv6 one all carry traffic with the new MAC."""
        network = self.new_network(ipv6_mode="dhcpv6-stateful")
        peer = self.start_guest(network, self.peer_host())
        peer.add_address(peer.address6)
        addresses = [{"ip_address": network[key]} for key in ("spare_address", "spare_address6")]
        guest = self.start_guest(
            network, fixed_ips=[{"subnet_id": network["subnet_id"]}, *addresses]
        )

        def check(when: str) -> None:
            guest.add_address(guest.address6)
            peer.forget_neighbours()
            for address in snapshot.addresses_of(guest.port):
                self.assert_reaches(peer, address, when)

        check(BEFORE)
        self.replace_nic(guest)
        check(AFTER)

    @decorators.attr(type="slow")
    @decorators.idempotent_id("edc8869b-82e8-417e-ae9a-46f47e52be47")
    @proves("update")
    @needs("hosts", "router")
    def test_routed_traffic_arrives(self) -> None:
        """A guest on another subnet reaches the new MAC through a router that knew the old."""
        self.check_routed_traffic_arrives()


class MetalRoutingTest(_RoutingChecks, MetalTest):
    """The same from the physical network, on a bare-metal port."""

    @decorators.attr(type="slow")
    @decorators.idempotent_id("3dac0782-1960-45ad-9324-48e2d187f01d")
    @proves("update")
    @needs("provider-bridge", "router")
    def test_routed_traffic_arrives(self) -> None:
        """A server on another subnet reaches the new MAC through a router that knew the old."""
        self.check_routed_traffic_arrives()


class FloatingIpTest(MetalTest):
    """The outside is a VLAN network that is external for the test's project alone."""

    features: ClassVar[Features] = {
        "floating-ips": Feature(
            option("network-feature-enabled", "floating_ips"), needs=("router", "rbac-policies")
        )
    }

    @decorators.attr(type="slow")
    @decorators.idempotent_id("09ca986d-61e8-45fb-9a34-2a2220124bb6")
    @proves("update")
    @needs("provider-bridge", "floating-ips")
    def test_floating_ip_leads_to_the_new_mac(self) -> None:
        """A machine outside reaches the guest at its floating IP, before and after."""
        outside = self.new_network()
        client = self.start_guest(outside)
        self.for_class.create(
            "rbac-policies",
            "rbac_policy",
            object_type="network",
            object_id=outside["id"],
            action="access_as_external",
            target_tenant=outside["project_id"],
        )
        router = self.for_test.router(external_gateway_info={"network_id": outside["id"]})
        guest = self.start_guest(self.for_test.network(router=router), kind=VirtualGuest)
        floating = self.for_test.floating_ip(guest.port, outside)["floating_ip_address"]

        def check(when: str) -> None:
            counted = guest.pings_received()
            self.assert_reaches(client, floating, when)
            self.assertGreater(guest.pings_received(), counted, f"{when}, another machine answers")

        check(BEFORE)
        self.replace_nic(guest)
        check(AFTER)
