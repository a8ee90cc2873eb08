"""A card that is in already, and work under someone else's maintenance."""

from dataclasses import replace

import pytest
from support.sample_server import HOST_KEY, NEW, NEW_2, NODE, OLD, OLD_2, TWO_PORTS

from hil.catalog import Tolerance
from hil.model import Mac, Nic
from hil.record import Verdict
from hil.swap.scenario import Scenario

MISTYPED = Mac("52:54:00:00:00:03")


@pytest.fixture
def adopt(world, operator):
    def run(*macs, node=NODE, **settings):
        return operator.adopt(world.rig(node), Scenario(**settings), Tolerance(), macs)

    return run


def fit(world, *macs):
    world.card = list(macs)
    world.boot()
    world.boots = 0


@pytest.mark.parametrize(("guest", "boots"), [("keeps-asking", 0), ("gave-up", 1)])
def test_the_server_is_restarted_only_if_it_must_be(world, adopt, guest, boots):
    world.bugs.add(guest)
    fit(world, NEW)
    record = adopt(NEW)
    assert (record.verdict, record.procedure, world.boots) == (Verdict.PASS, "adopt", boots)
    assert world.in_service_with(NEW)


@pytest.mark.parametrize(
    ("key", "verdict"), [(HOST_KEY, Verdict.PASS), ("ssh-ed25519 AAAAother", Verdict.FAIL)]
)
def test_the_inventorys_host_key_says_whether_it_is_the_same_machine(world, adopt, key, verdict):
    fit(world, NEW)
    assert adopt(NEW, node=replace(NODE, ssh=replace(NODE.ssh, host_key=key))).verdict is verdict


def test_a_server_that_was_left_off_is_brought_back(world, adopt):
    world.fitted, world.powered = NEW, False
    assert adopt(NEW).verdict is Verdict.PASS
    assert world.in_service_with(NEW)


@pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)
def test_a_whole_card_is_adopted(world, adopt):
    fit(world, NEW, NEW_2)
    assert "one MAC for each NIC" in adopt(NEW, node=TWO_PORTS).error
    record = adopt(NEW, NEW_2, node=TWO_PORTS)
    assert [one.old_mac for one in record.changes] == [OLD, OLD_2]
    assert world.in_service_with(NEW, NEW_2)


def test_the_inventory_may_have_the_new_mac_already(world, swap, adopt):
    fit(world, NEW)
    edited = replace(NODE, nics=(Nic("nic0", NEW),))
    assert "mac-update adopt" in swap(edited).error
    assert adopt(NEW, node=edited).verdict is Verdict.PASS
    assert world.in_service_with(NEW)


def test_a_server_that_works_with_its_old_card_is_not_cut_off(world, adopt):
    assert OLD in adopt(NEW).error
    assert world.changes == []


def test_a_mistyped_mac_fails_and_the_right_one_then_works(world, adopt):
    fit(world, NEW)
    record = adopt(MISTYPED)
    assert record.verdict is Verdict.FAIL
    assert any(NEW in check.message for check in record.checks)
    assert adopt(NEW).verdict is Verdict.PASS


@pytest.mark.parametrize("command", ["swap", "adopt"])
def test_a_maintenance_that_is_taken_keeps_its_reason(world, swap, adopt, command):
    world.edit_node(maintenance=True, maintenance_reason="ticket 7")
    if command == "adopt":
        fit(world, NEW)
    run = swap if command == "swap" else lambda **settings: adopt(NEW, **settings)
    assert "--take-maintenance" in run().error
    record = run(take_maintenance=True)
    assert (record.verdict, record.held) == (Verdict.PASS, False)
    assert world.works_with(NEW)
    assert world.ironic_node.maintenance_reason == "ticket 7"
