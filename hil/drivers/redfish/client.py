"""Read and change Redfish's resources. Nothing is cached, so a BMC may restart at any time."""

import contextlib
import copy
import functools
import http.client
import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hil.clock import CLOCK
from hil.drivers.redfish.http import Answer, Exchange, complaint, means_not_yet, parse
from hil.drivers.redfish.login import ROOT, Login, LoginRefused
from hil.errors import BmcError, BmcUnavailable
from hil.model import BmcAccess
from hil.secret import redact

LOG = logging.getLogger(__name__)

REQUEST_TIMEOUT = 28
LOGOUT_TIMEOUT = 3
COLLECTION_TIMEOUT = 120
MOST_REDIRECTS = 3
MOST_PAGES = 20
SYSTEMS = f"{ROOT}Systems"


class HttpError(BmcError):
    """The BMC answered with an error that asking again will not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Overdue(BmcUnavailable):
    """The whole time limit has passed, so there is none left for a second attempt."""


class _Closed(Overdue):
    """Another thread has closed the client."""


class _NoResource(BmcError):
    """The answer was no JSON object."""


@dataclass(frozen=True)
class Resource:
    path: str  # where it was found, after any redirect
    body: Mapping[str, Any]
    headers: http.client.HTTPMessage

    def at(self, *keys: str) -> Any:
        """The value under these keys, or None. BMCs leave out or null whatever they please."""
        value: Any = self.body
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def items(self, *keys: str) -> list[Any]:
        """The list under these keys. A single value counts as a list of one."""
        found = self.at(*keys)
        return found if isinstance(found, list) else [found] if found else []

    def links(self, *keys: str) -> list[str]:
        paths = (item.get("@odata.id") for item in self.items(*keys) if isinstance(item, Mapping))
        return [path for path in paths if path and isinstance(path, str)]


class RedfishClient:
    def __init__(self, access: BmcAccess) -> None:
        self._login = Login(access)
        self._system = self._login.endpoint.location.system
        self._has_seen_system = self._closed = False
        self._exchanges: set[Exchange] = set()

    @property
    def name(self) -> str:
        return self._login.endpoint.name

    def system(self) -> Resource:
        try:
            self._system = self._system or self._only_system()
            system = self.get(self._system)
        except (HttpError, _NoResource) as error:
            missing = not isinstance(error, HttpError) or error.status == 404
            # After its cords were pulled, a BMC's web server is up before its resources are.
            if missing and self._has_seen_system:
                raise BmcUnavailable(str(error)) from None
            if isinstance(error, HttpError) and missing and self._system:
                raise HttpError(f"{error}{self._known_systems()}", error.status) from None
            raise
        self._has_seen_system = True
        return system

    def member_paths(self, collection: str) -> list[str]:
        paths: list[str] = []
        for _ in range(MOST_PAGES):
            page = self.get(collection)
            paths += page.links("Members")
            if not (collection := str(page.at("Members@odata.nextLink") or "")):
                return list(dict.fromkeys(paths))
        raise BmcError(f"{self.name} lists over {MOST_PAGES} pages of {page.path}")

    def members(self, owner: Resource, collection: str) -> list[Resource]:
        """Read a collection. It is empty if the owner lacks it, or links to one that is gone."""
        return list(self.each_member(owner, collection))

    def each_member(
        self, owner: Resource, collection: str, skip: tuple[int, ...] = (404, 501)
    ) -> Iterator[Resource]:
        """Reads them one by one, and passes over whatever is refused with a status to `skip`."""
        deadline = CLOCK.monotonic() + COLLECTION_TIMEOUT
        for link in owner.links(collection):
            paths = []
            with _unless_refused(skip):
                paths = self.member_paths(link)
            for path in paths:
                if CLOCK.monotonic() > deadline:
                    raise Overdue(f"{self.name} did not list {link} in {COLLECTION_TIMEOUT} s")
                with _unless_refused(skip):
                    yield self.get(path)

    def get(self, path: str) -> Resource:
        try:
            return self._get(path)
        except Overdue:
            raise
        except BmcUnavailable:
            # BMCs are known to fail one request between two good ones.
            return self._get(path)

    def post(self, path: str, body: Mapping[str, Any]) -> None:
        self._change("POST", path, body, {})

    def patch(self, resource: Resource, body: Mapping[str, Any]) -> None:
        etag = str(resource.headers.get("ETag") or resource.at("@odata.etag") or "")
        # Some BMCs hand out a weak tag and compare it as a strong one, and some match none at all.
        for tag in filter(None, dict.fromkeys((etag, etag.removeprefix("W/")))):
            with _unless_refused((412,)):
                return self._change("PATCH", resource.path, body, {"If-Match": tag})
        return self._change("PATCH", resource.path, body, {})

    @contextlib.contextmanager
    def optional(self, worth_waiting_for: bool = False) -> Iterator[None]:
        """Leave the block if the BMC cannot serve it, as the swap does not depend on it."""
        try:
            yield
        except BmcError as error:
            passing = BmcUnavailable if worth_waiting_for else _Closed
            if isinstance(error, (passing, LoginRefused)):
                raise
            LOG.debug("going on, although %s", error)

    def own_path(self, link: str) -> str:
        """Return the link's path, or raise if it leads away from this BMC."""
        return self._login.endpoint.own_path(link)

    def renewed(self) -> "RedfishClient":
        """Return a client with the same login, which `close` on this one leaves working."""
        fresh = copy.copy(self)
        fresh._closed, fresh._exchanges = False, set()
        return fresh

    def close(self) -> None:
        """End the requests that are under way and log out, from any thread. No more are sent."""
        self._closed = True
        for exchange in self._exchanges.copy():
            exchange.abandon()
        self._login.log_out(functools.partial(self.renewed()._send, timeout=LOGOUT_TIMEOUT))

    def _only_system(self) -> str:
        listed = self.member_paths(SYSTEMS)
        if not listed:
            raise BmcUnavailable(f"{self.name} lists no system: it may still be starting")
        if len(listed) > 1:
            raise BmcError(
                f"{self.name} has {len(listed)} systems: name one in the inventory's "
                f"bmc.system ({', '.join(map(self.own_path, listed))})"
            )
        return listed[0]

    def _known_systems(self) -> str:
        with self.optional():
            listed = ", ".join(map(self.own_path, self.member_paths(SYSTEMS)))
            return f". Check the inventory's bmc.system: this BMC has {listed or 'none'}"
        return ""

    def _get(self, path: str) -> Resource:
        for _ in range(1 + MOST_REDIRECTS):
            path = self.own_path(path)
            answer = self._exchange("GET", path, None, {})
            if answer.status // 100 != 3 or "Location" not in answer.headers:
                break
            path = answer.headers["Location"]
            self._login.follow(path)
        self._check("GET", path, answer)
        if (body := parse(answer.content)) is None:
            raise _NoResource(
                f"{self.name} sent no JSON object for {path}: is it a Redfish service?"
            )
        return Resource(path, body, answer.headers)

    def _change(
        self, method: str, path: str, body: Mapping[str, Any], headers: Mapping[str, str]
    ) -> None:
        # No redirect is followed: a change goes to the resource that was checked, or nowhere.
        path = self.own_path(path)
        self._check(method, path, self._exchange(method, path, json.dumps(body), headers))

    def _exchange(
        self, method: str, path: str, body: str | None, headers: Mapping[str, str]
    ) -> Answer:
        return self._login.request(self._send, method, path, body, headers)

    def _send(
        self,
        method: str,
        path: str,
        body: str | None,
        headers: Mapping[str, str],
        timeout: float | None = None,
    ) -> Answer:
        timeout = timeout or REQUEST_TIMEOUT
        # A request that carries no login in its headers may have the password in its body.
        request = redact(f"{method} {path} {body}" if body and headers else f"{method} {path}")
        headers = {"Accept": "application/json", "OData-Version": "4.0", **headers}
        if body:
            headers["Content-Type"] = "application/json"
        LOG.debug("%s: %s", self.name, request)
        exchange = Exchange(self._login.endpoint, method, path, body, headers)
        self._exchanges.add(exchange)
        try:
            answer = None if self._closed else exchange.answer(timeout)
        except BmcUnavailable:
            if not self._closed:
                raise
            answer = None
        finally:
            self._exchanges.discard(exchange)
        if answer:
            LOG.debug("%s answered %d to %s", self.name, answer.status, request)
            return answer
        if self._closed:
            raise _Closed(f"the connection to {self.name} was closed during {method} {path}")
        raise Overdue(f"{self.name} did not answer {method} {path} in {timeout} s")

    def _check(self, method: str, path: str, answer: Answer) -> None:
        if answer.status // 100 == 2:
            return
        said = complaint(answer.content)
        message = f"{self.name} answered {answer.status} to {method} {path}: {said}"
        raise (
            BmcUnavailable(message) if means_not_yet(answer) else HttpError(message, answer.status)
        )


@contextlib.contextmanager
def _unless_refused(statuses: tuple[int, ...]) -> Iterator[None]:
    try:
        yield
    except HttpError as refusal:
        if refusal.status not in statuses:
            raise
