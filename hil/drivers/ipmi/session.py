"""One IPMI 2.0 session: pyghmi's protocol, on a socket of its own and under a deadline.

pyghmi's own event loop serves a whole process from global tables, and has no overall timeout.
None of it is used here, so a session needs no process or thread, and holds up no other.
"""

import concurrent.futures
import contextlib
import logging
import selectors
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyghmi.ipmi.private import session

from hil import background
from hil.clock import CLOCK

LOG = logging.getLogger(__name__)

APPLICATION, SET_PRIVILEGE, CLOSE_SESSION = 0x06, 0x3B, 0x3C
USER, OPERATOR = 2, 3
# For each cipher suite: pyghmi's name for its hash, and its authentication algorithm on the wire.
SUITES = {17: (256, 3), 3: (1, 1)}
# Completion codes: busy, timed out, out of space, duplicate, updating (two), and starting.
TRANSIENT_CODES = {0xC0, 0xC3, 0xC4, 0xCF, 0xD0, 0xD1, 0xD2}
NOT_PERMITTED = 0xD4
# RMCP+ status codes.
OUT_OF_SESSIONS, ROLE_REFUSED = (0x01, 0x0B), (0x09, 0x0A)
# Seconds to wait for the answer to each copy of a request.
WAITS = (1, 2, 3, 4)
LOGOUT_WAIT = 0.5
CANCEL_CHECK = 0.2
# At each stage of a login: how many copies are sent, and what silence then means.
STAGES = {"OPENSESSION": (2, "unanswered-cipher"), "EXPECTINGRAKP2": (3, "ignored-user")}
LOGIN_FAILURES = {
    "Incorrect password": "password",
    "Unauthorized name": "user",
    "Insufficient resources": "busy",
    "Invalid Session ID": "busy",
    "Inactive Session ID": "busy",
    "wrong Kg": "key",
    "MD5 required": "version",
}


class Failure(Exception):
    """A request or a login failed. The driver turns its kind and details into an error."""

    def __init__(self, kind: str, detail: str = "", code: int | None = None) -> None:
        super().__init__(kind, detail)
        self.kind, self.detail, self.code = kind, detail, code


@dataclass
class Limit:
    """When the present call must be over. Any thread may end it sooner."""

    deadline: float = 0
    cancelled: threading.Event = field(default_factory=threading.Event)

    def allow(self, seconds: float) -> "Limit":
        self.deadline = CLOCK.monotonic() + seconds
        return self

    def check(self, kind: str = "silent", detail: str = "") -> None:
        if self.cancelled.is_set():
            raise Failure("closed")
        if CLOCK.monotonic() > self.deadline:
            raise Failure(kind, detail)


