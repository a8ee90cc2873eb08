import csv
import io
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hil import userfile
from hil.inventory import importers, reader
from hil.secret import Secret

SAMPLES = Path(__file__).parent / "samples"
MAC, OTHER = "02:00:5e:10:00:01", "02:00:5e:10:00:02"
HEADER = "Name,MAC,BMC IP,User,Password\n"
ROW = f"n1,{MAC},192.0.2.1,admin,planted-secret\n"


def loaded(text):
    return reader.build(userfile.parse_yaml(text, "imported"), Path()).nodes


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def bmc(node):
    return node.bmc and (node.bmc.protocol, node.bmc.address, node.bmc.port, node.bmc.username)


def test_field_case_14_instackenv(run):
    (n1, n2, n3), notes = run(sample("instackenv.json"))
    assert (n1.nics[0].mac, bmc(n1)) == (MAC, ("ipmi", "192.0.2.1", 6231, "admin"))
    assert n1.bmc.password == Secret(env="BMC_PASSWORD_N1")
    assert n2.bmc is None
    assert "n2: no power control" in notes
    assert (n3.bmc.system, n3.nics[0].link) == ("/redfish/v1/Systems/1", {"port_id": "7"})


def test_field_case_14_a_private_key_for_a_password_and_no_names(run):
    key = "-----BEGIN RSA PRIVATE KEY-----\nplanted-secret\n"
    common = {"pm_type": "pxe_ssh", "pm_addr": "192.0.2.1", "pm_password": key}
    nodes, notes = run(json.dumps([common | {"mac": [MAC]}, common | {"mac": OTHER}]))
    assert [node.name for node in nodes] == ["node-02005e100001", "node-02005e100002"]
    assert [node.bmc for node in nodes] == [None, None]
    assert "neither IPMI nor Redfish" in notes


def test_a_port_saved_with_a_point_is_a_whole_number(run):
    text = json.dumps([{"mac": MAC, "pm_addr": "a", "pm_type": "ipmi", "pm_port": 6231.0}])
    assert repr(run(text)[0][0].bmc.port) == "6231"


def test_instackenv_reads_the_same_as_yaml(run):
    text = sample("instackenv.json")
    unquoted = yaml.safe_dump(json.loads(text)).replace("'", "")
    assert run(unquoted) == run(text)


def test_bifrost(run):
    (n1, n2), notes = run(sample("bifrost.yaml"))
    assert [nic.mac for nic in n1.nics] == ["52:54:00:12:30:45", OTHER]
    assert bmc(n1) == ("ipmi", "192.0.2.1", 6231, "admin")
    # Bifrost's uuid is Ironic's, not the BMC's.
    assert (n1.ironic_node, n1.bmc.uuid) == ("5b0e7a52-0c1f-4d0a-9d55-000000000001", None)
    assert bmc(n2) == ("redfish", "https://192.0.2.2", None, "root")
    assert "n2: its certificate was not verified" in notes
    as_json = json.dumps(userfile.load_yaml(SAMPLES / "bifrost.yaml").data)
    assert run(as_json)[0] == (n1, n2)


@pytest.mark.parametrize(
    ("driver", "info", "expected"),
    [
        ("agent_ipmitool", {"power": {"ipmi_address": "a"}}, ("ipmi", "a")),
        ("idrac", {"drac_address": "a", "redfish_address": "b"}, ("redfish", "b")),
        ("redfish", {"ipmi_address": "a", "redfish_address": "b"}, ("redfish", "b")),
        ("ilo5", {"ilo_address": "a"}, ("redfish", "a")),
        ("ipmi", {"ipmi_address": " "}, None),
        # Sent straight to this address, a power command would switch off the whole chassis.
        ("ipmi", {"ipmi_address": "a", "ipmi_bridging": "single"}, None),
    ],
)
def test_the_bmc_is_chosen_from_driver_info(run, driver, info, expected):
    [node], _ = run(
        json.dumps({"n": {"driver": driver, "driver_info": info, "nics": [{"mac": MAC}]}})
    )
    assert (bmc(node) and bmc(node)[:2]) == expected


