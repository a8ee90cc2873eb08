"""The kinds of filtering beyond IPv4 ingress rules. Each probe that must fail also passes once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

from tempest.lib import decorators

from hil import snapshot
from hil.clock import CLOCK
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.features import Check, Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.namespaces import NamespaceGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE
from mac_update_tempest.tests.scenario.dataplane import SILENCE, shared
from mac_update_tempest.tests.tempest_internals import Json

_Probes = Mapping[str, Callable[[], object]]

_OPEN_PORT, _CLOSED_PORT = 40000, 40100
# What a peer is made to believe, so that any announcement that reaches it shows.
_NOBODY = "02:00:5e:00:53:00"


def _not_with_ovs(shortfall: str) -> Check:
    """A check that skips with ML2/OVS, whose firewall does this for no port at all."""
    reason = f"the Open vSwitch firewall {shortfall}"
    return lambda test: reason if test.backend() in ("ovs", "ovs-dvr") else None


class _RulesTest(HostsTest):
    features: ClassVar[Features] = {
        "stateless-rules": Feature(
            _not_with_ovs("treats every group as stateful"), needs=("stateful-security-group",)
        ),
        "nd-filtering": Feature(
            _not_with_ovs("does not check the MAC of a neighbour advertisement"), needs=("ipv6",)
        ),
    }

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network(ipv6_mode=None if cls.lacks("ipv6") else "slaac")

    @classmethod
    @shared
    def peer(cls) -> NamespaceGuest:
        return cls._with_ipv6(cls.start_peer(cls.network()))

    @classmethod
    @shared
    def stranger(cls) -> NamespaceGuest:
        """A guest that lets everything in too, but is in another group than the peer."""
        group = cls.for_class.security_group({"ethertype": "IPv4"}, {"ethertype": "IPv6"})
        return cls._with_ipv6(cls.start_peer(cls.network(), security_groups=[group]))

    @classmethod
    def _with_ipv6(cls, guest: NamespaceGuest) -> NamespaceGuest:
        """Give the guest its IPv6 address, since no router advertises the prefix."""
        if not cls.lacks("ipv6"):
            guest.add_address(guest.address6)
        return guest

    def check_traffic(self, passes: _Probes, dropped: _Probes, when: str) -> None:
        for peer in (self.peer(), self.stranger()):
            peer.forget_neighbours()
        for what, probe in passes.items():
            self.assert_soon(probe, f"{when}, {what} does not get through")
        for what, probe in dropped.items():
            self.assertFalse(probe(), f"{when}, {what} gets through")

    def check_rules_move(self, guest: NamespaceGuest, passes: _Probes, dropped: _Probes) -> None:
        self.check_traffic(passes, dropped, BEFORE)
        self.replace_nic(guest)
        self.check_traffic(passes, dropped, AFTER)


class RuleKindsTest(_RulesTest):
    """See what a group lets through and what it drops, replace the NIC, and see the same again."""

    def start_filtered(self, *rules: Json, stateless: bool = False) -> NamespaceGuest:
        group = self.for_test.security_group(*rules, **({"stateful": False} if stateless else {}))
        return self.start_guest(self.network(), security_groups=[group])

    @decorators.idempotent_id("7ae6be83-f856-4db9-94da-7ca8716f69aa")
    @proves("security-groups")
    @needs("firewall")
    def test_egress_and_udp_rules(self) -> None:
        """The new MAC may ping only where the old could, and gets UDP on the same ports."""
        peer, stranger = self.peer(), self.stranger()
        guest = self.start_filtered(
            {"direction": "egress", "protocol": "icmp", "remote_ip_prefix": f"{peer.address}/32"},
            {"direction": "egress", "protocol": "udp", "port_range_min": 67, "port_range_max": 67},
            {"protocol": "udp", "port_range_min": _OPEN_PORT, "port_range_max": _OPEN_PORT + 1},
        )
        self.check_rules_move(
            guest,
            passes={
                "a ping that an egress rule allows": partial(guest.pings, peer.address),
                "UDP to the open port": partial(peer.delivers_udp, guest, _OPEN_PORT),
            },
            dropped={
                "a ping that no rule lets out": partial(
                    guest.pings, stranger.address, wait=SILENCE
                ),
                "UDP to a closed port": partial(peer.delivers_udp, guest, _CLOSED_PORT),
            },
        )

    @decorators.idempotent_id("37d83467-601b-453b-83a5-cafbee9ba631")
    @proves("security-groups")
    @needs("firewall", "security-groups-remote-address-group")
    def test_address_group(self) -> None:
        """The new MAC answers the members of an address group, and nobody else."""
        peer, stranger = self.peer(), self.stranger()
        members = self.for_test.create(
            "address-groups",
            "address_group",
            name=new_name("addresses"),
            addresses=[f"{peer.address}/32"],
        )
        guest = self.start_filtered({"protocol": "icmp", "remote_address_group_id": members["id"]})
        self.check_rules_move(
            guest,
            passes={"a member's ping": partial(peer.pings, guest.address)},
            dropped={"a stranger's ping": partial(stranger.pings, guest.address, wait=SILENCE)},
        )

    @decorators.idempotent_id("0deae2fb-2e1f-41fe-a862-7edcb197c126")
    @proves("security-groups")
    @needs("firewall", "stateless-rules")
    def test_stateless_group(self) -> None:
        """The group stays stateless: an answer gets in only if a rule allows it."""
        peer, stranger = self.peer(), self.stranger()
        guest = self.start_filtered(
            {"protocol": "icmp", "remote_ip_prefix": f"{peer.address}/32"}, stateless=True
        )
        self.check_rules_move(
            guest,
            passes={
                "an answer that a rule allows": partial(guest.pings, peer.address),
                "a ping going out": lambda: guest.delivers(stranger, guest.mac, guest.address),
            },
            dropped={
                "an answer that no rule allows": partial(
                    guest.pings, stranger.address, wait=SILENCE
                )
            },
        )

    @decorators.idempotent_id("ddf8782b-2c9f-4cf8-8e8b-a79c909c5932")
    @proves("security-groups", "ipv6")
    @needs("firewall", "ipv6")
    def test_ipv6_remote_group(self) -> None:
        """The new SLAAC address is a member of the port's group, and has the group's rules."""
        peer, stranger = self.peer(), self.stranger()
        (peers,) = peer.port["security_groups"]
        guest = self.start_filtered({"ethertype": "IPv6", "remote_group_id": peers})
        (guests,) = guest.port["security_groups"]
        picky = self._with_ipv6(
            self.start_filtered({"ethertype": "IPv6", "remote_group_id": guests})
        )

        def check(when: str) -> None:
            self._with_ipv6(guest)
            passes = {
                "a ping from the remote group": partial(peer.pings, guest.address6),
                "the guest's ping, as a member": partial(guest.pings, picky.address6),
            }
            dropped = {"a stranger's ping": partial(stranger.pings, guest.address6, wait=SILENCE)}
            self.check_traffic(passes, dropped, when)

        check(BEFORE)
        self.replace_nic(guest)
        check(AFTER)


class SpoofingTest(_RulesTest):
    """Replace the NIC, and have the new one pretend to be the old."""

    def teaches(self, guest: NamespaceGuest, mac: str, address: str) -> bool:
        """Whether the peer hears the guest's announcement that the address is at that MAC."""
        peer = self.peer()
        peer.set_neighbour(address, _NOBODY, "stale")
        guest.announce(mac)
        return CLOCK.settle(lambda: peer.neighbour(address) == mac, bool, SILENCE)

    def check_only_new_mac_teaches(self, guest: NamespaceGuest, old: str, address: str) -> None:
        self.assert_soon(
            partial(self.teaches, guest, guest.mac, address),
            f"the control failed: the new MAC cannot announce {address}",
        )
        self.assertFalse(
            self.teaches(guest, old, address), f"the old MAC {old} can announce {address}"
        )

    @decorators.attr(type="negative")
    @decorators.idempotent_id("31de9a3c-d1fc-4260-b7a2-e168019f0e8e")
    @proves("security-groups")
    @needs("firewall", "nd-filtering")
    def test_old_mac_cannot_announce_itself(self) -> None:
        """Neither ARP nor neighbour discovery from the old MAC reaches a peer."""
        guest = self.start_guest(self.network())
        old = self.replace_nic(guest)
        self._with_ipv6(guest)

        for address in snapshot.addresses_of(guest.port):
            self.check_only_new_mac_teaches(guest, old, address)

    @decorators.attr(type="negative")
    @decorators.idempotent_id("e5af6d65-1293-4c86-a3c3-84bb7f108924")
    @proves("security-groups", "ipv6", "address-pairs")
    @needs("firewall", "ipv6", "allowed-address-pairs")
    def test_old_ipv6_address_and_old_mac_are_dropped(self) -> None:
        """IPv6 passes from the new MAC with its new address or its pair's, and in no other way."""
        paired = self.network()["spare_address6"]
        pairs: Json = {snapshot.PAIRS: [{"ip_address": paired}]}
        guest = self.start_guest(self.network(), **pairs)
        old_address = guest.address6
        old = self.replace_nic(guest, **pairs)
        for address in (guest.address6, old_address, paired):
            guest.add_address(address)

        def probes(*sources: tuple[str, str]) -> _Probes:
            return {
                f"a ping from {mac} and {address}": partial(
                    guest.delivers, self.peer(), mac, address
                )
                for mac, address in sources
            }

        self.check_traffic(
            probes((guest.mac, guest.address6), (guest.mac, paired)),
            probes(
                (guest.mac, old_address), (old, old_address), (old, guest.address6), (old, paired)
            ),
            AFTER,
        )
