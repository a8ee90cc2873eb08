"""The harness's side of a capture. It starts `agent.py` through a shell, and questions it."""

import ipaddress
import json
import logging
import secrets
import struct
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from typing import Any

from hil.clock import CLOCK
from hil.errors import HilError, WireError
from hil.model import Mac, WireAccess, WireEvent, WireKind
from hil.protocols import Process, Shell

START_TIMEOUT = 60
ANSWER_TIMEOUT = 30
RESEND_INTERVAL = 1.0
POLL_INTERVAL = 0.02
SOLICIT_TIMEOUT = 4
ADVERT_FLAGS_AT, ROUTER_FLAG = 58, 0x80
_LOG = logging.getLogger(__name__)

# Runs the source that arrives as the first line, and turns whatever ends it into an answer.
LOADER = """\
import json, sys
try:
    exec(json.loads(sys.stdin.readline()))
except Exception as error:
    print(json.dumps({"error": str(error), "type": type(error).__name__}), flush=True)
    sys.stdin.read()
"""
REMEDIES = {
    "ModuleNotFoundError": "install scapy for the Python that captures",
    "PermissionError": "capturing needs root or CAP_NET_RAW; see `python` under `wire`",
}
# Magic number, version 2.4, no time zone or accuracy, longest frame, Ethernet.
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 0xFFFF, 1)


def python_of(access: WireAccess) -> tuple[str, ...]:
    return access.python or ("python3" if access.ssh else sys.executable,)


def source_of(program: str) -> str:
    return (resources.files("hil.wire") / program).read_text("utf-8")


