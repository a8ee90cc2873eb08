"""The child process that holds one IPMI session. It speaks JSON, a line for a line.

pyghmi has no overall timeout and keeps its state in globals, so it runs where it can be killed.
The first line holds the login. This file is run by path, and imports nothing of the harness.
"""

import contextlib
import json
import select
import signal
import sys
import uuid
from collections.abc import Sequence
from typing import Any

from pyghmi import exceptions
from pyghmi.ipmi import fru
from pyghmi.ipmi.private import session

CHASSIS, APPLICATION = 0x00, 0x06
GET_STATUS, CONTROL, IDENTIFY = 0x01, 0x02, 0x04
GET_DEVICE_ID, GET_SYSTEM_GUID = 0x01, 0x37
DIRECTIVES = {"off": 0, "on": 1, "soft": 5}
# Completion codes: busy, timed out, updating its firmware, starting, and pyghmi's own timeout.
TRANSIENT_CODES = {0xC0, 0xC3, 0xD1, 0xD2, 0xFFFF}
NOT_PERMITTED = 0xD4
# For each cipher suite: pyghmi's name for its hash, and its authentication algorithm on the wire.
SUITES = {17: (256, 3), 3: (1, 1)}
IGNORED_LOGINS = 4
# A BMC has few sessions, and drops one that idles for half a minute.
IDLE_LOGOUT = 10


class Failure(Exception):
    """The arguments are a kind, which the parent turns into an error, and the details."""


class Session(session.Session):
    """Proposes one cipher suite, and gives up on a login that pyghmi would repeat for ever."""

    suite = 17
    # The class keeps these, because a constructor that raises leaves no object to ask.
    trouble: str | None = None
    names_sent = 0

    def _initsession(self) -> None:
        super()._initsession()
        self.attemptedhash = SUITES[Session.suite][0]

    def _open_rmcpplus_request(self) -> None:
        # This stands until the proposal is accepted: some BMCs refuse by silence.
        Session.trouble = "unanswered-cipher"
        super()._open_rmcpplus_request()

    def _got_rmcp_response(self, data: bytearray) -> None:
        if self.sessioncontext != "OPENSESSION" or data[0] != self.rmcptag:
            return
        # pyghmi's own BMC, and so VirtualBMC, says yes to any proposal and then uses suite 3.
        if data[1] == 0 and data[16] == SUITES[Session.suite][1]:
            Session.trouble = None
            super()._got_rmcp_response(data)
        else:
            self._give_up("busy" if data[1] in (0x01, 0x0B) else "cipher")

    def _send_rakp1(self) -> None:
        Session.names_sent += 1
        if Session.names_sent > IGNORED_LOGINS:
            self._give_up("ignored-user")
        else:
            super()._send_rakp1()

    def _got_rakp2(self, data: bytearray) -> None:
        Session.names_sent = 0
        super()._got_rakp2(data)

    def _give_up(self, trouble: str) -> None:
        Session.trouble = trouble
        self.onlogon({"error": trouble})


