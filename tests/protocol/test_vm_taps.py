"""A VM's tap that Open vSwitch sets down by mistake comes up again, and no other device does."""

import json

from support.rack import daemon, private_network

from hil.clock import CLOCK
from hil.lab.rack import host

VM, OTHER = "tap3478527a-8e", "tap4df5a59d-56"


def is_up(name):
    return "UP" in json.loads(host.run("ip", "-json", "link", "show", name))[0]["flags"]


def test_only_libvirts_taps_are_kept_up():
    def heard():
        host.run("ip", "link", "set", VM, "promisc", "off")
        host.run("ip", "link", "set", VM, "promisc", "on")
        return is_up(VM)

    with private_network(), daemon(host.script("keep-taps-up.sh")):
        for name, mac in ((VM, "fe:16:3e:00:00:01"), (OTHER, "fa:16:3e:00:00:02")):
            host.run("ip", "tuntap", "add", name, "mode", "tap")
            host.run("ip", "link", "set", name, "address", mac)
        CLOCK.wait_for("the script to listen", heard, 30)

        host.run("ip", "link", "set", OTHER, "promisc", "on")
        host.run("ip", "link", "set", VM, "down")

        CLOCK.wait_for("the tap to be up again", lambda: is_up(VM), 30)
        assert not is_up(OTHER)
