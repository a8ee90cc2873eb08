"""Swaps on the usual production server: Nova deployed it, with an LACP bond and a VLAN on top."""

import contextlib
import dataclasses
import json
import subprocess

import pytest
import yaml
from support.lab import booted

from hil import inventory
from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.lab.rack import bond, host
from hil.lab.rack.node import RackNode, card_with
from hil.model import Mac
from mac_update_tempest import clouds_yaml

pytestmark = [pytest.mark.slow, pytest.mark.debian, pytest.mark.timeout(3600)]

LAB = ("--guest", "debian", "--deployer", "nova", "--bonded", "--login", "sudo")
BOOT_TIMEOUT = 400
LINK_TIMEOUT = 60


class BondedServer:
    def __init__(self, lab):
        self.lab = lab
        self.inventory = lab.directory / "etc/inventory.yaml"
        [self.node] = inventory.load(self.inventory).nodes
        self.rack = RackNode.load(lab.directory / "rack" / self.node.name)
        self.address = self.cloud()["port"]["fixed_ips"][0]["ip_address"]

    def swap(self, folder, fit_options=(), cable_left_out=None):
        """Swap the card for a new one. Return the exit status, the new MACs and the checks."""
        listed = yaml.safe_load(self.inventory.read_text())
        [entry] = listed["nodes"]
        card = card_with(Mac.random("52:54:00"), 0, self.rack.card_ports)
        for nic, mac in zip(entry["nics"], self.rack.fitted(), strict=True):
            nic["mac"] = str(mac)
        for nic, mac in zip(entry["nics"], card, strict=False):
            nic["spare_mac"] = str(mac)
        hooks = entry["swapper"]["options"]
        hooks["apply"] += fit_options
        if cable_left_out:
            hooks["apply"][:0] = ["sh", "-c", '"$@" && ip link set "$0" down', cable_left_out]
        scenario = {"version": 1, "pins": "unpin", "timeouts": {"boot": BOOT_TIMEOUT}}
        for name, content in (("inventory.yaml", listed), ("scenario.yaml", scenario)):
            (folder / name).write_text(yaml.safe_dump(content))

        argv = ["swap", folder / "inventory.yaml", self.node.name, "--out", folder / "report"]
        argv += ["--scenario", folder / "scenario.yaml", "--state-dir", folder / "state"]
        # The progress goes to pytest, which shows it with a failure.
        done = self.lab.run(
            "mac-update", *argv, timeout=3000, capture_output=False, stdout=subprocess.PIPE
        )
        print(done.stdout)
        [swap] = json.loads((folder / "report/record.json").read_text())["swaps"]
        return done.returncode, card, swap["checks"]

    def cloud(self):
        with self.lab.entered():
            cloud = clouds_yaml.connect()
            [group] = cloud.ironic.list_resources("portgroups", node=self.node.name)
            members = cloud.ironic.list_resources("ports", node=self.node.name)
            return {
                "node": cloud.ironic.show_resource("nodes", self.node.name),
                "group": group,
                "cables": {
                    each["local_link_connection"]["port_id"]: each["address"] for each in members
                },
                "port": cloud.port(group["internal_info"]["tenant_vif_port_id"]),
            }

    def ask(self, *argv):
        access = dataclasses.replace(self.node.ssh, address=self.address)
        with self.lab.entered(), contextlib.closing(open_shell(access)) as shell:
            done = CLOCK.wait_for("SSH", lambda: shell.run(argv, 120), BOOT_TIMEOUT)
        assert done.status == 0, done.stderr
        return done.stdout

    def links(self):
        shown = json.loads(self.ask("ip", "-json", "-details", "link", "show"))
        return {link["ifname"]: link for link in shown}

    def members(self):
        """The bond's members, by the MAC that each was made with."""
        members = [link for link in self.links().values() if link.get("master") == "bond0"]
        return {link["linkinfo"]["info_slave_data"]["perm_hwaddr"]: link for link in members}

    def plug(self, cable, state):
        with self.lab.entered():
            host.run("ip", "link", "set", cable, state)

    def await_aggregation(self, cables):
        """Wait until the switch has agreed by LACP to use these cables, and no other."""

        def agreed():
            shown = self.lab.run("ovs-appctl", "bond/show", bond.switch_port(self.rack)).stdout
            enabled = [each for each in self.rack.cables if f"{each}: enabled" in shown]
            return "lacp_status: negotiated" in shown and enabled == cables

        CLOCK.wait_for(f"LACP on {cables}", agreed, LINK_TIMEOUT, 1)

    def assert_in_service(self):
        """All agree on the MACs, and either member alone carries the network and the VLAN."""
        fitted, cloud, links = self.rack.fitted(), self.cloud(), self.links()
        assert not cloud["node"]["maintenance"]
        assert cloud["cables"] == dict(zip(self.rack.cables, fitted, strict=True))
        assert set(self.members()) == set(fitted)
        macs = {
            "bond": links["bond0"]["address"],
            "VLAN": links[f"bond0.{bond.VLAN}"]["address"],
            "port group": cloud["group"]["address"],
            "Neutron's port": cloud["port"]["mac_address"],
        }
        assert macs == dict.fromkeys(macs, macs["bond"])
        assert macs["bond"] in fitted
        for used, pulled in (self.rack.cables, reversed(self.rack.cables)):
            self.await_aggregation(self.rack.cables)
            self.plug(pulled, "down")
            try:
                self.await_aggregation([used])
                for address in (self.address, bond.vlan_address(0)):
                    answered = self.lab.run("ping", "-c", 1, "-w", LINK_TIMEOUT, address)
                    assert answered.returncode == 0, f"{address} is silent on {used}"
            finally:
                self.plug(pulled, "up")
        self.await_aggregation(self.rack.cables)


