"""DHCP on the wire. The old NIC holds a lease, and vanishes without releasing it."""

from typing import Any

from tempest import config
from tempest.lib import decorators

from hil import wire
from hil.model import Mac
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest
from mac_update_tempest.tests.scenario.checks import link_local
from mac_update_tempest.tests.scenario.dataplane import SILENCE, shared
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

# As systemd-networkd sends it: derived from the machine, and not from its NIC.
MACHINE_CLIENT_ID = "ff0000000100020000ab110102030405060708"


class DhcpChecks(HostsTest):
    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network(ipv6_mode=None if cls.lacks("ipv6") else "dhcpv6-stateful")

    def start_client(self, **options: Any) -> NamespaceGuest:
        """Start a guest without anti-spoofing, which would hide an offer to the old MAC."""
        if self.has_extension("port-security"):
            options.update(port_security_enabled=False, security_groups=[])
        return self.start_guest(self.network(), **options)

    def check_lease_moves(self, client_id: str | None) -> None:
        guest = self.start_client(client_id=client_id)
        old = self.replace_nic(guest)

        guest.set_mac(old)
        self.assertIsNone(guest.lease(SILENCE), f"the old MAC {old} still gets a lease")
        guest.set_mac(guest.mac)
        self.assertEqual(guest.address, guest.lease(10), "the control: the new MAC asks again")

    def check_bystander_keeps_its_lease(self) -> None:
        bystander = self.start_client(host=self.peer_host(), client_id="ff00000002")
        guest = self.start_client()
        self.replace_nic(guest)

        self.assertEqual(bystander.address, bystander.lease(10), "a bystander lost its lease")
        self.assert_reaches(guest, bystander.address, "after the update")

    def check_stateful_address_moves(self) -> None:
        guest = self.start_client()
        address = guest.address6
        self.assertEqual(address, self.lease6(guest), "the DHCPv6 lease before the update")
        old = self.replace_nic(guest)

        # The old MAC asks first. Later the address would be refused merely for being leased.
        guest.restart_link(old)
        self.assertIsNone(
            self._lease6(guest, old, SILENCE), f"the old MAC {old} still gets a lease"
        )
        guest.restart_link(guest.mac)
        self.assertEqual(address, self.lease6(guest), "the DHCPv6 lease of the new MAC")

    def lease6(self, guest: NamespaceGuest) -> str | None:
        return self._lease6(guest, guest.mac, CONF.mac_update.dataplane_timeout)

    def _lease6(self, guest: NamespaceGuest, mac: Mac, timeout: float) -> str | None:
        self.assert_soon(
            lambda: link_local(mac) in guest.nic(mac).addresses,
            f"{guest} has no link-local address",
        )
        return wire.lease_dhcp6(guest.shell, guest.wire, mac, timeout)


class DhcpTest(DhcpChecks, HostsTest):
    """Lease an address on a VM's port, replace the NIC, and ask from the new and the old MAC."""

    @decorators.idempotent_id("1402b4b0-7b68-48ee-8d96-1ed3983832f8")
    @proves("dhcp")
    @needs("hosts")
    def test_lease_moves_to_another_client_id(self) -> None:
        self.check_lease_moves(client_id=None)

    @decorators.idempotent_id("0439d6b0-2aa5-4808-ba75-b7448a84f87d")
    @proves("dhcp")
    @needs("hosts")
    def test_lease_moves_with_the_same_client_id(self) -> None:
        self.check_lease_moves(MACHINE_CLIENT_ID)

    @decorators.idempotent_id("d80d4d52-a1f4-48f3-bc20-de0ce90799b5")
    @proves("dhcp")
    @needs("hosts")
    def test_bystander_keeps_its_lease(self) -> None:
        self.check_bystander_keeps_its_lease()

    @decorators.idempotent_id("d40db24a-a3a2-4eb9-b3aa-eeed4bb1c3b3")
    @proves("dhcp", "ipv6")
    @needs("hosts", "ipv6")
    def test_stateful_ipv6_lease_moves(self) -> None:
        self.check_stateful_address_moves()


class MetalDhcpTest(DhcpChecks, MetalTest):
    """The same from the physical network, on a bare-metal port."""

    @decorators.idempotent_id("18f2cf8a-d09b-41ba-8151-104024c3cfe6")
    @proves("dhcp")
    @needs("provider-bridge")
    def test_lease_moves_to_another_client_id(self) -> None:
        self.check_lease_moves(client_id=None)

    @decorators.idempotent_id("c8113ee4-cb5a-4f8a-84d6-25312093fbbc")
    @proves("dhcp")
    @needs("provider-bridge")
    def test_lease_moves_with_the_same_client_id(self) -> None:
        self.check_lease_moves(MACHINE_CLIENT_ID)

    @decorators.idempotent_id("01ab00b6-7117-420c-859d-8549d447d956")
    @proves("dhcp")
    @needs("provider-bridge")
    def test_bystander_keeps_its_lease(self) -> None:
        self.check_bystander_keeps_its_lease()

    @decorators.idempotent_id("b6182fcc-f691-41a6-b85b-355b5ce5bbe8")
    @proves("dhcp", "ipv6")
    @needs("provider-bridge", "ipv6")
    def test_stateful_ipv6_lease_moves(self) -> None:
        self.check_stateful_address_moves()
