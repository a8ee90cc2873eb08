"""What a server does between its power-on and the start of its system.

The rack's daemon runs this as a program, so that cutting the power ends it wherever it is.
"""

import argparse
import contextlib
import fcntl
import os
import secrets
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from hil.clock import CLOCK
from hil.lab.rack import host
from hil.lab.rack.node import RackNode

PXE_CLIENT = b"PXEClient:Arch:00007:UNDI:003016"
DHCP_COOKIE = bytes([99, 130, 83, 99])
MESSAGE_TYPE, DISCOVER, VENDOR_CLASS, END = 53, 1, 60, 255
# The link needs a moment to come up. After that the pauses double, as in the PXE specification.
FIRST_PAUSE, PAUSES = 1, (4, 8, 16, 32)
TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x0002, 0x1000

Send = Callable[[bytes], object]


def command(node: RackNode, macs: list[str]) -> list[str]:
    """The command that runs the firmware of a server with these NICs."""
    enter = ["nsenter", f"--net={node.namespace}"] if node.machine == "namespace" else []
    return [*enter, sys.executable, "-m", __name__, str(node.directory), *macs]


def try_pxe(node: RackNode, macs: list[str], deadline: float) -> None:
    """Ask for an address on every NIC, once or until the deadline, and take no offer."""
    with contextlib.ExitStack() as stack:
        senders = []
        for slot, mac in enumerate(macs):
            if node.is_dead(mac):
                continue
            nic = (
                _veth(f"eth{slot}", mac) if node.machine == "namespace" else _tap(node.cables[slot])
            )
            senders.append((stack.enter_context(nic), _discover(mac)))
        pauses = iter(PAUSES)
        CLOCK.sleep(FIRST_PAUSE)
        while True:
            print("firmware: trying PXE", flush=True)
            for send, frame in senders:
                # A NIC whose cable is out refuses the frame.
                with contextlib.suppress(OSError):
                    send(frame)
            pause, left = next(pauses, PAUSES[-1]), deadline - CLOCK.monotonic()
            CLOCK.sleep(max(0, min(pause, left)))
            if left <= pause:
                return


def _discover(mac: str) -> bytes:
    """The frame of a DHCPDISCOVER that asks for a broadcast reply, as UEFI's does."""
    sender = bytes.fromhex(mac.replace(":", ""))
    bootp = struct.pack("!BBBxIxxH16x16s192x", 1, 1, 6, secrets.randbits(32), 0x8000, sender)
    bootp += DHCP_COOKIE + bytes([MESSAGE_TYPE, 1, DISCOVER])
    bootp += bytes([VENDOR_CLASS, len(PXE_CLIENT)]) + PXE_CLIENT + bytes([END])
    bootp = bootp.ljust(300, b"\0")
    udp = struct.pack("!HHHxx", 68, 67, 8 + len(bootp)) + bootp
    ip = struct.pack("!BxH4xBB6x4s", 0x45, 20 + len(udp), 64, socket.IPPROTO_UDP, b"\xff" * 4)
    checksum = -int.from_bytes(ip, "big") % 0xFFFF
    ip = ip[:10] + checksum.to_bytes(2, "big") + ip[12:]
    return b"\xff" * 6 + sender + b"\x08\x00" + ip + udp


@contextlib.contextmanager
def _veth(name: str, mac: str) -> Iterator[Send]:
    """Drive a namespace server's NIC. Without IPv6, the kernel says nothing of its own on it."""
    no_ipv6 = Path(f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6")
    no_ipv6.write_text("1")
    host.run("ip", "link", "set", name, "address", mac, "up")
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((name, 0))
        yield wire.send
    host.run("ip", "link", "set", name, "down")
    no_ipv6.write_text("0")


@contextlib.contextmanager
def _tap(name: str) -> Iterator[Send]:
    """Drive a virtual machine's NIC, by opening its tap as QEMU will."""
    with Path("/dev/net/tun").open("r+b", buffering=0) as tap:
        fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", os.fsencode(name), IFF_TAP | IFF_NO_PI))
        yield tap.write


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a server's firmware.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("macs", nargs="+")
    args = parser.parse_args()
    node = RackNode.load(args.directory)
    if node.firmware == "pxe":
        try_pxe(node, args.macs, CLOCK.monotonic() + node.firmware_delay)
    else:
        CLOCK.sleep(node.firmware_delay)


if __name__ == "__main__":
    main()
