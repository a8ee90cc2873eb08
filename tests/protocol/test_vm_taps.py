"""A VM's tap that Open vSwitch sets down by mistake comes up again, and no other device does."""

import json

import pytest
from support.rack import daemon, private_network

from hil.clock import CLOCK
from hil.lab.rack import host

VM, OTHER = "tap3478527a-8e", "tap4df5a59d-56"


def is_up(name):
    return "UP" in json.loads(host.run("ip", "-json", "link", "show", name))[0]["flags"]


def make_tap(name, mac):
    host.run("ip", "tuntap", "add", name, "mode", "tap")
    host.run("ip", "link", "set", name, "address", mac)


def announce(name):
    host.run("ip", "link", "set", name, "promisc", "off")
    host.run("ip", "link", "set", name, "promisc", "on")


def catch_up():
    """Events are handled in order, so all earlier ones are done once the VM's tap is up again."""
    host.run("ip", "link", "set", VM, "down")
    CLOCK.wait_for("the tap to be up again", lambda: is_up(VM), 30)


@pytest.fixture
def keeper():
    def heard():
        announce(VM)
        return is_up(VM)

    with private_network():
        host.run("mount", "-t", "sysfs", "test", "/sys")
        with daemon(host.script("keep-taps-up.sh")):
            make_tap(VM, "fe:16:3e:00:00:01")
            CLOCK.wait_for("the script to listen", heard, 30)
            yield


def test_only_libvirts_taps_are_kept_up(keeper):
    make_tap(OTHER, "fa:16:3e:00:00:02")
    announce(OTHER)

    catch_up()

    assert not is_up(OTHER)


def test_a_random_mac_that_looks_like_libvirts_is_not_enough(keeper):
    def lookalike():
        host.run("ip", "tuntap", "add", OTHER, "mode", "tap")
        if " link/ether fe:" in host.run("ip", "-oneline", "link", "show", OTHER):
            return True
        host.run("ip", "link", "delete", OTHER)
        return False

    # One new tap in 64 gets such a MAC.
    assert any(lookalike() for _ in range(2000))

    catch_up()

    assert not is_up(OTHER)
