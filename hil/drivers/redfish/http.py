"""One HTTP request to a BMC, and what its answer says.

Each has a connection of its own, because BMCs drop the ones that are kept open.
"""

import contextlib
import dataclasses
import hashlib
import http.client
import json
import re
import socket
import ssl
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from hil import background
from hil.bmc_address import from_url, locate
from hil.errors import BmcError, BmcUnavailable, InputError
from hil.model import BmcAccess
from hil.secret import redact

CONNECT_TIMEOUT = 8
LARGEST_BODY = 4 * 2**20
# OpenSSL's results of verifying a certificate.
OUT_OF_DATE, FOR_ANOTHER_NAME = (9, 10), (62, 64)
# OpenSSL's reasons for a failed handshake that another attempt will not change.
NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
WEAK_TLS = ("UNSUPPORTED_PROTOCOL", "PROTOCOL_VERSION", "HANDSHAKE_FAILURE", "KEY_TOO_SMALL")
LONGEST_COMPLAINT = 400
BUSY_STATUSES = (408, 423, 425, 429, 500, 502, 503, 504)
# Message ids without their registry and version. They come with any status, often 400.
NOT_YET = {
    "InvalidOperationForSystemState",  # iLO, soon after a change of power
    "UnableToModifyDuringSystemPOST",  # iLO
    "ResourceNotReadyRetry",  # iLO
    "SYS518",  # iDRAC, while its data sources reload
    "ResourceInStandby",
    "ResourceInUse",
    "ServiceInUnknownState",
    "ServiceShuttingDown",
    "ServiceTemporarilyUnavailable",
    "SessionLimitExceeded",
}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes


class Endpoint:
    """A BMC's web server, and the certificate that it must show."""

    def __init__(self, access: BmcAccess) -> None:
        self._access = access
        self.location = locate(access)
        self.name = f"the BMC at {self.location.host}:{self.location.port}"
        if not self.location.secure and (access.ca_file or access.fingerprint):
            raise InputError(f"{self.name}: a ca_file or fingerprint needs https, not http")
        self._tls = _tls_context(access) if self.location.secure else None

    def own_path(self, link: str) -> str:
        """Return the link's path. The login goes with every request, so it must be on this BMC."""
        with contextlib.suppress(ValueError):
            parts = urlsplit(link)
            port = parts.port or (80 if parts.scheme == "http" else 443)
            if not parts.netloc or (parts.hostname, port) == self.location[:2]:
                path = f"{parts.path}?{parts.query}" if parts.query else parts.path
                return quote(path, safe="/%?=&$:@,+;")
        raise BmcError(
            f"{self.name} points to {link!r}, which is not on it: "
            "give the inventory the address that the BMC calls its own"
        )

    def moved_to(self, link: str) -> "Endpoint":
        """Return the web server that the link names, if it is on this host and no less secure."""
        there = from_url(link, None) if "://" in link else None
        if not there or there.host != self.location.host or there.secure < self.location.secure:
            return self
        if there[:2] == self.location[:2]:
            return self
        host = f"[{there.host}]" if ":" in there.host else there.host
        address = f"{'https' if there.secure else 'http'}://{host}:{there.port}"
        return Endpoint(dataclasses.replace(self._access, address=address, port=None))

    def connect(self) -> http.client.HTTPConnection:
        try:
            connection = self._open(self._tls)
        except ssl.SSLCertVerificationError as error:
            raise BmcError(f"{self.name} has a certificate {self._objection(error)}") from None
        except (OSError, ValueError, http.client.InvalidURL) as error:
            raise self._unreachable(error) from None
        if pinned := self._access.fingerprint:
            assert isinstance(connection.sock, ssl.SSLSocket)
            shown = hashlib.sha256(connection.sock.getpeercert(binary_form=True) or b"").hexdigest()
            if shown != pinned.replace(":", "").lower():
                connection.close()
                raise BmcError(f"{self.name} has the certificate {shown}, not the pinned {pinned}")
        return connection

    def _open(self, tls: ssl.SSLContext | None) -> http.client.HTTPConnection:
        where = (self.location.host, self.location.port)
        connection = (
            http.client.HTTPSConnection(*where, timeout=CONNECT_TIMEOUT, context=tls)
            if tls
            else http.client.HTTPConnection(*where, timeout=CONNECT_TIMEOUT)
        )
        connection.connect()
        return connection

    def _unreachable(self, error: Exception) -> BmcError:
        reason = str(error.reason) if isinstance(error, ssl.SSLError) else ""
        if reason.endswith(NOT_TLS):
            return BmcError(f"{self.name} does not speak TLS: check the port, or write http://")
        if reason.endswith(WEAK_TLS):
            return BmcError(
                f"{self.name} has no TLS version or cipher that this machine accepts ({reason}): "
                "update its firmware, or use IPMI"
            )
        cause = getattr(error, "strerror", None) or error
        return BmcUnavailable(f"{self.name} does not answer: {cause}")

    def _objection(self, error: ssl.SSLCertVerificationError) -> str:
        pin = "give its fingerprint in the inventory"
        if error.verify_code in FOR_ANOTHER_NAME:
            names = self._certified_names()
            return (
                f"for {names or 'another name'}, not for {self.location.host}: "
                f"use a name that the certificate has as the BMC's address, or {pin}"
            )
        if error.verify_code in OUT_OF_DATE:
            return f"that is out of date ({error.verify_message}): renew it, or {pin}"
        if ca_file := self._access.ca_file:
            return (
                f"that is not trusted by the ca_file {ca_file} ({error.verify_message}): "
                f"put its issuer's whole chain in that file, or {pin}"
            )
        return (
            f"that is not trusted ({error.verify_message}): "
            "give its ca_file or its fingerprint in the inventory"
        )

    def _certified_names(self) -> str:
        """Read the certificate's names in a second handshake, in which nothing is sent."""
        with contextlib.suppress(OSError, InputError):
            any_name = _tls_context(self._access)
            any_name.check_hostname = False
            with contextlib.closing(self._open(any_name)) as connection:
                assert isinstance(connection.sock, ssl.SSLSocket)
                names = (connection.sock.getpeercert() or {}).get("subjectAltName", ())
                return ", ".join(repr(name[1]) for name in names)
        return ""


