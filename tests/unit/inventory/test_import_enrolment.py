"""The files that enrol nodes: `openstack baremetal create`'s, and Metal3's."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.errors import InputError
from hil.inventory import importers
from hil.userfile import tree

SAMPLES = Path(__file__).parent / "samples"
CREATE = (SAMPLES / "baremetal-create.yaml").read_text()
METAL3 = (SAMPLES / "metal3.yaml").read_text()
FIRST, SECOND, THIRD = (f"02:00:5e:10:00:0{digit}" for digit in "123")


def objects(text):
    return [document.data() for document in tree.parse_all(text, "sample")]


def bmc(node):
    access = node.bmc
    return access and (access.protocol, access.address, access.port, access.system)


def test_the_file_of_baremetal_create_keeps_its_bmcs(run):
    (n1, n2), notes = run(CREATE)
    assert bmc(n1) == ("redfish", "https://192.0.2.1", None, "/redfish/v1/Systems/Sled1")
    assert bmc(n2) == ("ipmi", "192.0.2.2", 6231, None)
    assert (n1.bmc.username, n2.bmc.username) == ("operator", "admin")
    assert (n2.ironic_node[-4:], n2.nics[0].mac) == ("0002", "52:54:00:12:30:45")
    assert "not read" not in notes


def test_the_member_that_has_the_bonds_mac_comes_first(run):
    (n1, _), _ = run(CREATE)
    assert [nic.mac for nic in n1.nics] == [SECOND, FIRST, THIRD]
    assert n1.nics[0].link == {"switch_id": "02:00:5e:20:00:01", "port_id": "7"}


def test_from_ironic_the_member_that_has_the_bonds_mac_comes_first():
    node = {"uuid": "u", "name": "n", "driver": "ipmi", "driver_info": {}}
    bond = {"uuid": "g", "address": THIRD, "internal_info": {"tenant_vif_port_id": "v"}}
    ports = [
        {"node_uuid": "u", "address": FIRST, "pxe_enabled": True},
        {"node_uuid": "u", "address": SECOND, "portgroup_uuid": "g", "pxe_enabled": True},
        {"node_uuid": "u", "address": THIRD, "portgroup_uuid": "g"},
    ]
    [imported] = importers.from_ironic([node], ports, portgroups=[bond]).inventory().nodes
    assert [nic.mac for nic in imported.nics] == [THIRD, SECOND, FIRST]


def test_every_form_of_that_file_reads_the_same(run):
    [data] = objects(CREATE)
    nodes = [*data["chassis"][0]["nodes"], *data["nodes"]]
    forms = [data, {"nodes": nodes}, {"chassis": [{"nodes": [node]} for node in nodes]}]
    for text in [*map(json.dumps, forms), *map(yaml.safe_dump, forms)]:
        assert run(text)[0] == run(CREATE)[0]


@pytest.mark.parametrize(
    ("more", "note"),
    [
        ({"driver_info": {"ipmi_address": "a", "ipmi_priv_level": "USER"}}, "ipmi_priv_level"),
        ({"driver_info": {"ipmi_address": "a", "redfish_address": "b"}}, "redfish_address"),
        ({"driver_info": {"ipmi_address": "a", "ipmi_hex_kg_key": "planted-secret"}}, "kg_key"),
        ({"driver_info": {"ilo_address": "a", "client_port": 8443}}, "driver_info.client_port"),
        ({"driver_info": {"ilo_address": "a", "ca_file": "/etc/ilo.pem"}}, "driver_info.ca_file"),
        ({"driver_info": {"snmp_address": "192.0.2.9"}}, "driver_info.snmp_address"),
        ({"pm_addr": "a", "driver_info": {"ipmi_address": "b"}}, "driver_info.ipmi_address"),
        ({"extra": {"spare": SECOND}}, "extra.spare"),
        ({"portgroups": [{"address": SECOND}]}, "portgroups[0].address"),
        ({"bmc": {"host": "192.0.2.9", "password": "planted-secret"}}, "bmc.host"),
    ],
)
def test_what_is_not_read_about_a_bmc_or_a_mac_is_noted(run, more, note):
    node = {"name": "n", "driver": "ipmi", "ports": [{"address": FIRST}]} | more
    _, notes = run(json.dumps({"nodes": [node]}))
    assert any("n: not read: " in line and line.endswith(note) for line in notes.splitlines())


def test_ports_outside_any_node_are_noted(run):
    _, notes = run(f"{CREATE}ports:\n  - address: 02:00:5e:10:00:09\n")
    assert "not read: ports[0].address" in notes


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(["extra", "ports", "mac", "properties", "x", 0]), max_size=3))
def test_a_mac_anywhere_in_a_node_is_read_or_noted_or_refused(keys):
    value = SECOND
    for key in keys:
        value = [value] if key == 0 else {key: value}
    more = value if isinstance(value, dict) else {"nics": value}
    node = {"name": "n", "ports": [{"address": FIRST}]} | more
    try:
        text = importers.from_text(json.dumps({"nodes": [node]}), "file").render()
    except InputError as error:
        assert str(error).startswith("file:1: ")
    else:
        assert SECOND in text or "not read: " in text


def test_metal3(run):
    (n1, n2), notes = run(METAL3)
    assert (n1.name, n1.ironic_node) == ("n1", "metal~n1")
    assert bmc(n1) == (
        "redfish",
        "https://192.0.2.1",
        None,
        "/redfish/v1/Systems/System.Embedded.1",
    )
    assert (n1.bmc.username, n1.bmc.serial) == ("operator", "0041377")
    assert [(nic.mac, nic.slot) for nic in n1.nics] == [
        (SECOND, "PCI 0000:3b:00"),
        (FIRST, "PCI 0000:3b:00"),
        (THIRD, "PCI 0000:5e:00"),
    ]
    assert (bmc(n2), n2.nics[0].mac) == (("ipmi", "192.0.2.2", 6231, None), "52:54:00:12:30:45")
    assert "n1: its certificate was not verified" in notes
    assert "n2: no BMC user is given" in notes
    assert "not read" not in notes


def test_a_secret_that_is_absent_or_not_base64_is_named(run):
    _, notes = run(METAL3.replace("kind: Secret", "kind: SealedSecret"))
    assert "n1, n2: its BMC's user is in a Secret, and the file has none" in notes
    (n1, _), notes = run(METAL3.replace("b3BlcmF0b3I", "b3BlcmF0.b3I"))
    assert n1.bmc.username == ""
    assert "n1: not read: its Secret's data.username" in notes


def test_metal3_as_kubectl_lists_it_and_with_separate_hardware_data(run):
    secret, n1, n2 = objects(METAL3)
    hardware = n1 | {"kind": "HardwareData", "spec": n1.pop("status")}
    hardware.pop("status", None)
    listed = {"apiVersion": "v1", "kind": "List", "items": [hardware, n1, n2, secret]}
    assert run(json.dumps(listed))[0] == run(yaml.safe_dump(listed))[0] == run(METAL3)[0]


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("192.0.2.2", ("ipmi", "192.0.2.2", None, None)),
        ("ipmi://[2001:db8::2]:624", ("ipmi", "2001:db8::2", 624, None)),
        ("redfish+http://b:8000/redfish/v1/", ("redfish", "http://b:8000", None, None)),
        (
            "redfish-virtualmedia://b/redfish/v1/Systems/2",
            ("redfish", "https://b", None, "/redfish/v1/Systems/2"),
        ),
        ("ilo5://b", ("redfish", "b", None, None)),
        ("unheard-of://b", None),
    ],
)
def test_metal3s_addresses(run, address, expected):
    (_, n2), notes = run(METAL3.replace("ipmi://192.0.2.2:6231", address))
    assert bmc(n2) == expected
    assert ("n2: no power control" in notes) == (not expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (METAL3.replace("  bootMACAddress: 52:54:00:12:30:45\n", ""), ":27: this node has no MAC"),
        (METAL3.replace("ipmi://", "ipmi://admin:planted-secret@"), "holds a login"),
        (METAL3.partition("---")[0], "found no node"),
        (f"{CREATE}---\n{CREATE}", "a second document starts here"),
        ("chassis:\n  - nodes:\n      - name: n\n", ":3: this node has no MAC"),
        ("nodes:\n  - portgroups:\n      - ports: [{}]\n", "address is missing"),
    ],
)
def test_a_damaged_file_is_refused(run, text, message):
    assert message in run(text, status=2)
