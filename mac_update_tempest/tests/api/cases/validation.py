"""A MAC must be valid, and unique on its network."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from hil.model import Mac
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.base import BAD_REQUEST, MAC_IN_USE
from mac_update_tempest.tests.api.neutron import Answer, Neutron
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

INVALID = (
    "",
    "not-a-mac",
    "00:00:00:00:00:00",
    "ff:ff:ff:ff:ff:ff",
    "FF:FF:FF:FF:FF:FF",
    "00-00-00-00-00-00",
    "ffff.ffff.ffff",
    "3c:fd:fe:00:01",
    "3c:fd:fe:00:00:01:02",
    "3c:fd:fe:00:00:0g",
    "3c:fd:fe:00:00:100",
    "3c:fd:fe:00:00:01:",
    " 3c:fd:fe:00:00:01",
    "3c:fd:fe:00:00:01 ",
    ":".join(["80"] * 20),  # InfiniBand
)


def spellings(mac: str) -> list[str]:
    """The MAC in upper case, and then with dashes, dots and no separator."""
    digits = mac.replace(":", "")
    dotted = ".".join(digits[start : start + 4] for start in (0, 4, 8))
    return [mac.upper(), mac.replace(":", "-"), dotted, digits]


class Cases(base.PortUpdateTest):
    @proves("valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("51e36980-b947-4778-bfbd-7ac37593fe9d")
    def test_invalid_macs(self) -> None:
        requests = [{"mac_address": mac} for mac in INVALID]
        self.assert_refused(self.shared_port(), [BAD_REQUEST], *requests)

    @proves("valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("9f7b9e70-4fbe-42cb-b0db-b12aa2478710")
    def test_odd_input(self) -> None:
        port = self.bare_port()
        seen = []
        for value in ("3c:fd:fe:ff:fe:00:00:01", [new_mac()], {"mac": new_mac()}):
            attempt = self.attempt(port, {"mac_address": value})
            self.assert_untouched(attempt, BAD_REQUEST, base.SERVER_ERROR)
            if attempt.answer.status == 500:
                seen.append(f"{value!r} got 500")
        for number, as_mac in ((12345, "00:00:00:00:30:39"), (True, "00:00:00:00:00:01")):
            attempt = self.attempt(port, {"mac_address": number})
            if attempt.answer.status == 200:
                self.assert_stored(attempt, {"mac_address": as_mac})
                seen.append(f"{number!r} was stored as {as_mac}")
            else:
                self.assert_untouched(attempt, BAD_REQUEST)
        if seen:
            # The port is none the worse, and takes a valid address.
            self.assert_accepted(port)
            self.deviates("odd-input", "; ".join(seen) + ".")

    @proves("valid-unique")
    @decorators.idempotent_id("e3db6e75-c968-4a10-b410-a8f92bb3138d")
    def test_spellings_are_stored_canonical(self) -> None:
        port = self.bare_port()
        kept = []
        for style in range(len(spellings(new_mac()))):
            mac = new_mac()
            spelt = spellings(mac)[style]
            attempt = self.attempt(port, {"mac_address": spelt})
            if attempt.after["mac_address"] == spelt:
                kept.append(spelt)
            self.assert_stored(attempt, {"mac_address": spelt if spelt in kept else mac})
        if kept:
            self.assertEqual(len(spellings(mac)), len(kept), f"only {kept} were stored as sent")
            twin = {"network_id": port["network_id"], "mac_address": spelt, "fixed_ips": []}
            self.assert_not_created(MAC_IN_USE, twin)
            # The workaround: the same MAC in its usual form is stored so, and is then unique.
            self.assert_accepted(port, {"mac_address": mac})
            self.assert_not_created(MAC_IN_USE, {**twin, "mac_address": mac})
            self.deviates("spelling-kept", f"Neutron stored {', '.join(kept)} as sent.")

    @proves("valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("eb9c2ad1-b509-4b53-9c46-277d54605026")
    def test_duplicate_in_another_spelling(self) -> None:
        port, taken = self.other_port, self.mac_of(self.shared_port())
        escaped = []
        upper_case, *others = spellings(taken)
        self.assert_untouched(self.attempt(port, {"mac_address": upper_case}), MAC_IN_USE)
        for spelt in others:
            attempt = self.attempt(port, {"mac_address": spelt})
            if attempt.after["mac_address"] == spelt:
                self.assert_stored(attempt)
                escaped.append(spelt)
            else:
                self.assert_untouched(attempt, MAC_IN_USE)
        if escaped:
            self.assertEqual(others, escaped, "only some spellings escaped the duplicate check")
            # The workaround: in its usual form the same MAC is refused.
            self.assert_untouched(self.attempt(port, {"mac_address": taken}), MAC_IN_USE)
            self.assert_accepted(port)
            self.deviates("spelling-kept", f"{', '.join(escaped)} escaped the duplicate check.")

    @proves("valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("32b70d12-fd08-48d9-a6ef-281ea5b223d9")
    def test_duplicate_on_the_network(self) -> None:
        port = self.shared_port()
        duplicate = {"mac_address": self.mac_of(self.other_port)}
        names = ("security_groups", "allowed_address_pairs", "fixed_ips")
        emptied: Json = {name: [] for name in names if name in port}
        self.assert_refused(port, [MAC_IN_USE], duplicate, {**duplicate, **emptied})

    @proves("valid-unique", "update")
    @decorators.idempotent_id("d9531dd3-1d0f-4d0d-8d89-44ef889bd726")
    def test_new_mac_is_taken_and_the_old_is_free(self) -> None:
        """To a search, to a new port and to an update of another."""
        port, other = self.current(self.shared_port()), self.other_port
        given_up = {"mac_address": port["mac_address"]}
        # Neutron's own prefix is as good as a vendor's.
        taken = {"mac_address": str(Mac.random("fa:16:3e"))}
        self._assert_found_by_its_new_mac(self.assert_accepted(port, taken), given_up)
        self.assert_not_created(MAC_IN_USE, taken)
        self.assert_untouched(self.attempt(other, taken), MAC_IN_USE)

        self.assert_accepted(other, given_up)
        self.assert_untouched(self.attempt(port, given_up), MAC_IN_USE)

    def _assert_found_by_its_new_mac(self, port: Json, old: Json) -> None:
        mac, address = port["mac_address"], port["fixed_ips"][0]["ip_address"]
        found = [{"id": port["id"], "mac_address": mac}]

        def search(caller: Neutron, **query: object) -> object:
            return caller.get("ports", fields=["id", "mac_address"], **query)

        here = {"network_id": self.network["id"]}
        for caller in (self.admin, self.owner):
            self.assertEqual(found, search(caller, mac_address=mac))
            self.assertEqual([], search(caller, **old, **here))
        self.assertEqual(found, search(self.admin, mac_address=mac.upper(), **here))
        self.assertEqual(found, search(self.admin, fixed_ips=f"ip_address={address}", **here))

    @proves("valid-unique")
    @decorators.idempotent_id("b9bfb869-b689-46e1-9b95-ce118809b257")
    def test_same_mac_on_another_network(self) -> None:
        twin = self.bare_port()
        self.assert_accepted(twin, {"mac_address": self.mac_of(self.shared_port())})
        # It then moves on without the other.
        self.assert_accepted(twin)

    @proves("valid-unique", "address-pairs")
    @needs("allowed-address-pairs")
    @decorators.idempotent_id("d69b4645-387f-4ce7-b25c-6cff4e9b6d1e")
    def test_mac_of_another_ports_address_pair_is_free(self) -> None:
        mac = self.shared_port()["allowed_address_pairs"][0]["mac_address"]
        self.assert_accepted(self.other_port, {"mac_address": mac})

    @proves("valid-unique")
    @needs("security-group")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("e8ba89ab-6dc6-4040-8770-53392bcbcd3b")
    def test_late_refusal_takes_the_mac_back(self) -> None:
        """Neutron looks at the security groups only after it has written the MAC."""
        request = {"mac_address": new_mac(), "security_groups": [data_utils.rand_uuid()]}
        attempt = self.attempt(self.shared_port(), request)
        self.assert_untouched(attempt, (404, "SecurityGroupNotFound"))

    @proves("valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("fcf3e7cf-40ad-4908-a6ed-f6f06dd1bfca")
    def test_race_for_one_mac_has_one_winner(self) -> None:
        ports = [self.current(port) for port in (self.shared_port(), self.other_port)]
        mac, start = new_mac(), threading.Barrier(len(ports), timeout=60)

        def claim(port: Json) -> Answer:
            start.wait()
            return self.admin.ask("PUT", f"ports/{port['id']}", {"port": {"mac_address": mac}})

        with ThreadPoolExecutor(len(ports)) as pool:
            outcomes = [answer.outcome for answer in pool.map(claim, ports)]

        self.attach("race", {"mac": mac, "outcomes": outcomes})
        self.assertCountEqual([(200, None), MAC_IN_USE], outcomes)
        for old, outcome in zip(ports, outcomes, strict=True):
            expected = old if outcome == MAC_IN_USE else {**old, "mac_address": mac}
            complaints = rule.differences(
                "a port", expected, self.current(old), rule.VERSION_FIELDS
            )
            self.assert_no(complaints, f"a race that it ended with {outcome}")
