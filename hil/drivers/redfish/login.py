"""The login to a Redfish service: basic authentication, or a session where that is off."""

import base64
import contextlib
import json
import threading
from collections.abc import Callable, Mapping

from hil.drivers.redfish.http import Answer, Endpoint, complaint, means_not_yet, parse
from hil.errors import BmcError, BmcUnavailable
from hil.model import BmcAccess
from hil.secret import mask

ROOT = "/redfish/v1/"
SESSIONS = f"{ROOT}SessionService/Sessions"
UNAUTHORIZED, FORBIDDEN = 401, 403
TOKEN = "X-Auth-Token"

# Takes the method, the path, the body and the headers.
Send = Callable[[str, str, str | None, Mapping[str, str]], Answer]


class LoginRefused(BmcError):
    """The BMC refused the account, which is not tried again: wrong logins in a row lock it."""


class Login:
    """Adds the account to requests, which take turns so that a refusal stops all the others.

    Basic authentication comes first, as it outlives a restart of the BMC and holds none of its few
    sessions. A wrong password costs two refused requests at most: one of each kind.
    """

    def __init__(self, access: BmcAccess) -> None:
        self._access = access
        self.endpoint = Endpoint(access)
        self._needs_session = self._session_has_worked = False
        self._session: tuple[str, str] | None = None  # its token and its link
        self._served: dict[str, None] = {}  # the paths that the account could read, in order
        self._refusal: str | None = None
        self._turn = threading.Lock()

    def request(
        self, send: Send, method: str, path: str, body: str | None, headers: Mapping[str, str]
    ) -> Answer:
        """Send the request with the login. The answer is never a 401."""
        with self._turn:
            if self._refusal:
                raise LoginRefused(self._refusal)
            while True:
                credentials = self._credentials(send)
                answer = send(method, path, body, {**headers, **credentials})
                if answer.status != UNAUTHORIZED:
                    # Anyone may read the service root.
                    if method == "GET" and answer.status == 200 and f"{path.rstrip('/')}/" != ROOT:
                        self._served[path] = None
                        self._session_has_worked = self._needs_session
                    return answer
                # Some BMCs answer 401 where a good account only lacks a privilege.
                if self._served and path not in self._served:
                    again = send("GET", next(iter(self._served)), None, credentials)
                    if again.status != UNAUTHORIZED:
                        return answer._replace(status=FORBIDDEN)
                untried = not self._served and not self._needs_session
                if not (untried or self._session_has_worked):
                    raise self._refused(answer)
                self._needs_session, self._session = True, None

    def follow(self, location: str) -> None:
        """Go to another port of the same host, if the BMC redirects there from the start.

        Later it is too late: the server's identity may have been checked at the first port.
        """
        if not self._served:
            self.endpoint = self.endpoint.moved_to(location)

    def log_out(self, send: Send) -> None:
        """End the session, if there is one. A BMC that misses this lets it expire."""
        session, self._session = self._session, None
        if session and session[1] and not self._refusal:
            with contextlib.suppress(BmcError):
                send("DELETE", self.endpoint.own_path(session[1]), None, {TOKEN: session[0]})

    def _credentials(self, send: Send) -> dict[str, str]:
        if not self._needs_session:
            account = f"{self._access.username}:{self._access.password.reveal()}".encode()
            return {"Authorization": f"Basic {base64.b64encode(account).decode()}"}
        session = self._session = self._session or self._open_session(send)
        return {TOKEN: session[0]}

    def _open_session(self, send: Send) -> tuple[str, str]:
        self._session_has_worked = False
        account = {"UserName": self._access.username, "Password": self._access.password.reveal()}
        answer = send("POST", SESSIONS, json.dumps(account), {})
        if answer.status in (301, 302, 307, 308, 404, 405) and (path := self._sessions_path(send)):
            answer = send("POST", path, json.dumps(account), {})
        if answer.status // 100 == 2 and (token := answer.headers.get(TOKEN)):
            link = answer.headers.get("Location") or (parse(answer.content) or {}).get("@odata.id")
            return mask(token), str(link or "")
        # A 500 may be this BMC's way to refuse a password.
        if means_not_yet(answer) and answer.status not in (UNAUTHORIZED, 500):
            said = complaint(answer.content)
            raise BmcUnavailable(f"{self.endpoint.name} opens no session at present: {said}")
        raise self._refused(answer)

    def _sessions_path(self, send: Send) -> str | None:
        """Return where the service root says that sessions are, unless it is the usual place."""
        root = parse(send("GET", ROOT, None, {}).content) or {}
        try:
            path = self.endpoint.own_path(str(root["Links"]["Sessions"]["@odata.id"]))
        except (KeyError, TypeError):
            return None
        return None if path == SESSIONS else path

    def _refused(self, answer: Answer) -> LoginRefused:
        ways = "Basic authentication and a session were both tried. " if self._needs_session else ""
        self._refusal = (
            f"{self.endpoint.name} refused the login of {self._access.username!r}: check the "
            f"username, and the password in the {self._access.password}. {ways}Another attempt "
            f"could lock the account, so none is made. It said: {complaint(answer.content)}"
        )
        return LoginRefused(self._refusal)
