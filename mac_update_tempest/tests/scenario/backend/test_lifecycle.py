"""What comes after the first change: another, a change back, and the old MAC's next owner."""

from tempest.lib import decorators

from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import PeerTest
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE


class LifecycleTest(PeerTest):
    """Replace a guest's NIC, do something more, and see which MACs get through to a peer."""

    def check_only_present_mac_works(self, guest: NamespaceGuest, former: str, when: str) -> None:
        peer = self.peer()
        peer.forget_neighbours()
        self.assert_reaches(peer, guest.address, when)
        self.assertFalse(
            guest.delivers(peer, former, guest.address), f"{when}, frames from {former} pass"
        )
        self.assert_soon(
            lambda: guest.delivers(peer, guest.mac, guest.address),
            f"{when}, the control failed: frames from {guest.mac} do not arrive",
        )

    @decorators.idempotent_id("c7a62ac9-835e-447d-adfc-5f79bba796b7")
    @proves("dhcp", "security-groups")
    @needs("firewall")
    def test_second_change_and_change_back(self) -> None:
        """A third MAC, and then the first again, gets the lease and the traffic."""
        guest = self.start_guest(self.network())
        first = self.replace_nic(guest)
        second = self.replace_nic(guest)
        self.check_only_present_mac_works(guest, second, "after the second update")
        third = self.replace_nic(guest, mac_address=first)
        self.check_only_present_mac_works(guest, third, "after the change back")

    @decorators.idempotent_id("e41828c2-1d2c-4889-9678-e882b859f527")
    @proves("dhcp", "update")
    @needs("hosts")
    def test_another_port_takes_the_old_mac(self) -> None:
        """The old NIC, on another port of the network, gets that port's address and traffic."""
        peer, guest = self.peer(), self.start_guest(self.network())
        self.assert_reaches(peer, guest.address, BEFORE)
        old = self.replace_nic(guest)
        heir = self.start_guest(self.network(), self.peer_host(), mac_address=old)

        peer.forget_neighbours()
        for source, target in ((peer, heir), (peer, guest), (heir, guest)):
            self.assert_reaches(source, target.address, "once the old MAC is on another port")

    @decorators.idempotent_id("e87a8f26-1581-491a-a66a-828dc8cc34bd")
    @proves("dhcp", "security-groups")
    @needs("firewall")
    def test_old_mac_stays_gone_when_the_port_is_wired_again(self) -> None:
        """Disabling and enabling the port, which has the backend wire it anew, changes nothing."""
        peer, guest = self.peer(), self.start_guest(self.network())
        old = self.replace_nic(guest)
        self.assert_reaches(peer, guest.address, AFTER)
        guest.update_port(admin_state_up=False)
        self.assert_soon(lambda: not peer.pings(guest.address), "the disabled port still answers")
        guest.update_port(admin_state_up=True)

        self.check_only_present_mac_works(guest, old, "once the port is enabled again")
        self.assert_becomes(guest.address, guest.lease, "the lease of the enabled port")
