"""IPMI over the LAN. pyghmi runs in a child process, which is killed when a call overruns."""

import json
import sys
import threading
from pathlib import Path
from typing import Any

from hil.drivers.identity import make_identity
from hil.drivers.local import LocalProcess
from hil.errors import BmcError, BmcUnavailable, InputError, ShellError, import_extra
from hil.model import BmcAccess, BmcIdentity, Mac, Power
from hil.secret import redact

DEFAULT_PORT = 623
CIPHER_SUITES = (3, 17)
LONGEST_USERNAME = 16
# BMCs are known to fail one session between two good ones, so each call gets a second attempt.
ATTEMPTS = 2
ATTEMPT_TIMEOUT = 11
WORKER = Path(__file__).with_name("ipmi_worker.py")

LASTING = {
    "password": "refused the password of {user}: check the {secret}",
    "user": "does not know the user {user}: check the username",
    "ignored-user": "answers, but ignores logins as {user}: check the username",
    "login": "refused the login of {user}: {detail}",
    "cipher": "refused cipher suite {detail}: it must allow 3 or 17, and cipher_suite must agree",
    "privilege": "does not let {user} do this, which needs the operator role: {detail}",
    "refused": "refused the command: {detail}",
}
PASSING = {
    "silent": "does not answer: check its address, and that IPMI over LAN is enabled",
    "unanswered-cipher": "went silent when offered cipher suite {detail}",
    "unreachable": "cannot be reached: {detail}",
    "busy": "is busy or out of sessions: {detail}",
    "broken": "broke off the session: {detail}",
}


class IpmiBmc:
    def __init__(self, access: BmcAccess) -> None:
        import_extra("pyghmi", "hil")
        if not access.address:
            raise InputError("an IPMI BMC needs an address")
        self._access = access
        self._port = access.port or DEFAULT_PORT
        self._name = f"the BMC at {access.address}:{self._port}"
        if access.cipher_suite not in (None, *CIPHER_SUITES):
            raise InputError(f"{self._name}: cipher_suite is 3 or 17, not {access.cipher_suite}")
        if len(access.username.encode()) > LONGEST_USERNAME:
            raise InputError(f"{self._name}: an IPMI username has {LONGEST_USERNAME} bytes at most")
        self._worker: LocalProcess | None = None
        self._has_answered = False
        self._lock = threading.Lock()

    def identity(self) -> BmcIdentity:
        found = self._call("identity")
        return make_identity(found["uuid"], found["serial"], {"bmc": found["firmware"]})

    def power(self) -> Power:
        return Power(self._call("power"))

    def set_power(self, state: Power) -> None:
        self._call("set_power", state.value)

    def shut_down(self) -> None:
        self._call("set_power", "soft")

    def set_locator(self, lit: bool) -> bool:
        return self._call("set_locator", lit)

    def host_macs(self) -> tuple[Mac, ...]:
        return ()

    def close(self) -> None:
        self._dismiss(grace=2)

    def _call(self, call: str, *arguments: object) -> Any:
        with self._lock:
            for _ in range(ATTEMPTS):
                reply = self._attempt({"call": call, "arguments": arguments})
                if "result" in reply:
                    self._has_answered = True
                    return reply["result"]
                # A BMC that is starting can ignore a name that it knew a minute ago.
                if reply["failure"] == "ignored-user" and self._has_answered:
                    reply = {"failure": "busy", "detail": "it ignores logins"}
                if reply["failure"] in LASTING:
                    raise BmcError(self._explain(LASTING, reply))
            raise BmcUnavailable(self._explain(PASSING, reply))

    def _attempt(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            worker = self._worker or self._start_worker()
            worker.write_line(json.dumps(request))
            line = worker.read_line(ATTEMPT_TIMEOUT)
        except ShellError as error:
            self._dismiss(grace=0)
            return {"failure": "broken", "detail": str(error)}
        except BaseException:
            # After Ctrl-C, the answer to this call must not be taken for that of the next.
            self._dismiss(grace=0)
            raise
        reply = json.loads(line) if line else {"failure": "silent", "detail": ""}
        if "failure" in reply:
            # The grace lets it log out, so that failures do not use up the BMC's sessions.
            self._dismiss(grace=1 if line else 0)
        return reply

    def _start_worker(self) -> LocalProcess:
        login = {
            "address": self._access.address.strip("[]"),
            "port": self._port,
            "username": self._access.username,
            "password": self._access.password.reveal(),
            "cipher_suite": self._access.cipher_suite,
            "timeout": ATTEMPT_TIMEOUT + 1,
        }
        self._worker = LocalProcess([sys.executable, str(WORKER)])
        self._worker.write_line(json.dumps(login))
        return self._worker

    def _dismiss(self, grace: float) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close(grace)

    def _explain(self, messages: dict[str, str], reply: dict[str, Any]) -> str:
        message = messages[reply["failure"]].format(
            user=repr(self._access.username),
            secret=self._access.password,
            detail=redact(reply["detail"]),
        )
        return f"{self._name} {message}"
