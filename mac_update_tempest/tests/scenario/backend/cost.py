"""Timing a port's MAC updates against its IP updates."""

import itertools
from collections.abc import Callable

import netaddr
from tempest import config

from hil.clock import CLOCK
from hil.model import Mac
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.scenario.backend import ratio
from mac_update_tempest.tests.scenario.dataplane import DataPlaneTest
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

# The spec says "the same", and this leaves room for the MAC's own check of uniqueness.
LIMIT = 1.25
_POLL_INTERVAL = 0.05


class CostChecks(DataPlaneTest):
    def port_to_time(self, network: Json) -> Json:
        """A port at the network's spare address, which no agent takes while the port is away."""
        fixed = {"subnet_id": network["subnet_id"], "ip_address": network["spare_address"]}
        return self.for_test.port(network, fixed_ips=[fixed])

    def check_cost(self, port: Json, until: str, applied: Callable[[Json], object]) -> None:
        """Time both updates in turns, so that the cloud's load hits both alike.

        Each is timed until `applied` holds for the updated port. `until` says that in words.
        """
        (fixed,) = port["fixed_ips"]
        spares = [str(netaddr.IPAddress(fixed["ip_address"]) - 1), fixed["ip_address"]]
        addresses = itertools.cycle(spares)
        after_answer: dict[str, list[float]] = {"mac_address": [], "fixed_ips": []}
        timeout = CONF.mac_update.dataplane_timeout

        def timed(attribute: str, value: object) -> float:
            began = CLOCK.monotonic()
            now = self.os_admin.ports_client.update_port(port["id"], **{attribute: value})["port"]
            answered = CLOCK.monotonic()
            self.assertEqual(value, now[attribute], "what was timed had no effect")
            self.assertTrue(
                CLOCK.settle(lambda: applied(now), bool, timeout, _POLL_INTERVAL),
                f"{timeout} s after an update of {attribute}, it is not true that {until}",
            )
            after_answer[attribute].append(CLOCK.monotonic() - answered)
            return CLOCK.monotonic() - began

        def time_mac() -> float:
            return timed("mac_address", Mac.random())

        def time_address() -> float:
            return timed("fixed_ips", [{**fixed, "ip_address": next(addresses)}])

        self.assert_soon(lambda: applied(port), f"before any update, it is not true that {until}")
        preparation.note_mac_update()
        # The first of each fills the server's caches.
        time_mac()
        time_address()
        # They alternate, so no MAC meets an address twice, and no leftover entry passes for new.
        # Each comes first in half of the pairs, so a load that rises or falls favours neither.
        rounds = CONF.mac_update.cost_rounds
        pairs = [(time_mac(), time_address()) for _ in range(rounds // 2)]
        time_mac()
        while len(pairs) < rounds:
            address_seconds = time_address()
            pairs.append((time_mac(), address_seconds))
        cost = ratio.compare(pairs)
        timings = {"seconds_mac_ip": pairs, "seconds_after_the_answer": after_answer}
        self.attach("cost", {**vars(cost), "limit": LIMIT, "until": until, **timings})
        self.assertLessEqual(
            cost.bounds[0],
            LIMIT,
            f"until {until}, a MAC update takes {cost.median:.1f} times as long as an IP update",
        )
