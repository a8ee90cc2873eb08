"""What the Open vSwitch and L3 agents program. A ping can pass without it, by flooding."""

from collections.abc import Callable
from typing import ClassVar

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from hil import snapshot
from hil.model import Mac
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend import flows
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.cost import CostChecks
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


def _entry_for(port: Json) -> list[str]:
    return [snapshot.mac_of(port), "PERMANENT"]


class OvsTest(HostsTest):
    features: ClassVar[Features] = {
        "ovs": Feature(_why_no_ovs),
        "l2pop": Feature(_why_no_l2pop, needs=("ovs",)),
        "distributed-routers": Feature(_why_no_dvr),
    }

    def tables(self, host: Host, bridge: str, *macs: str) -> list[list[int]]:
        """For each MAC, the tables of the bridge that name it."""
        dumped = flows.dump(host, bridge)
        return [sorted(set(flows.tables_naming(dumped, mac))) for mac in macs]

    def wait_for_flows(self, mac: str, host: Host, bridge: str, required: set[int]) -> list[int]:
        """The tables that name the MAC, once the required ones do."""
        (found,) = self.eventually(
            lambda: self.tables(host, bridge, mac), lambda reading: required <= set(reading[0])
        )
        self.assertLessEqual(required, set(found), f"the tables of {bridge} that name {mac}")
        return found

    def check_flows_move(
        self, guest: NamespaceGuest, host: Host, bridge: str, required: set[int]
    ) -> None:
        before = self.wait_for_flows(guest.mac, host, bridge, required)
        old = self.replace_nic(guest)
        self.assert_becomes(
            [before, []],
            lambda: self.tables(host, bridge, guest.mac, old),
            f"the tables of {bridge} on {host.name} that name the new MAC, and the old",
        )


class OvsFlowTest(OvsTest):
    """Note which tables name a guest's MAC, replace its NIC, and look for both MACs again."""

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network()

    @classmethod
    @shared
    def far_peer(cls) -> NamespaceGuest:
        """A guest on another host than the one under test."""
        # With its last port a host leaves the network, and all its entries go at once.
        cls.start_peer(cls.network(), cls.home())
        return cls.start_peer(cls.network())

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
        peer, guest = self.far_peer(), self.start_guest(self.network())
        self.assert_reaches(peer, guest.address, BEFORE)

        self.check_flows_move(guest, peer.host, peer.host.tunnel_bridge, self.l2pop_tables())
        peer.forget_neighbours()
        self.assert_reaches(peer, guest.address, AFTER)

    @decorators.idempotent_id("f6e560d7-f12c-462a-aafe-e509ad788920")
    @decorators.attr(type="multinode")
    @proves("l2pop")
    @needs("l2pop")
    def test_entries_go_though_the_old_nic_was_never_reported_down(self) -> None:
        """The port is unbound and updated while it is up, so only the driver knows the old MAC."""
        guest = self.start_guest(self.network())
        old = self.replace_live_nic(guest, lambda: guest.update_port(**{snapshot.HOST: ""}))
        self.plug_and_check(guest)
        self.assertEqual([], self.far_tables(old), f"the tables that still name {old}")

    @decorators.idempotent_id("2a594390-41fc-4cfa-a3f7-fccdb3940af4")
    @decorators.attr(type="multinode")
    @proves("l2pop")
    @needs("l2pop")
    def test_entries_of_a_port_whose_binding_failed_follow_its_mac(self) -> None:
        """The port is never unbound, so no change of host removes the old MAC's entries."""
        guest = self.start_guest(self.network())
        # By default no other role may set a profile.
        service = self.get_client_manager(roles=["service"]).ports_client

        def set_profile(profile: Json) -> None:
            service.update_port(guest.port["id"], **{snapshot.PROFILE: profile})

        def fail_binding() -> None:
            # No driver knows this provider. A dead agent has the same effect, but on every port.
            set_profile({"allocation": {data_utils.rand_uuid(): data_utils.rand_uuid()}})
            self.assertEqual("binding_failed", guest.read_port()[snapshot.VIF_TYPE])

        old = self.replace_live_nic(guest, fail_binding)
        set_profile({})
        self.plug_and_check(guest)

        if (left := self.far_tables(old)) == [UNICAST_TO_TUNNEL_TABLE]:
            # The workaround: the old MAC comes up once more, and then leaves in good order.
            for mac in (old, guest.mac):
                self.replace_nic(guest, mac_address=mac)
            self.assert_becomes([], lambda: self.far_tables(old), "the old MAC's tables")
            self.deviates("l2pop-keeps-old-mac", f"{self.peer_host().name} still forwarded {old}.")
        self.assertEqual([], left, f"the tables that still name {old}")

    def replace_live_nic(self, guest: NamespaceGuest, release: Callable[[], None]) -> Mac:
        """Update the port while its NIC is still up, and then remove that. Returns the old MAC."""
        self.wait_for_entries(guest)
        old = self.update_mac(guest, lambda _: release())
        guest.uncable()
        # Once a later port's entries have arrived, both agents have dealt with all before it.
        self.wait_for_entries(self.start_guest(self.network()))
        return old

    def plug_and_check(self, guest: NamespaceGuest) -> None:
        guest.plug()
        self.wait_for_entries(guest)
        self.far_peer().forget_neighbours()
        self.assert_reaches(self.far_peer(), guest.address, AFTER)

    def wait_for_entries(self, guest: NamespaceGuest) -> None:
        host = self.far_peer().host
        self.wait_for_flows(guest.mac, host, host.tunnel_bridge, self.l2pop_tables())

    def far_tables(self, mac: str) -> list[int]:
        return self.tables(self.peer_host(), self.peer_host().tunnel_bridge, mac)[0]

    def l2pop_tables(self) -> set[int]:
        _, settings = self.switches()[0]
        if settings.get("arp_responder_enabled"):
            return {UNICAST_TO_TUNNEL_TABLE, ARP_RESPONDER_TABLE}
        return {UNICAST_TO_TUNNEL_TABLE}


