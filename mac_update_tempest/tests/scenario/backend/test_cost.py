"""What a MAC update costs, against an IP update."""

import itertools
import random

from tempest import config
from tempest.lib import decorators

from hil.clock import CLOCK
from hil.model import Mac
from mac_update_tempest.tests.marks import proves
from mac_update_tempest.tests.scenario.backend import ratio
from mac_update_tempest.tests.scenario.dataplane import DataPlaneTest

CONF = config.CONF

GROSS_EXCESS = 2.0


class CostTest(DataPlaneTest):
    """Time both updates on one unbound port, in pairs, so that the cloud's load hits both alike."""

    @decorators.idempotent_id("467f3bc8-66f5-4e9b-a3bb-673d9b03b2fc")
    @proves("cost")
    def test_mac_update_costs_about_what_an_ip_update_does(self) -> None:
        """A MAC update does not, clearly, take over twice as long as an IP update."""
        network = self.for_test.network(enable_dhcp=False)
        port = self.for_test.port(network)
        (fixed,) = port["fixed_ips"]
        addresses = itertools.cycle([network["spare_address"], fixed["ip_address"]])

        def timed(attribute: str, value: object) -> float:
            began = CLOCK.monotonic()
            answer = self.os_admin.ports_client.update_port(port["id"], **{attribute: value})
            seconds = CLOCK.monotonic() - began
            self.assertEqual(value, answer["port"][attribute], "what was timed had no effect")
            return seconds

        def one_pair() -> tuple[float, float]:
            changes = [
                ("mac_address", Mac.random()),
                ("fixed_ips", [{**fixed, "ip_address": next(addresses)}]),
            ]
            random.shuffle(changes)
            seconds = {attribute: timed(attribute, value) for attribute, value in changes}
            return seconds["mac_address"], seconds["fixed_ips"]

        one_pair()  # The first of each fills the server's caches.
        pairs = [one_pair() for _ in range(CONF.mac_update.cost_rounds)]
        cost = ratio.compare(pairs)
        self.attach("cost", {**vars(cost), "limit": GROSS_EXCESS, "seconds_mac_ip": pairs})
        self.assertLessEqual(
            cost.bounds[0],
            GROSS_EXCESS,
            f"a MAC update takes {cost.median:.1f} times as long as an IP update",
        )
