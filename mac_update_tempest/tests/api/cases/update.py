"""An accepted update changes the MAC and nothing else."""

import email.utils
import functools
from collections.abc import Collection
from datetime import datetime

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from hil.clock import CLOCK
from hil.model import Mac
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.resources import DHCP_OPTIONS, VRRP_PAIRS, new_mac
from mac_update_tempest.tests.api.topologies import RouterMixin
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

PAIRS = "allowed_address_pairs"
DEFAULT_PAIR = {"ip_address": "192.0.2.11"}
EXPLICIT_PAIRS = [VRRP_PAIRS[0], {"ip_address": "192.0.2.12", "mac_address": "02:00:00:00:00:12"}]
# Agents bring routers and floating IPs up in their own time.
AGENTS_FIELDS = ("status", *rule.VERSION_FIELDS)


class Cases(RouterMixin, base.PortUpdateTest):
    @proves("update", "ip-never-free")
    @decorators.attr(type="smoke")
    @decorators.idempotent_id("1403bc97-cc94-4780-83ec-ca97cf6080a3")
    def test_port_keeps_its_addresses_and_attributes(self) -> None:
        """Its owner sees the same, and its network, subnet, groups and QoS policy are untouched."""
        port = self.shared_port()
        paths = [f"networks/{self.network['id']}", f"subnets/{self.subnet['id']}"]
        paths += [f"security-groups/{group}" for group in port.get("security_groups", [])]
        if port.get("qos_policy_id"):
            paths.append(f"qos/policies/{port['qos_policy_id']}")
        related = self._read(*paths)
        owners_view = self.owner.get(f"ports/{port['id']}")

        stored = self.assert_accepted(port)

        self.assert_reserved(stored)
        owners_view["mac_address"] = stored["mac_address"]
        now = self.owner.get(f"ports/{port['id']}")
        self.assert_no(rule.differences("its view", owners_view, now, rule.VERSION_FIELDS), "PUT")
        self._assert_as_before(related)

    @proves("update")
    @decorators.idempotent_id("a2e0d6af-9143-4a61-a0d2-92d689c3e59b")
    def test_port_with_everything_switched_off(self) -> None:
        """No default comes back."""
        off = {"admin_state_up": False, "port_security_enabled": False, "security_groups": []}
        supported = {key: off[key] for key in off if key in self.other_port}
        self.assert_accepted(self.plain_port(supported))

    @proves("update")
    @decorators.idempotent_id("0abfeeb0-60b1-42a7-b186-f27821b389a1")
    def test_repeated_updates_and_back_again(self) -> None:
        """Through a MAC of leading zeros and digits alone, and one that differs in its last bit."""
        port = self.bare_port()
        first = self.mac_of(port)
        digits = f"00:10:18:00:{data_utils.rand_int_id(10, 99)}"
        for mac in (f"{digits}:00", f"{digits}:01", first):
            self.assert_accepted(port, {"mac_address": mac})

    @proves("update")
    @decorators.idempotent_id("0f9467d2-28df-41e7-92df-c262a9402236")
    def test_same_mac_changes_nothing(self) -> None:
        port = self.current(self.shared_port())
        after = self.assert_accepted(port, {"mac_address": port["mac_address"]})
        self.assertEqual(port.get("revision_number"), after.get("revision_number"))

    @proves("update")
    @decorators.idempotent_id("bb6b8b04-e93b-4f8e-a4d8-ee082a1aeee6")
    def test_other_attributes_in_the_same_request(self) -> None:
        """There, and back again."""
        port = self.current(self.shared_port())
        wanted = {
            "name": new_name("renamed"),
            "description": "a new card",
            "admin_state_up": False,
            "device_id": data_utils.rand_uuid(),
            "device_owner": "baremetal:none",
            "security_groups": port.get("security_groups", [])[:1],
            "qos_policy_id": None,
            "extra_dhcp_opts": [{**option, "opt_value": "192.0.2.70"} for option in DHCP_OPTIONS],
            PAIRS: VRRP_PAIRS[:1],
        }
        request = {name: value for name, value in wanted.items() if port.get(name)}
        self.assert_accepted(port, request)
        self.assert_accepted(port, {name: port[name] for name in request})

    @proves("update")
    @needs("standard-attr-timestamp")
    @decorators.idempotent_id("b829cec1-543d-4255-b371-92374de1624c")
    def test_update_is_dated(self) -> None:
        port = self.current(self.bare_port())
        self._wait_for_the_next_second(port)
        later = self.assert_accepted(port, {"mac_address": "fe:ff:ff:ff:ff:ff"})
        self.assertGreater(later["updated_at"], port["updated_at"])

    @proves("update")
    @needs("revision-if-match")
    @decorators.idempotent_id("1947b8cb-671f-4c89-a161-fb14e9f862a1")
    def test_if_match(self) -> None:
        port = self.current(self.bare_port())
        condition = {"If-Match": f"revision_number={port['revision_number']}"}

        self.assert_stored(self.attempt(port, {"mac_address": new_mac()}, headers=condition))

        stale = self.attempt(port, {"mac_address": new_mac()}, headers=condition)
        self.assert_untouched(stale, (412, "RevisionNumberConstraintFailed"))

    @proves("update")
    @needs("port-mac-address-regenerate")
    @decorators.idempotent_id("c7e6a120-0c4d-4416-8117-e7ae0b9e8f04")
    def test_null_generates_a_mac(self) -> None:
        # Clients learn from the list whether they may send null.
        self.assertIn("port-mac-address-regenerate", self.listed_extensions())
        mac = self.assert_regenerated(self.shared_port())["mac_address"]
        self.assertEqual(Mac(mac), mac)
        # The cloud's base_mac fixes the first octets of every MAC that it generates.
        self.assertEqual(self.other_port["mac_address"][:5], mac[:5])

    @classmethod
    @functools.cache
    def port_with_default_pair(cls) -> Json:
        """A port whose pair took its MAC, with port security and no security group."""
        no_groups: Json = {"security_groups": []} if "security_groups" in cls.other_port else {}
        pairs: Json = {PAIRS: [DEFAULT_PAIR, *EXPLICIT_PAIRS]}
        return cls.create(
            "ports", network_id=cls.network["id"], name=new_name("pair"), **pairs, **no_groups
        )

    @proves("address-pairs")
    @needs("allowed-address-pairs")
    @decorators.idempotent_id("100f657e-b71e-49b8-bf33-cbfe6108eb07")
    def test_pair_with_default_mac_follows(self) -> None:
        mac = new_mac()
        attempt = self.attempt(self.port_with_default_pair(), {"mac_address": mac})

        if rule.unordered(attempt.after.get(PAIRS)) == rule.unordered(attempt.before[PAIRS]):
            self.assert_stored(attempt)
            self._assert_pair_sent_again_moves()
            self.deviates("pair-keeps-old-mac", f"The pair kept {attempt.before['mac_address']}.")
        self.assert_stored(
            attempt, {PAIRS: [{**DEFAULT_PAIR, "mac_address": mac}, *EXPLICIT_PAIRS]}
        )

    @proves("address-pairs")
    @needs("allowed-address-pairs")
    @decorators.idempotent_id("2d978c06-22c1-4302-aa3b-479ffa4e9117")
    def test_pair_sent_again_takes_the_new_mac(self) -> None:
        self._assert_pair_sent_again_moves()

    def _assert_pair_sent_again_moves(self) -> None:
        """A pair that is sent beside the MAC moves, which is the deviation's workaround."""
        mac = new_mac()
        request = {"mac_address": mac, PAIRS: [DEFAULT_PAIR, *EXPLICIT_PAIRS]}
        moved = [{**DEFAULT_PAIR, "mac_address": mac}, *EXPLICIT_PAIRS]
        self.assert_accepted(self.port_with_default_pair(), request, {PAIRS: moved})

    @proves("update", "compute-only")
    @needs("floating-ips")
    @decorators.idempotent_id("e57a0815-5a10-47b2-94be-b62e1ace32a2")
    def test_floating_ip_stays_associated(self) -> None:
        """And the ports of the router and of the floating IP itself are refused."""
        port = self.current(self.shared_port())
        router, floating_ip = self.router_and_floating_ip(port)
        path = f"floatingips/{floating_ip['id']}"
        before = self._read(path, f"routers/{router['id']}")

        port = self.assert_accepted(port)

        if details := before[path].get("port_details"):
            details["mac_address"] = port["mac_address"]
        self._assert_as_before(before, AGENTS_FIELDS)
        self._assert_ports_refused(router["id"], floating_ip["id"])

    def _assert_ports_refused(self, *device_ids: str) -> None:
        fields = ("id", "mac_address", "fixed_ips", "device_id", "device_owner")
        read = functools.partial(self.admin.get, "ports", fields=fields)
        ports = read(device_id=device_ids)
        self.assertGreaterEqual(len(ports), 3, "an interface, a gateway and a floating IP")
        for port in ports:
            request = {"port": {"mac_address": new_mac()}}
            outcome = self.admin.ask("PUT", f"ports/{port['id']}", request).outcome
            self.attach("update", {"owner": port["device_owner"], "outcome": outcome})
            # An agent may bind these ports at any moment, and that check comes first.
            self.assertIn(outcome, [base.NETWORKS_OWN_PORT, base.PORT_BOUND], port["device_owner"])
        now = {port["id"]: port for port in read(id=[port["id"] for port in ports])}
        for port in ports:
            self.assert_no(rule.differences("it", port, now.get(port["id"], {})), "the refusals")

    def _read(self, *paths: str) -> dict[str, Json]:
        return {path: self.admin.get(path) for path in paths}

    def _assert_as_before(self, before: dict[str, Json], ignored: Collection[str] = ()) -> None:
        # Schedulers fill in the zones.
        ignored = ["availability_zones", *ignored]
        for path, resource in before.items():
            self.assert_no(rule.differences(path, resource, self.admin.get(path), ignored), "PUT")

    def _wait_for_the_next_second(self, port: Json) -> None:
        """Wait until the server's clock is past the port's updated_at, which has whole seconds."""
        stamp = datetime.fromisoformat(port["updated_at"].replace("Z", "+00:00"))

        def passed() -> bool:
            date = self.admin.require("GET", f"ports/{port['id']}?fields=id").headers["date"]
            return email.utils.parsedate_to_datetime(date) > stamp

        CLOCK.wait_for("Neutron's clock to pass the port's updated_at", passed, timeout=30)
