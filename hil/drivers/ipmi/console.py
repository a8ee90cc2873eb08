"""A server's serial console, by IPMI's Serial over LAN. It only listens: no key is ever sent."""

import contextlib
import re
import threading
from collections.abc import Callable
from concurrent import futures

from hil import background
from hil.drivers.ipmi.client import ATTEMPT_TIMEOUT, Client
from hil.drivers.ipmi.session import APPLICATION, Failure, Limit
from hil.errors import BmcError, BmcUnavailable
from hil.secret import redact

ACTIVATE, DEACTIVATE, GET_OWNER = 0x48, 0x49, 0x4B
SOL = 1
INSTANCE = (SOL, 1)
ENCRYPTED_AND_SIGNED = 0xC0
ENDED = 0x10
IN_USE = 0x80
REFUSALS = {
    IN_USE: "another client has it open",
    0x81: "Serial over LAN is disabled, for the BMC or for this account",
    0x82: "it has as many consoles open as it can",
    0x83: "it does not encrypt the console",
    0xC1: "it has no Serial over LAN",
}
KEPT_BYTES = 256 * 1024
# Seconds between two looks at whether the console is still ours, and two tries to get it back.
CHECK_INTERVAL = 5
CLOSE_TIMEOUT = 2
# Firmware draws its screens by moving the cursor, where a log would begin a line.
_CURSOR_MOVE = re.compile(r"\x1b\[[\d;]*[Hf]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07|[ -/]*[0-~])")


class Console:
    """Collects what the server prints from now on. A console that someone else has is not taken.

    `trouble` is None, or says why `text` may have a gap.
    """

    def __init__(self, client: Client, explain: Callable[[Failure], BmcError]) -> None:
        self._client, self._explain = client, explain
        self._printed, self._lock = bytearray(), threading.Lock()
        self._cut = self._active = False
        self._last_packet = (0, b"")
        self.trouble: str | None = None
        try:
            self._activate()
        except BaseException:
            client.log_out()
            raise
        self._following = background.start(self._follow)

    @property
    def text(self) -> str:
        """The last 256 KiB, as plain lines and without secrets."""
        with self._lock:
            # Half a line might begin with half a secret, which would not be recognised.
            printed = self._printed.partition(b"\n")[2] if self._cut else bytes(self._printed)
        return redact(plain_text(bytes(printed)))

    def close(self) -> None:
        self._client.limit.cancelled.set()
        futures.wait([self._following], 2 * CLOSE_TIMEOUT)

    def _activate(self) -> None:
        self._client.limit.allow(ATTEMPT_TIMEOUT)
        session = self._client.session()
        self._last_packet, session.sol_handler = (0, b""), self._take
        try:
            session.ask(APPLICATION, ACTIVATE, [*INSTANCE, ENCRYPTED_AND_SIGNED, 0, 0, 0])
        except Failure as failure:
            if failure.kind not in ("refused", "privilege"):
                raise
            # A re-sent request finds the console taken by its own first copy.
            if failure.code != IN_USE or not self._is_ours():
                reason = REFUSALS.get(failure.code or 0, failure.detail)
                raise Failure("no-console", reason) from None
        self._active = True

    def _follow(self) -> None:
        """Listen until closed, and get the console back whenever the BMC has lost it."""
        closed = self._client.limit.cancelled
        while not closed.is_set():
            try:
                self._listen()
            except Failure as failure:
                if failure.kind == "closed":
                    break
                self._active, error = False, self._explain(failure)
                self.trouble = self.trouble or str(error)
                self._client.log_out()
                # Wrong logins in a row lock the account.
                if not isinstance(error, BmcUnavailable) and failure.kind != "no-console":
                    return
                closed.wait(CHECK_INTERVAL)
        self._give_back()

    def _listen(self) -> None:
        if not self._active:
            self._activate()
        self._client.limit.allow(CHECK_INTERVAL + ATTEMPT_TIMEOUT)
        self._client.session().listen(CHECK_INTERVAL, lambda: not self._active)
        # The question also keeps the session from expiring.
        if not self._active or self._is_ours() is False:
            raise Failure("no-console", "it was closed by the BMC or by another client")

    def _is_ours(self) -> bool | None:
        """Whether this session has the console. None if the BMC does not say."""
        session = self._client.session()
        try:
            owner = session.ask(APPLICATION, GET_OWNER, INSTANCE)[:4]
        except Failure as failure:
            if failure.code is None:
                raise
            return None
        return int.from_bytes(owner, "little") == session.sessionid

    def _give_back(self) -> None:
        if self._active:
            session = self._client.session()
            session.limit = Limit().allow(CLOSE_TIMEOUT)
            with contextlib.suppress(Failure):
                if self._is_ours() is not False:
                    session.ask(APPLICATION, DEACTIVATE, [*INSTANCE, 0, 0, 0, 0])
        self._client.log_out()

    def _take(self, packet: bytearray) -> None:
        number, status, data = packet[0] & 0x0F, packet[3], bytes(packet[4:])
        if number:
            # A packet whose acknowledgement was lost comes again, and may have grown.
            last_number, last_data = self._last_packet
            with self._lock:
                self._printed += data[len(last_data) :] if number == last_number else data
                self._cut |= len(self._printed) > KEPT_BYTES
                del self._printed[:-KEPT_BYTES]
            self._last_packet = number, data
            receipt = bytearray([0, number, len(data) & 0xFF, 0])
            self._client.session().send_payload(receipt, SOL, retry=False)
        if status & ENDED:
            self._active = False


def plain_text(printed: bytes) -> str:
    text = _ESCAPE.sub("", _CURSOR_MOVE.sub("\n", printed.decode(errors="replace")))
    lines = re.split(r"\r*\n\r*|\r+", text)
    return "\n".join("".join(c for c in line if c.isprintable() or c == "\t") for line in lines)
