"""What the Open vSwitch and L3 agents program. A ping can pass without it, by flooding."""

from typing import ClassVar

from tempest.lib import decorators

from hil import snapshot
from hil.model import Mac
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend import flows
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.hosts import Host
from mac_update_tempest.tests.scenario.backend.namespaces import MetalGuest, NamespaceGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE
from mac_update_tempest.tests.scenario.dataplane import shared
from mac_update_tempest.tests.tempest_internals import Json

# From neutron_lib.plugins.ml2.ovs_constants.
FIREWALL_EGRESS_TABLE = 71
UNICAST_TO_TUNNEL_TABLE, ARP_RESPONDER_TABLE = 20, 21


def _why_no_ovs(test: type[HostsTest]) -> str | None:
    return test.lacks("hosts") if test.backend() in ("ovs", "ovs-dvr") else "the backend is not OVS"


def _why_no_l2pop(test: type[HostsTest]) -> str | None:
    if len(test.switches()) < 2:
        return "the hosts file names only one host with an agent"
    if not all(settings.get("l2_population") for _, settings in test.switches()):
        return "the agents do not have l2_population on"
    return None


def _why_no_dvr(test: type[HostsTest]) -> str | None:
    return test.lacks("hosts") if test.backend() == "ovs-dvr" else "the backend is not OVS with DVR"


class OvsTest(HostsTest):
    features: ClassVar[Features] = {
        "ovs": Feature(_why_no_ovs),
        "l2pop": Feature(_why_no_l2pop, needs=("ovs",)),
        "distributed-routers": Feature(_why_no_dvr),
    }

    def check_flows_move(
        self, guest: NamespaceGuest, host: Host, bridge: str, required: set[int]
    ) -> None:
        def tables(*macs: str) -> list[list[int]]:
            dumped = flows.dump(host, bridge)
            return [sorted(set(flows.tables_naming(dumped, mac))) for mac in macs]

        def complete(reading: list[list[int]]) -> bool:
            return required <= set(reading[0])

        (before,) = self.eventually(lambda: tables(guest.mac), complete)
        self.assertTrue(
            complete([before]), f"{BEFORE}, {guest.mac} is in tables {before}, not in {required}"
        )
        old = self.replace_nic(guest)
        self.assert_becomes(
            [before, []],
            lambda: tables(guest.mac, old),
            f"the tables of {bridge} on {host.name} that name the new MAC, and the old",
        )


class OvsFlowTest(OvsTest):
    """Note which tables name a guest's MAC, replace its NIC, and look for both MACs again."""

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network()

    @decorators.idempotent_id("f5a7653c-c962-4e99-bbd7-ed641cd724bf")
    @proves("security-groups")
    @needs("ovs", "firewall")
    def test_firewall_flows_move_to_the_new_mac(self) -> None:
        """The firewall has flows for the new MAC where it had them for the old, and none left."""
        guest = self.start_guest(self.network())
        bridge = guest.host.integration_bridge
        self.check_flows_move(guest, guest.host, bridge, {FIREWALL_EGRESS_TABLE})

    @decorators.idempotent_id("b8cb84cf-8b33-4ba0-8c08-bc314b1a0eb1")
    @decorators.attr(type="multinode")
    @proves("l2pop")
    @needs("l2pop")
    def test_forwarding_entries_move_on_another_host(self) -> None:
        """Another host's tunnel and ARP responder flows move to the new MAC, and traffic passes."""
        host, settings = self.switches()[0]
        peer = self.start_guest(self.network(), host)
        # With its last port a host leaves the network, and all its entries go at once.
        self.start_guest(self.network())
        guest = self.start_guest(self.network())
        required = {UNICAST_TO_TUNNEL_TABLE}
        if settings.get("arp_responder_enabled"):
            required.add(ARP_RESPONDER_TABLE)
        self.assert_reaches(peer, guest.address, BEFORE)

        self.check_flows_move(guest, host, host.tunnel_bridge, required)
        peer.forget_neighbours()
        self.assert_reaches(peer, guest.address, AFTER)


class DvrTest(OvsTest):
    """Route between two subnets, change a MAC on one, and read the router on each host."""

    @classmethod
    @shared
    def router(cls) -> Json:
        return cls.for_class.router(distributed=True)

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network(router=cls.router())

    @classmethod
    @shared
    def far_guests(cls) -> list[NamespaceGuest]:
        """Guests that keep an instance of the router on each host while the port is unbound."""
        network = cls.new_network(router=cls.router())
        hosts = {host.name: host for host in (cls.peer_host(), cls.home())}
        return [cls.start_peer(network, host) for host in hosts.values()]

    def check_entries(self, port: Json, when: str) -> None:
        hosts = [far.host for far in self.far_guests()]
        show = ("ip", "-n", f"qrouter-{self.router()['id']}", "neigh", "show")

        def entry(host: Host) -> list[str]:
            # The status is 255 until the agent has made the namespace.
            said = host.run(*show, snapshot.addresses_of(port)[0], accept=(0, 255))
            return said.partition("lladdr")[2].split()

        self.assert_becomes(
            {host.name: [snapshot.mac_of(port), "PERMANENT"] for host in hosts},
            lambda: {host.name: entry(host) for host in hosts},
            f"the router's ARP entries {when}",
        )

    def check_routed(self, guest: NamespaceGuest, when: str) -> None:
        self.check_entries(guest.port, when)
        for far in self.far_guests():
            self.assert_reaches(far, guest.address, when)

    @decorators.idempotent_id("97322db4-1c2e-4b21-bd3b-004193f52986")
    @decorators.attr(type="multinode")
    @proves("dvr")
    @needs("distributed-routers")
    def test_arp_entries_of_a_vm_move(self) -> None:
        """Each host's router has the new MAC, and routes to it."""
        self.far_guests()
        guest = self.start_guest(self.network())
        self.check_routed(guest, BEFORE)
        self.replace_nic(guest)
        self.check_routed(guest, AFTER)

    @decorators.idempotent_id("189d1a05-d02d-4dec-8ae7-c701ddd85586")
    @decorators.attr(type="multinode")
    @proves("dvr")
    @needs("distributed-routers")
    def test_arp_entries_of_a_server_move(self) -> None:
        """The update alone moves the entries of a bare-metal port, which is never bound again."""
        self.far_guests()
        # Routers learn of a bare-metal port when it is given its host, not when it is created.
        port = self.for_test.port(
            self.network(), **{**MetalGuest.port_attributes, snapshot.HOST: ""}
        )
        self.os_admin.ports_client.update_port(port["id"], **MetalGuest.port_attributes)
        self.check_entries(port, BEFORE)
        preparation.note_mac_update()
        updated = self.os_admin.ports_client.update_port(port["id"], mac_address=Mac.random())
        self.check_entries(updated["port"], AFTER)