class WireObserver:
    """An `Observer` of one interface. Threads may share it."""

    def __init__(self, shell: Shell, access: WireAccess) -> None:
        self._shell = shell
        self._access = access
        self._lock = threading.RLock()
        self._process: Process | None = None
        self._broken: str | None = "has not been started"
        self._clock_offset = 0.0
        self._events: list[WireEvent] = []
        self._pcap = bytearray(PCAP_HEADER)
        self._own_transactions: set[int] = set()
        self._own_mac = ""
        # Who answered our neighbour solicitations, and whether as a router.
        self._adverts: dict[tuple[str, str], bool] = {}

    def start(self) -> None:
        argv = [*python_of(self._access), "-c", LOADER, self._access.interface]
        with self._lock:
            if self._process:
                self._request("clock")
                return
            try:
                self._process = self._shell.spawn(argv)
            except HilError as error:
                raise self._break(f"could not start: {error}") from None
            self._broken = None
            hello = self._exchange(source_of("agent.py"), START_TIMEOUT, "could not start")
            self._own_mac = hello["mac"]
            _, self._clock_offset = min(self._compare_clocks() for _ in range(3))

    def events(self) -> Sequence[WireEvent]:
        with self._lock:
            self._collect()
            return sorted(self._events, key=lambda event: event.time)

    def probe_dhcp(
        self, mac: Mac, timeout: float, forge: bool, counts: Callable[[WireEvent], bool]
    ) -> WireEvent | None:
        transaction = secrets.randbits(32)
        self._own_transactions.add(transaction)
        wanted, resend_at = (WireKind.DHCP_OFFER, mac, transaction), 0.0
        for _ in CLOCK.attempts(timeout, POLL_INTERVAL):
            if CLOCK.monotonic() >= resend_at:
                self._request("discover", mac=mac, transaction=transaction, forge=forge)
                resend_at = CLOCK.monotonic() + RESEND_INTERVAL
            for event in self.events():
                if (event.kind, event.mac, event.transaction) == wanted and counts(event):
                    return event
        return None

    def ask_for(self, address: str) -> None:
        self._request("solicit" if ":" in address else "ask", address=address)

    def announce(self, mac: Mac, addresses: Iterable[str]) -> None:
        """Tell the network's hosts that the addresses are now at that MAC.

        An IPv6 address is announced only if its owner answers for it: a host that is still
        checking an address for duplicates gives it up when it hears it advertised.
        """
        try:
            parsed = [ipaddress.ip_address(address) for address in addresses]
        except ValueError as error:
            raise WireError(f"cannot announce {mac}: {error}") from None
        for address in (str(one) for one in parsed if one.version == 4):
            self._request("announce", mac=mac, address=address, router=False)
        waiting = {str(one) for one in parsed if one.version == 6}
        self.events()
        for address in waiting:
            self._adverts.pop((mac, address), None)
        resend_at = 0.0
        for _ in CLOCK.attempts(SOLICIT_TIMEOUT, POLL_INTERVAL):
            self.events()
            for address in [one for one in waiting if (mac, one) in self._adverts]:
                waiting.remove(address)
                claim = {"mac": mac, "address": address, "router": self._adverts[mac, address]}
                self._request("announce", **claim)
            if not waiting:
                return
            if CLOCK.monotonic() >= resend_at:
                for address in waiting:
                    self.ask_for(address)
                resend_at = CLOCK.monotonic() + RESEND_INTERVAL

    def pcap(self) -> bytes:
        with self._lock:
            self._collect()
            return bytes(self._pcap)

    def close(self) -> None:
        # Another thread may hold the lock while it waits for an answer. This ends its wait.
        if process := self._process:
            process.close()
        with self._lock:
            self._break(self._broken or "was closed")

    def _compare_clocks(self) -> tuple[float, float]:
        """A round trip's length, and how far this machine's clock is ahead of the agent's."""
        sent = CLOCK.wall()
        theirs = self._request("clock")["time"]
        received = CLOCK.wall()
        offset = (sent + received) / 2 - theirs
        return received - sent, offset

    def _collect(self) -> None:
        for _ in CLOCK.attempts(ANSWER_TIMEOUT, interval=0):
            answer = self._request("collect")
            for packet in answer["packets"]:
                self._keep(packet)
            if not answer["more"]:
                return
        raise self._break("cannot keep up with the packets")

    def _keep(self, packet: dict[str, Any]) -> None:
        moment, frame = packet["time"] + self._clock_offset, bytes.fromhex(packet["frame"])
        seconds, microseconds = divmod(round(moment * 1e6), 10**6)
        self._pcap += struct.pack("<IIII", seconds, microseconds, len(frame), len(frame)) + frame
        if fields := packet["event"]:
            ends = (frame[:6].hex(":"), frame[6:12].hex(":"))
            probe = fields.get("transaction") in self._own_transactions or ends[1] == self._own_mac
            if fields["kind"] == WireKind.ND_ADVERT and ends[0] == self._own_mac:
                flags = int.from_bytes(frame[ADVERT_FLAGS_AT : ADVERT_FLAGS_AT + 1], "big")
                self._adverts[fields["mac"], fields["target"]] = bool(flags & ROUTER_FLAG)
            typed = {"kind": WireKind(fields["kind"]), "mac": Mac(fields["mac"])}
            self._events.append(WireEvent(**{**fields, **typed}, time=moment, probe=probe))

    def _request(self, action: str, **arguments: object) -> dict[str, Any]:
        if action != "collect":
            _LOG.debug("asking the capture on %s: %s %s", self._access.interface, action, arguments)
        return self._exchange({"do": action, **arguments}, ANSWER_TIMEOUT, "broke")

    def _exchange(self, message: object, timeout: float, failure: str) -> dict[str, Any]:
        with self._lock:
            if self._broken or not self._process:
                raise self._break(self._broken or "was closed")
            try:
                self._process.write_line(json.dumps(message))
                answer = _read_answer(self._process, timeout)
            except HilError as error:
                raise self._break(f"{failure}: {error}") from None
            if "error" in answer:
                remedy = f"; {REMEDIES[answer['type']]}" if answer["type"] in REMEDIES else ""
                raise self._break(f"{failure}: {answer['error']}{remedy}")
            return answer

    def _break(self, reason: str) -> WireError:
        self._broken = reason
        process, self._process = self._process, None
        if process:
            process.close()
        host = f" of {self._access.ssh.address}" if self._access.ssh else ""
        return WireError(f"the capture on {self._access.interface}{host} {reason}")


def _read_answer(process: Process, timeout: float) -> dict[str, Any]:
    deadline = CLOCK.monotonic() + timeout
    while (left := deadline - CLOCK.monotonic()) > 0:
        line = process.read_line(left)
        # A login script may print a greeting first.
        if line and line.startswith("{"):
            try:
                return dict(json.loads(line))
            except ValueError:
                raise WireError(f"it answered {line[:80]!r}") from None
    raise WireError(f"it gave no answer in {timeout:g} s")
