"""A tap that Open vSwitch sets down by mistake comes up again, and no other tap does."""

import json

import pytest
from support.rack import daemon, private_network

from hil.clock import CLOCK
from hil.lab.rack import host

VM, FIRST, LAST = "tap3478527a-8e", "tap4df5a59d-56", "tap880c06a5-e0"
# Libvirt starts a tap's MAC with fe, and os-vif gives the tap the VM's own.
MACS = {"libvirt": "fe:16:3e:00:00:01", "os-vif": "fa:16:3e:00:00:01"}
STALE_FLAGS = "down promisc on"


def is_up(name):
    return "UP" in json.loads(host.run("ip", "-json", "link", "show", name))[0]["flags"]


def make_tap(name, *changes):
    host.run("ip", "tuntap", "add", name, "mode", "tap")
    change(name, *changes)


def change(name, *changes):
    for each in changes:
        host.run("ip", "link", "set", name, *each.split())


@pytest.fixture(autouse=True)
def keeper():
    def heard():
        if is_up(FIRST):
            return True
        change(FIRST, "up promisc off", STALE_FLAGS)
        return False

    with private_network(), daemon(host.script("keep-taps-up.sh")):
        make_tap(FIRST)
        CLOCK.wait_for("the script to listen", heard, 30)
        yield


@pytest.mark.parametrize("maker", MACS)
def test_a_tap_that_stale_flags_set_down_comes_up_again(maker):
    make_tap(VM, f"address {MACS[maker]}", "up")
    make_tap(LAST, "up", "promisc on")

    change(VM, STALE_FLAGS)

    CLOCK.wait_for("the tap to be up again", lambda: is_up(VM), 30)


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param(["promisc on"], id="never up"),
        pytest.param(["up", "down", "promisc on"], id="set down before the switch took it"),
        pytest.param(["up", "promisc on", "down"], id="set down after the switch took it"),
    ],
)
def test_any_other_tap_stays_down(changes):
    make_tap(VM, f"address {MACS['libvirt']}", *changes)

    # Events are handled in order, so the VM's are done once this tap is up again.
    make_tap(LAST, "up", STALE_FLAGS)
    CLOCK.wait_for("the last tap to be up again", lambda: is_up(LAST), 30)

    assert not is_up(VM)