def test_devstack(run):
    (first, second), notes = run(
        f"# 192.0.2.9 {OTHER} a planted-secret\n" + sample("hardware_info")
    )
    assert (first.name, bmc(first)) == ("node-0", ("ipmi", "192.0.2.1", None, "admin"))
    assert (second.bmc.protocol, second.nics[0].mac) == ("redfish", "52:54:00:12:30:45")
    assert "line 1 is left out" in notes


def test_spreadsheet(run):
    nodes, notes = run(sample("sheet.csv"))
    assert [(node.name, node.rack, node.unit) for node in nodes][1] == ("n2", "Köln 1", "14")
    assert [nic.mac for nic in nodes[0].nics] == [MAC]
    assert bmc(nodes[2]) == ("ipmi", "192.0.2.3", None, "root")
    assert "columns not read (see --column): iDRAC MAC, Notes" in notes


def test_the_sample_sheet_keeps_a_serials_zeros(run):
    nodes, _ = run((SAMPLES.parents[3] / "etc/inventory.csv").read_bytes())
    assert (nodes[0].nics[0].spare_mac, nodes[1].bmc.serial) == (OTHER, "0041377")


def resaved(rows, **style):
    out = io.StringIO()
    csv.writer(out, **style).writerows(rows)
    return out.getvalue()


SHEET = sample("sheet.csv")
ROWS = list(csv.reader(io.StringIO(SHEET)))


