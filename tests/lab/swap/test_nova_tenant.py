"""Nova's user reboots, stops and deletes a server while its technician is at work."""

import json

import openstack
import pytest
from support.lab import booted
from support.server import Server, read_until

from hil.clock import CLOCK
from hil.model import Mac

pytestmark = pytest.mark.slow

PATIENCE = 180
ACTS = {
    "reboot": lambda compute, instance: compute.reboot_server(instance, "HARD"),
    "stop": lambda compute, instance: compute.stop_server(instance),
    "delete": lambda compute, instance: compute.delete_server(instance),
}


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace", "--deployer", "nova") as started:
        yield started


@pytest.fixture
def server(lab, tmp_path):
    """The last test deletes it."""
    return Server(lab, tmp_path)


class Visit:
    """A swap that waits for its technician."""

    def __init__(self, server, lock):
        self.server, self.card = server, Mac.random("52:54:00")
        entry = server.entry_by_hand()
        self.instance = entry["instance"]
        arguments = server.arguments(entry, scenario={"lock_instance": lock})
        self.swap = server.start("swap", *arguments, "--json")
        read_until(self.swap.stderr, "mac-update confirm")

    def tenant(self, act):
        with self.server.lab.entered():
            return act(openstack.connect("lab-tenant").compute, self.instance)

    def as_nova_has_it(self):
        return self.tenant(lambda compute, instance: compute.find_server(instance))

    def await_nova(self, done):
        CLOCK.wait_for("Nova", lambda: done(self.as_nova_has_it()), PATIENCE, 1)

    def fit_card(self):
        self.server.rack.fit(0, self.card)

    def confirm(self):
        assert self.server.run("confirm", "--mac", self.card).returncode == 0
        report, self.progress = self.swap.communicate(timeout=600)
        [self.record] = json.loads(report)["swaps"]
        return self.swap.returncode

    def power(self):
        """What the BMC says, and what Ironic has."""
        return self.server.real_power(), self.server.node()["power_state"]


@pytest.mark.parametrize("act", ACTS)
def test_with_the_lock_the_tenant_is_refused(server, act):
    visit = Visit(server, lock=True)
    starts = server.rack.commands("power on")
    with pytest.raises(openstack.exceptions.ConflictException, match="is locked"):
        visit.tenant(ACTS[act])
    assert server.rack.commands("power on") == starts
    visit.fit_card()
    assert visit.confirm() == 0, visit.progress
    server.assert_in_service(visit.card)
    assert (visit.as_nova_has_it().status, visit.as_nova_has_it().is_locked) == ("ACTIVE", False)
    assert visit.power() == ("power on", "power on")


def test_without_the_lock_a_hard_reboot_raises_the_alarm(server):
    visit = Visit(server, lock=False)
    visit.fit_card()
    visit.tenant(ACTS["reboot"])
    read_until(visit.swap.stderr, "ALARM")
    assert "ALARM" in server.run("status").stdout
    visit.await_nova(lambda instance: instance.status == "ACTIVE")
    assert visit.confirm() == 0, visit.progress
    assert any("request was open" in warning for warning in visit.record["warnings"])
    server.assert_in_service(visit.card)
    assert visit.power() == ("power on", "power on")


def test_without_the_lock_a_stop_is_honoured(server):
    visit = Visit(server, lock=False)
    visit.tenant(ACTS["stop"])
    visit.await_nova(lambda instance: instance.status == "SHUTOFF")
    visit.fit_card()
    assert visit.confirm() == 1
    assert "switched it off through Ironic or Nova" in visit.record["error"]
    assert visit.power() == ("power off", "power off")

    resumed = server.run("resume")
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    assert visit.power() == ("power off", "power off")
    visit.tenant(lambda compute, instance: compute.start_server(instance))
    visit.await_nova(lambda instance: instance.status == "ACTIVE")
    server.assert_in_service(visit.card)


def test_without_the_lock_a_delete_ends_the_run(server):
    visit = Visit(server, lock=False)
    visit.tenant(ACTS["delete"])
    visit.await_nova(lambda instance: instance is None)
    visit.fit_card()
    commands = server.rack.commands("power")
    assert visit.confirm() == 1
    assert f"its instance {visit.instance} has gone" in visit.record["error"]
    assert f"'mac-update adopt' with --mac {visit.card}" in visit.record["node_state"]
    assert server.rack.commands("power") == commands
    assert visit.power() == ("power off", "power off")
    assert server.run("recover", "--give-up").returncode == 0
    assert not server.unfinished()
