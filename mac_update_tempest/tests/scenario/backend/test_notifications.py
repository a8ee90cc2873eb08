"""The notifications of an update, as oslo.messaging's `log` driver writes them."""

import copy
import json
from collections.abc import Iterable
from typing import ClassVar

from tempest.lib import decorators

from hil.model import Mac
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import rule
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import PeerTest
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


def _kinds(messages: Iterable[Json]) -> list[str]:
    return [message["event_type"] for message in messages]


def _lasting_part(message: Json) -> Json:
    """The message without what differs each time: its id, its time and the server that sent it."""
    service = message["publisher_id"].partition(".")[0]
    lasting = {**message, "message_id": None, "timestamp": None, "publisher_id": service}
    return copy.deepcopy(lasting)


class NotificationTest(PeerTest):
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
                host.run(
                    "grep", "-ahrF", *patterns, "--", str(host.notification_log), accept=(0, 1)
                )
            )
        ]
        return sorted(found, key=lambda message: message["timestamp"])

    def update(self, port: Json, **change: object) -> tuple[Json, str]:
        """Returns the updated port, and the request's id, which a log puts before each line."""
        answer = self.os_admin.ports_client.update_port(port["id"], **change)
        return answer["port"], answer.response["x-openstack-request-id"]

    def rename(self, port: Json) -> Json:
        return self.update(port, name=new_name("mark"))[0]

    def between(self, first: Json, last: Json, *request_ids: str) -> tuple[list[Json], list[Json]]:
        """The notifications of the first rename, and all from then until the last one.

        Others use the cloud too, so only those count that come from the given requests, or that
        name the port, its device, its network, its subnet or one of its MACs.
        """
        words = [first["id"], first["network_id"], first["fixed_ips"][0]["subnet_id"]]
        words += [first["device_id"], first["mac_address"], last["mac_address"], *request_ids]

        def positions(messages: list[Json], port: Json) -> list[int]:
            names = [(each["payload"].get("port") or {}).get("name") for each in messages]
            return [position for position, name in enumerate(names) if name == port["name"]]

        messages = self.eventually(
            lambda: self.notifications(*filter(None, words)),
            lambda messages: len(positions(messages, last)) == len(ORDINARY),
        )
        self.attach("notifications", messages)
        opening, closing = positions(messages, first)[: len(ORDINARY)], positions(messages, last)
        self.assertEqual(
            [ORDINARY, ORDINARY],
            [_kinds(messages[position] for position in mark) for mark in (opening, closing)],
            "the control failed: the log does not show the notifications of a rename",
        )
        return [messages[position] for position in opening], messages[opening[-1] + 1 : closing[0]]

    @decorators.idempotent_id("84287961-97e2-4cf1-9d19-e4bb46a07618")
    @proves("notifications")
    @needs("notification-log")
    def test_update_emits_the_ordinary_notifications_only(self) -> None:
        """A MAC update emits the two of a rename, with the same keys and values, and no more."""
        first, change = self.rename(self.for_test.port(self.network())), Mac.random()
        updated, request_id = self.update(first, mac_address=change)

        control, ours = self.between(first, self.rename(first), request_id)

        self.assertEqual(ORDINARY, _kinds(ours))
        start, end = map(_lasting_part, control)
        start["payload"]["port"] = {"mac_address": change}
        versions = {key: updated[key] for key in rule.VERSION_FIELDS if key in updated}
        end["payload"]["port"].update(mac_address=change, **versions)
        self.assertEqual([start, end], list(map(_lasting_part, ours)))

    @decorators.idempotent_id("bccc5f5a-cd46-4cfe-b2e6-474f150186e9")
    @proves("notifications")
    @needs("notification-log")
    def test_agents_add_no_notification_to_a_replacement(self) -> None:
        """From the unplugging of a guest until its new lease, only the API's requests emit any."""
        guest = self.start_guest(self.network())
        first, earlier_nudges = self.rename(guest.port), len(self.nudges)
        self.replace_nic(guest)

        _, ours = self.between(first, self.rename(guest.port))

        # Unbinding, updating and binding are a request each, and a nudge adds some.
        if len(self.nudges) > earlier_nudges:
            self.assertEqual(set(ORDINARY), set(_kinds(ours)))
        else:
            self.assertEqual([*ORDINARY, *ORDINARY, *ORDINARY], _kinds(ours))
