"""`inventory import --from-ironic`, against the lab's real Ironic."""

import os
import subprocess
import sys
from pathlib import Path

from hil import inventory
from mac_update_tempest import clouds_yaml

IMPORT = Path(sys.executable).with_name("mac-update"), "inventory", "import", "--from-ironic"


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
