"""The files of the DHCP agent's dnsmasq."""

import time
from typing import ClassVar

from tempest.lib import decorators

from hil import snapshot
from hil.guest import leases
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.cost import CostChecks
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest
from mac_update_tempest.tests.tempest_internals import Json


def _why_no_dnsmasq(test: type[HostsTest]) -> str | None:
    if not any(agent["agent_type"] == "DHCP agent" for agent in test.agents()):
        return "the cloud has no DHCP agent"
    return test.why_no_host_with("dhcp_dir")


class DnsmasqTest(CostChecks, HostsTest):
    """Read the reservations and leases before the update, while unplugged, and after it."""

    features: ClassVar[Features] = {"dnsmasq": Feature(_why_no_dnsmasq)}

    def holders(self, port: Json) -> dict[str, list[str]]:
        """The MACs that any dnsmasq of the network has for the port's address."""
        address = snapshot.addresses_of(port)[0]
        reserved: set[str] = set()
        leased: set[str] = set()
        stale: set[str] = set()
        for host in self.hosts_with("dhcp_dir"):
            # Not every agent serves every network.
            hosts_file, lease_file = (
                host.run("cat", f"{host.dhcp_dir}/{port['network_id']}/{name}", accept=(0, 1))
                for name in ("host", "leases")
            )
            reservations = leases.parse_dnsmasq_hosts(hosts_file)
            held = [x for x in leases.parse_dnsmasq_leases(lease_file) if x.address == address]
            for reservation in reservations:
                reserved.update(reservation.macs if address in reservation.addresses else ())
            leased.update(str(lease.mac) for lease in held)
            stale.update(
                str(lease.mac) for lease in leases.stale_leases(reservations, held, time.time())
            )
        found = {"reserved for": sorted(reserved), "leased to": sorted(leased)}
        return {"stale lease of": sorted(stale), **found} if stale else found

    def check_holders(self, guest: NamespaceGuest, what: str, *, leased: bool = True) -> None:
        expected = {"reserved for": [guest.mac], "leased to": [guest.mac] if leased else []}
        self.assert_becomes(expected, lambda: self.holders(guest.port), f"{guest.address} {what}")

    @decorators.idempotent_id("373c248e-52aa-4ff5-9ca9-ffca389d72ff")
    @proves("dhcp")
    @needs("dnsmasq")
    def test_old_lease_is_released_and_no_other(self) -> None:
        """The reservation moves and the old MAC's lease is released. A bystander's is kept."""
        network = self.new_network()
        guest = self.start_guest(network)
        bystander = self.start_guest(network, client_id="ff00000002")
        self.check_holders(guest, "before the update")
        self.check_holders(bystander, "of a bystander, before the update")

        self.update_mac(guest)
        self.check_holders(guest, "before the new NIC asks", leased=False)
        guest.plug()
        self.check_holders(guest, "after the update")
        self.check_holders(bystander, "of a bystander, after the update")

    @decorators.idempotent_id("dcc45851-8359-4d56-accb-30e02ed33f29")
    @proves("cost")
    @needs("dnsmasq")
    def test_reservation_follows_a_mac_as_soon_as_an_address(self) -> None:
        """The DHCP agent does not take clearly longer over a new MAC than over a new address."""
        self.check_cost(
            self.port_to_time(self.for_test.network()),
            "dnsmasq has the port's reservation",
            lambda port: self.holders(port)["reserved for"] == [snapshot.mac_of(port)],
        )
