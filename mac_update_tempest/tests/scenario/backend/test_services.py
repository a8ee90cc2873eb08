"""What other services hang on a port: a QoS limit, and a trunk's subports."""

import struct
from typing import ClassVar

import netaddr
from tempest.lib import decorators

from hil import snapshot
from hil.clock import CLOCK
from hil.wire.observer import python_of
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.features import Feature, Features
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.namespaces import NIC, NamespaceGuest
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE
from mac_update_tempest.tests.tempest_internals import Json

# A burst is about 1000 kbit within a second, so the limit lets only a small part of it through.
_BURST, _LIMIT_KBPS = 100, 64
_VLAN = 42
_SEND_FRAME = """
import socket, sys
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind((sys.argv[1], 0))
link.send(bytes.fromhex(sys.argv[2]))
"""


def _why_no_limits(test: type[HostsTest]) -> str | None:
    extensions = (settings.get("extensions", ()) for _, settings in test.switches())
    if test.backend() == "ovn" or all("qos" in each for each in extensions):
        return None
    return "the Open vSwitch agents do not have the qos extension"


def _why_no_trunks(test: type[HostsTest]) -> str | None:
    return None if test.backend() == "ovn" else "with OVS, only Nova can plug a trunk in"


class PortServicesTest(HostsTest):
    """See the service at work on the wire, replace the NIC, and see it again."""

    features: ClassVar[Features] = {
        "bandwidth-limit": Feature(_why_no_limits, needs=("hosts", "qos")),
        "ovn-trunks": Feature(_why_no_trunks, needs=("hosts", "trunk")),
    }

    @decorators.idempotent_id("414a79d1-e628-4b46-876b-cba24137d23a")
    @proves("update")
    @needs("bandwidth-limit")
    def test_bandwidth_limit_still_applies(self) -> None:
        """Most of a burst from the new MAC is dropped, while the same burst to it arrives."""
        policy = self.for_test.create("qos/policies", "policy", name=new_name("qos"))
        self.os_admin.qos_limit_bw_client.create_limit_bandwidth_rule(
            policy["id"], max_kbps=_LIMIT_KBPS, max_burst_kbps=_LIMIT_KBPS
        )
        network = self.new_network()
        peer = self.start_guest(network, self.peer_host())
        guest = self.start_guest(network, qos_policy_id=policy["id"])

        def check(when: str) -> None:
            peer.forget_neighbours()
            self.assert_soon(
                lambda: 0 < _burst(guest, peer) < _BURST / 2, f"{when}, {guest} is not limited"
            )
            self.assert_soon(
                lambda: _burst(peer, guest) > _BURST * 0.9,
                f"{when}, the control failed: a burst with no limit does not arrive",
            )

        check(BEFORE)
        self.replace_nic(guest)
        check(AFTER)

    @decorators.idempotent_id("cecbea6f-a82f-4a9d-b3c3-aae0dfd5b52b")
    @proves("update")
    @needs("ovn-trunks")
    def test_subport_of_a_changed_parent_carries_traffic(self) -> None:
        """Tagged frames still reach the subport's network once the parent has a new MAC."""
        guest = self.start_guest(self.new_network())
        tagged = self.new_network()
        peer = self.start_guest(tagged, self.peer_host())
        subport = self.for_test.port(tagged, **self.open_group())
        self.for_test.create(
            "trunks",
            "trunk",
            name=new_name("trunk"),
            port_id=guest.port["id"],
            sub_ports=[
                {"port_id": subport["id"], "segmentation_type": "vlan", "segmentation_id": _VLAN}
            ],
        )
        frame = _tagged_ping(subport, peer.port).hex()

        def arrives() -> bool:
            counted = peer.pings_received()
            guest.run(*python_of(guest.wire), "-c", _SEND_FRAME, NIC, frame)
            return CLOCK.settle(lambda: peer.pings_received() > counted, bool, 1)

        self.assert_soon(arrives, f"{BEFORE}, the subport's frames do not arrive")
        self.replace_nic(guest)
        self.assert_soon(arrives, f"{AFTER}, the subport's frames do not arrive")


def _burst(source: NamespaceGuest, target: NamespaceGuest) -> int:
    """How many pings of a burst arrive."""
    counted = target.pings_received()
    source.pings(target.address, "-q", "-c", str(_BURST), "-i", "0.01", "-s", "1200")
    return target.pings_received() - counted


def _tagged_ping(source: Json, target: Json) -> bytes:
    """Send a ping with a VLAN tag.

    It is made by hand, since a host's kernel need not have VLAN interfaces.
    """
    ends = [netaddr.IPAddress(snapshot.addresses_of(port)[0]).packed for port in (source, target)]
    echo = struct.pack("!BBHI", 8, 0, 0xF7FF, 0)
    header = struct.pack("!BBHIBB", 0x45, 0, 20 + len(echo), 0, 64, 1)
    checksum = -int.from_bytes(b"".join([header, *ends]), "big") % 0xFFFF
    macs = [netaddr.EUI(port["mac_address"]).packed for port in (target, source)]
    tag = struct.pack("!HHH", 0x8100, _VLAN, 0x0800)
    return b"".join([*macs, tag, header, struct.pack("!H", checksum), *ends, echo])
