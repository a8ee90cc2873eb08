"""Build the frames that probe the wire, and say what a frame that was heard is. There is no I/O.

They are made by hand so that a guest can send from any MAC, address and VLAN.
"""

import ipaddress
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from mac_update_tempest.tests.tempest_internals import Json

BROADCAST = "ff:ff:ff:ff:ff:ff"
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
_IPV4, _ARP, _VLAN, _IPV6 = 0x0800, 0x0806, 0x8100, 0x86DD
_ECHO = {ICMP: 8, ICMP6: 128}
_SOLICITATION, _ADVERTISEMENT = 135, 136
_COOKIE = bytes([99, 130, 83, 99])
_LABEL = re.compile(rb"\[twins ([ -~]+)\]")


@dataclass(frozen=True)
class End:
    """One end of a probe, as the frame names it."""

    mac: str
    address: str
    vlan: int | None = None

    @property
    def packed(self) -> bytes:
        return ipaddress.ip_address(self.address).packed

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.address


def probe(label: str, source: End, target: End, protocol: int, ports: tuple[int, int]) -> bytes:
    """A ping, a datagram or a SYN that carries its label. A ping's id is the source port."""
    payload = _marked(label)
    if protocol == TCP:
        segment = struct.pack("!HHIIBBHHH", *ports, 1, 0, 5 << 4, 2, 8192, 0, 0) + payload
        return _ip(source, target, TCP, segment)
    if protocol == UDP:
        return _udp(source, target, ports, payload)
    protocol = ICMP6 if source.is_ipv6 else ICMP
    echo = struct.pack("!BBHHH", _ECHO[protocol], 0, 0, ports[0], 1)
    return _ip(source, target, protocol, echo + payload)


def who_has(source: End, address: str) -> bytes:
    """An ARP request or a neighbour solicitation."""
    wanted = End("00:00:00:00:00:00", address)
    if not source.is_ipv6:
        return _arp(1, source, wanted, BROADCAST)
    last = wanted.packed[-3:]
    group = End(f"33:33:ff:{last.hex(':')}", f"ff02::1:ff{last[:1].hex()}:{last[1:].hex()}")
    body = struct.pack("!BBHI", _SOLICITATION, 0, 0, 0) + wanted.packed
    return _ip(source, group, ICMP6, body + b"\1\1" + _octets(source.mac))


def arp_reply(label: str, source: End, target: End) -> bytes:
    return _arp(2, source, target, target.mac) + _marked(label)


def discover(mac: str, as_ipxe: bool) -> bytes:
    """A DHCPDISCOVER that asks for every option. Its transaction id says if it is iPXE's."""
    header = struct.pack("!BBBBIHH16x16s192x", 1, 1, 6, 0, 1 + as_ipxe, 0, 0x8000, _octets(mac))
    options = {53: b"\1", 57: b"\5\0", 61: b"\1" + _octets(mac), 55: bytes(range(1, 255))}
    if as_ipxe:
        options.update({77: b"iPXE", 175: b"\x13\1\1"})
    encoded = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    ends = End(mac, "0.0.0.0"), End(BROADCAST, "255.255.255.255")
    return _udp(*ends, (68, 67), header + _COOKIE + encoded + b"\xff")


def information_request(link_local: End) -> bytes:
    """What a stateless DHCPv6 client sends, asking for name servers, domains and a boot file."""
    client = struct.pack("!HHHH", 1, 10, 3, 1) + _octets(link_local.mac)
    request = b"\x0b\0\0\1" + client + struct.pack("!HHHHH", 6, 6, 23, 24, 59)
    return _udp(link_local, End("33:33:00:01:00:02", "ff02::1:2"), (546, 547), request)


def _marked(label: str) -> bytes:
    return f"[twins {label}]".encode()


def _octets(mac: str) -> bytes:
    return bytes.fromhex(mac.replace(":", ""))


def _ethernet(source: End, destination: str, kind: int) -> bytes:
    tag = struct.pack("!HH", _VLAN, source.vlan) if source.vlan else b""
    return _octets(destination) + _octets(source.mac) + tag + struct.pack("!H", kind)


