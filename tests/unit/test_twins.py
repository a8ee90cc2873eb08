"""The twins' comparison, and what it is given: rows, flows and frames."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

from mac_update_tempest.tests.api.twins import comparison, views
from mac_update_tempest.tests.api.twins.comparison import Names
from mac_update_tempest.tests.scenario.backend import flows
from mac_update_tempest.tests.scenario.backend.test_twins import HARMLESS
from mac_update_tempest.tests.scenario.backend.twins import frames, ovsdb
from mac_update_tempest.tests.scenario.backend.twins.frames import End

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)

FIRST, SECOND = "0a1b2c3d-1111-4111-8111-111111111111", "9f8e7d6c-2222-4222-8222-222222222222"
NEW, OLD, PEER = "3c:fd:fe:00:00:02", "3c:fd:fe:0a:0b:0c", "fa:16:3e:00:00:09"


def names(port=FIRST):
    return Names({"vm": port}, {"MAC": NEW, "old MAC": OLD})


def compare(first, second):
    return comparison.differences(
        comparison.facts(first, names(FIRST), HARMLESS),
        comparison.facts(second, names(SECOND), HARMLESS),
    )


words = st.text("abc", min_size=1, max_size=3)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | words | st.just(FIRST),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(words | st.just("id"), inner, max_size=3)
    ),
    max_leaves=12,
)


def rebuilt(value, leaf):
    """With every list reversed, and `leaf` applied to each plain value."""
    if isinstance(value, list):
        return [rebuilt(entry, leaf) for entry in reversed(value)]
    if isinstance(value, dict):
        return {key: rebuilt(inner, leaf) for key, inner in value.items()}
    return leaf(value)


@quick
@given(documents)
def test_ids_and_the_order_of_lists_make_no_difference(document):
    twin = rebuilt(document, lambda value: SECOND if value == FIRST else value)
    assert compare({"view": document}, {"view": twin}) == []


@quick
@given(documents, st.data())
def test_any_one_changed_value_is_a_difference(document, data):
    leaves = []
    rebuilt([document, 1], leaves.append)
    chosen, positions = data.draw(st.integers(0, len(leaves) - 1)), iter(range(len(leaves)))

    def leaf(value):
        return "other" if next(positions) == chosen else SECOND if value == FIRST else value

    assert compare({"view": [document, 1]}, {"view": rebuilt([document, 1], leaf)})


@pytest.mark.parametrize(
    "spelling",
    [
        OLD,
        OLD.upper(),
        "3c-fd-fe-0a-0b-0c",
        "0x3cfdfe0a0b0c",
        "00.3c.fd.fe.0a.0b.0c.00",
        "2001:db8::3efd:feff:fe0a:b0c",
    ],
)
def test_the_old_mac_is_known_in_every_spelling(spelling):
    assert names().are_in(spelling)
    assert "<old MAC>" in names().put_in(spelling)
    assert not names().are_in(PEER)


def test_an_entry_twice_and_a_pair_taken_apart_are_differences():
    pairs = [{"ip": 1, "mac": NEW}, {"ip": 2, "mac": PEER}]
    crossed = [{"ip": 2, "mac": NEW}, {"ip": 1, "mac": PEER}]
    assert compare({"v": pairs}, {"v": [*pairs, pairs[0]]}) == ["+ v has {ip: 1, mac: <MAC>}"]
    assert len(compare({"v": pairs}, {"v": crossed})) == 4


def flow(text):
    match, actions = flows.split(text)
    return {"flows lab": {"br-int": [{"if": match, "then": actions}]}}


@pytest.mark.parametrize(
    ("view", "first", "harmless", "harmful"),
    [
        (
            lambda port: {"GET ports": [{"id": "a", "mac": NEW, "revision_number": 1, **port}]},
            {},
            {"revision_number": 7},
            {"mac": OLD},
        ),
        (
            lambda ids: {"northbound": {"NAT": [{"ids": {"neutron:revision_number": "1", **ids}}]}},
            {},
            {"neutron:revision_number": "7"},
            {"neutron:fip_port_id": ""},
        ),
        (
            flow,
            "cookie=0x1, table=8,conj_id=4 actions=set_field:0x3->reg13,resubmit(,9)",
            "cookie=0x2, table=8,conj_id=9 actions=resubmit(,9),set_field:0x7->reg13",
            "cookie=0x1, table=8,conj_id=4 actions=set_field:0x3->reg13,resubmit(,10)",
        ),
        (
            lambda line: {"dhcp lab": [line]},
            f"/net/leases:1700000000 {NEW} 192.0.2.5",
            f"/net/leases:1700000099 {NEW} 192.0.2.5",
            f"/net/leases:1700000000 {OLD} 192.0.2.5",
        ),
        (
            lambda rule: {"namespaces lab": {"qrouter": [rule]}},
            "46811:\tfrom 192.0.2.5 lookup 16",
            "60656:\tfrom 192.0.2.5 lookup 16",
            "46811:\tfrom 192.0.2.6 lookup 16",
        ),
    ],
    ids=["api", "rows", "flows", "dhcp", "routers"],
)
def test_only_what_is_listed_is_harmless(view, first, harmless, harmful):
    assert compare(view(first), view(harmless)) == []
    assert compare(view(first), view(harmful))


def test_a_failures_message_shows_every_layer():
    found = [f"- flows {number}" for number in range(50)] + ["+ wire one"]
    assert comparison.summary(found)[-2:] == ["and 38 more in flows", "+ wire one"]


def test_a_copy_of_a_mac_that_both_twins_have_wrong_is_found():
    def view(mac):
        pairs = [{"mac_address": PEER}]
        return [
            {"id": FIRST, "mac_address": NEW, "allowed_address_pairs": pairs},
            {"id": "ip", "port_id": FIRST, "port_details": {"mac_address": mac}},
            {"id": "parent", "trunk": {"sub_ports": [{"port_id": FIRST, "mac_address": mac}]}},
        ]

    assert list(views.wrong_copies(view(NEW), {FIRST: NEW})) == []
    assert len(list(views.wrong_copies(view(OLD), {FIRST: NEW}))) == 2


def dump(**tables):
    return "\n".join(
        json.dumps(
            {
                "caption": f"{table} table",
                "headings": ["_uuid", *next(iter(rows.values()))],
                "data": [[["uuid", uuid], *row.values()] for uuid, row in rows.items()],
            }
        )
        for table, rows in tables.items()
    )


def test_rows_are_a_twins_by_what_they_mention():
    text = dump(
        Port={
            "aaaaaaaa-1": {"name": FIRST, "dhcp": ["uuid", "dddddddd-1"]},
            "aaaaaaaa-2": {"name": "other", "dhcp": ["set", []]},
        },
        Options={"dddddddd-1": {"options": ["map", [["mtu", "1442"]]]}},
        Group={"g": {"name": "all", "ports": ["set", [["uuid", f"aaaaaaaa-{n}"] for n in "12"]]}},
        Binding={"0000002a-1": {"mac": OLD}, "0000002b-1": {"mac": PEER}},
    )

    assert ovsdb.rows_of(ovsdb.parse(text), names()) == {
        "Port": [{"name": FIRST, "dhcp": {"options": {"mtu": "1442"}}}],
        "Group": [{"name": "all", "ports": [FIRST]}],
        "Binding": [{"mac": OLD}],
    }
    assert ovsdb.cookies(text, ["Binding"]) == {42, 43}


def test_numbers_in_a_flow_get_names_only_in_their_own_fields():
    text = "reg14=0x5,reg0=0x5 actions=load:0x5->NXM_NX_REG14[],ct(commit,nat(dst=a),table=5),"
    text += "set_field:0x5->reg1,set_field:0x50->reg14"

    assert flows.split(flows.with_names(text, {"reg14": {5: "vm"}})) == (
        "reg14=vm,reg0=0x5",
        [
            "load:vm->NXM_NX_REG14[]",
            "ct(commit,nat(dst=a),table=5)",
            "set_field:0x5->reg1",
            "set_field:0x50->reg14",
        ],
    )


@quick
@given(
    st.sampled_from([4, 6]).flatmap(lambda v: st.tuples(*[st.ip_addresses(v=v).map(str)] * 2)),
    st.sampled_from([frames.ICMP, frames.TCP, frames.UDP]),
    st.text("abc /", min_size=1),
)
def test_a_probe_has_scapys_checksums_and_is_known_again(addresses, protocol, label):
    source, target = End(NEW, addresses[0]), End(PEER, addresses[1])
    frame = frames.probe(label, source, target, protocol, (20000, 2222))

    packet = Ether(frame)
    network = packet.payload
    for layer in (network, network.payload):
        for field in {"chksum", "cksum"}.intersection(layer.fields):
            delattr(layer, field)
    assert bytes(packet) == frame
    name, content = frames.describe(frame)
    assert (name, content["from"], content["source"], content["target"]) == (label, NEW, *addresses)
    tagged = Ether(frames.probe(label, replace(source, vlan=42), target, protocol, (20000, 2222)))
    assert tagged[Dot1Q].vlan == 42


def test_a_guests_own_reply_to_a_probe_is_not_one():
    ends = End(NEW, "192.0.2.1"), End(PEER, "192.0.2.2")
    reply = Ether(frames.probe("ping", *ends, frames.ICMP, (1, 0)))
    reply[IP].payload.type = 0
    assert frames.describe(bytes(reply)) is None
    solicitation = frames.who_has(End(NEW, "2001:db8::1"), "2001:db8::ab:cdef")
    assert Ether(solicitation)[IPv6].dst == "ff02::1:ffab:cdef"
    assert frames.describe(solicitation) is None


def test_an_offer_is_described_with_every_option():
    asked = Ether(frames.discover(NEW, as_ipxe=True))[BOOTP]
    answer = BOOTP(op=2, xid=asked.xid, chaddr=asked.chaddr, yiaddr="192.0.2.5")
    options = DHCP(options=[("message-type", "offer"), (67, b"a"), "pad", "pad", "end"])
    offer = Ether(src=PEER, dst=NEW) / IP(src="192.0.2.1") / UDP(sport=67, dport=68) / answer

    assert frames.describe(bytes(offer / options)) == (
        f"offer to {NEW} iPXE",
        {"address": "192.0.2.5", "next server": "0.0.0.0", "file": ""}
        | {"option 53": "02", "option 67": "61"},
    )
