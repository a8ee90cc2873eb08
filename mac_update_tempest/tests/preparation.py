"""Tell a test that could not be set up from one that found a fault in a MAC update.

Tempest fails both. A certification counts the first as having no result, because a cloud that
cannot create a trunk, for example, has not been shown to break any requirement.
"""

import contextlib
import unittest
from collections.abc import Iterator
from typing import Any

from tempest.lib import exceptions

from mac_update_tempest.tests.tempest_internals import OnCleanup

_mac_was_updated = False


class SetUpFailed(Exception):
    """The cloud failed before the test had updated a MAC. `evidence.SET_UP_FAILED` names it."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # of the cloud's answer


def note_mac_update() -> None:
    """From here until the test ends, any failure may be the update's doing."""
    global _mac_was_updated
    _mac_was_updated = True


def reset() -> None:
    """Forget the updates of the test that has ended."""
    global _mac_was_updated
    _mac_was_updated = False


@contextlib.contextmanager
def creating(what: str) -> Iterator[None]:
    """Raise SetUpFailed for an error of the API, unless the test has updated a MAC already."""
    try:
        yield
    except exceptions.RestClientException as error:
        if _mac_was_updated:
            raise
        status = error.resp.status if hasattr(error, "resp") else None
        raise SetUpFailed(f"The cloud did not create {what}: {error}", status) from error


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


def make_room(client: Any, project_id: str, on_cleanup: OnCleanup) -> None:
    """`client` is an administrator's client of Neutron's quotas."""
    limits = client.show_quotas(project_id)["quota"]
    if tight := {name: need for name, need in NEEDED.items() if 0 <= limits.get(name, -1) < need}:
        client.update_quotas(project_id, **tight)
        on_cleanup(client.reset_quotas, project_id)


@contextlib.contextmanager
def skip_if_exceeded() -> Iterator[None]:
    """For creating things only. An update that is refused for a quota is a failure."""
    try:
        yield
    except exceptions.Conflict as refusal:
        skip_if_over_quota(refusal.resp_body)
        raise


def skip_if_over_quota(answer: object) -> None:
    if isinstance(answer, dict) and answer.get("type") == "OverQuota":
        raise unittest.SkipTest(
            f"{answer.get('message')} Raise the limit in Neutron's [quotas], or with "
            "'openstack quota set' for the projects of [auth] test_accounts_file."
        ) from None