def _arp(operation: int, source: End, target: End, destination: str) -> bytes:
    ends = b"".join(_octets(end.mac) + end.packed for end in (source, target))
    header = struct.pack("!HHBBH", 1, _IPV4, 6, 4, operation)
    return _ethernet(source, destination, _ARP) + header + ends


def _udp(source: End, target: End, ports: tuple[int, int], payload: bytes) -> bytes:
    return _ip(source, target, UDP, struct.pack("!HHHH", *ports, 8 + len(payload), 0) + payload)


def _ip(source: End, target: End, protocol: int, body: bytes) -> bytes:
    addresses = source.packed + target.packed
    pseudo_header = b"" if protocol == ICMP else addresses + struct.pack("!HH", protocol, len(body))
    body = _with_checksum(body, {TCP: 16, UDP: 6}.get(protocol, 2), pseudo_header)
    if source.is_ipv6:
        header = struct.pack("!IHBB", 6 << 28, len(body), protocol, 255) + addresses
        return _ethernet(source, target.mac, _IPV6) + header + body
    header = struct.pack("!BBHIBBH", 0x45, 0, 20 + len(body), 0, 64, protocol, 0) + addresses
    return _ethernet(source, target.mac, _IPV4) + _with_checksum(header, 10) + body


def _with_checksum(data: bytes, offset: int, pseudo_header: bytes = b"") -> bytes:
    words = pseudo_header + data + bytes(len(data) % 2)
    checksum = -int.from_bytes(words, "big") % 0xFFFF or 0xFFFF
    return data[:offset] + struct.pack("!H", checksum) + data[offset + 2 :]


def describe(frame: bytes) -> tuple[str, Json] | None:
    """The name and content of an untagged probe, or of an answer to ARP, NDP or DHCP.

    Anything else is the guests' own chatter, their replies to the probes included.
    """
    ends: Json = {"from": frame[6:12].hex(":"), "to": frame[:6].hex(":")}
    kind, packet = int.from_bytes(frame[12:14], "big"), frame[14:]
    label = found[1].decode() if (found := _LABEL.search(packet)) else None
    if kind == _ARP and packet[7:8] == b"\2":
        return label or f"who has {_address(packet[14:18])}", {"mac": packet[8:14].hex(":")}
    if kind == _IPV4:
        protocol, body, addresses = packet[9], packet[(packet[0] & 15) * 4 :], packet[12:20]
        ends.update(hops=packet[8], dscp=packet[1] >> 2)
    elif kind == _IPV6:
        protocol, body, addresses = packet[6], packet[40:], packet[8:40]
        ends.update(hops=packet[7], dscp=int.from_bytes(packet[:2], "big") >> 6 & 63)
    else:
        return None
    if label and (protocol not in _ECHO or body[0] == _ECHO[protocol]):
        half = len(addresses) // 2
        return label, {
            **ends,
            "source": _address(addresses[:half]),
            "target": _address(addresses[half:]),
        }
    return _answer(protocol, body)


def _answer(protocol: int, body: bytes) -> tuple[str, Json] | None:
    if protocol == ICMP6 and body[0] == _ADVERTISEMENT and body[24:26] == b"\2\1":
        return f"who has {_address(body[8:24])}", {"mac": body[26:32].hex(":")}
    port, message = int.from_bytes(body[2:4], "big"), body[8:]
    if (protocol, port) == (UDP, 68):
        client = "iPXE" if message[7] == 2 else "firmware"
        offer = {
            "address": _address(message[16:20]),
            "next server": _address(message[20:24]),
            "file": message[108:236].rstrip(b"\0").hex(),
        }
        return f"offer to {message[28:34].hex(':')} {client}", {
            **offer,
            **dict(_options(message[240:], 1)),
        }
    if (protocol, port) == (UDP, 546):
        return "DHCPv6 reply", dict(_options(message[4:], 2))
    return None


def _options(data: bytes, width: int) -> Iterator[tuple[str, str]]:
    """DHCP's options, whose codes and lengths have one octet, or DHCPv6's, which have two."""
    while len(data) >= 2 * width and data[0] != 255:
        code, length = (int.from_bytes(data[at : at + width], "big") for at in (0, width))
        value, data = data[2 * width :][:length], data[2 * width + length :]
        if code:  # 0 is padding
            yield f"option {code}", value.hex()


def _address(packed: bytes) -> str:
    return str(ipaddress.ip_address(packed))
