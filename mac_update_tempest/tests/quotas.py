"""Tight quotas: raise those of a project made for the tests, and otherwise skip."""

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
