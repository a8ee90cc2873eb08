"""The rule of the API tests complains of every kind of damage, and of nothing else."""

from dataclasses import replace

import pytest

from mac_update_tempest.tests.api import base, rule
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
    return rule.Update("port", {"mac_address": NEW}, answer, before, after, stored)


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


ON_A_SWITCH = {
    **BEFORE,
    "status": "ACTIVE",
    "binding:vif_type": "other",
    "binding:vnic_type": "baremetal",
    "binding:profile": {"local_link_information": [{"port_id": "Ethernet1"}]},
}


def nudges_after_a_refusal(backend, port, **changed):
    """Raises AssertionError if the rule does not hold."""

    class Test(base.PortUpdateTest):
        nudges = []

    Test.backend = staticmethod(lambda: backend)
    after = {**port, "revision_number": 5, **changed}
    answer = Answer(409, {"type": "PortBound"})
    seen = rule.Update("port", {}, answer, {"port": port}, {"port": after}, after)
    Test("assert_untouched").assert_untouched(seen, BOUND)
    return [nudge["id"] for nudge in Test.nudges]


def test_a_flap_of_a_bare_metal_port_with_ovn_is_excused_and_recorded():
    assert nudges_after_a_refusal("ovn", ON_A_SWITCH) == ["revision-excused"]
    assert nudges_after_a_refusal("ovn", ON_A_SWITCH, revision_number=3) == []


@pytest.mark.parametrize(
    ("backend", "port", "changed"),
    [
        ("ovs", {}, {}),
        (None, {}, {}),
        ("ovn", {"binding:vnic_type": "normal"}, {}),
        ("ovn", {"binding:profile": {"capabilities": ["switchdev"]}}, {}),
        ("ovn", {"binding:vif_type": "unbound"}, {}),
        ("ovn", {"status": "DOWN"}, {}),
        ("ovn", {}, {"revision_number": 4}),
        ("ovn", {}, {"name": "another"}),
    ],
)
def test_no_other_rise_in_revision_is_excused(backend, port, changed):
    with pytest.raises(AssertionError, match="revision_number"):
        nudges_after_a_refusal(backend, {**ON_A_SWITCH, **port}, **changed)
