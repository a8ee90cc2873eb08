"""The base of the API tests: send an update, read the result and hold it to the rule."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from tempest import config

from hil.clock import CLOCK
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import rule
from mac_update_tempest.tests.api.neutron import Answer, Headers, Neutron, Outcome
from mac_update_tempest.tests.api.resources import NeutronResources, new_mac
from mac_update_tempest.tests.features import Feature, extension, is_configured
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

HOST = "binding:host_id"
PROFILE = "binding:profile"
VIF_TYPE = "binding:vif_type"
VNIC_TYPE = "binding:vnic_type"

BAD_REQUEST = (400, "HTTPBadRequest")
FORBIDDEN = (403, "PolicyNotAuthorized")
PORT_BOUND = (409, "PortBound")
MAC_IN_USE = (409, "MacAddressInUse")
ADDRESS_IN_USE = (409, "IpAddressAlreadyAllocated")
NETWORKS_OWN_PORT = (409, "UnsupportedPortDeviceOwner")
SERVER_ERROR = (500, "HTTPInternalServerError")

_REPORT_WAIT = 20


def _why_no_generated_macs(test: type["PortUpdateTest"]) -> str | None:
    # ML2 has had it since 2018, so if ML2 does not list it, that is the regression.
    if is_configured("port-mac-address-regenerate") and test.has_extension("binding-extended"):
        return None
    return extension("port-mac-address-regenerate")(test)


class PortUpdateTest(NeutronResources):
    features = {
        "service-role": Feature(lambda test: test.why_no_role("service")),
        "port-mac-address-regenerate": Feature(_why_no_generated_macs),
    }

    # `Neutron.writes` at the time, and the ports as JSON, so that each reader gets its own copy.
    # It is the class's, so a test starts from the reading with which the last one ended.
    _last_listing: ClassVar[tuple[int | None, str]] = (None, "{}")

    def attempt(
        self, port: Json, request: Json, by: Neutron | None = None, headers: Headers | None = None
    ) -> rule.Update:
        """PUT `request`, as the administrator unless `by` is given. Nothing is judged yet."""
        before = self.last_listed(port)
        answer = (by or self.admin).ask("PUT", f"ports/{port['id']}", {"port": request}, headers)
        attempt = self._read_result(port, request, answer, before)
        self.attach(
            "update",
            {
                "before": attempt.before,
                "request": request,
                "outcome": answer.outcome,
                "after": attempt.after,
            },
        )
        return attempt

    def _read_result(
        self, port: Json, request: Json, answer: Answer, before: dict[str, Json]
    ) -> rule.Update:
        """Read the list of ports after a request, and the port alone if it was accepted."""
        shown = self.show(port) if answer.status == 200 else None
        listed = self.list_ports(port)
        self.assertIn(port["id"], list(listed), f"the port is not listed after PUT {request}")
        return rule.Update(port["id"], request, answer, before, listed, shown or listed[port["id"]])

    def assert_stored(
        self, attempt: rule.Update, expect: Json | None = None, by: Neutron | None = None
    ) -> Json:
        """The port has what was sent, or what `expect` says instead, and is otherwise the same."""
        changed = {**attempt.request, **(expect or {})}
        expected = rule.expected_port(attempt.before, changed, self.autoconfigured_subnets)
        judge = functools.partial(
            rule.acceptance_complaints, expected=expected, sees_all=by is None
        )
        self.assert_rule_holds(judge, attempt, f"PUT {attempt.request}")
        return attempt.after

    def assert_untouched(self, attempt: rule.Update, *outcomes: Outcome) -> None:
        """The request got one of these outcomes, and changed nothing."""
        judge = functools.partial(rule.refusal_complaints, outcomes=outcomes)
        self.assert_rule_holds(judge, attempt, f"PUT {attempt.request}")

    def assert_rule_holds(
        self, judge: Callable[[rule.Update], list[str]], attempt: rule.Update, occasion: str
    ) -> None:
        """Fail on any complaint of the judge. One that OVN's reports explain is a nudge instead."""
        complaints = judge(attempt)
        if complaints and self.backend() == "ovn" and not judge(replace(attempt, may_flap=True)):
            seen = (
                f"After {occasion}, {'; '.join(complaints)}. The test took that for OVN "
                "reporting a bare-metal port down, and its switch's driver reporting it up again."
            )
            self.nudged("revision-excused", seen)
        else:
            self.assert_no(complaints, occasion)

    def assert_accepted(
        self,
        port: Json,
        request: Json | None = None,
        expect: Json | None = None,
        by: Neutron | None = None,
    ) -> Json:
        """Update it with a new MAC, unless the request has its own. Returns the stored port."""
        request = {"mac_address": new_mac(), **(request or {})}
        return self.assert_stored(self.attempt(port, request, by), expect, by)

    def assert_refused(
        self, port: Json, outcomes: Sequence[Outcome], *requests: Json, by: Neutron | None = None
    ) -> None:
        """Each request gets one of the outcomes, and together they change nothing.

        A request has a new MAC unless it has its own. The first
        is sent a second time with changes that would be allowed without it.
        """
        bodies = [{"mac_address": new_mac(), **request} for request in requests or [{}]]
        before = self.last_listed(port)
        was_up = before[port["id"]]["admin_state_up"]
        bodies.append({"name": new_name("refused"), "admin_state_up": not was_up, **bodies[0]})
        answers = []
        for body in bodies:
            answers.append((by or self.admin).ask("PUT", f"ports/{port['id']}", {"port": body}))
            self.attach("refusal", {"request": body, "outcome": answers[-1].outcome})
            self.assert_no(rule.outcome_complaints(answers[-1], outcomes), f"PUT {body}")
        self.assert_untouched(
            self._read_result(port, {"one by one": bodies}, answers[-1], before), *outcomes
        )

    def assert_regenerated(self, port: Json) -> Json:
        attempt = self.attempt(port, {"mac_address": None})
        stored = self.assert_stored(attempt, {"mac_address": attempt.after["mac_address"]})
        self.assertNotIn(
            stored["mac_address"], [old["mac_address"] for old in attempt.listed_before.values()]
        )
        return stored

    def null_request(self) -> list[Json]:
        """The request for a generated MAC, in a list that is empty if the cloud lacks that."""
        return [] if self.lacks("port-mac-address-regenerate") else [{"mac_address": None}]

    def assert_not_created(self, outcome: Outcome, attributes: Json) -> None:
        request = {"network_id": self.network["id"], "project_id": self.owner.project_id}
        answer = self.admin.ask("POST", "ports", {"port": {**request, **attributes}})
        if answer.status == 201:
            self.addCleanup(self.admin.delete, f"ports/{answer.body['id']}")
        preparation.skip_if_over_quota(answer.body)
        self.assertEqual(outcome, answer.outcome, f"creating a port with {attributes}")

    @classmethod
    def wait_until_active(cls, port: Json) -> Json:
        """Wait for a switch's driver to report the port up, and return the port."""

        def active() -> Json | None:
            now = cls.admin.get(f"ports/{port['id']}")
            return now if now["status"] == "ACTIVE" else None

        return CLOCK.wait_for(f"port {port['id']} to be ACTIVE", active, CONF.network.build_timeout)

    @classmethod
    def wait_until_first_active(cls, port: Json) -> Json:
        """Wait for a port that is only being set up, and nudge it if it stays down.

        If OVN and the switch's driver report it at the same moment, Neutron loses both reports.
        """
        read = functools.partial(cls.admin.get, f"ports/{port['id']}")
        now: Json = CLOCK.settle(read, lambda each: each["status"] == "ACTIVE", _REPORT_WAIT)
        if now["status"] == "ACTIVE":
            return now
        seen = (
            f"The new port {port['id']} was not ACTIVE {_REPORT_WAIT} s after it was bound, "
            "so the test renamed it to make its switch's driver report again."
        )
        cls.nudged("port-renamed", seen)
        cls.admin.update_port(port, {"name": f"{now['name']}-again"})
        return cls.wait_until_active(port)

    def assert_no(self, complaints: Iterable[str], occasion: str) -> None:
        if lines := list(complaints):
            self.fail("\n  ".join([f"After {occasion}:", *lines]))

    def list_ports(self, port: Json) -> dict[str, Json]:
        """The ports of the class's networks, or only this one if others share its network."""
        ours = port["network_id"] in self.network_ids
        query = {"network_id": self.network_ids} if ours else {"id": port["id"]}
        ports = self.admin.get("ports", **query)
        for listed in ports:
            # Older releases show the MACs of a trunk's subports only when the parent is read alone.
            subports = (listed.get("trunk_details") or {}).get("sub_ports", [])
            if any("mac_address" not in subport for subport in subports):
                listed["trunk_details"] = self.show(listed)["trunk_details"]
        listing = {listed["id"]: listed for listed in ports}
        type(self)._last_listing = (Neutron.writes, json.dumps(listing))
        return listing

    def last_listed(self, port: Json) -> dict[str, Json]:
        """Like `list_ports`, but makes no new read if nothing has changed since the class's last.

        It is not for tests in which another service writes to Neutron.
        """
        writes, text = self._last_listing
        listing: dict[str, Json] = json.loads(text)
        if writes == Neutron.writes and port["id"] in listing:
            return listing
        return self.list_ports(port)

    def current(self, port: Json) -> Json:
        return self.last_listed(port)[port["id"]]

    def mac_of(self, port: Json) -> str:
        return self.current(port)["mac_address"]

    def assert_reserved(self, port: Json) -> None:
        """No other port can be given any of its addresses."""
        for address in port["fixed_ips"]:
            if address["subnet_id"] not in self.autoconfigured_subnets:
                claim = {"network_id": port["network_id"], "fixed_ips": [address]}
                self.assert_not_created(ADDRESS_IN_USE, claim)

    @classmethod
    @functools.cache
    def why_no_role(cls, role: str) -> str | None:
        if not CONF.auth.use_dynamic_credentials:
            known = cls._get_credentials_provider().is_role_available(role)
            return (
                None if known else f"[auth] test_accounts_file has no account with the role {role}"
            )
        known = cls.os_admin.roles_v3_client.list_roles(name=role)["roles"]
        return None if known else f"Keystone has no role {role}"

    @classmethod
    @functools.cache
    def caller_with(cls, *roles: str) -> Neutron:
        """A user of another project. It is made on first use, since most tests need none."""
        return Neutron(cls.get_client_manager(roles=list(roles)))
