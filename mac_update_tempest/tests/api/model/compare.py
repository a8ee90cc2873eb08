"""Where the cloud differs from the model."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from mac_update_tempest.tests.api import rule
from mac_update_tempest.tests.api.base import HOST
from mac_update_tempest.tests.api.model import spec
from mac_update_tempest.tests.api.model.state import Resource, Resources

# ML2 leaves parts of these out of a response.
_NOT_ANSWERED = ("binding:vif_details", "trunk_details", "status", *rule.VERSION_FIELDS)


@dataclass(frozen=True)
class Reading:
    resources: Resources
    # A moment that the server's clock had passed by then, written like updated_at.
    passed: str = ""


def differences(expected: Resources, seen: Resources) -> Iterator[str]:
    for name in sorted({*expected, *seen}):
        if name not in seen:
            yield f"{name} is gone"
        elif name not in expected:
            yield f"{name} should not exist: {seen[name]}"
        else:
            # A bound port's status belongs to its agent. `versions` sees to a port's versions.
            ignored = ["status"] if spec.is_bound(expected[name]) else []
            ignored += rule.VERSION_FIELDS if name.startswith("$port") else []
            yield from rule.differences(name, expected[name], seen[name], ignored)


def versions(before: Reading, after: Reading, touched: Collection[str]) -> Iterator[str]:
    """Complain of wrong revisions and dates.

    A new MAC is a new revision with a new date, and an untouched port has neither.
    """
    for name in sorted(before.resources.keys() & after.resources.keys()):
        old, new = before.resources[name], after.resources[name]
        if not name.startswith("$port") or "revision_number" not in old:
            continue
        was, now = old["revision_number"], new.get("revision_number", -1)
        if old[spec.MAC] != new[spec.MAC]:
            if now <= was:
                yield f"{name} has a new MAC, but its revision_number went from {was} to {now}"
            if "updated_at" in old and old["updated_at"] == new["updated_at"] < before.passed:
                yield f"{name} has a new MAC, but updated_at is still {old['updated_at']}"
        elif now != was and name not in touched and not old.get(HOST):
            yield f"{name} was not updated, but its revision_number went from {was} to {now}"


def response(expected: list[Resource], body: Any) -> Iterator[str]:
    """Complain of what a response has wrong.

    Policy may hide attributes from a caller, but never the MAC or the addresses.
    """
    answered = body if isinstance(body, list) else [body]
    if len(answered) != len(expected):
        yield f"the response has {len(answered)} ports, not {len(expected)}"
        return
    for port, shown in zip(expected, answered, strict=True):
        absent = (port.keys() ^ shown.keys()) - {spec.MAC, "fixed_ips"}
        yield from rule.differences("the response", port, shown, {*absent, *_NOT_ANSWERED})