class Exchange:
    """Sends one request, from a thread: a look-up or a trickling answer outlasts any timeout."""

    def __init__(
        self,
        endpoint: Endpoint,
        method: str,
        path: str,
        body: str | None,
        headers: Mapping[str, str],
    ) -> None:
        self._endpoint, self._request = endpoint, (method, path, body, dict(headers))
        self._over = threading.Event()
        self._socket: socket.socket | None = None

    def answer(self, timeout: float) -> Answer | None:
        """Send the request and wait. Return None if it was abandoned, or overran."""
        try:
            sending = background.start(self._send)
            sending.add_done_callback(lambda _: self._over.set())
            self._over.wait(timeout)
            return sending.result() if sending.done() else None
        except (OSError, ValueError, http.client.HTTPException) as error:
            name = self._endpoint.name
            raise BmcUnavailable(f"{name} broke off: {redact(repr(error))}") from None
        finally:
            self.abandon()

    def abandon(self) -> None:
        """End the wait, from any thread. A request that has not left by now never will."""
        self._over.set()
        if self._socket:
            with contextlib.suppress(OSError):
                # The plain socket's method: TLS's own would pull its state from under the reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _send(self) -> Answer | None:
        with contextlib.closing(self._endpoint.connect()) as connection:
            self._socket = connection.sock
            if self._over.is_set():
                return None
            connection.sock.settimeout(None)
            connection.request(*self._request)
            with connection.getresponse() as response:
                content = response.read(LARGEST_BODY + 1)
                if len(content) > LARGEST_BODY:
                    raise BmcError(f"{self._endpoint.name} sent over {LARGEST_BODY} bytes at once")
                if response.length:
                    raise http.client.IncompleteRead(b"", response.length)
                return Answer(response.status, response.headers, content)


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


def parse(content: bytes) -> dict[str, Any] | None:
    """Return the JSON object, if it is one. BMCs copy a FRU's raw bytes into their JSON."""
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(content.decode("utf-8-sig", errors="replace"), strict=False)
        return body if isinstance(body, dict) else None
    return None


def means_not_yet(answer: Answer) -> bool:
    named = {_id(message).rpartition(".")[2] for message in _messages(answer.content)}
    return (
        answer.status in BUSY_STATUSES or "Retry-After" in answer.headers or bool(named & NOT_YET)
    )


def complaint(content: bytes) -> str:
    """The BMC's own words, on one line."""
    outer, *details = _messages(content)
    # Beside details, the outer message only says to look at them. sushy-tools' details say nothing.
    telling = [each for each in details if each.get("Message") or _id(each) != _id(outer)]
    text = " ".join(dict.fromkeys(filter(None, map(_wording, telling)))) or _wording(outer)
    text = text or re.sub(r"<[^<>]*>", " ", content.decode(errors="replace"))
    printable = "".join(each if each.isprintable() else " " for each in redact(text))
    return " ".join(printable.split())[:LONGEST_COMPLAINT] or "no reason given"


def _messages(content: bytes) -> list[dict[str, Any]]:
    """The error itself, and then its details."""
    body = parse(content) or {}
    error = body["error"] if isinstance(body.get("error"), dict) else body
    details = error.get("@Message.ExtendedInfo") or body.get("Messages")
    # iDRAC may give one message in place of a list.
    listed = details if isinstance(details, list) else [details]
    return [error, *(each for each in listed if isinstance(each, dict))]


def _id(message: dict[str, Any]) -> str:
    return str(message.get("MessageId") or message.get("MessageID") or message.get("code") or "")


def _wording(message: dict[str, Any]) -> str:
    """Put one message into words. iLO gives only an id, and its arguments."""
    arguments = message.get("MessageArgs")
    text = message.get("Message") or message.get("message")
    if not text and isinstance(arguments, list):
        text = ", ".join(map(str, arguments))
    return f"{text} ({_id(message)})" if text and _id(message) else str(text or _id(message))
