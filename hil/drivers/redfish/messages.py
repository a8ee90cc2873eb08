"""What a Redfish service's answer says, and whether it means "not yet"."""

import contextlib
import json
import re
from typing import Any

from hil.drivers.redfish.http import Answer
from hil.secret import redact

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


def parse(content: bytes) -> dict[str, Any] | None:
    """BMCs copy the bytes of a FRU into their JSON, whether or not they are text."""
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
    """iLO gives only an id, and its arguments."""
    arguments = message.get("MessageArgs")
    text = message.get("Message") or message.get("message")
    if not text and isinstance(arguments, list):
        text = ", ".join(map(str, arguments))
    return f"{text} ({_id(message)})" if text and _id(message) else str(text or _id(message))
