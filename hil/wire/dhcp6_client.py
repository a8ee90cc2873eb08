"""A DHCPv6 client that takes one lease, prints its address and never releases it.

Like `agent.py`, it is sent to the host that runs it, and needs only Python and scapy.
"""

from __future__ import annotations

import secrets
import socket
import sys
import time
from typing import Any

from scapy.layers import dhcp6

ALL_SERVERS = "ff02::1:2"
CLIENT_PORT, SERVER_PORT = 546, 547
RESEND_INTERVAL = 1.0


def exchange(link: socket.socket, message: Any, answer_type: Any, deadline: float) -> Any:
    """Repeat the message until an answer to it holds an address. None if time runs out."""
    message.trid = secrets.randbits(24)
    while time.monotonic() < deadline:
        link.sendto(bytes(message), (ALL_SERVERS, SERVER_PORT))
        resend_at = time.monotonic() + RESEND_INTERVAL
        while (left := resend_at - time.monotonic()) > 0:
            link.settimeout(left)
            try:
                data = link.recv(0xFFFF)
            except socket.timeout:  # noqa: UP041 - not yet TimeoutError on the host's Python 3.9
                break
            answer = answer_type(data)
            ours = (answer.msgtype, answer.trid) == (answer_type().msgtype, message.trid)
            if ours and dhcp6.DHCP6OptIAAddress in answer:
                return answer
    return None


def lease(interface: str, mac: str, timeout: float) -> str:
    deadline = time.monotonic() + timeout
    link = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    link.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_IF, socket.if_nametoindex(interface))
    link.bind(("::", CLIENT_PORT))
    client = dhcp6.DHCP6OptClientId(duid=dhcp6.DUID_LL(lladdr=mac)) / dhcp6.DHCP6OptElapsedTime()

    solicit = dhcp6.DHCP6_Solicit() / client / dhcp6.DHCP6OptIA_NA(iaid=1)
    if not (offer := exchange(link, solicit, dhcp6.DHCP6_Advertise, deadline)):
        return ""
    wanted = dhcp6.DHCP6OptIAAddress(addr=offer[dhcp6.DHCP6OptIAAddress].addr)
    request = (
        dhcp6.DHCP6_Request()
        / client
        / dhcp6.DHCP6OptServerId(duid=offer[dhcp6.DHCP6OptServerId].duid)
        / dhcp6.DHCP6OptIA_NA(iaid=1, ianaopts=[wanted])
    )
    reply = exchange(link, request, dhcp6.DHCP6_Reply, deadline + 2 * RESEND_INTERVAL)
    return reply[dhcp6.DHCP6OptIAAddress].addr if reply else ""


if __name__ == "__main__":
    print(lease(sys.argv[1], sys.argv[2], float(sys.argv[3])))