@pytest.mark.parametrize(
    "content",
    [
        resaved(ROWS, delimiter=";").encode("cp1252"),
        resaved(ROWS, delimiter="\t").encode("utf-16"),
        resaved(ROWS, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
        "sep=;\n" + resaved(ROWS, delimiter=";"),
        resaved(row[::-1] for row in ROWS),
        resaved(
            [["Racks: hall 2"], [], *ROWS[:2], [""] * 9, ROWS[0], *ROWS[2:], ["Total", "", "3"]]
        ),
        "".join(f"| {' | '.join(row)} |\n" for row in [ROWS[0], ["---"] * 9, *ROWS[1:]]),
        SHEET.replace("Hostname", "NODE_NAME").replace("MAC address", "pxeMac"),
        SHEET.replace(MAC, '="02005E100001"').replace("52:54:00:12:30:45", "'525400123045"),
        SHEET.replace(MAC, "02 00 5e 10 00 01\xa0").replace(",12,", ",12.0,"),
        SHEET.replace(",14,", ",1.40E+01,").replace("admin", "\uff41dmin"),
        SHEET.replace(",3,", ",3E+00,"),
    ],
)
def test_a_resaved_sheet_reads_like_the_clean_one(run, content):
    assert run(content)[0] == run(SHEET)[0]


def test_options_settle_what_a_sheet_leaves_open(run):
    text = f"Name,Host,Karte,Mgmt IP\nx,n1,{MAC},192.0.2.1:8443\n"
    columns = ["--column=name=ignore", "--column=Karte=mac", "--column=mgmt ip=bmc_address"]
    [node], _ = run(text, *columns, "--protocol=redfish", "--password-env=PW")
    assert (node.name, node.bmc.protocol, node.bmc.password.env) == ("n1", "redfish", "PW")


def test_similar_names_get_different_variables(run):
    nodes, _ = run(f"name,mac,bmc\na-1,{MAC},192.0.2.1\na_1,{OTHER},[2001:db8::1]:624\n")
    assert nodes[0].bmc.password != nodes[1].bmc.password
    assert (nodes[1].bmc.address, nodes[1].bmc.port) == ("2001:db8::1", 624)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "found no node"),
        (ROW, "no row of headings"),
        (ROW + HEADER, ":1: has a MAC, but stands above"),
        (HEADER + ROW + ROW.replace("n1", "n2"), ":3: nics[0].mac: the same MAC as on line 2"),
        (HEADER + ROW.replace(MAC, ""), ":2: this node has no MAC"),
        (HEADER + ROW.replace("n1", ""), ":2: this node has no name"),
        (HEADER + ROW.replace(MAC, "5.254E+11"), ":2: the spreadsheet has spoilt"),
        (HEADER + ROW.replace(MAC, "20050100001"), ":2: nics[0].mac: was saved as a number"),
        (HEADER + ROW.replace("admin,", ""), ":2: has 4 cells for 5 headings"),
        (HEADER + ROW.replace("admin", "ad,min"), ":2: has more cells"),
        (HEADER + ROW.replace("admin", '"admin'), ":2: a quotation mark is not closed"),
        (f'name,mac,note\nn1,{MAC},"a\nn2,{OTHER},b"\n', ":2: the cell under 'note' runs over"),
        (f"name,host,mac\na,b,{MAC}\n", "'name' and 'host' could both be name"),
        (f"name,mac,new mac\na,{MAC} {OTHER},02:00:5e:10:00:03\n", ":2: has several MACs"),
        (f",Host,BMC\nname,MAC,MAC\na,{MAC},{OTHER}\n", ":2: two MAC columns have one heading"),
        (f"n1\t{MAC}\t192.0.2.1\tadmin\n", ":1: has an address where the user belongs"),
        (f"192.0.2.1 {MAC} planted-secret\n", ":1: has 3 fields"),
        (f"192.0.2.1 {MAC} admin a planted-secret\n", ":1: the fifth field"),
        (f"{MAC},tap-node-0i1 6230\n", "use --from-ironic"),
        ('{"nodes": [\n{"name": "a"}]}', ":2: this node has no MAC"),
        ('{"nodes": [{"mac": [41135085045]}]}', "was saved as a number"),
        ('{"nodes": [{"ports": [{}]}]}', "address is missing"),
        (f"a:\n  nics: [{{mac: {MAC}}}]\na:\n  nics: []", ":3: this key is given twice"),
        ("version: 1\nnodes:\n- nics: []", "an inventory already"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused(run, content, message):
    assert message in run(content, status=2)


def test_ironic_puts_the_port_in_use_first_and_names_what_it_leaves_out():
    def node(uuid, name):
        info = {"ipmi_address": name or "b", "ipmi_password": "planted-secret"}
        return {"uuid": uuid, "name": name, "driver": "ipmi", "driver_info": info}

    ports = [
        {"node_uuid": "u1", "address": MAC, "pxe_enabled": True},
        {"node_uuid": "u1", "address": OTHER, "internal_info": {"tenant_vif_port_id": "v"}},
    ]
    draft = importers.from_ironic([node("u1", None), node("u2", "bare")], ports)
    text = draft.render()
    [imported] = loaded(text)
    assert (imported.name, [nic.mac for nic in imported.nics]) == ("u1", [OTHER, MAC])
    assert "# node bare is left out: it has no port" in text
    assert "planted-secret" not in text


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.text('ab1,;"#:*é{', min_size=1, max_size=5), min_size=1, max_size=4, unique=True),
    st.sampled_from(",;\t|"),
    st.sampled_from([":", "-", ""]),
)
def test_every_row_of_a_sheet_becomes_its_node(names, separator, between):
    macs = [bytes([2, 0, 0x12, 0x34, 0x56, index]) for index in range(len(names))]
    rows = [(m.hex(":").replace(":", between), name) for m, name in zip(macs, names, strict=True)]
    draft = importers.from_text(resaved([("mac", "name"), *rows], delimiter=separator), "f")
    found = [(node.name, node.nics[0].mac) for node in loaded(draft.render())]
    assert found == [(name, mac.hex(":")) for name, mac in zip(names, macs, strict=True)]


THIRD = "02:00:5e:10:00:03"


def nics(node):
    return [(nic.name, nic.mac) for nic in node.nics]


