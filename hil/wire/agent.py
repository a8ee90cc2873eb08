"""The capture itself: a program that is sent to the capturing host and run there.

It needs only Python and scapy, and imports nothing of ours. It reads one JSON request a line, and
writes one answer for each. It is a process of its own also because scapy is under the GPL.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import logging
import os
import select
import socket
import struct
import subprocess
import sys
import time
from typing import Any

logging.getLogger("scapy").setLevel(logging.CRITICAL)

# scapy decodes only the layers that were imported, and `scapy.all` is slow to load.
from scapy.layers import dhcp, dhcp6, inet, inet6, l2  # noqa: E402
from scapy.utils6 import in6_mactoifaceid  # noqa: E402

ETH_P_ALL = 3
SO_ATTACH_FILTER, SO_TIMESTAMP, SO_RCVBUFFORCE = 26, 29, 33
SOL_PACKET, PACKET_ADD_MEMBERSHIP, PACKET_STATISTICS, PACKET_MR_PROMISC = 263, 1, 6, 1
SIOCGIFADDR = 0x8915
FIRMWARE_CLASSES = (b"PXEClient", b"HTTPClient")
BUFFER_BYTES = 8 << 20
BATCH = 1000
BROADCAST = "ff:ff:ff:ff:ff:ff"
NO_ADDRESS = "0.0.0.0"

DHCP_KINDS = dict(enumerate(["discover", "offer", "request", "decline", "ack", "nak"], 1))
DHCP_KINDS.update({7: "release", 8: "inform"})
DHCP6_KINDS = dict(enumerate(["solicit", "advertise", "request", "confirm", "renew", "rebind"], 1))
DHCP6_KINDS.update({7: "reply", 8: "release", 9: "decline", 10: "reconfigure", 11: "inform"})
ND_KINDS = {133: "router-solicit", 134: "router-advert", 135: "solicit", 136: "advert"}

# A kernel filter keeps users' traffic out of the capture, and a busy link from flooding it. It is
# spelled out because compiling one needs libpcap. Jumps name the label for true and for false.
LOAD_WORD, LOAD_HALF, LOAD_BYTE, LOAD_PAST_HEADER, IP_HEADER_LENGTH = 0x20, 0x28, 0x30, 0x48, 0xB1
IF_EQUAL, IF_ABOVE, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x15, 0x25, 0x35, 0x45, 0x06
VLAN_TAG, HAS_VLAN_TAG, VLAN_ID_BITS = 0xFFFFF02C, 0xFFFFF030, 0xFFF
FILTER = [
    ("", LOAD_WORD, HAS_VLAN_TAG, "", ""),
    ("", IF_EQUAL, 0, "ours", ""),
    ("", LOAD_WORD, VLAN_TAG, "", ""),
    ("", IF_ANY_BIT, VLAN_ID_BITS, "drop", ""),  # another network's; VLAN 0 is only a priority
    ("ours", LOAD_HALF, 12, "", ""),
    ("", IF_EQUAL, 0x0806, "keep", ""),
    ("", IF_EQUAL, 0x0800, "", "ipv6"),
    ("", LOAD_BYTE, 23, "", ""),
    ("", IF_EQUAL, socket.IPPROTO_UDP, "", "drop"),
    ("", IP_HEADER_LENGTH, 14, "", ""),
    ("", LOAD_PAST_HEADER, 16, "", ""),
    ("", IF_EQUAL, 67, "keep", ""),
    ("", IF_EQUAL, 68, "keep", "drop"),
    ("ipv6", IF_EQUAL, 0x86DD, "", "drop"),
    ("", LOAD_BYTE, 20, "", ""),
    ("", IF_EQUAL, socket.IPPROTO_UDP, "", "icmpv6"),
    ("", LOAD_HALF, 56, "", ""),
    ("", IF_EQUAL, 546, "keep", ""),
    ("", IF_EQUAL, 547, "keep", "drop"),
    ("icmpv6", IF_EQUAL, socket.IPPROTO_ICMPV6, "", "drop"),
    ("", LOAD_BYTE, 54, "", ""),
    ("", IF_AT_LEAST, min(ND_KINDS), "", "drop"),
    ("", IF_ABOVE, max(ND_KINDS), "drop", "keep"),
    ("keep", RETURN, 0xFFFF, "", ""),
    ("drop", RETURN, 0, "", ""),
]


def attach_filter(listener: socket.socket) -> None:
    labels = [row[0] for row in FILTER]
    program = b""
    for position, (_, code, operand, *targets) in enumerate(FILTER):
        jumps = [labels.index(label) - position - 1 if label else 0 for label in targets]
        program += struct.pack("HBBI", code, *jumps, operand)
    buffer = ctypes.create_string_buffer(program)
    description = struct.pack("HP", len(FILTER), ctypes.addressof(buffer))
    listener.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, description)


def decode(frame: bytes) -> dict[str, Any] | None:
    """The fields of `hil.model.WireEvent`, or None for a frame that makes no sense."""
    try:
        packet = l2.Ether(frame)
        if l2.ARP in packet:
            event = decode_arp(packet[l2.ARP])
        elif dhcp.DHCP in packet:
            event = decode_dhcp(packet[dhcp.BOOTP])
        elif inet.UDP in packet:
            event = decode_dhcp6(packet)
        else:
            event = decode_nd(packet)
        texts = (event["mac"], event.get("address") or "", event.get("target") or "")
        whole = all(isinstance(text, str) for text in texts) and len(event["mac"]) == len(BROADCAST)
    except Exception:  # Anybody can send anything, and scapy's errors have no common class.
        return None
    return event if whole else None


def decode_arp(arp: Any) -> dict[str, Any]:
    kind = {1: "arp-request", 2: "arp-reply"}[arp.op]
    return {"kind": kind, "mac": arp.hwsrc, "address": arp.psrc, "target": arp.pdst}


def decode_dhcp(bootp: Any) -> dict[str, Any]:
    options = {item[0]: item[1] for item in bootp[dhcp.DHCP].options if isinstance(item, tuple)}
    addresses = (bootp.yiaddr, options.get("requested_addr"), bootp.ciaddr)
    client_id, vendor = options.get("client_id"), options.get("vendor_class_id")
    return {
        "kind": "dhcp-" + DHCP_KINDS[options["message-type"]],
        "mac": bytes(bootp.chaddr)[:6].hex(":"),
        "address": next((each for each in addresses if each not in (None, NO_ADDRESS)), None),
        "transaction": bootp.xid,
        "client_id": bytes(client_id).hex(":") if client_id else None,
        "server": str(options["server_id"]) if "server_id" in options else None,
        "firmware": isinstance(vendor, bytes) and vendor.startswith(FIRMWARE_CLASSES),
    }


def decode_dhcp6(packet: Any) -> dict[str, Any]:
    message = packet[inet.UDP].payload
    lease = message.getlayer(dhcp6.DHCP6OptIAAddress)
    client = message.getlayer(dhcp6.DHCP6OptClientId)
    return {
        "kind": "dhcp6-" + DHCP6_KINDS[message.msgtype],
        "mac": packet.dst if packet[inet.UDP].dport == 546 else packet.src,
        "address": lease.addr if lease else None,
        "transaction": message.trid,
        "client_id": bytes(client.duid).hex(":") if client else None,
    }


def decode_nd(packet: Any) -> dict[str, Any]:
    header = packet[inet6.IPv6]
    return {
        "kind": "nd-" + ND_KINDS[header.payload.type],
        "mac": packet.src,
        "address": header.src,
        "target": header.payload.fields.get("tgt"),
    }


class Capture:
    def __init__(self, interface: str) -> None:
        self.interface = interface
        self.packets: list[dict[str, Any]] = []
        # A socket does not hear what it sends itself, and probes belong in the capture.
        self.sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self.sender.bind((interface, 0))
        self.mac = self.sender.getsockname()[4].hex(":")
        self.listener = listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        attach_filter(listener)
        listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        try:
            listener.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        except PermissionError:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        listener.bind((interface, ETH_P_ALL))
        membership = struct.pack("IHH8x", socket.if_nametoindex(interface), PACKET_MR_PROMISC, 0)
        listener.setsockopt(SOL_PACKET, PACKET_ADD_MEMBERSHIP, membership)
        listener.setblocking(False)

    def receive(self) -> bool:
        """Take a batch from the kernel, and say whether more may be waiting.

        Raises if the interface went down, or away.
        """
        for _ in range(BATCH):
            try:
                frame, ancillary, _, _ = self.listener.recvmsg(0xFFFF, 64)
            except BlockingIOError:
                return False
            seconds, microseconds = struct.unpack("ll", ancillary[0][2])
            moment = seconds + microseconds / 1e6
            self.packets.append({"time": moment, "frame": frame.hex(), "event": decode(frame)})
        return True

    def collect(self) -> dict[str, Any]:
        waiting = self.receive()
        _, lost = struct.unpack("II", self.listener.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
        if lost:
            raise OSError(f"the kernel dropped {lost} packets that came too fast")
        batch, self.packets = self.packets[:BATCH], self.packets[BATCH:]
        return {"packets": batch, "more": waiting or bool(self.packets)}

    def clock(self) -> dict[str, Any]:
        return {"time": time.time()}

    def discover(self, mac: str, transaction: int, forge: bool) -> dict[str, Any]:
        # OVN picks the port by the frame's source, so it answers only a forged one.
        frame = (
            l2.Ether(src=mac if forge else self.mac, dst=BROADCAST)
            / inet.IP(src=NO_ADDRESS, dst="255.255.255.255")
            / inet.UDP(sport=68, dport=67)
            / dhcp.BOOTP(chaddr=bytes.fromhex(mac.replace(":", "")), xid=transaction, flags="B")
            / dhcp.DHCP(options=[("message-type", "discover"), "end", *["pad"] * 60])
        )
        self.sender.send(bytes(frame))
        return {}

    def ask(self, address: str) -> dict[str, Any]:
        """Send an ARP request, from this host's own address if it has one."""
        own = NO_ADDRESS
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as any_socket:
            request = struct.pack("40s", self.interface.encode())
            own = socket.inet_ntoa(fcntl.ioctl(any_socket, SIOCGIFADDR, request)[20:24])
        question = l2.ARP(hwsrc=self.mac, psrc=own, pdst=address)
        self.sender.send(bytes(l2.Ether(src=self.mac, dst=BROADCAST) / question))
        return {}

    def solicit(self, address: str) -> dict[str, Any]:
        """Ask who has an IPv6 address. Unlike a probe from `::`, it cannot disturb its owner."""
        mac = self.mac
        group = inet6.in6_getnsma(socket.inet_pton(socket.AF_INET6, address))
        frame = (
            l2.Ether(src=mac, dst=inet6.in6_getnsmac(group))
            / inet6.IPv6(
                src="fe80::" + in6_mactoifaceid(mac), dst=socket.inet_ntop(socket.AF_INET6, group)
            )
            / inet6.ICMPv6ND_NS(tgt=address)
            / inet6.ICMPv6NDOptSrcLLAddr(lladdr=mac)
        )
        self.sender.send(bytes(frame))
        return {}

    def announce(self, mac: str, address: str, router: bool) -> dict[str, Any]:
        """Say that the address is at that MAC.

        Hosts learn from the payload and switches from the frame's source, so the two differ.
        """
        if ":" in address:
            frame = (
                l2.Ether(src=self.mac, dst="33:33:00:00:00:01")
                / inet6.IPv6(src=address, dst="ff02::1")
                / inet6.ICMPv6ND_NA(tgt=address, R=router, S=0, O=1)
                / inet6.ICMPv6NDOptDstLLAddr(lladdr=mac)
            )
        else:
            claim = l2.ARP(hwsrc=mac, psrc=address, pdst=address)
            frame = l2.Ether(src=self.mac, dst=BROADCAST) / claim
        self.sender.send(bytes(frame))
        self.tell_own_kernel(mac, address)
        return {}

    def tell_own_kernel(self, mac: str, address: str) -> None:
        """This host is a peer too, but does not hear what it sends. It takes CAP_NET_ADMIN."""
        entry = [address, "dev", self.interface]
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            known = subprocess.check_output(["ip", "neigh", "show", *entry], timeout=5)
            if known and b"PERMANENT" not in known:
                change = ["ip", "neigh", "change", *entry, "lladdr", mac, "nud", "stale"]
                subprocess.run(change, capture_output=True, timeout=5)


def serve(interface: str) -> None:
    capture = Capture(interface)
    answer({"mac": capture.mac})
    while True:
        readable, _, _ = select.select([sys.stdin, capture.listener], [], [])
        capture.receive()
        if sys.stdin in readable:
            if not (line := sys.stdin.readline()):
                return
            request = json.loads(line)
            answer(getattr(capture, request.pop("do"))(**request))


def answer(message: dict[str, Any]) -> None:
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
    # Python would take a tenth of a second to unload scapy, and the harness waits for the end.
    os._exit(0)
