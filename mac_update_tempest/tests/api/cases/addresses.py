"""The port keeps its addresses, but for those that IPv6 derives from the MAC."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import netaddr
from tempest.lib import decorators

from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.neutron import Answer
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.api.topologies import RoutedNetworkMixin
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json


def host_address(subnet: Json, index: int) -> Json:
    return {"subnet_id": subnet["id"], "ip_address": str(netaddr.IPNetwork(subnet["cidr"])[index])}


def _why_no_dns_names(test: type["Cases"]) -> str | None:
    records = test.other_port.get("dns_assignment")
    # Under its default domain Neutron shows records, but stores no name.
    if records and not records[0]["fqdn"].endswith(".openstacklocal."):
        return None
    return "Neutron stores no dns_name: it has no DNS extension driver, or no dns_domain"


class Cases(RoutedNetworkMixin, base.PortUpdateTest):
    features = {"dns-assignment": Feature(_why_no_dns_names, needs=("ipv6",))}

    @classmethod
    @functools.cache
    def dual_stack(cls) -> dict[str, Json]:
        """A second network's subnets: IPv4, then IPv6 in each mode."""
        modes = ("slaac", "dhcpv6-stateless", "dhcpv6-stateful")
        requests = {
            "ipv4": cls.subnet_request(),
            "static": cls.subnet_request(ip_version=6, enable_dhcp=False),
            **{mode: cls.subnet_request(mode) for mode in modes},
        }
        subnets = cls.create_subnets(cls.create_network(), *requests.values())
        return dict(zip(requests, subnets, strict=True))

    @classmethod
    @functools.cache
    def dual_stack_port(cls) -> Json:
        subnets = cls.dual_stack()
        addresses = [{"subnet_id": subnet["id"]} for subnet in subnets.values()]
        network_id = subnets["ipv4"]["network_id"]
        return cls.create_rich_port({"network_id": network_id, "fixed_ips": addresses})

    @proves("update")
    @decorators.idempotent_id("7ab4ae8d-5c92-4ce5-8c05-853fdf2358cf")
    def test_port_without_an_address_gets_none(self) -> None:
        self.assert_accepted(self.bare_port())

    @proves("update")
    @needs("segment")
    @decorators.idempotent_id("d676587f-6feb-4585-9e74-38eb12503d4a")
    def test_deferred_address_waits_for_the_host(self) -> None:
        """It comes with a host that is sent beside the MAC, if one reaches the provider VLAN."""
        subnet, host = self.routed_network()
        self.attach("host", host)
        port = self.assert_accepted(self.plain_port({"network_id": subnet["network_id"]}))
        self.assertEqual(("deferred", []), (port["ip_allocation"], port["fixed_ips"]))
        if host:
            follow = ["fixed_ips", base.VIF_TYPE, "binding:vif_details", "dns_assignment"]
            expect = {name: rule.ANY for name in follow if name in port}
            port = self.assert_accepted(port, {base.HOST: host}, expect)
            self.assertEqual([subnet["id"]], [ip["subnet_id"] for ip in port["fixed_ips"]])

    @proves("update")
    @decorators.idempotent_id("e09c0ab3-5d80-43c5-b307-b6b428037768")
    def test_addresses_without_their_subnet_in_the_same_request(self) -> None:
        port = self.current(self.other_port)
        bare = [{"ip_address": address["ip_address"]} for address in port["fixed_ips"]]

        attempt = self.attempt(port, {"mac_address": new_mac(), "fixed_ips": bare})

        if attempt.answer.status == 500:
            self.assert_untouched(attempt, base.SERVER_ERROR)
            self.assert_reserved(port)
            # The workaround: the same request, with each address's subnet.
            self.assert_accepted(port, {**attempt.request, "fixed_ips": port["fixed_ips"]})
            self.deviates("fixed-ips-500", "Neutron answered 500 and changed nothing.")
        self.assert_stored(attempt, {"fixed_ips": port["fixed_ips"]})

    @proves("update", "valid-unique", "ip-never-free")
    @decorators.idempotent_id("2269b27e-d529-4981-abd3-190d62886b17")
    def test_addresses_in_the_same_request(self) -> None:
        """With one bad half nothing changes. Then it trades one address of three, and frees it."""
        port, other = self.current(self.shared_port()), self.current(self.other_port)
        *kept, given_up = sorted(
            port["fixed_ips"], key=lambda ip: ip["subnet_id"] == self.subnet["id"]
        )
        trade = {"mac_address": new_mac(), "fixed_ips": [*kept, self.free_address()]}
        for half, outcome in (("fixed_ips", base.ADDRESS_IN_USE), ("mac_address", base.MAC_IN_USE)):
            self.assert_untouched(self.attempt(port, {**trade, half: other[half]}), outcome)
        self.assert_reserved({**port, "fixed_ips": [given_up]})

        # The refusals hold on to neither the MAC nor the address that they asked for.
        self.assert_reserved(self.assert_accepted(port, trade))
        self.admin.update_port(other, {"fixed_ips": [given_up]})

    @proves("ip-never-free")
    @decorators.idempotent_id("47aac9a3-84c5-4684-aeab-6b1d790daca7")
    def test_address_is_never_free_to_a_competitor(self) -> None:
        """While the MAC changes, one client keeps asking for the address and another watches."""
        port = self.current(self.other_port)
        (address,) = port["fixed_ips"]
        claim = {"network_id": self.network["id"], "project_id": self.owner.project_id}
        claim["fixed_ips"] = [address]
        finished = threading.Event()

        def repeat(*request: Any, pause: float) -> list[Answer]:
            answers = [self.admin.ask(*request)]
            while not finished.wait(pause):
                answers.append(self.admin.ask(*request))
            return answers

        with ThreadPoolExecutor() as pool:
            competitor = pool.submit(repeat, "POST", "ports", {"port": claim}, pause=0)
            watcher = pool.submit(repeat, "GET", f"ports/{port['id']}", pause=0.05)
            try:
                self.admin.update_port(port, {"mac_address": new_mac()})
            finally:
                finished.set()

        for answer in competitor.result():
            preparation.skip_if_over_quota(answer.body)
        claims = [answer.outcome for answer in competitor.result()]
        views = [answer.body.get("fixed_ips") for answer in watcher.result()]
        self.attach("contest", {"claims": claims, "reads": len(views)})
        self.assertNotIn((201, None), claims, "the competitor got the address")
        self.assertEqual([[address]] * len(views), views, "the port was seen without its address")
        self.assert_reserved(port)

    @proves("ipv6", "update", "valid-unique")
    @needs("ipv6")
    @decorators.idempotent_id("772c32b8-21fc-4e53-866a-02ac9025b9cd")
    def test_ipv6_addresses_of_each_mode(self) -> None:
        """SLAAC and stateless addresses follow the MAC, and the others stay.

        Whoever takes the old MAC gets the old addresses, until it is
        deleted. On the way back the request names the addresses too.
        """
        port = self.current(self.dual_stack_port())
        self.assertEqual(len(self.dual_stack()), len(port["fixed_ips"]))
        self.assert_reserved(self.assert_accepted(port))

        old_mac = {"mac_address": port["mac_address"]}
        slaac = self.dual_stack()["slaac"]
        heir = self.plain_port(
            {**old_mac, "network_id": port["network_id"], "fixed_ips": [{"subnet_id": slaac["id"]}]}
        )
        self.assertIn(
            rule.eui64_address(slaac["cidr"], port["mac_address"]),
            [address["ip_address"] for address in heir["fixed_ips"]],
        )
        self.assert_untouched(self.attempt(port, old_mac), base.MAC_IN_USE)

        self.admin.delete(f"ports/{heir['id']}")
        self.assert_accepted(port, {**old_mac, "fixed_ips": port["fixed_ips"]})

    @proves("ipv6")
    @needs("ipv6", "port-mac-address-regenerate")
    @decorators.idempotent_id("69064f88-80f9-4a02-9eb1-395e379e2285")
    def test_slaac_address_follows_a_generated_mac(self) -> None:
        self.assert_regenerated(self.dual_stack_port())

    @proves("ipv6", "update")
    @needs("ipv6")
    @decorators.idempotent_id("806ab774-e8d2-4480-be97-4236fb43bbb6")
    def test_static_address_that_looks_like_slaac(self) -> None:
        network = {"id": self.bare_port()["network_id"], "project_id": self.admin.project_id}
        subnet = self.create_subnet(network, ip_version=6, enable_dhcp=False)
        address = host_address(subnet, 0xFF_FE00_0007)
        port = self.plain_port({"network_id": network["id"], "fixed_ips": [address]})

        attempt = self.attempt(port, {"mac_address": new_mac()})

        now = attempt.after["fixed_ips"]
        if [ip["subnet_id"] for ip in now] == [subnet["id"]] and now != [address]:
            self.assert_stored(attempt, {"fixed_ips": now})
            self.assertIn(
                netaddr.IPAddress(now[0]["ip_address"]), netaddr.IPNetwork(subnet["cidr"])
            )
            # The workaround: a second request takes the address back.
            self.assert_reserved(self.assert_stored(self.attempt(port, {"fixed_ips": [address]})))
            seen = f"{address['ip_address']} became {now[0]['ip_address']}."
            self.deviates("static-ipv6-replaced", seen)
        self.assert_stored(attempt)

    @proves("ipv6")
    @needs("dns-assignment")
    @decorators.idempotent_id("a0afc2fc-220b-48c8-a251-cc8531722f21")
    def test_dns_name_points_at_the_new_addresses(self) -> None:
        port = self.assert_accepted(self.dual_stack_port())
        self.assertEqual(
            sorted((address["ip_address"], port["dns_name"]) for address in port["fixed_ips"]),
            sorted((record["ip_address"], record["hostname"]) for record in port["dns_assignment"]),
        )
        slaac = rule.eui64_address(self.dual_stack()["slaac"]["cidr"], port["mac_address"])
        self.assertIn(slaac, [record["ip_address"] for record in port["dns_assignment"]])
