"""What each editor makes of a file, and what it refuses."""

import contextlib
from dataclasses import replace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.pinned_files import (
    FILES,
    IFCFG,
    INTERFACES,
    KEYFILE,
    LINK,
    MAPPING,
    NETPLAN,
    NETWORK,
    NEW,
    OLD,
    OLD2,
    RULES,
)

from hil.errors import Refused
from hil.guest.pins import editors, spellings
from hil.guest.pins.editors.change import Port
from hil.guest.pins.nics import Position
from hil.model import Mac

KNOWN = Port(OLD, NEW, "lan0", Position("0000:00:03.0", 0), other_macs=frozenset([OLD2]))
UNKNOWN = replace(KNOWN, new=None)
KINDS = {
    NETPLAN: "netplan",
    NETWORK: "networkd",
    LINK: "networkd",
    KEYFILE: "NetworkManager",
    IFCFG: "ifcfg",
    RULES: "udev",
    INTERFACES: "ifupdown",
    MAPPING: "os-net-config",
}
quick = settings(derandomize=True, deadline=None, max_examples=100)


def edited(path, text, port=KNOWN):
    return editors.edit(KINDS[path], path, text, [port]).text


def netplan(entry, section="ethernets"):
    return f"network:\n  {section}:\n    a: {entry}\n"


