"""What makes the virtual rack as hard as a real one: its switch, firmware, logins and cards."""

import contextlib
import dataclasses
import re
import select
import socket
import subprocess
import sys

import pytest
from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.inet import ICMP
from scapy.layers.l2 import Ether
from support.rack import PATIENCE, address_of, running_rack

from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.errors import HilError, ShellError
from hil.lab.rack import bond, host
from hil.model import Power

ETH_P_ALL = 3
DISCOVER, OFFER, REQUEST = 1, 2, 3
SERVERS = ["namespace", pytest.param("qemu", marks=pytest.mark.slow)]
# Broadcasts a frame of an experimental type on an interface, with that interface's name in it.
SEND = """
import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind((sys.argv[1], 0))
wire.send(bytes.fromhex("ffffffffffff" "02005e000001" "88b5") + sys.argv[1].encode().ljust(46))
"""


class Listener:
    def __init__(self, bench, interface):
        wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
        self._wire = bench.stack.enter_context(wire)
        wire.bind((interface, 0))
        self._frames = []

    def frames(self):
        while select.select([self._wire], [], [], 0)[0]:
            self._frames.append(Ether(self._wire.recv(2000)))
        return self._frames

    def heard(self, text):
        return any(text.encode() in bytes(frame) for frame in self.frames())

    def dhcp(self, mac, kind):
        """The options of each DHCP message of that kind for the MAC."""
        found = [
            dict(option[:2] for option in frame[DHCP].options if isinstance(option, tuple))
            for frame in self.frames()
            if DHCP in frame and frame[BOOTP].chaddr[:6].hex(":") == mac
        ]
        return [options for options in found if options["message-type"] == kind]


def test_only_the_mirror_hears_two_servers_talk_and_it_takes_no_probes(tmp_path):
    options = {"servers": "namespace", "nodes": 2, "capture": "mirror"}
    with running_rack(tmp_path / "rack", labs_switch=True, **options) as (one, other):
        for bench in (one, other):
            bench.boot()
        ordinary, mirror = Listener(one, "probe"), Listener(one, one.node.wire.interface)
        assert one.shell().run(["ping", "-c1", address_of(other.real)], PATIENCE).status == 0

        CLOCK.wait_for("the ping", lambda: sum(ICMP in each for each in mirror.frames()) == 2, 30)
        cable = Listener(one, one.real.cables[0])
        for interface in ("mirror", "probe"):
            host.run(sys.executable, "-c", SEND, interface)
        CLOCK.wait_for("the ordinary port's frame", lambda: cable.heard("probe"), 30)
        assert not cable.heard("mirror")
        assert not [frame for frame in ordinary.frames() if ICMP in frame]


def test_the_capture_host_is_reached_by_ssh_and_gets_at_the_wire_through_sudo(tmp_path):
    options = {"servers": "namespace", "capture": "host"}
    with running_rack(tmp_path / "rack", labs_switch=True, **options) as (bench,):
        bench.boot()
        wire, cable = bench.node.wire, Listener(bench, bench.real.cables[0])
        with contextlib.closing(open_shell(wire.ssh)) as shell:
            user = CLOCK.wait_for("SSH", lambda: shell.run(["id", "-un"], 30), PATIENCE)
            assert user.stdout.strip() == wire.ssh.username != "root"
            assert shell.run(["test", "-e", "/sys/class/net/probe"], 30).status == 1
            assert shell.run(["sudo", "ping", "-c1", address_of(bench.real)], 30).status == 0

            sent = shell.run([*wire.python, "-c", f"import scapy{SEND}", wire.interface], 30)
            assert (sent.status, sent.stderr) == (0, "")
            CLOCK.wait_for("the host's frame", lambda: cable.heard(wire.interface), 30)
        as_root = open_shell(dataclasses.replace(wire.ssh, username="root"))
        with contextlib.closing(as_root), pytest.raises(ShellError, match=r"refused|accept"):
            as_root.run(["true"], 30)


@pytest.mark.parametrize("servers", SERVERS)
def test_firmware_tries_pxe_on_each_nic_and_holds_the_system_up(servers, tmp_path):
    options = {"servers": servers, "card_ports": 2, "firmware": "pxe", "firmware_delay": 4}
    with running_rack(tmp_path / "rack", **options) as (bench,):
        node, wire = bench.real, Listener(bench, "probe")

        def asked_by_system():
            return wire.dhcp(node.spare_mac, REQUEST)

        # Power that is cut in the firmware leaves the server ready for another card.
        bench.switch(Power.ON)
        CLOCK.wait_for("the firmware", lambda: wire.dhcp(node.macs[0], DISCOVER), PATIENCE)
        bench.switch(Power.OFF)
        node.fit_card(node.spare_card)

        began = CLOCK.monotonic()
        bench.switch(Power.ON)
        for mac in node.spare_card:
            CLOCK.wait_for("an offer", lambda mac=mac: wire.dhcp(mac, OFFER), PATIENCE)
            assert wire.dhcp(mac, DISCOVER)[0]["vendor_class_id"].startswith(b"PXEClient")
        requests = CLOCK.wait_for("the system's lease", asked_by_system, PATIENCE)
        assert CLOCK.monotonic() - began >= node.firmware_delay
        assert not requests[0]["vendor_class_id"].startswith(b"PXEClient")


