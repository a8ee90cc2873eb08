"""A rack of pretend servers, on which the real commands run."""

import functools
import json
import os
from types import SimpleNamespace

import yaml
from support.sample_server import SYSTEM_UUID
from support.world import World

from hil import inventory, secret
from hil.model import Mac
from hil.swap.runner import SwapRunner
from mac_update_tempest import release
from mac_update_tempest.cli import common
from mac_update_tempest.cli.main import main


def old_mac(number):
    return Mac(f"52:54:00:aa:{number:02x}:01")


def new_mac(number):
    return Mac(f"52:54:00:bb:{number:02x}:01")


class Killed(BaseException):
    pass


class Rack:
    """Its inventory is a real file, and each node's drivers act on a `World`."""

    def __init__(self, folder, capfd):
        self.folder, self.capfd, self.file = folder, capfd, folder / "rack.yaml"
        self.worlds, self.clock = {}, World().clock

    def build(self, count, **entry):
        nodes = []
        for number in range(count):
            world = self.worlds[f"n{number}"] = World(card=[old_mac(number)])
            world.clock, world.system_uuid = self.clock, f"{SYSTEM_UUID[:-2]}{number:02x}"
            address = f"192.0.2.{number + 1}"
            world.edit_node(uuid=f"uuid-{number}", bmcs={"ipmi": (address, 623)})
            bmc = {"protocol": "ipmi", "address": address, "uuid": world.system_uuid}
            nic = {"name": "nic0", "mac": str(old_mac(number)), "spare_mac": str(new_mac(number))}
            nodes.append({"name": f"n{number}", "allow_swap": True, "nics": [nic], "bmc": bmc})
        shared = {
            "bmc": {"username": "admin", "password": {"env": "BMC_PASSWORD"}},
            "ssh": {"username": "root"},
            "swapper": {"driver": "pretend"},
        }
        data = {"version": 2, "common": shared | entry, "nodes": nodes}
        self.file.write_text(yaml.safe_dump(data))
        return list(self.worlds.values())

    def run(self, *arguments):
        status = main([*map(str, arguments), f"--state-dir={self.folder}/state"])
        self.printed = "".join(self.capfd.readouterr())
        return status

    def swap(self, *arguments):
        return self.run("swap", self.file, *arguments)

    def touched(self):
        return [name for name, world in self.worlds.items() if world.changes]

    def listed(self):
        return [node.nics[0].mac for node in inventory.load(self.file).nodes]

    def reports(self):
        """Each bundle under the folder, as its verdict and its nodes."""
        records = [json.loads(path.read_text()) for path in self.folder.rglob("record.json")]
        return sorted((one["verdict"], *(s["node"] for s in one["swaps"])) for one in records)


def pretend_rack(tmp_path, capfd, monkeypatch):
    """The body of a fixture."""
    made = Rack(tmp_path, capfd)
    cloud = SimpleNamespace(release=lambda named, option: release.learn("2026.2", option=option))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(secret, "_revealed", set())
    monkeypatch.setattr(common, "SwapRunner", functools.partial(SwapRunner, clock=made.clock))
    monkeypatch.setattr(common.Harness, "cloud", cloud)
    monkeypatch.setattr(
        common.Harness, "rig", lambda _, node, nic: made.worlds[node.name].rig(node)
    )
    yield made
    assert not [hazard for world in made.worlds.values() for hazard in world.hazards]
