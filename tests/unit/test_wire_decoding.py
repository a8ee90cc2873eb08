import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers import dhcp, dhcp6, inet, inet6, l2

from hil.model import Mac, WireEvent, WireKind
from hil.wire import agent

CLIENT, SERVER = "02:00:00:00:00:01", "02:00:00:00:00:fe"
FROM_SERVER = l2.Ether(src=SERVER, dst=CLIENT)
IPV6 = inet6.IPv6(src="fe80::fe", dst="fe80::1")
EXAMPLES = [
    (
        FROM_SERVER / l2.ARP(op=2, hwsrc=SERVER, psrc="192.0.2.1", pdst="192.0.2.10"),
        {"kind": "arp-reply", "mac": SERVER, "address": "192.0.2.1", "target": "192.0.2.10"},
    ),
    (
        FROM_SERVER
        / inet.IP(src="192.0.2.1", dst="192.0.2.10")
        / inet.UDP(sport=67, dport=68)
        / dhcp.BOOTP(op=2, chaddr=bytes.fromhex("020000000001"), yiaddr="192.0.2.10", xid=7)
        / dhcp.DHCP(options=[("message-type", "ack"), ("client_id", b"\x01\2\0\0\0\0\x09"), "end"]),
        {"kind": "dhcp-ack", "mac": CLIENT, "address": "192.0.2.10", "transaction": 7},
    ),
    (
        FROM_SERVER
        / IPV6
        / inet.UDP(sport=547, dport=546)
        / dhcp6.DHCP6_Reply(trid=9)
        / dhcp6.DHCP6OptIA_NA(ianaopts=[dhcp6.DHCP6OptIAAddress(addr="2001:db8::10")]),
        {"kind": "dhcp6-reply", "mac": CLIENT, "address": "2001:db8::10", "transaction": 9},
    ),
    (
        FROM_SERVER / IPV6 / inet6.ICMPv6ND_NA(tgt="2001:db8::1"),
        {"kind": "nd-advert", "mac": SERVER, "target": "2001:db8::1"},
    ),
]


@pytest.mark.parametrize(("packet", "expected"), EXAMPLES)
def test_a_frame_becomes_its_event(packet, expected):
    assert expected.items() <= agent.decode(bytes(packet)).items()


@pytest.mark.parametrize(
    ("vendor", "firmware"),
    [(b"PXEClient:Arch:00007", True), (b"HTTPClient:Arch:00016", True), (b"udhcp 1.35.0", False)],
)
def test_firmware_is_known_by_its_vendor_class(vendor, firmware):
    discover = (
        l2.Ether(src=CLIENT, dst="ff:ff:ff:ff:ff:ff")
        / inet.IP(src="0.0.0.0", dst="255.255.255.255")
        / inet.UDP(sport=68, dport=67)
        / dhcp.BOOTP(chaddr=bytes.fromhex("020000000001"))
        / dhcp.DHCP(options=[("message-type", "discover"), ("vendor_class_id", vendor), "end"])
    )
    assert agent.decode(bytes(discover))["firmware"] is firmware


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.sampled_from([bytes(packet) for packet, _ in EXAMPLES]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4),
    st.integers(0, 400),
)
def test_a_damaged_frame_gives_a_usable_event_or_none(frame, changes, length):
    damaged = bytearray(frame)
    for position, value in changes:
        damaged[position % len(frame)] = value

    if fields := json.loads(json.dumps(agent.decode(bytes(damaged[:length])))):
        assert Mac(WireEvent(time=0, **fields).mac) == fields["mac"]


def test_every_kind_that_the_agent_names_is_a_wire_kind_and_reads_as_its_text():
    tables = {"dhcp": agent.DHCP_KINDS, "dhcp6": agent.DHCP6_KINDS, "nd": agent.ND_KINDS}
    named = {f"{family}-{kind}" for family, table in tables.items() for kind in table.values()}
    assert set(WireKind) == {*named, "arp-request", "arp-reply"}
    kind = WireKind.DHCP_ACK
    assert (f"{kind}", str(kind), json.dumps(kind)) == ("dhcp-ack", "dhcp-ack", '"dhcp-ack"')
