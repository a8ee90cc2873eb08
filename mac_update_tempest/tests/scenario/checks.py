"""Checks for any kind of guest. Each measures before the update, as a control."""

import netaddr

from hil import snapshot
from mac_update_tempest.tests.scenario.dataplane import SILENCE, DataPlaneTest
from mac_update_tempest.tests.scenario.guest import Guest
from mac_update_tempest.tests.tempest_internals import Json

SSH_PORT = 22
BEFORE, AFTER = "before the update", "after the update"


def link_local(mac: str) -> str:
    return str(netaddr.EUI(mac).ipv6_link_local())


class TrafficChecks(DataPlaneTest):
    def picky_group(self, friend: Guest) -> Json:
        """Port attributes that let in SSH from all, and ping only from the friend's group."""
        (friends,) = friend.port["security_groups"]
        ssh = {"protocol": "tcp", "port_range_min": SSH_PORT, "port_range_max": SSH_PORT}
        group = self.for_test.security_group(ssh, {"protocol": "icmp", "remote_group_id": friends})
        return {"security_groups": [group]}

    def check_rules_hold(self, guest: Guest, friend: Guest, stranger: Guest, when: str) -> None:
        """Check what reaches a guest that has the `picky_group`, and what does not."""
        for peer in (friend, stranger):
            peer.forget_neighbours()
        self.assert_reaches(friend, guest.address, when)
        self.assert_soon(
            lambda: stranger.connects(guest.address, SSH_PORT),
            f"{when}, {guest} does not get the TCP that its security group allows",
        )
        self.assertFalse(
            stranger.pings(guest.address, wait=SILENCE),
            f"{when}, {guest} answers a ping that its security group does not allow",
        )

    def check_slaac_follows(self, guest: Guest, peer: Guest, far: Guest | None = None) -> None:
        """Replace the NIC, and check that the SLAAC address follows.

        The peer is on the guest's network, and `far` is behind a router.
        """
        old_addresses = self._check_ipv6_answers(guest, peer, far, BEFORE)
        self.replace_nic(guest)
        self._check_ipv6_answers(guest, peer, far, AFTER)
        for address in old_addresses:
            self.assertFalse(
                peer.pings(address, wait=SILENCE), f"{AFTER}, the old {address} still answers"
            )

    def _check_ipv6_answers(
        self, guest: Guest, peer: Guest, far: Guest | None, when: str
    ) -> list[str]:
        expected = {guest.address6, link_local(guest.mac)}
        self.assert_becomes(
            sorted(expected),
            lambda: sorted(address for address in guest.nic().addresses if address in expected),
            f"the IPv6 addresses of {guest.mac}",
        )
        addresses = [guest.address6, f"{link_local(guest.mac)}%{peer.nic().name}"]
        for address in addresses:
            self.assert_reaches(peer, address, when)
        if far:
            self.assert_reaches(far, guest.address6, when)
        return addresses

    def check_pair_sent_along_follows(self, guest: Guest, peer: Guest) -> None:
        """The workaround for `pair-keeps-old-mac`: name the pair again in the same request."""
        self.check_pair_answers(guest, peer, BEFORE)
        self.replace_nic(guest, **default_pair(guest.network))
        self.check_pair_answers(guest, peer, AFTER)

    def check_pair_answers(self, guest: Guest, peer: Guest, when: str) -> None:
        address = guest.network["spare_address"]
        if address not in guest.nic().addresses:
            guest.add_address(address)
        peer.forget_neighbours()
        self.assert_reaches(peer, address, when)


def default_pair(network: Json) -> Json:
    """Port attributes with a pair that takes its MAC from the port."""
    return {snapshot.PAIRS: [{"ip_address": network["spare_address"]}]}