@pytest.mark.parametrize(
    ("path", "port", "changes"),
    [
        (NETPLAN, KNOWN, {f"macaddress: {OLD}": 'name: "lan0"', f"{'':12}set-name: lan0\n": ""}),
        (NETWORK, KNOWN, {OLD: f"{OLD} {NEW}"}),
        (NETWORK, UNKNOWN, {f"MACAddress={OLD}": "Name=lan0"}),
        (LINK, KNOWN, {OLD: f"{OLD} {NEW}"}),
        (LINK, UNKNOWN, {f"MACAddress={OLD}": "Path=pci-0000:00:03.0"}),
        (KEYFILE, KNOWN, {f"mac-address={OLD.upper()}\n": "", "type": "interface-name=lan0\ntype"}),
        (IFCFG, KNOWN, {f'HWADDR="{OLD.upper()}"': "DEVICE=lan0"}),
        (RULES, KNOWN, {OLD: f"{OLD}|{NEW}"}),
        (
            RULES,
            UNKNOWN,
            {f'ATTR{{address}}=="{OLD}"': 'DEVPATH=="*/0000:00:03.0/*", ATTR{dev_port}=="0"'},
        ),
        (INTERFACES, KNOWN, {f"  hwaddress {OLD}\n": ""}),
        (MAPPING, KNOWN, {OLD: "lan0"}),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_the_pin_changes_and_only_once(path, port, changes, ending):
    expected = FILES[path]
    for old, new in changes.items():
        expected = expected.replace(old, new)
    expected = expected.replace("\n", ending)
    assert edited(path, FILES[path].replace("\n", ending), port) == expected
    assert editors.edit(KINDS[path], path, expected, [port]).summary == ""


@pytest.mark.parametrize(
    ("path", "text", "port", "said"),
    [
        (NETPLAN, netplan(f"{{macaddress: {OLD}, mtu: 9000}}", "bonds"), KNOWN, "bond or bridge"),
        (NETPLAN, netplan(f"{{macaddress: {OLD}}}"), KNOWN, "nothing would be left"),
        (NETPLAN, netplan(f"&a {{match: {{macaddress: {OLD}}}}}\n    b: *a"), KNOWN, "alias"),
        (NETPLAN, netplan(f"{{match: {{macaddress: {OLD}}}, wakeonlan: true}}"), KNOWN, "wakeon"),
        (NETPLAN, netplan(f"{{match: {{macaddress: {OLD}}}, password: [planted"), KNOWN, "YAML"),
        (NETPLAN, FILES[NETPLAN], replace(KNOWN, name_problem="no udev"), "no udev"),
        (NETWORK, f"[Match]\nMACAddress={OLD} {OLD2}\n", UNKNOWN, "selects other NICs"),
        (NETWORK, f"[Match]\nMACAddress={OLD2} \\\n {OLD}\n", KNOWN, ":3 .*this use of"),
        (NETWORK, f"[Link]\nMACAddress={OLD}\n", replace(KNOWN, lent_to=("br0",)), "to br0"),
        (NETWORK, f"[Match]\nMACAddress={OLD}\nName=eth9\n", UNKNOWN, "select other interfaces"),
        (NETWORK, f"[Match]\nMACAddress={OLD}\nType=vlan\n", UNKNOWN, "select other interfaces"),
        (LINK, FILES[LINK], replace(UNKNOWN, position=Position("0:0", 1, True)), "share a PCI"),
        (KEYFILE, FILES[KEYFILE].replace("id=lan", "interface-name=eth7"), KNOWN, "another"),
        (IFCFG, f"DEVICE=eth7\nHWADDR={OLD}\n", KNOWN, "DEVICE is not lan0"),
        (IFCFG, f"HWADDR={OLD}; export A=1\n", KNOWN, "this use of"),
        (IFCFG, f"TYPE=Bond\nMACADDR={OLD}\n", KNOWN, "bond or bridge"),
        (RULES, f'ATTR{{address}}!="{OLD}", GOTO="end"\n', KNOWN, "this use of"),
        (INTERFACES, f"iface enx{OLD.replace(':', '')} inet dhcp\n", KNOWN, "this use of"),
    ],
)
def test_what_cannot_fit_both_cards_is_refused_with_its_place(path, text, port, said):
    with pytest.raises(Refused, match=said) as caught:
        edited(path, text, port)
    assert f"{path}:" in str(caught.value)
    assert "planted" not in str(caught.value)


def test_a_vlans_profile_gets_its_parent_by_name():
    profile = f"[connection]\ntype=vlan\n[ethernet]\nmac-address={OLD}\n[vlan]\nid=7\n"
    expected = "[connection]\ntype=vlan\n[ethernet]\n[vlan]\nparent=lan0\nid=7\n"
    assert edited(KEYFILE, profile) == expected


BONDED = replace(UNKNOWN, bonds=("bond0",), vlans=("bond0.7",))
ON_A_VLAN = replace(UNKNOWN, vlans=("lan0.7", "storage"))
PROFILE = "[connection]\ntype={}\n[ethernet]\n{}"


@pytest.mark.parametrize(
    ("path", "port", "text", "line"),
    [
        (NETPLAN, BONDED, netplan("{{{}mtu: 9000}}", "bonds"), f"macaddress: {OLD}, "),
        (NETPLAN, BONDED, netplan("{{{}id: 7, link: bond0}}", "vlans"), f"macaddress: {OLD}, "),
        (NETWORK, BONDED, "[NetDev]\nName=bond0\nKind=bond\n{}", f"MACAddress={OLD}\n"),
        (NETWORK, BONDED, "[Match]\nName=bond0\n{}", f"MACAddress={OLD}\n"),
        (NETWORK, ON_A_VLAN, "[Match]\n{}Name=lan0.7\n", f"MACAddress={OLD}\n"),
        (KEYFILE, BONDED, PROFILE.format("bond", "{}"), f"cloned-mac-address={OLD}\n"),
        (IFCFG, BONDED, "DEVICE=bond0\nTYPE=Bond\n{}", f"MACADDR={OLD}\n"),
        (IFCFG, ON_A_VLAN, "VLAN=yes\nPHYSDEV=lan0\n{}", f"HWADDR={OLD}\n"),
        (IFCFG, ON_A_VLAN, "DEVICE=storage\n{}", f"HWADDR={OLD}\n"),
        (INTERFACES, BONDED, "iface bond0 inet dhcp\n{}", f"  hwaddress ether {OLD}\n"),
    ],
)
def test_a_bond_or_vlan_loses_the_mac_and_nothing_else(path, port, text, line):
    assert edited(path, text.format(line), port) == text.format("")


def test_a_vlans_ifcfg_file_does_not_become_the_cards():
    assert edited(IFCFG, f"VLAN=yes\nHWADDR={OLD}\n", ON_A_VLAN) == "VLAN=yes\nPHYSDEV=lan0\n"
    alias = editors.edit("ifcfg", f"{IFCFG}:1", f"HWADDR={OLD}\n", [UNKNOWN])
    assert alias.text == "DEVICE=lan0:1\n"


def test_a_match_on_the_old_cards_driver_goes_with_its_mac():
    text = f"[Match]\nDriver=ixgbe\nMACAddress={OLD}\nPath=pci-0000:00:03.0\n"
    assert edited(NETWORK, text) == f"[Match]\nMACAddress={OLD} {NEW}\n"


def test_a_udev_rule_that_never_matched_is_not_woken():
    rule = FILES[RULES].replace(OLD, OLD.upper())
    assert edited(RULES, rule) == rule


@quick
@given(
    keys=st.permutations(["match", "set-name", "macaddress", "mtu", "routes"]),
    match=st.permutations(["macaddress", "driver", "name"]),
    flow=st.sampled_from([True, False, None]),
    quotes=st.sampled_from([None, '"', "'"]),
    width=st.sampled_from([20, 200]),
    start=st.sampled_from(["", "\ufeff", "# größe 🙂\n", "---\n"]),
)
def test_netplan_means_the_same_in_any_layout(keys, match, flow, quotes, width, start):
    kept = {"mtu": 9000, "routes": [{"to": "default", "via": "192.0.2.1"}]}
    selectors = {key: OLD[:] if key == "macaddress" else "e*" for key in match}
    values = {**kept, "match": selectors, "set-name": "lan0", "macaddress": OLD.upper()}
    other = {"match": {"macaddress": OLD2.upper()}, "set-name": "lan1"}
    document = {"network": {"ethernets": {"a": {key: values[key] for key in keys}, "b": other}}}
    layout = {"default_flow_style": flow, "default_style": quotes, "width": width}
    text = start + yaml.safe_dump(document, sort_keys=False, **layout)
    assert yaml.safe_load(edited(NETPLAN, text)) == {
        "network": {"ethernets": {"a": {**kept, "match": {"name": "lan0"}}, "b": other}}
    }


@settings(quick, max_examples=400)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 250), st.integers(0, 9), st.data())
def test_a_damaged_file_is_refused_or_loses_its_pin(path, at, cut, data):
    noise = data.draw(st.text(" \n\t\\\"'#;:=[]{}|&*-,!?\udcff\0", max_size=3))
    text = FILES[path][:at] + noise + FILES[path][at + cut :]
    with contextlib.suppress(Refused):
        result = edited(path, text, UNKNOWN)
        assert result == text or not spellings.mentions(result, OLD)


@quick
@given(st.binary(min_size=6, max_size=6), st.booleans())
def test_every_spelling_is_a_mention_of_that_mac_alone(octets, upper):
    mac, other = Mac(octets.hex(":")), Mac((octets[:5] + bytes([octets[5] ^ 1])).hex(":"))
    short, decimal = ":".join(f"{one:x}" for one in octets), ";".join(map(str, octets))
    for spelt in (mac, octets.hex("-"), octets.hex(), octets.hex(".", 2), short, decimal):
        line = f"mac={spelt.upper() if upper else spelt}\n"
        assert spellings.mentions(line, mac)
        assert not spellings.mentions(line, other)
        assert not spellings.mentions(f"# {line}", mac)