@pytest.mark.parametrize("servers", SERVERS)
def test_a_sudo_login_is_an_ordinary_user_and_root_is_kept_out(servers, tmp_path):
    with running_rack(tmp_path / "rack", servers=servers, login="sudo") as (bench,):
        assert bench.boot() == bench.real.macs[0]
        shell = bench.shell()
        assert shell.run(["touch", "/etc/mine"], 30).status == 1
        done = shell.run(["sudo", "-n", "sh", "-c", "touch /etc/mine && id -u"], 30)
        assert (done.stdout, done.stderr) == ("0\n", "")
        with pytest.raises(ShellError, match=r"refused|accept"):
            bench.shell(username="root").run(["true"], 30)


@pytest.mark.parametrize("servers", SERVERS)
def test_a_server_sees_that_its_cable_is_pulled(servers, tmp_path):
    with running_rack(tmp_path / "rack", servers=servers, bonded=True) as (bench,):
        bench.boot()
        shell = bench.shell()
        for state, carrier in (("down", "0\n"), ("up", "1\n")):
            host.run("ip", "link", "set", bench.node.nics[1].link["port_id"], state)

            def follows(carrier=carrier):
                return shell.run(["cat", "/sys/class/net/eth1/carrier"], 30).stdout == carrier

            assert CLOCK.wait_for(f"the carrier to go {state}", follows, 30)


def by_hand(bench, *arguments):
    return host.run(*host.rack_command(bench.real.directory.parent, *arguments))


@pytest.mark.parametrize("servers", SERVERS)
def test_a_dead_card_stays_dead_and_a_new_one_works(servers, tmp_path):
    def answers():
        ping = ["ping", "-c1", "-W1", address_of(node)]
        return subprocess.run(ping, capture_output=True, timeout=30).returncode == 0

    def starts():
        console = node.console_file.read_text()
        return console.count("is up after") + console.count("Not backgrounding")

    with running_rack(tmp_path / "rack", servers=servers) as (bench,):
        node = bench.real
        bench.boot()
        by_hand(bench, "kill-card", node.name)
        CLOCK.wait_for("the server to go silent", lambda: not answers(), 30)
        assert bench.bmc().power() is Power.ON

        by_hand(bench, "replace-card", node.name)
        assert bench.boot() == node.spare_mac

        wire = Listener(bench, "probe")
        by_hand(bench, "replace-card", node.name, node.macs[0])
        CLOCK.wait_for("the third start", lambda: starts() == 3, PATIENCE)
        assert not CLOCK.settle(lambda: wire.dhcp(node.macs[0], DISCOVER), bool, 3)


@pytest.mark.slow
def test_a_card_keeps_its_model_and_slot_whenever_it_is_fitted(tmp_path):
    def device():
        path = "/sys/class/net/eth0/device"
        return bench.shell().run(["realpath", path, f"{path}/driver"], 30).stdout

    with running_rack(tmp_path / "rack") as (bench,):
        node = bench.real
        by_hand(bench, "fit", node.name, node.spare_mac, "--model", "vmxnet3", "--pci-slot", "17")
        assert bench.boot() == node.spare_mac
        assert re.search(r":11\.0\n.*/vmxnet3\n", device())

        by_hand(bench, "replace-card", node.name, node.macs[0])
        assert bench.boot() == node.macs[0]
        assert re.search(r":02\.0/.*\n.*/virtio_net\n", device())


def test_a_namespace_server_refuses_another_model_and_keeps_its_card(tmp_path):
    with running_rack(tmp_path / "rack", servers="namespace") as (bench,):
        with pytest.raises(HilError, match="need a QEMU server"):
            by_hand(bench, "replace-card", "node-0", "--model", "vmxnet3")
        assert (bench.real.fitted(), bench.real.commands("power")) == (bench.real.macs, [])


@pytest.mark.slow
@pytest.mark.debian
def test_debian_bonds_its_nics_from_the_racks_own_config_drive(tmp_path):
    with running_rack(tmp_path / "rack", labs_switch=True, guest="debian", bonded=True) as (bench,):
        bench.switch(Power.ON)
        on_the_vlan = bench.shell(address=bond.vlan_address(0))
        status = ["cat", "/proc/net/bonding/bond0"]
        shown = CLOCK.wait_for("SSH", lambda: on_the_vlan.run(status, 60), 600).stdout
        assert "802.3ad" in shown
        assert set(re.findall(r"Permanent HW addr: (\S+)", shown)) == set(bench.real.macs)
        assert "lacp_status: negotiated" in host.run("ovs-appctl", "bond/show")
        assert CLOCK.wait_for("a lease", lambda: bench.shell().run(["true"], 60), 600).status == 0