def test_a_row_for_each_nic_makes_one_node_of_its_cards_alone(run):
    (n1, n2), notes = run(
        "Device,Interface,MAC Address,NIC slot,BMC IP,User\n"
        f"n1,bond0,{OTHER},,,\n"
        f"n1,eno1,{MAC},2,192.0.2.1,admin\n"
        f"n2,eno1,{THIRD},,,\n"
        "n1,iDRAC,02:00:5e:10:00:09,,192.0.2.1,\n"
        f",eno2,{OTHER},2,,\n"
        f"n1,storage,{OTHER.upper()},,,\n"
        "n1,ib0,,,,\n"
    )
    assert (nics(n1), nics(n2)) == ([("eno1", MAC), ("eno2", OTHER)], [("eno1", THIRD)])
    assert ([nic.slot for nic in n1.nics], bmc(n1)) == (
        ["2"] * 2,
        ("ipmi", "192.0.2.1", None, "admin"),
    )
    for words in (
        "2 is left out: bond0",
        "5 is left out: iDRAC",
        "6 names no",
        "7 is left",
        "8 gives",
    ):
        assert f"line {words}" in notes


@pytest.mark.parametrize("column", ["NIC", "Notes"])
def test_rows_of_one_server_need_no_names_for_their_nics(run, column):
    [node], _ = run(f"Name,{column},MAC\nn1,X710,{MAC}\nn1,X710,{OTHER}\n")
    assert nics(node) == [("nic0", MAC), ("nic1", OTHER)]


def test_a_nic_under_a_server_that_is_commented_out_joins_no_other(run):
    text = f"Name,NIC,MAC\nn1,eno1,{MAC}\n#n2,eno1,{OTHER}\n,eno2,{THIRD}\n"
    assert ":4: this node has no name" in run(text, status=2)


def test_a_name_column_may_be_the_interfaces(run):
    text = f"Name,Device,MAC Address\neno1,n1,{MAC}\neno2,n1,{OTHER}\n"
    assert "HEADING=nic_name" in run(text, status=2)
    assert nics(run(text, "--column=Name=nic_name")[0][0]) == [("eno1", MAC), ("eno2", OTHER)]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (f"n1,{OTHER},192.0.2.2", ":3: an earlier row of this name has another bmc_address"),
        (f"n1,{MAC},192.0.2.1", ":3: nics[1].mac: the same MAC as on line 2"),
        ("n1,02:00:5e:10:00,", ":3: nics[1].mac: is not a MAC"),
        (f",{OTHER},", ":3: this node has no name"),
    ],
)
def test_rows_that_cannot_be_one_server_are_refused_at_their_line(run, second, message):
    assert message in run(f"Name,MAC,BMC\nn1,{MAC},192.0.2.1\n{second}\n", status=2)


def test_a_driver_column_is_the_bmcs_only_if_it_names_power_drivers(run):
    text = f"Name,MAC,Driver,BMC\nn1,{MAC},mlx5_core,192.0.2.1\nn2,{OTHER},ice,192.0.2.2\n"
    nodes, notes = run(text)
    assert [node.bmc.protocol for node in nodes] == ["ipmi", "ipmi"]
    assert "columns not read (see --column): Driver" in notes
    n1, n2 = run(text.replace("mlx5_core", "redfish").replace(",ice", ",snmp"))[0]
    assert (n1.bmc.protocol, n2.bmc) == ("redfish", None)
    [node], _ = run(f"Name,MAC,Driver,Protocol,BMC\nn1,{MAC},ixgbe,redfish,192.0.2.1\n")
    assert node.bmc.protocol == "redfish"


def test_openshifts_install_config(run):
    text = sample("install-config.yaml")
    (first, second), notes = run(text)
    assert (first.ironic_node, nics(first)) == ("openshift-machine-api~cp-0", [("nic0", MAC)])
    assert bmc(first) == ("redfish", "https://192.0.2.1", None, "root")
    assert first.bmc.system == "/redfish/v1/Systems/System.Embedded.1"
    assert (bmc(second), nics(second)[0][1]) == (("ipmi", "192.0.2.2", 6230, "admin"), THIRD)
    assert "cp-0: not read: networkConfig.interfaces[0].mac-address" in notes
    assert "lists no bare-metal hosts" in run(text.replace("baremetal:", "none:"), status=2)