class Client:
    def __init__(self, login: dict[str, Any]) -> None:
        self._login = login
        self._suites = [login["cipher_suite"]] if login["cipher_suite"] else list(SUITES)
        self._session: Any = None

    def power(self) -> str:
        return "on" if self._ask(CHASSIS, GET_STATUS)[0] & 1 else "off"

    def set_power(self, directive: str) -> None:
        wanted = "on" if directive == "on" else "off"
        # To some BMCs the present state is an error, and a soft-off while off is a button press.
        if self.power() == wanted:
            return
        try:
            self._ask(CHASSIS, CONTROL, [DIRECTIVES[directive]])
        except Failure as failure:
            # A re-sent command is refused if its first copy has done the work.
            if failure.args[0] != "refused" or self.power() != wanted:
                raise

    def set_locator(self, lit: bool) -> bool:
        # The second byte, "stay on", is optional. Without it the light lasts 255 s at most.
        forms = ([0, 1], [255]) if lit else ([0, 0], [0])
        return any(self._ask_optional(CHASSIS, IDENTIFY, form) is not None for form in forms)

    def identity(self) -> dict[str, Any]:
        device = self._ask(APPLICATION, GET_DEVICE_ID)
        guid = self._ask_optional(APPLICATION, GET_SYSTEM_GUID) or b""
        return {
            # In SMBIOS byte order, as dmidecode and ipmitool show it.
            "uuid": str(uuid.UUID(bytes_le=guid)) if len(guid) == 16 else None,
            "serial": self._serial(),
            "firmware": f"{device[2] & 0x7F}.{device[3]:02x}",
        }

    def log_out(self) -> None:
        ending, self._session = self._session, None
        if ending:
            with contextlib.suppress(exceptions.IpmiException):
                ending.logout()

    def _serial(self) -> str | None:
        try:
            fields = fru.FRU(ipmicmd=self._session).info or {}
        except exceptions.IpmiException as error:
            if error.ipmicode in TRANSIENT_CODES or not error.ipmicode:
                raise
            return None
        except (exceptions.PyghmiException, IndexError, KeyError, ValueError):
            # Blank and damaged FRU chips are common.
            return None
        serials = (fields.get(name) for name in ("Serial Number", "Chassis serial number"))
        return next((text.strip() for text in serials if isinstance(text, str) and text), None)

    def _ask_optional(self, netfn: int, command: int, data: Sequence[int] = ()) -> bytes | None:
        try:
            return self._ask(netfn, command, data)
        except Failure as failure:
            if failure.args[0] != "refused":
                raise
            return None

    def _ask(self, netfn: int, command: int, data: Sequence[int] = ()) -> bytes:
        self._session = self._session or self._log_in()
        reply = self._session.raw_command(netfn=netfn, command=command, data=data)
        if not reply or reply.get("code", 0xFFFF) == 0xFFFF:
            raise Failure("silent", "")
        if code := reply["code"]:
            kind = "busy" if code in TRANSIENT_CODES else "refused"
            detail = f"{reply.get('error')} (completion code {code:#04x})"
            raise Failure("privilege" if code == NOT_PERMITTED else kind, detail)
        return bytes(reply["data"])

    def _log_in(self) -> Session:
        troubles = []
        for suite in self._suites:
            Session.suite, Session.trouble, Session.names_sent = suite, None, 0
            try:
                # With text in place of bytes, pyghmi hands a dead session back from its cache.
                opened = Session(
                    self._login["address"],
                    self._login["username"].encode(),
                    self._login["password"].encode(),
                    port=self._login["port"],
                    keepalive=False,
                )
            except exceptions.IpmiException as error:
                troubles.append(Session.trouble or "")
                if not troubles[-1].endswith("cipher"):
                    raise Failure(troubles[-1] or _login_failure(str(error)), str(error)) from None
            else:
                self._suites = [suite]
                return opened
        kind = "unanswered-cipher" if "unanswered-cipher" in troubles else "cipher"
        raise Failure(kind, " or ".join(map(str, self._suites)))


def _login_failure(message: str) -> str:
    kinds = {
        "Incorrect password": "password",
        "Unauthorized name": "user",
        "Insufficient resources": "busy",
        "Invalid Session ID": "busy",
        "timeout": "silent",
        "None": "silent",
    }
    return next((kind for text, kind in kinds.items() if text in message), "login")


def _answer(client: Client, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": getattr(client, request["call"])(*request["arguments"])}
    except Failure as failure:
        kind, detail = failure.args
    except (OSError, UnicodeError) as error:
        kind, detail = "unreachable", getattr(error, "strerror", None) or str(error)
    except Exception as error:
        # What pyghmi raises when a session breaks is not limited to its own exceptions.
        kind, detail = "broken", f"{type(error).__name__}: {error}"
    return {"failure": kind, "detail": detail}


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr  # pyghmi prints
    # Unbuffered, so that select() sees every line that is waiting.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as requests:
        login = json.loads(requests.readline())
        client = Client(login)
        while True:
            idle = not select.select([requests], [], [], IDLE_LOGOUT)[0]
            # If the parent is killed, no command of its may reach the BMC long afterwards.
            signal.alarm(login["timeout"])
            if idle:
                client.log_out()
            elif line := requests.readline():
                reply = _answer(client, json.loads(line))
                print(json.dumps(reply), file=replies, flush=True)
            else:
                client.log_out()
                return
            signal.alarm(0)


if __name__ == "__main__":
    main()
