"""One server of a real lab: swap it with the real command, and look at it independently."""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from hil import inventory
from hil.clock import CLOCK
from hil.drivers import open_bmc
from hil.lab.rack.node import RackNode, card_with
from hil.model import Mac
from hil.snapshot import HOST, addresses_of, is_bound, pairs_of
from mac_update_tempest import clouds_yaml

QUICK = {"version": 1, "flush_peer_arp": True, "timeouts": {"boot": 180}}
INTERCEPTED = Path(__file__).with_name("intercepted.py")


class Server:
    def __init__(self, lab, folder, name="node-0"):
        self.lab, self.folder, self.name = lab, folder, name
        self.rack = RackNode.load(lab.directory / "rack" / name)
        self.state_dir = folder / "state"
        self.first = self.look()

    def entry(self):
        """Its inventory entry, with the MAC that it has now and a fresh spare."""
        nodes = yaml.safe_load((self.lab.directory / "etc/inventory.yaml").read_text())["nodes"]
        entry = next(node for node in nodes if node["name"] == self.name)
        for nic, mac in zip(entry["nics"], self.rack.fitted(), strict=False):
            nic["mac"] = str(mac)
        for nic, spare in zip(entry["nics"], self.another_card(), strict=False):
            nic["spare_mac"] = str(spare)
        return entry

    def entry_by_hand(self):
        entry = {**self.entry(), "swapper": {"driver": "technician"}}
        for nic in entry["nics"]:
            nic.pop("spare_mac", None)
        return entry

    def another_card(self):
        return card_with(Mac.random("52:54:00"), 0, self.rack.card_ports)

    @property
    def mac(self):
        return self.rack.fitted()[0]

    def arguments(self, *entries, scenario=None, **rack):
        """The arguments of doctor, plan or swap for these inventory entries."""
        files = {
            "inventory.yaml": {"version": 1, "nodes": list(entries or [self.entry()]), **rack},
            "quick.yaml": {**QUICK, **(scenario or {})},
        }
        for name, content in files.items():
            (self.folder / name).write_text(yaml.safe_dump(content))
        return [self.folder / "inventory.yaml", "--scenario", self.folder / "quick.yaml"]

    def run(self, *arguments, **env):
        return self.lab.run("mac-update", *arguments, "--state-dir", self.state_dir, env=env)

    def start(self, *arguments, at=None, then=None, env=None, **popen):
        """Start a command. At the moment `at`, it is killed or it pauses; see intercepted.py."""
        program = [sys.executable, INTERCEPTED, at, then] if at else ["mac-update"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = [*program, *arguments, "--state-dir", self.state_dir]
        return self.lab.popen(*argv, env=env, text=True, **pipes, **popen)

    def send_technician(self, *flags, entry=None, **scenario):
        """Start a swap by hand, and return it once it waits for the answer."""
        arguments = self.arguments(entry or self.entry_by_hand(), scenario=scenario)
        swap = self.start("swap", *arguments, "--json", *flags)
        read_until(swap.stderr, "mac-update confirm")
        return swap

    def fit_and_confirm(self, says=lambda card: card):
        """Be the technician, and return the first MAC of the card that is then in."""
        self.rack.fit_card(card := self.another_card())
        confirmed = self.run("confirm", "--mac", *says(card))
        assert confirmed.returncode == 0, confirmed.stderr
        return card[0]

    def replace_card(self, *macs):
        """Cut the power, fit the card and switch on, without telling the cloud."""
        self.lab.run("python", "-m", "hil.lab.rack", "replace-card", self.name, *macs, check=True)

    def listed(self):
        """The MACs that the inventory of `arguments` has now."""
        [node] = inventory.load(self.folder / "inventory.yaml").nodes
        return [nic.mac for nic in node.nics]

    def unfinished(self):
        return json.loads(self.run("status", "--json", "--offline").stdout)["runs"]

    @contextlib.contextmanager
    def cloud(self):
        with self.lab.entered():
            yield clouds_yaml.connect()

    def restart_with(self, script):
        """A namespace server runs its DHCP client's hook as it starts, before any lease."""
        hook = self.lab.directory / "rack" / self.name / "root/etc/udhcpc/default.script"
        hook.write_text(f"#!/bin/sh\n{script}\n")
        self.replace_card(self.mac)

    def node(self):
        with self.cloud() as cloud:
            return cloud.ironic.show_resource("nodes", self.name)

    def switch_through_ironic(self, power):
        with self.cloud() as cloud:
            cloud.set_power(self.name, power)
        self.await_record(power)

    def await_record(self, power):
        """Wait until Ironic has finished switching the server, and has this power on record."""

        def recorded():
            node = self.node()
            return node["power_state"] == f"power {power.value}" and not node["target_power_state"]

        CLOCK.wait_for(f"Ironic to have the power as {power.value}", recorded, 120)

    def real_power(self):
        with self.lab.entered():
            nodes = inventory.load(self.lab.directory / "etc/inventory.yaml").nodes
            [access] = [node.bmc for node in nodes if node.name == self.name]
            with contextlib.closing(open_bmc(access)) as bmc:
                return f"power {bmc.power().value}"

    def look(self):
        with self.cloud() as cloud:
            nics = sorted(cloud.ironic_ports(self.name), key=lambda nic: nic.link["port_id"])
            ports = [cloud.port(vif) for vif in dict.fromkeys(nic.vif for nic in nics)]
            return {
                "node": cloud.ironic.show_resource("nodes", self.name),
                "ironic_macs": [nic.mac for nic in nics],  # in the order of the cables
                "ports": ports,
                "port": ports[0],
            }

    def footprint(self):
        """Changes with any request that could change the server's power, its NIC or the cloud."""
        ironic_log = (self.lab.directory / "log/ironic.log").read_text()
        return (
            [command for command in self.rack.commands() if not command.startswith("read")],
            self.mac,
            re.findall(r"\b(?:PUT|PATCH|POST|DELETE) /v1/\S+", ironic_log),
            self.look()["port"]["revision_number"],
        )

    def assert_consistent(self, mac):
        """Each port keeps its address and binding, and has the MAC that is on its cable."""
        seen, fitted = self.look(), self.rack.fitted()
        assert (fitted[0], seen["ironic_macs"]) == (mac, fitted)
        for port, first, own in zip(seen["ports"], self.first["ports"], fitted, strict=False):
            assert (port["id"], port["fixed_ips"]) == (first["id"], first["fixed_ips"])
            assert port["mac_address"] == own
            assert is_bound(port)
            assert port[HOST] == first[HOST]
            assert pairs_of(port) == {(address, own) for address, _ in pairs_of(first)}
        return seen

    def assert_in_service(self, mac):
        node = self.assert_consistent(mac)["node"]
        assert (node["maintenance"], node["extra"]) == (False, {})
        self.assert_answers(mac)

    def assert_answers(self, mac):
        address = addresses_of(self.first["port"])[0]
        script = 'ip neigh flush to "$1"; ping -c 1 -W 1 "$1" >/dev/null && ip neigh show "$1"'
        entry = CLOCK.wait_for(
            "ping", lambda: self.lab.run("sh", "-c", script, "sh", address).stdout, 120
        )
        assert mac in entry


def record_of(command, status=0):
    """The swap's record, from a command with --json that has ended or is still running."""
    if isinstance(command, subprocess.Popen):
        report, progress = command.communicate(timeout=600)
    else:
        report, progress = command.stdout, command.stderr
    assert report, progress
    [record] = json.loads(report)["swaps"]
    failed = [check for check in record["checks"] if check["outcome"] not in ("pass", "deviation")]
    assert command.returncode == status, f"{progress}\n{record['error']}\n{failed}"
    return record


def outcomes(record):
    return {check["name"]: check["outcome"] for check in record["checks"]}


def read_until(stream, text):
    """The test's own time limit bounds this."""
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"the command ended without saying {text!r}:\n{seen}"
        seen += line
    return seen
