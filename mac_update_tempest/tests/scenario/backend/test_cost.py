"""What a MAC update costs Neutron's server. Each backend's own tests time its agents' work too."""

from tempest.lib import decorators

from mac_update_tempest.tests.marks import proves
from mac_update_tempest.tests.scenario.backend.cost import CostChecks


class CostTest(CostChecks):
    """Time both updates on one port, on a network with DHCP and, if the cloud has any, a router."""

    @decorators.idempotent_id("467f3bc8-66f5-4e9b-a3bb-673d9b03b2fc")
    @proves("cost")
    def test_mac_update_costs_about_what_an_ip_update_does(self) -> None:
        """Neutron does not take clearly longer to answer a MAC update than an IP update."""
        router = None if self.lacks("router") else self.for_test.router()
        port = self.port_to_time(self.for_test.network(router=router))
        self.check_cost(port, "Neutron has answered", lambda _: True)
