"""What runs while a server is on: QEMU, or the same guest's programs in namespaces."""

import contextlib
import fcntl
import socket
import struct
import subprocess
import threading
import zlib
from pathlib import Path
from typing import IO, Any, Protocol

from hil.clock import CLOCK
from hil.lab.rack import config_drive, host
from hil.lab.rack.node import NIC_MODELS, RackNode

MEMORY_MB = 128
# iPXE holds the kernel and the initrd in memory while the kernel unpacks them.
NETBOOT_MEMORY_MB = 192
DEBIAN_MEMORY_MB = 512
DISK = "disk.qcow2"
LINK_INTERVAL = 0.2
SIOCGIFFLAGS, IFF_UP = 0x8913, 0x1


class Machine(Protocol):
    """The system that a server runs."""

    def running(self) -> bool: ...

    def start(self, power_lock: IO[str]) -> None:
        """Start the system, which keeps the lock open for as long as it runs."""

    def cut_power(self) -> None: ...

    def press_power_button(self) -> None: ...

    def macs(self) -> list[str]: ...


class ProcessMachine:
    """A system that is one process of the rack's daemon."""

    def __init__(self, node: RackNode) -> None:
        self._node = node
        self._process: subprocess.Popen[bytes] | None = None

    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def cut_power(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait(host.TIMEOUT)

    def macs(self) -> list[str]:
        return list(self._node.fitted())

    def _launch(self, argv: list[str], **options: Any) -> None:
        with self._node.console_file.open("ab") as console:
            options = {"stdout": console, "stderr": console, **options}
            self._process = subprocess.Popen(argv, cwd=self._node.directory, **options)


class QemuMachine(ProcessMachine):
    """A virtual machine."""

    def start(self, power_lock: IO[str]) -> None:
        node = self._node
        netboot = node.machine == "netboot"
        argv = ["qemu-system-x86_64", "-name", node.name, "-uuid", node.uuid, "-machine", "pc"]
        debian = node.guest == "debian"
        memory = NETBOOT_MEMORY_MB if netboot else DEBIAN_MEMORY_MB if debian else MEMORY_MB
        argv += ["-accel", node.accel, "-m", str(memory)]
        argv += ["-nodefaults", "-display", "none", "-monitor", "stdio"]
        argv += ["-chardev", "file,id=console,path=console.log,append=on"]
        argv += ["-serial", "chardev:console"]
        argv += self._nics()
        if debian:
            argv += self._disks()
        if netboot:
            # Without graphics, the firmware and iPXE write to the serial console.
            argv += ["-boot", "order=n,reboot-timeout=1000", "-machine", "graphics=off"]
        else:
            argv += ["-kernel", node.kernel, "-initrd", node.initrd, "-append", node.cmdline]
        self._launch(
            argv,
            stdin=subprocess.PIPE,
            bufsize=0,
            stdout=subprocess.DEVNULL,
            pass_fds=[power_lock.fileno()],
        )
        threading.Thread(target=self._follow_links, args=[self._process], daemon=True).start()

    def _nics(self) -> list[str]:
        node, argv = self._node, []
        rom = "" if node.machine == "netboot" else ",romfile="
        for slot, (cable, mac) in enumerate(zip(node.cables, node.fitted(), strict=True)):
            model, pci_slot = node.hardware(slot)
            # Without the header, QEMU finishes the checksums that Open vSwitch would not.
            header = "" if model == "virtio" else ",vnet_hdr=off"
            argv += ["-netdev", f"tap,id={cable},ifname={cable},script=no,downscript=no{header}"]
            device = f"{NIC_MODELS[model]},addr={pci_slot:#x}"
            argv += ["-device", f"{device},netdev={cable},mac={mac}{rom}"]
        return argv

    def _follow_links(self, qemu: subprocess.Popen[bytes]) -> None:
        """Take a NIC's link away while its cable is out or it is dead. A tap would not show it."""
        nics = dict(zip(self._node.cables, self._node.fitted(), strict=True))
        shown = dict.fromkeys(nics, True)
        # The taps go when the lab does.
        with contextlib.suppress(OSError):
            while qemu.poll() is None:
                for cable, mac in nics.items():
                    has_link = _is_up(cable) and not self._node.is_dead(mac)
                    if has_link != shown[cable]:
                        _tell_monitor(qemu, f"set_link {cable} {'on' if has_link else 'off'}")
                        shown[cable] = has_link
                CLOCK.sleep(LINK_INTERVAL)

    def _disks(self) -> list[str]:
        if self._node.deployer == "nova":
            config_drive.copy_from_ironic(self._node)
        drives = [f"file={DISK},format=qcow2,cache=unsafe"]
        if (self._node.directory / config_drive.FILE).exists():
            drives.append(f"file={config_drive.FILE},format=raw,readonly=on")
        return [word for drive in drives for word in ("-drive", f"{drive},if=virtio")]

    def press_power_button(self) -> None:
        if self._process:
            _tell_monitor(self._process, "system_powerdown")


def _tell_monitor(qemu: subprocess.Popen[bytes], command: str) -> None:
    assert qemu.stdin
    with contextlib.suppress(BrokenPipeError):
        qemu.stdin.write(f"{command}\n".encode())


def _is_up(interface: str) -> bool:
    with socket.socket() as any_socket:
        answer = fcntl.ioctl(any_socket, SIOCGIFFLAGS, struct.pack("16s24x", interface.encode()))
    return bool(struct.unpack_from("H", answer, 16)[0] & IFF_UP)


class NamespaceMachine(ProcessMachine):
    """The guest's programs, in namespaces.

    Its network namespace outlives it, because destroying that would destroy the cables.
    """

    def start(self, power_lock: IO[str]) -> None:
        node = self._node
        enter = ["nsenter", f"--net={node.namespace}"]
        macs = ["dead" if node.is_dead(mac) else mac for mac in node.fitted()]
        guest = guest_command(node.directory / "root", ":22", *macs)
        self._launch([*enter, *guest], stdin=power_lock)

    def cut_power(self) -> None:
        super().cut_power()
        # The kernel would go on answering ping for a server that is off.
        steps = [
            f"address flush dev eth{slot}\nlink set eth{slot} down"
            for slot in range(len(self._node.macs))
        ]
        host.ip(steps, self._node.name)

    def press_power_button(self) -> None:
        self.cut_power()


def guest_command(root: Path, listen: str, *macs: str) -> list[str]:
    """Run the guest's SSH server, and a DHCP client for each MAC, with `root` as its root."""
    private = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]
    return [*private, *host.script("guest.sh"), str(root), listen, *macs]


