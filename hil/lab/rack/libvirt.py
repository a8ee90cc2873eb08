"""Servers that a real libvirtd runs, like the virtual nodes of a devstack gate."""

from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

from hil.clock import CLOCK
from hil.drivers import local
from hil.lab.rack import host
from hil.lab.rack.machines import MEMORY_MB
from hil.lab.rack.node import RackNode

# In the lab's private /run, and apart from the libvirtd that Nova may have there.
SOCKETS = Path("/run/rack-libvirt")
URI = f"qemu+unix:///system?socket={SOCKETS}/libvirt-sock"
VIRSH = ("virsh", "--quiet", "--connect", URI)
START_TIMEOUT = 120

DOMAIN = """\
<domain type="{type}">
  <name>{node.name}</name>
  <uuid>{node.uuid}</uuid>
  <memory unit="MiB">{memory}</memory>
  <os>
    <type arch="x86_64" machine="pc">hvm</type>
    <kernel>{kernel}</kernel>
    <initrd>{initrd}</initrd>
    <cmdline>{cmdline}</cmdline>
  </os>
  <features><acpi/></features>
  <devices>
    <serial type="file"><source path={console} append="on"/></serial>
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
    {interfaces}
  </devices>
</domain>
"""
INTERFACE = """\
<interface type="ethernet">
  <mac address="{mac}"/>
  <target dev="{cable}" managed="no"/>
  <model type="virtio"/>
  <driver name="qemu"/>
  <rom enabled="no"/>
</interface>
"""


def daemon_command(accel: str) -> list[str]:
    return ["unshare", "--mount", *host.script("libvirtd.sh"), str(SOCKETS), accel]


class LibvirtMachine:
    def __init__(self, node: RackNode) -> None:
        self._name = node.name
        CLOCK.wait_for("the rack's libvirtd", _is_up, START_TIMEOUT)
        if node.name not in host.run(*VIRSH, "list", "--all", "--name").split():
            host.run(*VIRSH, "define", "/dev/stdin", stdin=_domain(node))

    def running(self) -> bool:
        return self._name in host.run(*VIRSH, "list", "--name").split()

    def start(self, power_lock: IO[str]) -> None:
        host.run(*VIRSH, "start", self._name)

    def cut_power(self) -> None:
        if self.running():
            host.run(*VIRSH, "destroy", self._name)

    def press_power_button(self) -> None:
        host.run(*VIRSH, "shutdown", self._name)

    def macs(self) -> list[str]:
        domain = ElementTree.fromstring(host.run(*VIRSH, "dumpxml", self._name))
        return [mac.attrib["address"] for mac in domain.iterfind("devices/interface/mac")]


def _is_up() -> bool:
    # The version comes from the QEMU driver, whose first look at QEMU is the slow part.
    return local.run([*VIRSH, "version"], START_TIMEOUT).status == 0


def _domain(node: RackNode) -> str:
    cabled = zip(node.cables, node.macs, strict=True)
    return DOMAIN.format(
        node=node,
        type="kvm" if node.accel == "kvm" else "qemu",
        memory=MEMORY_MB,
        kernel=escape(node.kernel),
        initrd=escape(node.initrd),
        cmdline=escape(node.cmdline),
        console=quoteattr(str(node.directory / "console.log")),
        interfaces="".join(INTERFACE.format(cable=cable, mac=mac) for cable, mac in cabled),
    )