class Session(session.Session):
    """Logs in when it is made, with the one cipher suite given. For one thread at a time."""

    privlevel: int

    def __new__(cls, *_arguments: Any, **_options: Any) -> "Session":
        # pyghmi would hand out the session of another thread, or a dead one.
        return object.__new__(cls)

    def __init__(
        self,
        host: str,
        port: int,
        username: bytes,
        password: bytes,
        suite: int,
        limit: Limit,
        **options: Any,
    ) -> None:
        self.limit, self.forbidsock = limit, ()
        self._suite, self._name = suite, f"the BMC at {host}:{port}"
        self._requests = 0
        self._sockets = selectors.PollSelector()
        LOG.debug("%s: logging in with cipher suite %d", self._name, suite)
        try:
            self._connect(host, port)
            super().__init__(host, username, password, port, onlogon=self.onlogon, **options)
            self._await(lambda: self.logged)
            self._raise_privilege()
        except BaseException:
            self.logout()
            raise

    def ask(self, netfn: int, command: int, data: Sequence[int] = ()) -> bytes:
        reply = self.raw_command(netfn, command, data=data)
        if code := reply["code"]:
            kind = "busy" if code in TRANSIENT_CODES else "refused"
            detail = f"{reply.get('error')} (completion code {code:#04x})"
            raise Failure("privilege" if code == NOT_PERMITTED else kind, detail, code)
        return bytes(reply["data"])

    def raw_command(self, netfn: int, command: int, *, data: Sequence[int] = ()) -> dict[str, Any]:
        self.limit.check()
        request = f"netfn {netfn:#04x} command {command:#04x} [{bytes(data).hex(' ')}]"
        LOG.debug("%s: %s", self._name, request)
        self.lastresponse: dict[str, Any] = {}
        self.ipmicallback = self._generic_callback
        # A late answer to a request that was given up must not pass for this one's.
        self.request_entry.clear()
        self._send_ipmi_net_payload(netfn, command, data)
        self._await(lambda: self.lastresponse)
        LOG.debug("%s answered %#04x to %s", self._name, self.lastresponse["code"], request)
        return self.lastresponse

    def listen(self, seconds: float, done: Callable[[], object] = lambda: False) -> None:
        """Take in what the BMC sends, for that long at most."""
        end = CLOCK.monotonic() + seconds
        while not done() and (left := end - CLOCK.monotonic()) > 0:
            self.limit.check()
            for ready, _ in self._sockets.select(min(left, CANCEL_CHECK))[:1]:
                self._receive(ready.data)

    def logout(self, sessionok: bool = True) -> None:
        """End the session, and never raise. A BMC that misses this drops it after a minute."""
        if getattr(self, "logged", False):
            self.limit = Limit().allow(LOGOUT_WAIT)
            with contextlib.suppress(Failure):
                self.ask(APPLICATION, CLOSE_SESSION, struct.pack("<I", self.sessionid))
        self.logged = 0
        self._close_sockets()

    def _raise_privilege(self) -> None:
        """Take the highest role that the account has. A session begins with the user role."""
        while True:
            try:
                granted = self.ask(APPLICATION, SET_PRIVILEGE, [self.privlevel])
                self.privlevel = granted[0] & 0x0F if granted else self.privlevel
                return
            except Failure as failure:
                if failure.kind not in ("refused", "privilege") or self.privlevel <= USER:
                    raise
                self.privlevel -= 1

    def _await(self, done: Callable[[], object]) -> None:
        copies = 1
        while not done():
            if self._listen_for_answer(WAITS[copies - 1], done):
                copies = 1
                continue
            most, meaning = STAGES.get(self.sessioncontext, (len(WAITS), "silent"))
            if copies == most:
                raise Failure(meaning)
            copies += 1
            # A BMC answers each copy of these differently, so each gets a tag of its own.
            if self.sessioncontext == "OPENSESSION":
                self._open_rmcpplus_request()
            elif self.sessioncontext == "EXPECTINGRAKP2":
                self._send_rakp1()
            else:
                self.send_payload(*self._request)

    def _listen_for_answer(self, seconds: float, done: Callable[[], object]) -> bool:
        """Return whether an answer came. In a login, pyghmi then sends the next request."""
        sent = self._requests
        self.listen(seconds, lambda: done() or self._requests != sent)
        return bool(done()) or self._requests != sent

    def _connect(self, host: str, port: int) -> None:
        """Open a socket to each address of the name. The first that answers is kept."""
        trouble = "it has no address"
        for family, kind, _, _, address in _look_up(host, port, self.limit):
            try:
                with contextlib.ExitStack() as on_error:
                    link = on_error.enter_context(socket.socket(family, kind))
                    link.setblocking(False)
                    link.connect(address)
                    self._sockets.register(link, selectors.EVENT_READ, link)
                    on_error.pop_all()
            except OSError as error:
                trouble = str(error.strerror)
        if not self._sockets.get_map():
            raise Failure("unreachable", trouble)

    def _close_sockets(self, but: socket.socket | None = None) -> None:
        for key in list(self._sockets.get_map().values()):
            if key.data is not but:
                self._sockets.unregister(key.data).data.close()

    def _receive(self, link: socket.socket) -> None:
        # An ICMP error is a lost packet, as the BMC may be starting. So is a malformed one.
        with contextlib.suppress(OSError, IndexError, ValueError, struct.error):
            packet = bytearray(link.recv(4096))
            if packet[0] == 6 and packet[2:4] == b"\xff\x07":
                self._close_sockets(but=link)
                self._handle_ipmi_packet(packet, qent=(packet, None, None))

    # pyghmi calls the rest.

    def send_payload(self, payload: Any, payload_type: int, retry: bool = True, **_: Any) -> None:
        if retry:
            self._request = payload, payload_type
            self._requests += 1
        super().send_payload(payload, payload_type, retry=False)

    def onlogon(self, parameter: dict[str, Any]) -> None:
        said = str(parameter["error"])
        kinds = (kind for text, kind in LOGIN_FAILURES.items() if text in said)
        raise Failure(next(kinds, "login"), said)

    def _assignsocket(self, **_: Any) -> None:
        return None

    def _xmit_packet(self, *_arguments: Any, **_options: Any) -> None:
        if self.sequencenumber:
            self.sequencenumber += 1
        for key in self._sockets.get_map().values():
            with contextlib.suppress(OSError):
                key.data.send(self.netpacket)

    def _initsession(self) -> None:
        super()._initsession()
        self.attemptedhash = SUITES[self._suite][0]

    def _get_session_challenge(self) -> None:
        raise Failure("version")

    def _got_channel_auth_cap(self, response: dict[str, Any]) -> None:
        if response["code"] in TRANSIENT_CODES:
            raise Failure("busy", f"completion code {response['code']:#04x}")
        # IPMI 1.5 does not know the bit that asks for 2.0.
        if response["code"] == 0xCC:
            raise Failure("version")
        super()._got_channel_auth_cap(response)

    def _got_rmcp_response(self, data: bytearray) -> None:
        if self.sessioncontext != "OPENSESSION" or data[0] != self.rmcptag:
            return
        if data[1] in OUT_OF_SESSIONS:
            raise Failure("busy", "it has no room for another session")
        # pyghmi's own BMC, and so VirtualBMC, says yes to any proposal and then uses suite 3.
        if data[1] or data[16] != SUITES[self._suite][1]:
            raise Failure("cipher")
        super()._got_rmcp_response(data)

    def _got_rakp2(self, data: bytearray) -> None:
        if self.sessioncontext != "EXPECTINGRAKP2" or data[0] != self.rmcptag:
            return
        if data[1] in ROLE_REFUSED and self.privlevel > USER:
            self.privlevel -= 1
            self.login()
        else:
            super()._got_rakp2(data)

    def _relog(self) -> None:
        raise Failure("busy", "it forgot the session during the login")

    def _req_priv_level(self) -> None:
        self.logged, self.logging = 1, False


def _look_up(host: str, port: int, limit: Limit) -> list[Any]:
    """Resolve the name in a thread, because the resolver takes no timeout."""
    found = background.start(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
    while concurrent.futures.wait([found], CANCEL_CHECK).not_done:
        limit.check("unreachable", "its name was not resolved in time")
    try:
        return found.result()
    except (OSError, ValueError) as error:
        raise Failure("unreachable", str(getattr(error, "strerror", error))) from None