def unpack_guest(initrd: Path, root: Path) -> None:
    """Unpack each archive of the initrd over the one before, as the kernel would."""
    root.mkdir(mode=0o755)
    packed = initrd.read_bytes()
    while packed:
        stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
        subprocess.run(
            ["cpio", "--extract", "--unconditional", "--quiet", "--nonmatching", "modules*"],
            input=stream.decompress(packed),
            cwd=root,
            check=True,
            timeout=host.TIMEOUT,
        )
        packed = stream.unused_data


def make_disk(node: RackNode, image: Path) -> None:
    """Make the server's disk, which holds only what it has changed in the shared image."""
    host.run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", image, node.directory / DISK)


def make_cables(node: RackNode) -> None:
    """Create each NIC's switch port. All are enabled, except that of a standby NIC."""
    if node.machine == "namespace":
        steps = [f"netns add {node.name}"] + [
            f"link add {cable} type veth peer name eth{slot} netns {node.name}"
            for slot, cable in enumerate(node.cables)
        ]
    else:
        steps = [f"tuntap add {cable} mode tap" for cable in node.cables]
    # Without a link-local address, the lab's own kernel stays silent on the servers' cables.
    steps += [f"link set {cable} addrgenmode none up" for cable in node.cables]
    if node.spare_mac in node.macs:
        steps.append(f"link set {node.cables[node.macs.index(node.spare_mac)]} down")
    host.ip(steps)
    if node.machine == "namespace":
        for slot in range(len(node.cables)):
            host.finish_checksums(node.name, f"eth{slot}")
