"""What the new MAC's lease says beside its address, and whether it can be renewed."""

from typing import ClassVar

from tempest.lib import decorators

from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE

# Addresses from the ranges for documentation. The guest reads them, and never uses them.
_DNS_SERVER, _NTP_SERVER, _DESTINATION = "192.0.2.53", "192.0.2.123", "203.0.113.0/24"
_NTP = {"opt_name": "ntp-server", "opt_value": _NTP_SERVER, "ip_version": 4}


def _why_no_native_dhcp(test: type[HostsTest]) -> str | None:
    # The agent then waits for that dnsmasq, and serves no other network meanwhile.
    if any(agent["agent_type"] == "DHCP agent" for agent in test.agents()):
        return "the cloud has a DHCP agent, and a port's extra options can crash its dnsmasq"
    return None


class _LeaseChecks(HostsTest):
    features: ClassVar[Features] = {"native-dhcp": Feature(_why_no_native_dhcp)}

    def check_options_move(self) -> None:
        network = self.new_network()
        self.os_primary.subnets_client.update_subnet(
            network["subnet_id"],
            dns_nameservers=[_DNS_SERVER],
            host_routes=[{"destination": _DESTINATION, "nexthop": network["spare_address"]}],
        )
        guest = self.start_guest(network, extra_dhcp_opts=[_NTP])
        expected = {
            "ip": guest.address,
            "mask": str(network["prefix_length"]),
            "router": network["gateway"],
            "dns": _DNS_SERVER,
            "mtu": str(network["mtu"]),
            "ntpsrv": _NTP_SERVER,
            _DESTINATION: network["spare_address"],
        }

        def options() -> dict[str, str | None]:
            lease = guest.lease_options()
            routes = lease.get("staticroutes", "").split()
            lease.update(zip(routes[::2], routes[1::2], strict=True))
            return {name: lease.get(name) for name in expected}

        self.assert_becomes(expected, options, f"the lease {BEFORE}")
        self.replace_nic(guest)
        self.assert_becomes(expected, options, f"the lease {AFTER}")


class LeaseTest(_LeaseChecks):
    """Take a lease on a VM's port, replace the NIC, and take one again."""

    @decorators.idempotent_id("ceced586-84e8-49d7-9349-4fc36f3921dc")
    @proves("dhcp")
    @needs("hosts", "extra_dhcp_opt", "native-dhcp")
    def test_extra_options_move_with_the_lease(self) -> None:
        """The new MAC is given the port's extra DHCP options, beside those of its subnet."""
        self.check_options_move()

    @decorators.idempotent_id("056ae4ea-58db-406e-bce1-883482e19b77")
    @proves("dhcp")
    @needs("hosts", "router")
    def test_new_lease_can_be_renewed(self) -> None:
        """The server that gave the new MAC its lease also renews it."""
        # OVN's DHCP server has the gateway's address, for which only a router answers ARP.
        guest = self.start_guest(self.for_test.network(router=self.for_test.router()))
        self.assert_becomes(guest.address, guest.renewed_lease, f"the renewed lease {BEFORE}")
        self.replace_nic(guest)
        self.assert_becomes(guest.address, guest.renewed_lease, f"the renewed lease {AFTER}")


class MetalLeaseTest(_LeaseChecks, MetalTest):
    """The same from the physical network, on a bare-metal port."""

    @decorators.idempotent_id("cf39b73f-23eb-4bc0-9e9f-0fe000d1bc05")
    @proves("dhcp")
    @needs("provider-bridge", "extra_dhcp_opt", "native-dhcp")
    def test_extra_options_move_with_the_lease(self) -> None:
        """The new MAC is given the port's extra DHCP options, beside those of its subnet."""
        self.check_options_move()
