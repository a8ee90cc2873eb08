"""Setting a test up: room in the quotas, and what it means if a resource cannot be created.

Tempest fails such a test. A certification counts it as having no result, because a cloud that
cannot create a trunk, for example, has not been shown to break any requirement.
"""

import contextlib
import unittest
from collections.abc import Iterator
from typing import Any

from tempest.lib import exceptions

from mac_update_tempest.tests.tempest_internals import OnCleanup

# The most that one test class holds at a time. None is above Neutron's default.
NEEDED = {
    "network": 20,
    "subnet": 40,
    "port": 100,
    "router": 5,
    "floatingip": 10,
    "security_group": 10,
    "security_group_rule": 100,
    "rbac_policy": 10,
    "trunk": 5,
}

_mac_was_updated = False


class SetUpFailed(Exception):
    """The cloud failed before the test had updated a MAC. `evidence.SET_UP_FAILED` names it."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # of the cloud's answer


def note_mac_update() -> None:
    """Note that the test has updated a MAC, so that any later failure may be its doing."""
    global _mac_was_updated
    _mac_was_updated = True


def reset() -> None:
    """Forget the updates of the test that has ended."""
    global _mac_was_updated
    _mac_was_updated = False


@contextlib.contextmanager
def creating(what: str) -> Iterator[None]:
    """Skip if a quota is full, and raise SetUpFailed for another error before any MAC update."""
    try:
        yield
    except exceptions.RestClientException as error:
        skip_if_over_quota(getattr(error, "resp_body", None))
        if _mac_was_updated:
            raise
        status = error.resp.status if hasattr(error, "resp") else None
        raise SetUpFailed(f"The cloud did not create {what}: {error}", status) from error


def make_room(client: Any, project_id: str, on_cleanup: OnCleanup) -> None:
    """Raise a project's tight quotas, through an administrator's client, until clean-up."""
    limits = client.show_quotas(project_id)["quota"]
    if tight := {name: need for name, need in NEEDED.items() if 0 <= limits.get(name, -1) < need}:
        client.update_quotas(project_id, **tight)
        on_cleanup(client.reset_quotas, project_id)


def skip_if_over_quota(answer: object) -> None:
    """Skip if a creation was refused for a quota. An update that is refused so is a failure."""
    if isinstance(answer, dict) and answer.get("type") == "OverQuota":
        raise unittest.SkipTest(
            f"{answer.get('message')} Raise the limit in Neutron's [quotas], or with "
            "'openstack quota set' for the projects of [auth] test_accounts_file."
        ) from None
