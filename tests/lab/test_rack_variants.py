"""Whole swaps with each BMC, swapper and kind of server. Each case boots a lab of its own."""

import json

import pytest
import yaml
from support.lab import booted
from support.server import QUICK

from hil.clock import CLOCK
from hil.lab.rack.node import RackNode
from hil.snapshot import is_bound
from mac_update_tempest import clouds_yaml

pytestmark = pytest.mark.slow

LIGHT = "--servers namespace"
NETBOOT = "mac_update_tempest.tests.scenario.test_baremetal_netboot"


def swap(lab, folder, **scenario):
    """Swap node-0, playing the technician if one is asked for, and return the record."""
    node = RackNode.load(lab.directory / "rack/node-0")
    (folder / "scenario.yaml").write_text(yaml.safe_dump({**QUICK, **scenario}))
    state = ["--state-dir", folder / "state"]
    argv = ["swap", lab.directory / "etc/inventory.yaml", "--scenario", folder / "scenario.yaml"]
    with (folder / "output").open("w") as output:
        running = lab.popen("mac-update", *argv, *state, stdout=output, stderr=output)

    def ended():
        return running.poll() is not None

    def asked():
        return "mac-update confirm" in (folder / "output").read_text()

    CLOCK.wait_for("the swap", lambda: ended() or asked(), 600)
    if not ended():
        assert node.flag("locator")
        assert lab.run("python", "-m", "hil.lab.rack", "fit", "node-0", node.spare_mac).stderr == ""
        assert lab.run("mac-update", "confirm", "--mac", node.spare_mac, *state).returncode == 0
    assert running.wait(600) == 0, (folder / "output").read_text()
    assert not node.flag("locator")

    password = node.password_file.read_bytes()
    written = [*folder.rglob("*"), *(lab.directory / "log").iterdir()]
    assert not [path for path in written if path.is_file() and password in path.read_bytes()]
    journal = max((folder / "state").glob("runs/*/journal.json"))
    return node, json.loads(journal.read_text())["record"]


def carrier(lab):
    """Ironic's first port, what holds the VIF (that port or its group), and Neutron's port."""
    with lab.entered():
        cloud = clouds_yaml.connect()
        nics = cloud.ironic.list_resources("ports", node="node-0")
        nic = min(nics, key=lambda each: each["local_link_connection"]["port_id"])
        holder = next(iter(cloud.ironic.list_resources("portgroups", node="node-0")), nic)
        return nic, holder, cloud.port(holder["internal_info"]["tenant_vif_port_id"])


@pytest.mark.parametrize(
    "flags",
    [
        f"{LIGHT} --swapper redfish --bonded --jump-host",
        f"{LIGHT} --swapper technician --bmc redfish --power-on-delay 3",
        f"{LIGHT} --swapper standby",
        "--swapper standby --jump-host",
        "--swapper libvirt",
        "--bonded --bmc redfish",
    ],
)
def test_a_swap_passes(flags, tmp_path):
    with booted(*flags.split()) as lab:
        first = carrier(lab)[2]
        # A technician would have to be asked a second time to swap back.
        for swap_back in [False] if "technician" in flags else [True, False]:
            node, record = swap(lab, tmp_path, swap_back=swap_back)
            assert (record["new_mac"], record["fidelity"]) == (node.spare_mac, "virtual")
            assert record["after"]["guest"]["mac"] == node.spare_mac
            assert record["after"]["wire"]["mac"] == node.spare_mac

            nic, holder, port = carrier(lab)
            mac = node.macs[0] if swap_back else node.spare_mac
            assert {nic["address"], holder["address"], port["mac_address"]} == {mac}
            assert (holder is not nic) == ("--bonded" in flags)
            assert (port["id"], port["fixed_ips"]) == (first["id"], first["fixed_ips"])
            assert is_bound(port)
            link = node.link(int("standby" in flags and not swap_back))
            assert nic["local_link_connection"] == link
            assert port["binding:profile"]["local_link_information"][0] == link
        if "--jump-host" in flags:
            assert "auth succeeded" in (lab.directory / "log/jump-host.log").read_text()


def test_netboot_shows_its_deviation_and_passes_once_the_boot_file_follows(tmp_path):
    with booted("--nodes", 0, "--netboot") as lab:
        node = RackNode.load(lab.directory / "rack/netboot")

        def run():
            done = lab.tempest(NETBOOT, mac_update_hil__state_dir=tmp_path)
            with lab.entered():
                ironic = clouds_yaml.connect().ironic
                left = ironic.show_resource("nodes", node.name)
                assert not ironic.list_vifs(node.name), done.details
            assert (left["provision_state"], left["instance_uuid"]) == ("available", None)
            assert node.fitted() == node.macs
            [name] = done.statuses
            return done.statuses[name], done.details[name]

        status, details = run()
        assert status == "skip", details
        assert "ironic-netboot-stale" in details["reason"]
        wanted = f"/pxelinux.cfg/{node.spare_mac.replace(':', '-')}"
        asked = (lab.directory / "log/netboot-http.log").read_text()
        assert asked.count(f'{wanted} HTTP/1.1" 404') >= 2, "by the firmware and by the test"

        # The deviation's workaround.
        (lab.directory / f"rack/http{wanted}").symlink_to(f"../{node.uuid}/config")
        status, details = run()
        assert status == "success", details
