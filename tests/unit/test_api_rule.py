"""The rule of the API tests complains of every kind of damage, and of nothing else."""

from dataclasses import replace

import pytest

from mac_update_tempest.tests.api import rule
from mac_update_tempest.tests.api.neutron import Answer

NEW = "02:00:5e:10:00:02"
SLAAC = {"v6": "2001:db8::/64"}
BEFORE = {
    "id": "port",
    "name": "web",
    "device_owner": "compute:nova",
    "mac_address": "02:00:5e:10:00:01",
    "fixed_ips": [
        {"subnet_id": "v4", "ip_address": "192.0.2.10"},
        {"subnet_id": "v6", "ip_address": "2001:db8::5eff:fe10:1"},
    ],
    "security_groups": ["a", "b"],
    "status": "DOWN",
    "revision_number": 3,
}
AFTER = {
    **BEFORE,
    "mac_address": NEW,
    "fixed_ips": [
        {"subnet_id": "v6", "ip_address": "2001:db8::5eff:fe10:2"},
        BEFORE["fixed_ips"][0],
    ],
    "security_groups": ["b", "a"],
    "revision_number": 4,
}
OTHER = {**BEFORE, "id": "other", "mac_address": "02:00:5e:10:00:09"}
BOUND = (409, "PortBound")


def attempt(answer, stored, listed=None, other=OTHER):
    before, after = {"port": BEFORE, "other": OTHER}, {"port": listed or stored, "other": other}
    return rule.Attempt("port", {"mac_address": NEW}, answer, before, after, stored)


def complaints(stored=AFTER, response=AFTER, just_unplugged=False, **views):
    expected = rule.expected_port(BEFORE, {"mac_address": NEW}, SLAAC)
    seen = replace(attempt(Answer(200, response), stored, **views), just_unplugged=just_unplugged)
    return " ".join(rule.acceptance_complaints(seen, expected))


def test_a_right_update_passes_in_any_order():
    assert complaints() == ""


@pytest.mark.parametrize("name", sorted(BEFORE))
def test_losing_any_attribute_is_noticed(name):
    assert name in complaints(stored={**AFTER, name: 0})
    assert name in complaints(response={**AFTER, name: 0})


@pytest.mark.parametrize("name", ["mac_address", "fixed_ips", "revision_number"])
def test_keeping_what_should_change_is_noticed(name):
    assert name in complaints(stored={**AFTER, name: BEFORE[name]})


def test_a_stale_list_and_a_changed_neighbour_are_noticed():
    assert "the port in a list" in complaints(listed=BEFORE)
    assert "the other port" in complaints(other={**OTHER, "name": ""})


@pytest.mark.parametrize("views", [("listed",), ("stored",), ("stored", "response")])
def test_only_a_port_that_was_just_unplugged_may_turn_active(views):
    def late(**changed):
        return {key: {**AFTER, "status": "ACTIVE", **changed} for key in views}

    assert complaints(just_unplugged=True, **late()) == ""
    assert "status" in complaints(**late())
    assert "status" in complaints(just_unplugged=True, **late(status="ERROR"))
    assert "name" in complaints(just_unplugged=True, **late(name=""))


def test_a_refusal_needs_the_exact_error_and_no_change():
    def refused(error, stored):
        return rule.refusal_complaints(attempt(Answer(409, {"type": error}), stored), [BOUND])

    assert refused("PortBound", BEFORE) == []
    assert "expected 409 PortBound" in refused("PortInUse", BEFORE)[0]
    assert "revision_number" in refused("PortBound", {**BEFORE, "revision_number": 4})[0]


@pytest.mark.parametrize(
    ("vif_type", "status", "revision", "excused"),
    [
        ("other", "ACTIVE", 5, True),
        ("other", "ACTIVE", 4, False),
        ("other", "DOWN", 5, False),
        ("unbound", "ACTIVE", 5, False),
    ],
)
def test_only_a_bound_port_may_go_down_and_come_up_again(vif_type, status, revision, excused):
    before = {**BEFORE, "binding:vif_type": vif_type, "status": status}
    after = {**before, "revision_number": revision}

    assert (rule.changes("the port", before, after) == []) is excused
    assert "name" in rule.changes("the port", before, {**after, "name": ""})[0]
