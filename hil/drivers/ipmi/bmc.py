"""A BMC that speaks IPMI 2.0 over the LAN."""

import threading
from collections.abc import Callable
from typing import TypeVar

from hil.bmc_address import locate
from hil.bmc_identity import make_identity
from hil.drivers.ipmi.client import Client
from hil.drivers.ipmi.console import Console
from hil.drivers.ipmi.session import SUITES, Failure
from hil.errors import BmcError, BmcUnavailable, InputError
from hil.model import BmcAccess, BmcIdentity, Mac, Power
from hil.secret import redact

T = TypeVar("T")

CIPHER_SUITES = tuple(sorted(SUITES))
LONGEST_USERNAME = 16
# BMCs are known to fail one session between two good ones, so each call gets a second attempt.
ATTEMPTS = 2
# A BMC has few sessions, and drops one that idles for half a minute.
IDLE_LOGOUT = 10

LASTING = {
    "password": "refused the password of {user}: check the {secret}",
    "user": "does not know the user {user}: check the username, and that it is an operator",
    "ignored-user": "answers, but ignores logins as {user}: check the username",
    "login": "refused the login of {user}: {detail}",
    "cipher": "refused cipher suite {detail}: it must allow 3 or 17, and cipher_suite must agree",
    "privilege": "does not let {user} do this, which needs the operator role: {detail}",
    "refused": "refused the command: {detail}",
    "version": "speaks only IPMI 1.5, which has no encryption: it must have 2.0 (lanplus)",
    "key": "has a BMC key (Kg), which is not supported: clear it, or use Redfish",
    "no-console": "gives no serial console: {detail}",
}
# After one of these the account is never tried again: wrong logins in a row lock it.
REFUSED_LOGIN = ("password", "user", "ignored-user", "login", "key")
PASSING = {
    "silent": "does not answer: check its address, and that IPMI over LAN is enabled",
    "unanswered-cipher": "went silent when offered cipher suite {detail}",
    "unreachable": "cannot be reached: {detail}",
    "busy": "is busy or out of sessions: {detail}",
    "closed": "was not waited for, because the connection to it was closed",
    "broken": "broke off the session: {detail}",
}


class IpmiBmc:
    """Controls one BMC, from any thread. Calls take turns, and `close` ends the one under way.

    Once the BMC has refused the login, every call raises that error and sends nothing.
    """

    def __init__(self, access: BmcAccess) -> None:
        if not access.address:
            raise InputError("an IPMI BMC needs an address")
        self._access, self._location = access, locate(access)
        self._name = f"the BMC at {access.address}:{self._location.port}"
        if access.cipher_suite not in (None, *CIPHER_SUITES):
            raise InputError(f"{self._name}: cipher_suite is 3 or 17, not {access.cipher_suite}")
        if len(access.username.encode()) > LONGEST_USERNAME:
            raise InputError(f"{self._name}: an IPMI username has {LONGEST_USERNAME} bytes at most")
        self._client: Client | None = None
        self._closed = threading.Event()
        self._idle: threading.Timer | None = None
        self._has_answered = False
        self._refusal: Failure | None = None
        self._lock = threading.Lock()

    def identity(self) -> BmcIdentity:
        found = self._call(Client.identity)
        fru = found["fru"]
        serials = {f"{area} serial": fru.get(f"{area} serial") for area in ("chassis", "board")}
        return make_identity(
            found["uuid"],
            found["serial"],
            {"bmc": found["firmware"]},
            other_serials=serials,
            maker=fru.get("product maker") or fru.get("board maker"),
            model=fru.get("product model") or fru.get("board model"),
            virtual=found["virtual"],
        )

    def power(self) -> Power:
        return Power(self._call(Client.power))

    def set_power(self, state: Power) -> None:
        self._call(lambda client: client.set_power(state.value))

    def shut_down(self) -> None:
        self._call(lambda client: client.set_power("soft"))

    def set_locator(self, lit: bool) -> bool:
        return self._call(lambda client: client.set_locator(lit))

    def host_macs(self) -> tuple[Mac, ...]:
        return ()

    def obstacles(self, cut_power: bool = False) -> list[str]:
        """List what would stop a swap halfway. Changes nothing."""
        if self._call(Client.may_switch):
            return []
        return [
            f"{self._name} will not let {self._access.username!r} switch the server: "
            "it has the user role on this channel, and needs the operator role"
        ]

    def console(self) -> Console:
        """Start recording the serial console, in a session of its own. The caller closes it."""
        return self._attempt(lambda: Console(self._new_client(), self._error))

    def close(self) -> None:
        closed, self._closed = self._closed, threading.Event()
        closed.set()
        with self._lock:
            self._stop_timer()
            self._log_out()
            self._client = None

    def _call(self, call: Callable[[Client], T]) -> T:
        closed = self._closed

        def once() -> T:
            self._client = self._client or self._new_client()
            self._client.limit.cancelled = closed
            try:
                return call(self._client)
            except BaseException:
                # Also after Ctrl-C: the state of the session is not known.
                self._log_out()
                self._client = None
                raise

        with self._lock:
            self._stop_timer()
            result = self._attempt(once)
            self._idle = threading.Timer(IDLE_LOGOUT, self._log_out_if_idle)
            self._idle.daemon = True
            self._idle.start()
            return result

    def _attempt(self, call: Callable[[], T]) -> T:
        failures: list[Failure] = []
        while len(failures) < ATTEMPTS:
            try:
                self._raise_refusal()
                result = call()
            except Failure as failure:
                failures.append(failure)
                if self._refusal:
                    raise self._error(self._refusal) from None
                # One login without an answer may be a BMC that has just gone away.
                if failure.kind not in (*PASSING, "ignored-user") or failure.kind == "closed":
                    break
            else:
                self._has_answered = True
                return result
        last = failures[-1]
        if last.kind == "ignored-user" and failures[0].kind != last.kind:
            last = failures[0]
        raise self._error(last)

    def _raise_refusal(self) -> None:
        if self._refusal:
            raise self._refusal

    def _new_client(self) -> Client:
        return Client(self._access, before_login=self._raise_refusal)

    def _log_out_if_idle(self) -> None:
        with self._lock:
            if self._idle is threading.current_thread():
                self._log_out()

    def _log_out(self) -> None:
        if self._client:
            self._client.log_out()

    def _stop_timer(self) -> None:
        idle, self._idle = self._idle, None
        if idle:
            idle.cancel()

    def _error(self, failure: Failure) -> BmcError:
        """Turn a failure into its error, and remember it if it is a refused login."""
        # A BMC that is starting can ignore a name that it knew a minute ago.
        if failure.kind == "ignored-user" and self._has_answered:
            failure = Failure("busy", "it ignores logins")
        if failure.kind in REFUSED_LOGIN:
            self._refusal = failure
        message = (LASTING | PASSING)[failure.kind].format(
            user=repr(self._access.username),
            secret=self._access.password,
            detail=redact(failure.detail),
        )
        return (BmcError if failure.kind in LASTING else BmcUnavailable)(f"{self._name} {message}")
