"""A MAC in a request must not change what Neutron makes of the rest of it."""

from collections.abc import Iterable

from tempest.lib import decorators

from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.cases.addresses import host_address
from mac_update_tempest.tests.api.model.stage import NO_SUCH_GROUP, NO_SUCH_HOST
from mac_update_tempest.tests.api.resources import VRRP_PAIRS, new_mac
from mac_update_tempest.tests.api.topologies import RoutedNetworkMixin
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

_PAIRS = "allowed_address_pairs"
_PAIR = VRRP_PAIRS[0]
_OVNS_OWN_PORT = "network:distributed"
_PAIR_ADDRESSES = ("192.0.2.10", "198.51.100.0/28", "2001:db8::10", "2001:db8:1::/64")
_SECURED: Json = {"port_security_enabled": True, "security_groups": []}
_DOUBTFUL_PAIRS = (
    _PAIR,
    {},
    7,
    ["192.0.2.10"],
    [_PAIR, _PAIR],
    [{"mac_address": _PAIR["mac_address"]}],
    [{**_PAIR, "vlan": 7}],
    *([{**_PAIR, "mac_address": mac}] for mac in ("not-a-mac", "ff:" * 5 + "ff", "01:" * 5 + "01")),
    *(
        [{**_PAIR, "ip_address": address}]
        for address in ("nowhere", "192.0.2.010", "192.0.2.0/33", "224.0.0.18", "224.0.0.0/24")
    ),
    [{**_PAIR, "ip_address": f"192.0.2.{number}"} for number in range(1, 65)],
)


