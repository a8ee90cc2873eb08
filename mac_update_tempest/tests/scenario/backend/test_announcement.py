"""Whether the cloud tells a silent guest's peers of the new MAC, and what it costs them if not."""

from tempest.lib import decorators

from hil.clock import CLOCK
from hil.model import WireEvent
from hil.wire import WireObserver
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.backend.namespaces import NIC, NamespaceGuest, VirtualGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE

# An announcement that comes later than this after the lease has not spared the peers an outage.
GRACE = 5
# A peer's entry is made to last 3 s at most, and Linux takes 4 s more to find that it is dead.
# The rest is for a busy host.
_RECOVERY_LIMIT = 20


class AnnouncementChecks(HostsTest):
    def check_cloud_announces(self, kind: type[NamespaceGuest] | None = None) -> None:
        network = self.new_network()
        guest = self.start_guest(network, kind=kind)
        # On the guest's host, where no ARP responder stands between the two.
        peer = self.start_guest(network, guest.host, kind=kind)
        observer = WireObserver(peer.shell, peer.wire)
        self.addCleanup(observer.close)
        observer.start()
        self.assert_reaches(peer, guest.address, BEFORE)

        def announcements(mac: str) -> list[WireEvent]:
            return [
                event
                for event in observer.events()
                if event.kind.startswith("arp-")
                and (event.mac, event.address, event.target) == (mac, guest.address, guest.address)
            ]

        old = self.replace_nic(guest)
        leased, of_old = CLOCK.monotonic(), len(announcements(old))
        self.assert_reaches(peer, guest.address, AFTER)
        outage = round(CLOCK.monotonic() - leased, 1)
        from_cloud = CLOCK.settle(lambda: announcements(guest.mac), bool, GRACE - outage)

        self._check_workaround(guest, peer, old)
        self.assert_soon(
            lambda: len(announcements(guest.mac)) > len(from_cloud),
            "the control failed: the peer does not see the guest's own gratuitous ARP",
        )
        self.attach("announcement", {"from_cloud": len(from_cloud), "peer_cut_off_s": outage})
        self.attach("capture.pcap", observer.pcap())
        self.assertEqual(of_old, len(announcements(old)), f"the cloud still announces {old}")
        if from_cloud:
            return
        seen = (
            f"The cloud did not announce {guest.mac}, and a peer was cut off for {outage} s "
            "after the new lease."
        )
        provider = network["provider:network_type"] in ("flat", "vlan")
        if self.backend() == "ovn" and provider and isinstance(guest, VirtualGuest):
            self.fail(f"{seen} Stock OVN does announce a VM's port on a provider network.")
        self.deviates("no-gratuitous-arp", seen)

    def _check_workaround(self, guest: NamespaceGuest, peer: NamespaceGuest, old: str) -> None:
        """The guest's own announcement puts right a peer that still has the old MAC."""
        # A stale entry does not expire while it is unused, so only an announcement changes it.
        peer.set_neighbour(guest.address, old, "stale")
        guest.attempt("arping", "-U", "-c", "1", "-w", "1", "-I", NIC, guest.address)
        self.assert_becomes(
            guest.mac, lambda: peer.neighbour(guest.address), "the peer's entry after arping -U"
        )
        self.assert_reaches(peer, guest.address, "after the guest's own announcement")


class AnnouncementTest(AnnouncementChecks, HostsTest):
    """Fill a peer's ARP cache, replace a silent guest's NIC, and watch the peer's link."""

    @decorators.idempotent_id("fd4d8098-9317-43ad-9dad-3b68a0ffc954")
    @proves("gratuitous-arp")
    @needs("hosts")
    def test_new_mac_is_announced_on_a_project_network(self) -> None:
        self.check_cloud_announces()

    @decorators.idempotent_id("c3f81de8-9de4-441e-84ea-b5640365d7cd")
    @proves("update")
    @needs("hosts")
    def test_peer_is_cut_off_no_longer_than_its_cache_lasts(self) -> None:
        """With or without an announcement, a peer whose ARP entry has expired gets through."""
        network = self.new_network()
        guest = self.start_guest(network)
        peer = self.start_guest(network, guest.host)
        peer.set_sysctl(f"ipv4/neigh/{NIC}/base_reachable_time_ms", 2000)
        peer.set_sysctl(f"ipv4/neigh/{NIC}/delay_first_probe_time", 1)
        self.assert_reaches(peer, guest.address, BEFORE)
        self.replace_nic(guest)

        self.assertTrue(
            CLOCK.settle(lambda: peer.pings(guest.address), bool, _RECOVERY_LIMIT),
            f"{_RECOVERY_LIMIT} s after the new lease, {peer} still cannot ping {guest}",
        )


class ProviderAnnouncementTest(AnnouncementChecks, MetalTest):
    """The same on a provider network."""

    @decorators.idempotent_id("5f23dcdd-578a-4962-a05e-23a15c89fec1")
    @decorators.attr(type="slow")
    @proves("gratuitous-arp")
    @needs("provider-bridge")
    def test_new_mac_of_a_vm_is_announced(self) -> None:
        self.check_cloud_announces(VirtualGuest)

    @decorators.idempotent_id("17bed034-5dd8-4b02-a3fa-c53a5c126ea0")
    @decorators.attr(type="slow")
    @proves("gratuitous-arp")
    @needs("provider-bridge")
    def test_new_mac_of_a_server_is_announced(self) -> None:
        self.check_cloud_announces()
