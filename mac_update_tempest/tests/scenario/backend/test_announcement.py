"""Whether the cloud tells a silent guest's peers of the new MAC, and what it costs them if not."""

from tempest.lib import decorators

from hil.clock import CLOCK
from hil.wire import WireObserver
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.backend.namespaces import NIC, VirtualGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE

# An announcement that comes later than this after the lease has not spared the peers an outage.
GRACE = 5


class AnnouncementChecks:
    def check_cloud_announces(self, kind=None):
        network = self.new_network()
        guest = self.start_guest(network, kind=kind)
        # On the guest's host, where no ARP responder stands between the two.
        peer = self.start_guest(network, guest.host, kind=kind)
        observer = WireObserver(peer.shell, peer.wire)
        self.addCleanup(observer.close)
        observer.start()
        self.assert_reaches(peer, guest.address, BEFORE)

        def announcements():
            return [
                event
                for event in observer.events()
                if event.kind.startswith("arp-")
                and (event.mac, event.address, event.target) == (guest.mac, *[guest.address] * 2)
            ]

        self.replace_nic(guest)
        leased = CLOCK.monotonic()
        self.assert_reaches(peer, guest.address, AFTER)
        outage = round(CLOCK.monotonic() - leased, 1)
        from_cloud = CLOCK.settle(announcements, bool, GRACE - outage)

        guest.attempt("arping", "-U", "-c", "1", "-w", "1", "-I", NIC, guest.address)
        self.assert_soon(
            lambda: len(announcements()) > len(from_cloud),
            "the control failed: the peer does not see the guest's own gratuitous ARP",
        )
        self.attach("announcement", {"from_cloud": len(from_cloud), "peer_cut_off_s": outage})
        self.attach("capture.pcap", observer.pcap())
        if not from_cloud:
            self.deviates(
                "no-gratuitous-arp",
                f"The cloud did not announce {guest.mac}, and a peer was cut off for {outage} s "
                "after the new lease.",
            )


class AnnouncementTest(AnnouncementChecks, HostsTest):
    """Fill a peer's ARP cache, replace a silent guest's NIC, and watch the peer's link."""

    @decorators.idempotent_id("fd4d8098-9317-43ad-9dad-3b68a0ffc954")
    @decorators.attr(type="slow")
    @proves("gratuitous-arp")
    @needs("hosts")
    def test_new_mac_is_announced_on_a_project_network(self):
        self.check_cloud_announces()


class ProviderAnnouncementTest(AnnouncementChecks, MetalTest):
    """The same on a provider network."""

    @decorators.idempotent_id("5f23dcdd-578a-4962-a05e-23a15c89fec1")
    @decorators.attr(type="slow")
    @proves("gratuitous-arp")
    @needs("provider-bridge")
    def test_new_mac_of_a_vm_is_announced(self):
        self.check_cloud_announces(VirtualGuest)

    @decorators.idempotent_id("17bed034-5dd8-4b02-a3fa-c53a5c126ea0")
    @decorators.attr(type="slow")
    @proves("gratuitous-arp")
    @needs("provider-bridge")
    def test_new_mac_of_a_server_is_announced(self):
        self.check_cloud_announces()