class CompanyTest(RoutedNetworkMixin, base.PortUpdateTest):
    def _assert_judged_alike(self, port: Json, requests: Iterable[Json]) -> None:
        """What the cloud refuses alone, it refuses beside a MAC, and then nothing changes.

        The cloud is its own reference, since releases and settings differ in what they refuse.
        """
        path, refusals = f"ports/{port['id']}", []
        for request in requests:
            alone = self.admin.ask("PUT", path, {"port": request})
            if alone.status == 200:
                self.admin.update_port(port, {name: port[name] for name in request})
            else:
                refusals.append(({**request, "mac_address": new_mac()}, alone.outcome))
        self.attach("refusals", refusals)
        self.assertTrue(refusals, "the cloud accepted every request that it should refuse")
        before = self.show(port)
        for request, outcome in refusals:
            answer = self.admin.ask("PUT", path, {"port": request})
            self.assert_no(rule.outcome_complaints(answer, [outcome]), f"PUT {request}")
        self.assert_no(rule.changes("the port", before, self.show(port)), "the refusals")

    @proves("update", "ip-never-free")
    @decorators.idempotent_id("3e8b7a61-52cf-4d09-a7b4-61c2f0d9e854")
    def test_bad_addresses_are_refused_beside_a_mac_too(self) -> None:
        port, free = self.show(self.other_port), self.free_address()
        foreign = self.create_subnet(self.create_network(), enable_dhcp=False)
        doubtful = (
            free,
            [free["ip_address"]],
            [free, free],
            [{**free, "ip_address": "nowhere"}],
            [{**free, "ip_address": "192.0.2.10"}],
            [{**free, "subnet_id": "not-a-uuid"}],
            [{**free, "subnet_id": NO_SUCH_GROUP}],
            [host_address(foreign, 5)],
            *([host_address(self.subnet, index)] for index in (0, -1)),
        )
        self._assert_judged_alike(port, ({"fixed_ips": addresses} for addresses in doubtful))
        self.assert_reserved(port)

    @proves("update", "address-pairs")
    @needs("allowed-address-pairs", "port-security")
    @decorators.idempotent_id("a57d20c4-9f13-4b6e-8c35-d04e7b1a96f2")
    def test_bad_pairs_are_refused_beside_a_mac_too(self) -> None:
        """So is switching port security off under a pair, or adding one without it."""
        port = self.plain_port({**_SECURED, _PAIRS: VRRP_PAIRS, "fixed_ips": []})
        off: Json = {"port_security_enabled": False}
        requests: list[Json] = [{_PAIRS: pairs} for pairs in (*_DOUBTFUL_PAIRS, self._ovns_pair())]
        self._assert_judged_alike(port, [*requests, off, {**off, _PAIRS: [_PAIR]}])

    def _ovns_pair(self) -> list[Json]:
        """A pair with the address of OVN's own port, which is made if the network has none."""
        owner = {"device_owner": _OVNS_OWN_PORT}
        own = self.admin.get("ports", network_id=self.network["id"], **owner)
        port = next((each for each in own if each["fixed_ips"]), None) or self.plain_port(owner)
        return [{**_PAIR, "ip_address": port["fixed_ips"][0]["ip_address"]}]

    @proves("update", "address-pairs")
    @needs("allowed-address-pairs", "port-security")
    @decorators.idempotent_id("3e32985f-adf4-48dd-a7a0-77061af35f6d")
    def test_every_form_of_pair_is_accepted_beside_a_mac(self) -> None:
        port, mac = self.plain_port({**_SECURED, "fixed_ips": []}), new_mac()
        pairs = [{"ip_address": address, "mac_address": mac} for address in _PAIR_ADDRESSES]
        self.assert_accepted(port, {"mac_address": mac, _PAIRS: pairs})

    @proves("update", "address-pairs")
    @needs("allowed-address-pairs", "binding", "port-security")
    @decorators.idempotent_id("8f5cac6b-79da-4cc1-9e2a-ca84ac953052")
    def test_pair_on_another_network_makes_no_virtual_ip_of_the_port(self) -> None:
        """Networks may overlap, and OVN gives a virtual IP's port to no server."""
        port, elsewhere = self.plain_port(), self.create_network()
        self.create_subnet(elsewhere, enable_dhcp=False)
        pair = {"ip_address": port["fixed_ips"][0]["ip_address"]}
        self.plain_port({**_SECURED, "network_id": elsewhere["id"], _PAIRS: [pair]})
        attached = {"device_id": self.device_id, base.HOST: NO_SUCH_HOST}
        self.assert_accepted(port, attached, {base.VIF_TYPE: rule.ANY})

    @proves("update", "ipv6")
    @needs("ipv6")
    @decorators.idempotent_id("8207df6c-317e-40b4-8623-c4b7f06ddf78")
    def test_slaac_address_follows_though_the_request_leaves_it_out(self) -> None:
        """Neutron keeps a SLAAC address that `fixed_ips` omits, but the old one must go."""
        network = self.create_network()
        ipv4 = host_address(self.create_subnet(network, enable_dhcp=False), 5)
        slaac = self.create_subnet(network, ipv6_mode="slaac")
        port, mac = self.plain_port({"network_id": network["id"], "fixed_ips": [ipv4]}), new_mac()
        self.assertEqual(2, len(port["fixed_ips"]), "the port got no SLAAC address")

        derived = {"subnet_id": slaac["id"], "ip_address": rule.eui64_address(slaac["cidr"], mac)}
        request = {"mac_address": mac, "fixed_ips": [ipv4]}
        self.assert_accepted(port, request, {"fixed_ips": [ipv4, derived]})

    @proves("update")
    @needs("binding")
    @decorators.idempotent_id("91b8bad9-bdcc-4c97-88dd-d801babb519f")
    def test_released_direct_physical_port_gives_up_the_mac_that_is_sent_back(self) -> None:
        """The MAC is the card's, which the next server gets. Some clients send the whole port."""
        in_use = {"device_owner": "compute:mac-update", "device_id": self.device_id}
        port = self.plain_port({base.VNIC_TYPE: "direct-physical", "fixed_ips": [], **in_use})
        released = {"device_owner": "", "device_id": "", "mac_address": port["mac_address"]}

        attempt = self.attempt(port, released)

        self.assert_stored(attempt, {"mac_address": attempt.after["mac_address"]})
        self.assertNotEqual(port["mac_address"], attempt.after["mac_address"])

    @proves("update")
    @needs("segment")
    @decorators.idempotent_id("6c1f94be-07a8-4e52-b3d9-8f5a2c7e410d")
    def test_address_on_a_routed_network_stays_with_and_without_a_host(self) -> None:
        """Neutron chooses a routed network's subnets by the host, which the workaround clears."""
        subnet, host = self.routed_network()
        self.attach("host", host)
        port = self.plain_port({"network_id": subnet["network_id"]})
        self.admin.update_port(port, {"fixed_ips": [host_address(subnet, 5)]})
        port = self.assert_accepted(port)
        unreachable: Json = {base.HOST: NO_SUCH_HOST}
        readdressed = {**unreachable, "fixed_ips": [host_address(subnet, 6)]}
        self._assert_judged_alike(port, [unreachable, readdressed])
        if host:
            binding = dict.fromkeys([base.VIF_TYPE, "binding:vif_details"], rule.ANY)
            self.assert_accepted(
                port, {"mac_address": port["mac_address"], base.HOST: host}, binding
            )
            self.admin.update_port(port, {base.HOST: ""})
            self.assert_accepted(port, {base.HOST: host}, binding)
        self.assert_reserved(port)

    @proves("update")
    @needs("subnet-service-types")
    @decorators.idempotent_id("1669fa36-6164-444d-9883-8beb8ba75c3b")
    def test_addresses_stay_on_subnets_that_are_restricted_in_every_way(self) -> None:
        """They serve only the port's owner, and the IPv4 one has no pool, gateway or DHCP."""
        owner, network = "compute:mac-update", self.create_network()
        closed: Json = {"allocation_pools": [], "gateway_ip": None, "enable_dhcp": False}
        requests = [self.subnet_request(service_types=[owner], **closed)]
        if not self.lacks("ipv6"):
            requests.append(self.subnet_request("slaac", service_types=[owner]))
        address = host_address(self.create_subnets(network, *requests)[0], 5)
        port = self.plain_port(
            {"network_id": network["id"], "device_owner": owner, "fixed_ips": [address]}
        )
        self.assertEqual(len(requests), len(port["fixed_ips"]))

        self.assert_accepted(port)
