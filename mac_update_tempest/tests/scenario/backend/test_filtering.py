"""Security groups and allowed address pairs on the wire. Neither filters a bare-metal port."""

from tempest.lib import decorators, exceptions

from hil import snapshot
from hil.model import Mac
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import PeerTest
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest
from mac_update_tempest.tests.scenario.checks import (
    AFTER,
    BEFORE,
    SSH_PORT,
    TrafficChecks,
    default_pair,
)
from mac_update_tempest.tests.scenario.dataplane import SILENCE
from mac_update_tempest.tests.tempest_internals import Json

# OVN takes no other MAC in a pair than the port's own, or one of VRRP's.
VRRP_MAC = "00:00:5e:00:01:2a"


class FilteringTest(TrafficChecks, PeerTest):
    def assert_delivers(self, guest: NamespaceGuest, mac: str, address: str, when: str) -> None:
        self.assert_soon(
            lambda: guest.delivers(self.peer(), mac, address),
            f"{when}, frames from {mac} and {address} do not arrive",
        )


class SecurityGroupTest(FilteringTest):
    """See what passes and what does not, replace the NIC, and see the same again."""

    @decorators.idempotent_id("41a536da-f255-4026-88b1-bf84bf2ddfd9")
    @proves("security-groups")
    @needs("firewall")
    def test_rules_and_remote_groups_apply_to_the_new_mac(self) -> None:
        friend = self.peer()
        picky = self.picky_group(friend)
        guest = self.start_guest(self.network(), **picky)
        # It lets in only the guest's group, so the guest's membership must survive too.
        members_only = self.for_test.security_group(
            {"remote_group_id": picky["security_groups"][0]}
        )
        stranger = self.start_guest(
            self.network(), self.peer_host(), security_groups=[members_only]
        )

        self.check_both_directions(guest, friend, stranger, BEFORE)
        self.replace_nic(guest)
        self.check_both_directions(guest, friend, stranger, AFTER)

    def check_both_directions(
        self, guest: NamespaceGuest, friend: NamespaceGuest, stranger: NamespaceGuest, when: str
    ) -> None:
        self.check_rules_hold(guest, friend, stranger, when)
        self.assert_reaches(guest, stranger.address, when)
        self.assertFalse(
            friend.connects(guest.address, SSH_PORT + 1, wait=SILENCE),
            f"{when}, {guest} gets TCP on a port that its security group does not open",
        )

    @decorators.idempotent_id("62a1c02a-74d4-4a49-8f4e-aa5dbcd482c1")
    @decorators.attr(type="negative")
    @proves("security-groups")
    @needs("firewall")
    def test_old_mac_and_foreign_addresses_are_dropped(self) -> None:
        peer, guest = self.peer(), self.start_guest(self.network())
        self.assert_delivers(guest, guest.mac, guest.address, BEFORE)
        old = self.replace_nic(guest)
        foreign = self.network()["spare_address"]
        guest.add_address(foreign)

        self.assert_delivers(guest, guest.mac, guest.address, AFTER)
        self.assertFalse(
            guest.delivers(peer, old, guest.address), f"frames from the old MAC {old} still pass"
        )
        self.assertFalse(
            guest.delivers(peer, guest.mac, foreign), f"the new MAC may send as {foreign}"
        )
        self.assert_delivers(guest, guest.mac, guest.address, "as a control after the spoofing")


class AddressPairTest(FilteringTest):
    """Send from a pair's address, replace the NIC, and send again from the new and the old MAC."""

    @decorators.idempotent_id("e872acdc-ce4c-4dbf-b2f3-7f6cb4623ffe")
    @proves("address-pairs")
    @needs("firewall", "allowed-address-pairs")
    def test_pair_with_the_default_mac_follows(self) -> None:
        peer, address = self.peer(), self.network()["spare_address"]
        guest = self.start_guest(self.network(), **default_pair(self.network()))
        self.check_pair_answers(guest, peer, BEFORE)
        old = self.update_mac(guest)
        self.plug_despite_stale_pair(guest, old)
        guest.add_address(address)
        self.assert_delivers(guest, guest.mac, guest.address, AFTER)

        if snapshot.pairs_of(guest.port) == {(address, old)}:
            self.assert_delivers(guest, old, address, "with the pair left on the old MAC")
            self.assertFalse(
                guest.delivers(peer, guest.mac, address), "a stale pair is not applied"
            )
            self.assertFalse(
                guest.delivers(peer, old, guest.address),
                f"the stale pair lets the old MAC {old} send as {guest.address} too",
            )
            self.deviates_and_goes_on(
                "pair-keeps-old-mac",
                f"{address} is blocked from the new MAC {guest.mac}, and open to the old {old}.",
            )
            guest.update_port(**default_pair(self.network()))
        self.check_pair_moved(guest, old)

    @decorators.idempotent_id("e2c4a187-92a6-47b8-94b3-b08741277f4c")
    @proves("address-pairs")
    @needs("firewall", "allowed-address-pairs")
    def test_pair_sent_with_the_update_follows(self) -> None:
        guest = self.start_guest(self.network(), **default_pair(self.network()))
        old = guest.mac
        self.check_pair_sent_along_follows(guest, self.peer())
        self.check_pair_moved(guest, old)

    @decorators.idempotent_id("3dff572d-4cbb-45ac-b5be-487ee19691bc")
    @proves("address-pairs")
    @needs("firewall", "allowed-address-pairs")
    def test_pair_sent_after_the_update_follows(self) -> None:
        guest = self.start_guest(self.network(), **default_pair(self.network()))
        self.check_pair_answers(guest, self.peer(), BEFORE)
        old = self.update_mac(guest)
        guest.update_port(**default_pair(self.network()))
        guest.plug()
        self.check_pair_moved(guest, old)

    @decorators.idempotent_id("beebb978-62c5-4318-ab84-5dcafe107537")
    @proves("address-pairs")
    @needs("firewall", "allowed-address-pairs")
    def test_pair_with_a_mac_of_its_own_stays(self) -> None:
        address = self.network()["spare_address"]
        pairs: Json = {snapshot.PAIRS: [{"ip_address": address, "mac_address": VRRP_MAC}]}
        guest = self.start_guest(self.network(), **pairs)
        guest.add_address(address)
        self.assert_delivers(guest, VRRP_MAC, address, BEFORE)
        self.replace_nic(guest)
        guest.add_address(address)

        self.assertEqual({(address, VRRP_MAC)}, snapshot.pairs_of(guest.port))
        self.assert_delivers(guest, VRRP_MAC, address, AFTER)

    def plug_despite_stale_pair(self, guest: NamespaceGuest, old: Mac) -> None:
        try:
            guest.plug()
        except exceptions.BadRequest as refusal:
            if refusal.resp_body.get("type") != "InvalidVirtualMACAddress":
                raise
            stale = {(self.network()["spare_address"], old)}
            self.assertEqual(stale, snapshot.pairs_of(guest.read_port()))
            self.deviates_and_goes_on(
                "pair-blocks-rebind",
                f"The port cannot be bound again, because its pair still has the old MAC {old}.",
            )
            # The refused request has left its host behind.
            guest.update_port(**{snapshot.HOST: ""}, **default_pair(self.network()))
            guest.plug()

    def check_pair_moved(self, guest: NamespaceGuest, old: Mac) -> None:
        self.check_pair_answers(guest, self.peer(), AFTER)
        address = self.network()["spare_address"]
        self.assertFalse(
            guest.delivers(self.peer(), old, address),
            f"the old MAC {old} may still send as {address}",
        )
        self.assert_delivers(guest, guest.mac, address, "as a control after the spoofing")
