"""The lab's rack without the lab: a Linux bridge and dnsmasq stand where OpenStack would."""

import contextlib
import ctypes
import dataclasses
import os
import shlex
import signal
import subprocess
from pathlib import Path

from hil import inventory
from hil.clock import CLOCK
from hil.drivers import open_bmc, open_shell
from hil.lab import image
from hil.lab.cache import cache_folder
from hil.lab.image import debian
from hil.lab.parts import switch
from hil.lab.rack import Rack, RackOptions, host, machines
from hil.model import Power
from hil.protocols import SwapJob

CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000
PATIENCE = 120


@contextlib.contextmanager
def private_network():
    """Give this thread, and all that it starts, a network and a /run of its own."""
    libc = ctypes.CDLL(None, use_errno=True)
    folder = Path.cwd()
    outside = [os.open(f"/proc/thread-self/ns/{name}", os.O_RDONLY) for name in ("net", "mnt")]
    assert libc.unshare(CLONE_NEWNS | CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    try:
        host.run("mount", "--make-rprivate", "/")
        host.run("mount", "-t", "tmpfs", "test", "/run")
        host.run("ip", "link", "set", "lo", "up")
        yield
    finally:
        # Threads started meanwhile share this one's working directory, which setns forbids.
        libc.unshare(CLONE_NEWNS)
        for handle in outside:
            assert libc.setns(handle, 0) == 0, os.strerror(ctypes.get_errno())
            os.close(handle)
        os.chdir(folder)


@contextlib.contextmanager
def daemon(argv, **popen):
    process = subprocess.Popen(argv, start_new_session=True, **popen)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def address_of(node, slot=0):
    return f"192.0.2.{10 + node.number + 100 * slot}"


@dataclasses.dataclass
class Bench:
    """One server: `real` is the rack's side of it, and `node` the inventory's."""

    real: object
    node: object
    stack: contextlib.ExitStack

    def bmc(self, **changes):
        return self._closing(open_bmc(dataclasses.replace(self.node.bmc, **changes)))

    def shell(self, **changes):
        changes = {"address": address_of(self.real), **changes}
        return self._closing(open_shell(dataclasses.replace(self.node.ssh, **changes)))

    def switch(self, state):
        with contextlib.closing(open_bmc(self.node.bmc)) as bmc:
            bmc.set_power(state)
            CLOCK.wait_for(f"power {state}", lambda: bmc.power() is state, PATIENCE)

    def boot(self):
        """Return the MAC that the running server has its address on."""
        self.switch(Power.ON)
        host.run("ip", "neighbour", "flush", "all")
        script = "cat /sys/class/net/$(ip -4 -o address show scope global | cut -d' ' -f2)/address"
        with contextlib.closing(self.shell()) as shell:
            done = CLOCK.wait_for("SSH", lambda: shell.run(["sh", "-c", script], 30), PATIENCE)
        return done.stdout.strip()

    def job(self, directory, **nic_changes):
        nic = dataclasses.replace(self.node.nics[0], **nic_changes)
        return SwapJob("run-1", self.node, nic, self.bmc(), directory, PATIENCE, CLOCK, print)

    def _closing(self, connection):
        return self.stack.enter_context(contextlib.closing(connection))


def cable_to_linux_bridge(rack):
    host.run("ip", "link", "add", "probe", "up", "type", "bridge")
    host.run("ip", "address", "add", "192.0.2.1/24", "dev", "probe")
    for node in rack.nodes:
        machines.make_cables(node)
        for cable in node.cables:
            host.run("ip", "link", "set", cable, "master", "probe")


def cable_to_labs_switch(rack, stack):
    Path("/run/openvswitch").mkdir()
    host.run("sysctl", "net.ipv4.conf.all.arp_ignore=1", "net.ipv4.conf.all.rp_filter=1")
    for service in switch.SWITCH.services:
        for step in service.prepare:
            host.run(*shlex.split(step.replace(switch.PROVIDER_GATEWAY, "192.0.2.1")))
        if service.command:
            stack.enter_context(daemon(shlex.split(service.command)))
        for step in service.finish:
            host.run(*shlex.split(step))
    rack.cable(switch.PHYSICAL_BRIDGE)


@contextlib.contextmanager
def running_rack(directory, labs_switch=False, **options):
    """Yield a `Bench` for each server. All are off."""
    images = cache_folder("images")
    disk = debian.build(images, print) if options.get("guest") == "debian" else None
    rack = Rack(directory, image.build(images), RackOptions(**options), debian=disk)
    with private_network(), contextlib.ExitStack() as stack:
        if labs_switch:
            cable_to_labs_switch(rack, stack)
        else:
            cable_to_linux_bridge(rack)
        dhcp = ["dnsmasq", "--no-daemon", f"--conf-file={os.devnull}", "--port=0", "--no-ping"]
        dhcp += ["--leasefile-ro", "--interface=probe", "--dhcp-range=192.0.2.0,static"]
        for node in rack.nodes:
            for slot, spare in enumerate(node.spare_card):
                dhcp.append(f"--dhcp-host={node.macs[slot]},{spare},{address_of(node, slot)}")
        for argv in (dhcp, *rack.daemons().values()):
            stack.enter_context(daemon(argv))
        rack.write_inventory(directory / "inventory.yaml")
        listed = inventory.load(directory / "inventory.yaml").nodes
        benches = [Bench(*pair, stack) for pair in zip(rack.nodes, listed, strict=True)]
        # The last BMC is the last to listen.
        CLOCK.wait_for("the BMCs", benches[-1].bmc().power, PATIENCE)
        for bench in benches:
            # libvirtd starts QEMU in a session of its own.
            if bench.real.machine == "libvirt":
                stack.callback(bench.switch, Power.OFF)
        yield benches


def visible_to_others():
    """What any user can read about every process, and what our own children were handed."""
    seen = b""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            seen += (process / "cmdline").read_bytes()
            if f"PPid:\t{os.getpid()}\n" in (process / "status").read_text():
                seen += (process / "environ").read_bytes()
    return seen.decode(errors="replace")
