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
from hil.lab.rack.node import RackNode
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
        entry["nics"][0].update(mac=str(self.mac), spare_mac=str(Mac.random("52:54:00")))
        return entry

    def entry_by_hand(self):
        entry = {**self.entry(), "swapper": {"driver": "technician"}}
        del entry["nics"][0]["spare_mac"]
        return entry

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
        self.lab.run(
            "python", "-m", "hil.lab.rack", "replace-card", self.name, self.mac, check=True
        )

    def node(self):
        with self.cloud() as cloud:
            return cloud.ironic.show_resource("nodes", self.name)

    def real_power(self):
        with self.lab.entered():
            nodes = inventory.load(self.lab.directory / "etc/inventory.yaml").nodes
            [access] = [node.bmc for node in nodes if node.name == self.name]
            with contextlib.closing(open_bmc(access)) as bmc:
                return f"power {bmc.power().value}"

    def look(self):
        with self.cloud() as cloud:
            [nic] = cloud.ironic.list_resources("ports", node=self.name)
            return {
                "node": cloud.ironic.show_resource("nodes", self.name),
                "ironic_mac": nic["address"],
                "port": cloud.port(nic["internal_info"]["tenant_vif_port_id"]),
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
        """The port keeps its address and binding, and Ironic and Neutron agree with the card."""
        seen, first = self.look(), self.first["port"]
        port = seen["port"]
        assert (port["id"], port["fixed_ips"]) == (first["id"], first["fixed_ips"])
        assert {seen["ironic_mac"], port["mac_address"], self.mac} == {mac}
        assert is_bound(port)
        assert port[HOST] == first[HOST]
        assert pairs_of(port) == {(address, mac) for address, _ in pairs_of(first)}
        return seen

    def assert_in_service(self, mac):
        assert not self.assert_consistent(mac)["node"]["maintenance"]
        address = addresses_of(self.first["port"])[0]
        script = 'ip neigh flush to "$1"; ping -c 1 -W 1 "$1" >/dev/null && ip neigh show "$1"'
        entry = CLOCK.wait_for(
            "ping", lambda: self.lab.run("sh", "-c", script, "sh", address).stdout, 120
        )
        assert mac in entry


def read_until(stream, text):
    """The test's own time limit bounds this."""
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"the command ended without saying {text!r}:\n{seen}"
        seen += line
    return seen
