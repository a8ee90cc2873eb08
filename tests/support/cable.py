"""Private network namespaces on one bridge, with a real DHCP server."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from hil.clock import CLOCK
from hil.model import WireAccess

SERVER_MAC, SERVER_IP, SERVER_IP6 = "02:00:00:00:00:01", "192.0.2.10", "2001:db8::10"
ROUTER_IP, WATCHER_IP = "192.0.2.1", "192.0.2.2"


class Namespace:
    """Lives as long as one child process, so nothing of it can stay on the host."""

    def __init__(self, stack):
        self.stack = stack
        holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        stack.enter_context(holder)
        self.pid = holder.pid
        mine, its = Path("/proc/self/ns/net"), Path(f"/proc/{self.pid}/ns/net")
        CLOCK.wait_for("a namespace", lambda: its.readlink() != mine.readlink(), 30, 0.01)
        self.prefix = ("nsenter", "--target", str(self.pid), "--net")

    def run(self, script):
        argv = [*self.prefix, "sh", "-ec", script]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def send(self, *frames, times=1):
        program = (
            "import socket, sys\n"
            "link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)\n"
            "link.bind(('eth0', 0))\n"
            f"for frame in {frames!r} * {times}: link.send(frame)\n"
        )
        subprocess.run([*self.prefix, sys.executable, "-"], input=program.encode(), check=True)

    def start(self, *argv):
        process = subprocess.Popen([*self.prefix, *argv])
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)


class Cable(contextlib.ExitStack):
    """A switch that serves DHCP, a server with a reservation, and a host that watches."""

    def build(self, directory):
        self.switch, self.server, self.watcher = (Namespace(self) for _ in range(3))
        self.switch.run(
            f"ip link add br0 up type bridge; ip address add {ROUTER_IP}/24 dev br0;"
            "ip address add 2001:db8::1/64 dev br0 nodad"
        )
        for name, host in (("server", self.server), ("watcher", self.watcher)):
            self.switch.run(
                f"ip link add {name} master br0 up type veth peer eth0 netns {host.pid}"
            )
        self.server.run(f"ip link set eth0 address {SERVER_MAC} up")
        self.watcher.run(f"ip link set eth0 up; ip address add {WATCHER_IP}/24 dev eth0")
        self.leases = directory / "leases"
        self.switch.start(
            *("dnsmasq", "--no-daemon", f"--conf-file={os.devnull}", "--port=0", "--no-ping"),
            *("--dhcp-range=192.0.2.0,static", "--dhcp-range=2001:db8::,static"),
            f"--dhcp-host={SERVER_MAC},{SERVER_IP},[{SERVER_IP6}]",
            f"--dhcp-leasefile={self.leases}",
        )
        CLOCK.wait_for("dnsmasq", lambda: ":67" in self.switch.run("ss -Hlun"), 30)
        self.access = WireAccess("eth0", python=(*self.watcher.prefix, sys.executable))
        return self