class TestACardWithBothMembers:
    @pytest.fixture(scope="class")
    def server(self):
        with booted(*LAB, "--card-ports", 2) as lab:
            yield BondedServer(lab)

    def test_cloud_init_sets_the_bond_and_its_vlan_up(self, server):
        assert server.links()["bond0"]["linkinfo"]["info_data"]["mode"] == "802.3ad"
        server.assert_in_service()

    def test_the_whole_card_is_replaced(self, server, tmp_path):
        status, card, _ = server.swap(tmp_path)
        assert (status, server.rack.fitted()) == (0, card)
        server.assert_in_service()

    def test_a_member_whose_cable_is_left_out_fails_the_swap(self, server, tmp_path):
        cable = server.rack.cables[1]
        try:
            status, card, checks = server.swap(tmp_path, cable_left_out=cable)
            assert status == 1
            failures = [check["message"] for check in checks if check["outcome"] == "fail"]
            assert any("link" in message or "carrier" in message for message in failures), failures
            # It works on the other member, so it stays on with its new card.
            assert server.members()[card[1]]["operstate"] == "DOWN"
        finally:
            server.plug(cable, "up")


def test_one_member_is_replaced_by_a_card_with_another_driver_in_another_slot(tmp_path):
    # QEMU's vmxnet3 hears only its permanent MAC, so it can be only the member that leads the bond.
    with booted(*LAB) as lab:
        server = BondedServer(lab)
        name = server.members()[server.rack.fitted()[0]]["ifname"]
        status, card, _ = server.swap(tmp_path, ["--model", "vmxnet3", "--pci-slot", "16"])
        assert (status, server.rack.fitted()) == (0, [*card, server.rack.macs[1]])
        assert server.members()[card[0]]["ifname"] == name
        device = f"/sys/class/net/{name}/device"
        place, driver = server.ask("readlink", "-f", device, f"{device}/driver").split()
        assert place.endswith(":10.0")
        assert driver.endswith("/vmxnet3")
        server.assert_in_service()
