"""Addresses that derive from the MAC, and the DNS records that name them."""

import functools
import ipaddress
import re

from tempest.lib import decorators

from hil import snapshot
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest, VirtualGuest
from mac_update_tempest.tests.scenario.checks import TrafficChecks
from mac_update_tempest.tests.scenario.dataplane import SILENCE, shared
from mac_update_tempest.tests.tempest_internals import Json


class Ipv6Checks(TrafficChecks, HostsTest):
    @classmethod
    @shared
    def router(cls) -> Json:
        return cls.for_class.router()

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network(router=cls.router(), ipv6_mode="slaac")

    @classmethod
    @shared
    def peer(cls) -> NamespaceGuest:
        # Plugged in like a VM even beside a server, since OVN answers DNS only on such ports.
        return cls.start_peer(cls.network(), cls.switches()[0][0], kind=VirtualGuest)

    def check_records_follow(self) -> None:
        self.peer()
        guest = self.start_guest(self.network(), dns_name="guest")
        self.check_records(guest)
        old = guest.address6
        self.replace_nic(guest)

        self.check_records(guest)
        self.assertEqual([], self.look_up("PTR", old), f"the old {old} still has a name")

    def check_records(self, guest: NamespaceGuest) -> None:
        assigned = guest.port["dns_assignment"]
        self.assertCountEqual(
            snapshot.addresses_of(guest.port), [entry["ip_address"] for entry in assigned]
        )
        name = assigned[0]["fqdn"].rstrip(".")
        for kind, question, answer in (
            ("AAAA", name, guest.address6),
            ("A", name, guest.address),
            ("PTR", guest.address6, name),
        ):
            self.assert_becomes(
                [answer],
                functools.partial(self.look_up, kind, question),
                f"the {kind} record of {question}",
            )

    def look_up(self, kind: str, question: str) -> list[str]:
        if kind == "PTR":
            question = ipaddress.ip_address(question).reverse_pointer
        nslookup = ("busybox", "nslookup", f"-type={kind}", question, self.resolver())
        _, said = self.peer().attempt("timeout", str(SILENCE), *nslookup)
        # The server's own address comes before the first empty line.
        answers = said.partition("\n\n")[2]
        return [name.rstrip(".") for name in re.findall(r"(?:Address:|name =) (\S+)", answers)]

    @classmethod
    @shared
    def resolver(cls) -> str:
        """The DHCP agent's address. OVN has none, and answers a query to any address."""
        ports = cls.os_admin.ports_client.list_ports(
            network_id=cls.network()["id"], device_owner="network:dhcp"
        )["ports"]
        return snapshot.addresses_of(ports[0])[0] if ports else cls.network()["gateway"]


class Ipv6Test(Ipv6Checks, HostsTest):
    """Reach a guest on a SLAAC subnet by address and by name, replace its NIC, and do so again."""

    @decorators.idempotent_id("129f286e-6ed9-4bd2-a48f-a9c902ea86c2")
    @proves("ipv6")
    @needs("hosts", "ipv6")
    def test_slaac_and_link_local_addresses_follow(self) -> None:
        far = self.start_guest(
            self.for_test.network(router=self.router(), ipv6_mode="slaac"), self.peer_host()
        )
        self.check_slaac_follows(self.start_guest(self.network()), self.peer(), far)

    @decorators.idempotent_id("9f624a46-b3d3-46e6-9490-963046d24d23")
    @proves("ipv6")
    @needs("hosts", "ipv6", "dns-integration")
    def test_aaaa_and_ptr_records_follow(self) -> None:
        self.check_records_follow()


class MetalIpv6Test(Ipv6Checks, MetalTest):
    """The same for a bare-metal port."""

    @decorators.idempotent_id("7dbd7c58-b1cf-419e-b827-3485faee0d60")
    @proves("ipv6")
    @needs("provider-bridge", "ipv6")
    def test_slaac_and_link_local_addresses_follow(self) -> None:
        peer = self.peer()
        self.check_slaac_follows(self.start_guest(self.network()), peer)

    @decorators.idempotent_id("9668a524-0f11-4c72-a344-8cd3d6aadf4d")
    @proves("ipv6")
    @needs("provider-bridge", "ipv6", "dns-integration")
    def test_aaaa_and_ptr_records_follow(self) -> None:
        self.check_records_follow()
