"""Redfish's HTTP. Nothing is cached and no session is held, so a BMC may restart at any time."""

import base64
import contextlib
import hashlib
import http.client
import json
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from hil.drivers.watchdog import watchdog
from hil.errors import BmcError, BmcUnavailable, InputError
from hil.model import BmcAccess
from hil.secret import redact

CONNECT_TIMEOUT = 8
REQUEST_TIMEOUT = 20
MOST_REDIRECTS = 3
MOST_PAGES = 20
LARGEST_BODY = 4 * 2**20
BUSY = (429, 500, 502, 503, 504)
SYSTEMS = "/redfish/v1/Systems"


class Refused(BmcError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Overdue(BmcUnavailable):
    """The whole time limit has passed, so there is none left for a second attempt."""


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

    def links(self, *keys: str) -> list[str]:
        found = self.at(*keys)
        items = found if isinstance(found, list) else [found]
        paths = (item.get("@odata.id") for item in items if isinstance(item, Mapping))
        return [path for path in paths if isinstance(path, str)]


class RedfishClient:
    def __init__(self, access: BmcAccess) -> None:
        self._access = access
        self._secure, self._host, self._port, path = _locate(access)
        self.name = f"the BMC at {self._host}:{self._port}"
        if not self._secure and (access.ca_file or access.fingerprint):
            raise InputError(f"{self.name}: a ca_file or fingerprint needs https, not http")
        self._system = access.system or (path if path.startswith(f"{SYSTEMS}/") else None)
        if self._system and "/" not in self._system:
            self._system = f"{SYSTEMS}/{self._system}"
        self._tls = _tls_context(access) if self._secure else None

    def system(self) -> Resource:
        if not self._system:
            listed = self.member_paths(SYSTEMS)
            if len(listed) != 1:
                raise BmcError(
                    f"{self.name} has {len(listed)} systems: name one in the inventory's "
                    f"bmc.system ({', '.join(listed)})"
                )
            self._system = listed[0]
        return self.get(self._system)

    def member_paths(self, collection: str) -> list[str]:
        paths = []
        for _ in range(MOST_PAGES):
            page = self.get(collection)
            paths += page.links("Members")
            if not (collection := page.at("Members@odata.nextLink")):
                return paths
        raise BmcError(f"{self.name} lists over {MOST_PAGES} pages of {page.path}")

    def members(self, owner: Resource, collection: str) -> list[Resource]:
        """Empty if the owner lacks that collection, or links to one that is not there."""
        try:
            paths = [path for link in owner.links(collection) for path in self.member_paths(link)]
        except Refused as refusal:
            if refusal.status not in (404, 501):
                raise
            return []
        return [self.get(path) for path in paths]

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
        etag = resource.headers.get("ETag") or resource.at("@odata.etag")
        try:
            self._change("PATCH", resource.path, body, {"If-Match": etag} if etag else {})
        except Refused as refusal:
            # Some BMCs hand out a weak tag, and then compare it as a strong one.
            if refusal.status != 412 or not str(etag).startswith("W/"):
                raise
            self._change("PATCH", resource.path, body, {"If-Match": etag[2:]})

    def _get(self, path: str) -> Resource:
        for _ in range(1 + MOST_REDIRECTS):
            path = self._own_path(path)
            status, headers, content = self._exchange("GET", path, None, {})
            if status // 100 != 3 or "Location" not in headers:
                break
            path = headers["Location"]
        self._check("GET", path, status, content)
        if (body := _parse(content)) is None:
            raise BmcError(f"{self.name} sent no JSON object for {path}: is it a Redfish service?")
        return Resource(path, body, headers)

    def _change(
        self, method: str, path: str, body: Mapping[str, Any], headers: Mapping[str, str]
    ) -> None:
        # No redirect is followed: a change goes to the resource that was checked, or nowhere.
        headers = {"Content-Type": "application/json", **headers}
        status, _, content = self._exchange(method, self._own_path(path), json.dumps(body), headers)
        self._check(method, path, status, content)

    def _own_path(self, link: str) -> str:
        """The password goes with every request, so no link is followed to another host."""
        with contextlib.suppress(ValueError):
            parts = urlsplit(link)
            port = parts.port or (80 if parts.scheme == "http" else 443)
            if not parts.netloc or (parts.hostname, port) == (self._host, self._port):
                path = f"{parts.path}?{parts.query}" if parts.query else parts.path
                return quote(path, safe="/%?=&$:@,+;")
        raise BmcError(f"{self.name} points to {link!r}, which is not on it")

    def _exchange(
        self, method: str, path: str, body: str | None, headers: Mapping[str, str]
    ) -> tuple[int, http.client.HTTPMessage, bytes]:
        login = f"{self._access.username}:{self._access.password.reveal()}".encode()
        headers = {
            "Authorization": f"Basic {base64.b64encode(login).decode()}",
            "Accept": "application/json",
            "OData-Version": "4.0",
            **headers,
        }
        with contextlib.closing(self._connect()) as connection:
            line = connection.sock
            line.settimeout(None)
            with watchdog(REQUEST_TIMEOUT, lambda: _hang_up(line)) as late:
                try:
                    connection.request(method, path, body, headers)
                    with connection.getresponse() as response:
                        answer = response.status, response.headers, response.read(LARGEST_BODY)
                except (OSError, http.client.HTTPException) as error:
                    if not late.is_set():
                        cause = redact(repr(error))
                        raise BmcUnavailable(f"{self.name} broke off: {cause}") from None
        if late.is_set():
            raise Overdue(f"{self.name} did not answer {method} {path} in {REQUEST_TIMEOUT} s")
        return answer

    def _connect(self) -> http.client.HTTPConnection:
        where = (self._host, self._port)
        connection = (
            http.client.HTTPSConnection(*where, timeout=CONNECT_TIMEOUT, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(*where, timeout=CONNECT_TIMEOUT)
        )
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise BmcError(
                f"{self.name} has a certificate that is not trusted ({error.verify_message}): "
                "give its ca_file or its fingerprint in the inventory"
            ) from None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BmcUnavailable(f"{self.name} does not answer: {cause}") from None
        if pinned := self._access.fingerprint:
            assert isinstance(connection.sock, ssl.SSLSocket)
            shown = hashlib.sha256(connection.sock.getpeercert(binary_form=True) or b"").hexdigest()
            if shown != pinned.replace(":", "").lower():
                connection.close()
                raise BmcError(f"{self.name} has the certificate {shown}, not the pinned {pinned}")
        return connection

    def _check(self, method: str, path: str, status: int, content: bytes) -> None:
        if status // 100 == 2:
            return
        if status == 401:
            raise Refused(
                f"{self.name} refused the login of {self._access.username!r}: "
                f"check the username, and the password in the {self._access.password}",
                status,
            )
        message = f"{self.name} answered {status} to {method} {path}: {_complaint(content)}"
        raise BmcUnavailable(message) if status in BUSY else Refused(message, status)


def _locate(access: BmcAccess) -> tuple[bool, str, int, str]:
    address = access.address
    if "@" in address:
        raise InputError("a BMC's address must not hold a username or password")
    if "://" not in address:
        bare_ipv6 = address.count(":") > 1 and not address.startswith("[")
        address = f"https://[{address}]" if bare_ipv6 else f"https://{address}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        if parts.port and access.port and parts.port != access.port:
            raise InputError(f"the BMC {access.address} also has the port {access.port}: give one")
        if parts.scheme in ("http", "https") and parts.hostname and " " not in parts.hostname:
            secure = parts.scheme == "https"
            port = parts.port or access.port or (443 if secure else 80)
            return secure, parts.hostname, port, parts.path.rstrip("/")
    raise InputError(f"{access.address!r} is neither a host nor an http or https URL")


def _tls_context(access: BmcAccess) -> ssl.SSLContext:
    if access.fingerprint:
        # The pin stands in for the usual checks, and is compared before anything is sent.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context
    try:
        return ssl.create_default_context(cafile=access.ca_file)
    except OSError as error:
        raise InputError(f"cannot load the ca_file {access.ca_file}: {error.strerror}") from None


def _hang_up(line: socket.socket) -> None:
    with contextlib.suppress(OSError):
        # The plain socket's method, because TLS's own would pull its state from under the reader.
        socket.socket.shutdown(line, socket.SHUT_RDWR)


def _parse(content: bytes) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError):
        body = json.loads(content)
        return body if isinstance(body, dict) else None
    return None


def _complaint(content: bytes) -> str:
    text = content.decode(errors="replace")
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        error = (_parse(content) or {})["error"]
        details = [each.get("Message") for each in error.get("@Message.ExtendedInfo", [])]
        text = " ".join(filter(None, details)) or error["message"]
    return " ".join(redact(str(text)).split())[:300] or "no reason given"