class DvrTest(CostChecks, OvsTest):
    """Join two subnets with two routers, change a MAC on one, and read both on each host."""

    @classmethod
    @shared
    def routers(cls) -> list[Json]:
        return [cls.for_class.router(distributed=True) for _ in range(2)]

    @classmethod
    def routed_network(cls) -> Json:
        """A network whose gateway is the first router, and on which the second has a port."""
        gateway, second = cls.routers()
        network, client = cls.new_network(router=gateway), cls.os_admin.routers_client
        interface = {"port_id": cls.for_class.port(network)["id"]}
        client.add_router_interface(second["id"], **interface)
        cls.for_class.remove_later(client.remove_router_interface, second["id"], **interface)
        return network

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.routed_network()

    @classmethod
    @shared
    def far_guests(cls) -> list[NamespaceGuest]:
        """Guests that keep an instance of each router on each host while the port is unbound."""
        network = cls.routed_network()
        hosts = {host.name: host for host in (cls.peer_host(), cls.home())}
        return [cls.start_peer(network, host) for host in hosts.values()]

    def entries(self, port: Json) -> dict[str, list[str]]:
        """The MAC and the state that each router has for the port's address, on each host."""
        address = snapshot.addresses_of(port)[0]

        def entry(host: Host, router: Json) -> list[str]:
            show = ("ip", "-n", f"qrouter-{router['id']}", "neigh", "show", address)
            # The status is 255 until the agent has made the namespace.
            return host.run(*show, accept=(0, 255)).partition("lladdr")[2].split()

        return {
            f"router {router['id']} on {far.host.name}": entry(far.host, router)
            for router in self.routers()
            for far in self.far_guests()
        }

    def check_entries(self, port: Json, when: str) -> None:
        expected = dict.fromkeys(self.entries(port), _entry_for(port))
        self.assert_becomes(expected, lambda: self.entries(port), f"the ARP entries {when}")

    def check_routed(self, guest: NamespaceGuest, when: str) -> None:
        self.check_entries(guest.port, when)
        for far in self.far_guests():
            self.assert_reaches(far, guest.address, when)

    @decorators.idempotent_id("97322db4-1c2e-4b21-bd3b-004193f52986")
    @decorators.attr(type="multinode")
    @proves("dvr")
    @needs("distributed-routers")
    def test_arp_entries_of_a_vm_move(self) -> None:
        """Each router has the new MAC on each host, and the gateway routes to it."""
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

    @decorators.idempotent_id("5d2e2b25-14e1-4ca6-8b52-9797fc89256b")
    @decorators.attr(type="multinode")
    @proves("cost", "dvr")
    @needs("distributed-routers")
    def test_arp_entries_follow_a_mac_as_soon_as_an_address(self) -> None:
        """A new MAC does not take clearly longer than a new address to reach every router."""
        self.far_guests()
        port = self.port_to_time(self.network())
        self.os_admin.ports_client.update_port(port["id"], **MetalGuest.port_attributes)
        self.check_cost(
            port,
            "every router has the port's ARP entry on every host",
            lambda now: all(entry == _entry_for(now) for entry in self.entries(now).values()),
        )
