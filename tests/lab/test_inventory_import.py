"""`inventory import --from-ironic`, against the lab's real Ironic."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.lab import booted

from hil import inventory
from mac_update_tempest import clouds_yaml

COMMAND = Path(sys.executable).with_name("mac-update")
IMPORT = COMMAND, "inventory", "import", "--from-ironic"


def facts(node):
    bmc, nic = node.bmc, node.nics[0]
    return node.name, nic.mac, nic.link, bmc.protocol, bmc.address, bmc.port, bmc.username


def test_the_import_describes_the_rack(inside, tmp_path):
    ironic = clouds_yaml.connect().ironic
    rack = inventory.load(os.environ["MAC_UPDATE_INVENTORY"]).nodes
    portless = ironic.create_resource("nodes", driver="fake-hardware")["uuid"]
    try:
        chosen = [f"--node={portless}", *(f"--node={node.name}" for node in rack)]
        done = subprocess.run([*IMPORT, *chosen], capture_output=True, text=True, timeout=300)
    finally:
        ironic.delete_resource("nodes", portless)
    assert done.returncode == 0, done.stderr
    assert f"node {portless} is left out: it has no port" in done.stderr
    assert not any(node.bmc.password.reveal() in done.stdout + done.stderr for node in rack)

    (tmp_path / "rack.yaml").write_text(done.stdout)
    imported = inventory.load(tmp_path / "rack.yaml").nodes
    assert list(map(facts, imported)) == list(map(facts, rack))
    assert not any(node.allow_swap or node.instance for node in imported)


def test_an_unknown_node_is_named(lab):
    done = lab.run(*IMPORT, "--node=no-such-node")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Ironic has no node no-such-node" in done.stderr
    assert "--os-ironic-cloud" in done.stderr


def make_ready(lab, path):
    """Import with --learn, write `common` once, and opt each node in. Nothing else is typed."""
    with lab.entered():
        rack = inventory.load(os.environ["MAC_UPDATE_INVENTORY"]).nodes
        passwords = {
            f"BMC_PASSWORD_{node.name.upper().replace('-', '_')}": node.bmc.password.reveal()
            for node in rack
        }
    chosen = [f"--node={node.name}" for node in rack]
    done = lab.run(*IMPORT, *chosen, "--learn=all", env=passwords)
    assert done.returncode == 0, done.stderr
    assert not any(password in done.stdout + done.stderr for password in passwords.values())
    path.write_text(done.stdout)
    for learnt, real in zip(inventory.load(path).nodes, rack, strict=True):
        assert (learnt.bmc.uuid, learnt.bmc.serial) == (real.bmc.uuid, real.bmc.serial)
        assert (learnt.instance, learnt.allow_swap) == (real.instance, False)
        assert all(shown in done.stderr for shown in (real.bmc.uuid, real.instance or ""))

    common = {
        "ssh": {"username": rack[0].ssh.username, "key_file": str(rack[0].ssh.key_file)},
        "wire": {"interface": rack[0].wire.interface},
        "swapper": {"driver": "technician"},
    }
    text = done.stdout.replace("# common:", f"common: {json.dumps(common)}")
    path.write_text(text.replace("allow_swap: false", "allow_swap: true"))
    examined = lab.run(COMMAND, "doctor", path, env=passwords)
    assert examined.returncode == 0, examined.stdout + examined.stderr
    return inventory.load(path).nodes


def test_a_learnt_node_is_ready_after_two_edits(lab, tmp_path):
    assert make_ready(lab, tmp_path / "rack.yaml")


@pytest.mark.slow
def test_three_of_novas_servers_are_ready_after_four_edits(tmp_path):
    with booted("--nodes=3", "--servers=namespace", "--deployer=nova") as lab:
        nodes = make_ready(lab, tmp_path / "rack.yaml")
        as_tenant = lab.run(*IMPORT, "--os-cloud=lab-tenant")
    assert len({node.instance for node in nodes} - {None}) == 3
    assert "--os-ironic-cloud" in as_tenant.stderr
