"""A server as production has them, whose cloud-init has tied netplan to both ports of its card.

Every case ends with the old card in service, so they share one lab. The demo shows the swap that
passes.
"""

import contextlib
import dataclasses
import json
import re
import signal
import subprocess
import sys

import pytest
import yaml
from support.lab import booted
from support.server import INTERCEPTED

from hil import inventory
from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.lab.rack.node import RackNode
from hil.snapshot import addresses_of, is_bound
from mac_update_tempest import clouds_yaml

pytestmark = [pytest.mark.slow, pytest.mark.debian, pytest.mark.timeout(3600)]

LAB = ("--guest", "debian", "--deployer", "nova", "--switch", "netmiko", "--card-ports", 2)
# A server that stays silent is waited for this long, and so is one that starts.
BOOT_TIMEOUT = 180
NETPLAN = "/etc/netplan/50-cloud-init.yaml"
# Everything that an edit or its backup could touch.
FILES = """
for top in /etc /var/lib/mac-update /var/lib/cloud/data/upgraded-network; do
    [ -e $top ] || continue
    find $top -printf '%p %y %m %U:%G %l\\n' && find $top -type f -exec md5sum {} + || exit
done
"""


class PinnedServer:
    def __init__(self, lab):
        self.lab = lab
        self.inventory = lab.directory / "etc/inventory.yaml"
        [self.node] = inventory.load(self.inventory).nodes
        self.rack = RackNode.load(lab.directory / "rack" / self.node.name)
        self.first = self.look()
        self.files = self.read_files()

    def command(self, folder, *arguments, killed_at=None):
        program = [sys.executable, INTERCEPTED, killed_at, "kill"] if killed_at else ["mac-update"]
        argv = [*program, *arguments, "--state-dir", folder / "state"]
        # The progress goes to pytest, which shows it with a failure.
        return self.lab.run(*argv, timeout=3000, capture_output=False, stdout=subprocess.PIPE)

    def arguments(self, folder):
        scenario = {"version": 1, "timeouts": {"boot": BOOT_TIMEOUT}}
        (folder / "scenario.yaml").write_text(yaml.safe_dump(scenario))
        return [self.inventory, "--scenario", folder / "scenario.yaml"]

    def look(self):
        with self.lab.entered():
            cloud = clouds_yaml.connect()
            nics = cloud.ironic.list_resources("ports", node=self.node.name)
            return {
                "maintenance": cloud.ironic.show_resource("nodes", self.node.name)["maintenance"],
                "instance": cloud.instance(self.node.instance),
                "ports": {
                    nic["address"]: cloud.port(nic["internal_info"]["tenant_vif_port_id"])
                    for nic in nics
                },
            }

    def ask(self, script, nic=0):
        address = addresses_of(self.first["ports"][self.node.nics[nic].mac])[0]
        access = dataclasses.replace(self.node.ssh, address=address)
        with self.lab.entered(), contextlib.closing(open_shell(access)) as shell:
            done = CLOCK.wait_for("SSH", lambda: shell.run(["sh", "-c", script], 120), BOOT_TIMEOUT)
        assert done.status == 0, done.stderr
        return done.stdout

    def read_files(self):
        return set(self.ask(FILES).splitlines())

    def footprint(self):
        """Changes with any write to the BMC or the cloud, and with a restart of the guest."""
        ironic_log = (self.lab.directory / "log/ironic.log").read_text()
        return (
            [command for command in self.rack.commands() if not command.startswith("read")],
            re.findall(r"\b(?:PUT|PATCH|POST|DELETE) /v1/\S+", ironic_log),
            self.look(),
            self.ask("cat /proc/sys/kernel/random/boot_id"),
        )

    def assert_as_it_was(self):
        seen, old = self.look(), [nic.mac for nic in self.node.nics]
        assert (self.rack.fitted(), sorted(seen["ports"])) == (old, sorted(old))
        assert not seen["maintenance"]
        assert (seen["instance"].status, seen["instance"].locked) == ("ACTIVE", False)
        for nic, mac in enumerate(old):
            port, first = seen["ports"][mac], self.first["ports"][mac]
            assert (port["id"], port["fixed_ips"]) == (first["id"], first["fixed_ips"])
            assert port["mac_address"] == mac
            assert is_bound(port)
            assert mac in self.ask("ip link", nic)
        assert self.read_files() ^ self.files == set()


@pytest.fixture(scope="module")
def pinned():
    with booted(*LAB) as lab:
        yield PinnedServer(lab)


@pytest.mark.parametrize("flags", [("--pins", "refuse"), ()], ids=["asked", "default"])
def test_refuse_names_each_pin_and_touches_nothing(pinned, tmp_path, flags):
    before = pinned.footprint()
    done = pinned.command(tmp_path, "swap", *pinned.arguments(tmp_path), *flags, "--json")
    assert done.returncode == 1
    [swap] = json.loads(done.stdout)["swaps"]
    lines = pinned.ask(f"grep -n macaddress {NETPLAN} | cut -d: -f1").split()
    assert len(lines) == 2
    for said in (*(f"{NETPLAN}:{line} " for line in lines), "(config drive)", "--pins unpin"):
        assert said in swap["error"]
    assert swap["node_state"] == "untouched"
    assert pinned.footprint() == before
    pinned.assert_as_it_was()


def test_plan_shows_the_edit_and_does_not_make_it(pinned, tmp_path):
    before = pinned.footprint()
    done = pinned.command(tmp_path, "plan", *pinned.arguments(tmp_path), "--pins", "unpin")
    assert done.returncode == 0, done.stdout
    said = " ".join(done.stdout.split())
    assert NETPLAN in said
    for nic in pinned.node.nics:
        assert f"by name, not by {nic.mac}" in said
        assert f"{nic.mac} or {nic.spare_mac}" in said
    assert pinned.footprint() == before
    pinned.assert_as_it_was()


# By the second, the guest has started with the new card and the edited files.
@pytest.mark.parametrize("moment", ["after unpin", "after announce"])
def test_recover_after_a_sigkill_leaves_the_guests_files_as_they_were(pinned, tmp_path, moment):
    arguments = [*pinned.arguments(tmp_path), "--pins", "unpin"]
    swap = pinned.command(tmp_path, "swap", *arguments, killed_at=moment)
    assert swap.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL), swap.stdout
    assert any(line.endswith(f" {NETPLAN}") for line in pinned.read_files() - pinned.files)
    new = [nic.spare_mac for nic in pinned.node.nics]
    assert (pinned.rack.fitted() == new) == (moment == "after announce")

    recovered = pinned.command(tmp_path, "recover")
    assert recovered.returncode == 0, recovered.stdout
    pinned.assert_as_it_was()


def test_ignore_fails_blames_the_guest_and_attaches_the_console(pinned, tmp_path):
    flags = ["--pins", "ignore", "--json", "--out", tmp_path / "report"]
    done = pinned.command(tmp_path, "swap", *pinned.arguments(tmp_path), *flags)
    assert done.returncode == 1
    [swap] = json.loads(done.stdout)["swaps"]
    failed = {check["name"]: check for check in swap["checks"] if check["outcome"] == "fail"}
    assert {check["blame"] for check in failed.values()} == {"guest"}, failed
    assert "cloud-init looks for a MAC" in failed["ping"]["message"]
    [console] = (tmp_path / "report/consoles").iterdir()
    assert "Unable to find a system nic" in console.read_text()
    pinned.assert_as_it_was()
