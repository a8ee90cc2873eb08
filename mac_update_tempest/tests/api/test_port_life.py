"""What one sequence of requests cannot show: two writers at once, and the port bindings API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tempest.lib import decorators

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.base import HOST, VIF_TYPE
from mac_update_tempest.tests.api.binding_hosts import BindingTest
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.marks import needs, proves

Port = dict[str, Any]


class PortLifeTest(BindingTest):
    def _race(self, port: Port, *requests: Port) -> Port:
        """Send them at one moment. Each must be accepted. Returns the port after them all."""
        start = threading.Barrier(len(requests), timeout=60)

        def send(request: Port) -> Any:
            start.wait()
            return self.admin.ask("PUT", f"ports/{port['id']}", {"port": request}).outcome

        with ThreadPoolExecutor(len(requests)) as pool:
            outcomes = list(pool.map(send, requests))
        self.attach("race", {"requests": requests, "outcomes": outcomes})
        self.assertEqual([(200, None)] * len(requests), outcomes)
        return dict(self.show(port))

    def _assert_is(self, before: Port, changed: Port, after: Port) -> None:
        expected = rule.expected_port(before, changed, {})
        self.assert_no(rule.differences("it", expected, after, rule.VERSION_FIELDS), "the race")

    @proves("update")
    @decorators.idempotent_id("7d2a4c90-1b6e-4f38-a5c7-9e0b3f8d6a42")
    def test_another_writer_loses_nothing(self) -> None:
        """A MAC and a name that are written at the same moment are both stored."""
        port = self.show(self.other_port)
        for _ in range(2):
            mac, name = {"mac_address": new_mac()}, {"name": new_name("raced")}
            before, port = port, self._race(port, mac, name)
            self._assert_is(before, {**mac, **name}, port)

    @proves("update", "ip-never-free")
    @decorators.idempotent_id("c48e1f75-93d0-4a2b-8e61-5b7a2d9c0f36")
    def test_two_macs_at_once(self) -> None:
        """The port ends with one of them and its address, and the other MAC is free."""
        before, macs = self.show(self.other_port), {new_mac(), new_mac()}

        after = self._race(before, *({"mac_address": mac} for mac in macs))

        self.assertIn(after["mac_address"], macs)
        self._assert_is(before, {"mac_address": after["mac_address"]}, after)
        self.assert_reserved(after)
        (loser,) = macs - {after["mac_address"]}
        heir = self.plain_port({"mac_address": loser, "fixed_ips": []})
        self.assertEqual(loser, heir["mac_address"])

    @proves("update", "unbound-only")
    @needs("binding-extended", "binding-host", "service-role")
    @decorators.idempotent_id("e91b5a08-6c3f-47d2-b4e9-0a8d7c2f1b53")
    def test_inactive_binding_is_kept_and_activated(self) -> None:
        """As in a live migration. Once active, it has the new MAC and allows no other."""
        host = self.find_binding_host(self.network["id"])
        port = self.plain_port({"device_owner": "compute:mac-update", "device_id": self.device_id})
        nova, path = self.caller_with("service"), f"ports/{port['id']}/bindings"
        created = nova.require("POST", path, {"binding": {"host": host}}).body
        self.assertEqual("INACTIVE", created["status"])
        bindings = rule.unordered(nova.get(path))

        changed = self.assert_accepted(port)

        self.assertEqual(bindings, rule.unordered(nova.get(path)))
        nova.require("PUT", f"{path}/{host}/activate")
        active = self.show(port)
        self.assertNotIn(active[VIF_TYPE], rule.UNPLUGGED)
        rebound = (VIF_TYPE, "binding:vif_details", "status", *rule.VERSION_FIELDS)
        complaints = rule.differences("it", {**changed, HOST: host}, active, rebound)
        self.assert_no(complaints, "the activation")
        self.assert_untouched(self.attempt(port, {"mac_address": new_mac()}), base.PORT_BOUND)
