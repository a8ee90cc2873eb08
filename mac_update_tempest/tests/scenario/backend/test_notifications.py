"""The notifications of an update, as oslo.messaging's `log` driver writes them."""

import json
from typing import ClassVar

from tempest.lib import decorators

from hil.model import Mac
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.tempest_internals import Json

ORDINARY = ["port.update.start", "port.update.end"]


def parse(log: str) -> list[Json]:
    """The notifications among a log's lines, whatever the log puts before each."""
    found = []
    for line in log.splitlines():
        try:
            message, _ = json.JSONDecoder().raw_decode(line, line.index('{"'))
        except ValueError:
            continue
        if {"event_type", "payload", "timestamp"} <= message.keys():
            found.append(message)
    return found


class NotificationTest(HostsTest):
    """Update the MAC between two renames, which are the control and mark where to look."""

    features: ClassVar[Features] = {
        "notification-log": Feature(lambda test: test.why_no_host_with("notification_log"))
    }

    def notifications(self, *words: str) -> list[Json]:
        patterns = [argument for word in words for argument in ("-e", word)]
        found = [
            message
            for host in self.hosts_with("notification_log")
            for message in parse(
                host.run("grep", "-aF", *patterns, "--", str(host.notification_log), accept=(0, 1))
            )
        ]
        return sorted(found, key=lambda message: message["timestamp"])

    @decorators.idempotent_id("84287961-97e2-4cf1-9d19-e4bb46a07618")
    @proves("notifications")
    @needs("notification-log")
    def test_update_emits_the_ordinary_notifications_only(self) -> None:
        """A MAC update emits port.update.start, port.update.end with the new MAC, and no more."""
        port = self.for_test.port(self.for_test.network(enable_dhcp=False))
        new, first, last = Mac.random(), new_name("first"), new_name("last")
        for change in ({"name": first}, {"mac_address": new}, {"name": last}):
            self.os_admin.ports_client.update_port(port["id"], **change)

        def positions(messages: list[Json], name: str) -> list[int]:
            names = [(each["payload"].get("port") or {}).get("name") for each in messages]
            return [position for position, each in enumerate(names) if each == name]

        messages = self.eventually(
            lambda: self.notifications(port["id"], port["mac_address"], new),
            lambda messages: len(positions(messages, last)) == len(ORDINARY),
        )
        self.attach("notifications", messages)
        control = positions(messages, last)
        self.assertEqual(
            ORDINARY,
            [messages[position]["event_type"] for position in control],
            "the control failed: the log does not show the notifications of a rename",
        )
        ours = messages[positions(messages, first)[0] + len(ORDINARY) : control[0]]
        self.assertEqual(ORDINARY, [message["event_type"] for message in ours])
        told = ours[-1]["payload"]["port"]
        self.assertEqual(
            (port["id"], new, port["fixed_ips"]),
            (told["id"], told["mac_address"], told["fixed_ips"]),
        )
