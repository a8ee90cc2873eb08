"""Settings that stand once for a rack."""

import pytest

from hil import inventory
from hil.errors import InputError
from hil.model import Mac

COMMON = """\
common:
  rack: R1
  bmc:
    protocol: redfish
    username: operator
    password: {env: BMC_PASSWORD}
    ca_file: ca.pem
  ssh: {username: cloud-user, port: "2222"}
  wire: {interface: eno2}
  swapper: {driver: command, options: {apply: [swap]}}
"""
NODES = """\
nodes:
  - name: n1
    bmc: {address: 192.0.2.1}
    nics: [{name: data, mac: "02:00:5e:10:00:01"}]  # on the label
  - name: n2
    rack: R2
    bmc: {address: 192.0.2.2, protocol: ipmi}
    ssh: {username: debian}
    wire: null
    swapper: {driver: technician}
    nics: [{name: data, mac: "02:00:5e:10:00:02"}]
  - name: n3
    nics: [{name: data, mac: "02:00:5e:10:00:03"}]
"""
RACK = f"version: 2\n{COMMON}{NODES}"
WRITTEN_OUT = """\
version: 1
nodes:
  - name: n1
    rack: R1
    bmc: {address: 192.0.2.1, protocol: redfish, username: operator, ca_file: ca.pem,
          password: {env: BMC_PASSWORD}}
    ssh: {username: cloud-user, port: 2222}
    wire: {interface: eno2}
    swapper: {driver: command, options: {apply: [swap]}}
    nics: [{name: data, mac: "02:00:5e:10:00:01"}]
  - name: n2
    rack: R2
    bmc: {address: 192.0.2.2, protocol: ipmi, username: operator, password: {env: BMC_PASSWORD}}
    ssh: {username: debian, port: 2222}
    swapper: {driver: technician}
    nics: [{name: data, mac: "02:00:5e:10:00:02"}]
  - name: n3
    rack: R1
    ssh: {username: cloud-user, port: 2222}
    wire: {interface: eno2}
    swapper: {driver: command, options: {apply: [swap]}}
    nics: [{name: data, mac: "02:00:5e:10:00:03"}]
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "rack.yaml").write_text(text)
        return inventory.load(tmp_path / "rack.yaml")

    return load


def test_common_reads_as_if_it_were_written_out(load):
    assert load(RACK) == load(WRITTEN_OUT) == load(f"version: 2\n{NODES}{COMMON}")


def test_version_2_needs_no_common(load):
    for top in ("version: 2", "version: 2\ncommon:"):
        assert load(WRITTEN_OUT.replace("version: 1", top)) == load(WRITTEN_OUT)


@pytest.mark.parametrize("top", ["version: 1\n", "version: 2\ncommon: {rack: R1}\n", RACK])
def test_null_takes_a_login_or_wire_away_whether_or_not_one_is_common(load, top):
    nodes = NODES.replace("ssh: {username: debian}", "ssh: null")
    nodes = "".join(line for line in nodes.splitlines(True) if "bmc:" not in line)
    n2 = load(top.removesuffix(NODES) + nodes).nodes[1]
    assert (n2.ssh, n2.wire) == (None, None)


def test_a_nodes_fingerprint_replaces_the_racks_ca(load):
    n1, *_ = load(RACK.replace("192.0.2.1}", f"192.0.2.1, fingerprint: {'ab' * 32}}}")).nodes
    assert (n1.bmc.ca_file, n1.bmc.fingerprint) == (None, "ab" * 32)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 2", "version: 1", ":2: common: needs `version: 2`"),
        ("rack: R1", "allow_swap: true", ":3: common.allow_swap: cannot be common"),
        ("rack: R1", "instance: abc", ":3: common.instance: cannot be common"),
        ("ca_file: ca.pem", "serial: A1", ":8: common.bmc.serial: cannot be common"),
        ('port: "2222"', "address: 192.0.2.9", ":9: common.ssh.address: cannot be common"),
        ("{env: BMC_PASSWORD}", "planted-secret", ":7: common.bmc.password: must say where"),
        ("  wire: {i", "  wirr: {i", ":10: common.wirr: unknown key; did you mean wire?"),
        ("    username: operator\n", "", "nodes[0].bmc: username is missing"),
        ("wire: {interface: eno2}", "wire: eno2", ":10: common.wire: must be a mapping"),
    ],
)
def test_what_cannot_be_common_is_refused_at_its_line(load, old, new, message):
    with pytest.raises(InputError) as refusal:
        load(RACK.replace(old, new))
    assert message in str(refusal.value)
    assert "planted-secret" not in str(refusal.value)


def test_common_counts_towards_the_limit_once_for_every_node(load):
    nodes = "".join(f"- {{name: n{n}}}\n" for n in range(200))
    with pytest.raises(InputError, match="too large, when it is repeated"):
        load(f"version: 2\ncommon: {{rack: {'x' * 100_000}}}\nnodes:\n{nodes}")


def test_new_macs_are_written_back_and_common_stays(load, tmp_path):
    load(RACK)
    inventory.write_macs(tmp_path / "rack.yaml", "n1", {"data": Mac("02:00:5e:10:00:09")})
    assert (tmp_path / "rack.yaml").read_text() == RACK.replace("10:00:01", "10:00:09")
