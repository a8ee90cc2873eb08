"""A card that is in already, and work under someone else's maintenance."""

from dataclasses import replace

import pytest
from support.sample_server import HOST_KEY, NEW, NEW_2, NODE, OLD, OLD_2, QUICK, TWO_PORTS
from support.swaps import confirm

from hil.catalog import Tolerance
from hil.model import Mac, Nic
from hil.record import Verdict

MISTYPED = Mac("52:54:00:00:00:03")


@pytest.fixture
def adopt(world, runner):
    def run(*macs, node=NODE, **settings):
        return runner.adopt(world.rig(node), replace(QUICK, **settings), Tolerance(), macs)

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


@pytest.mark.parametrize("route", ["direct", "via"])
def test_without_a_login_a_server_that_answers_needs_a_witness_too(world, adopt, route):
    world.route = route
    record = adopt(NEW, node=replace(NODE, ssh=None, wire=None))
    assert (record.verdict, world.changes) == (Verdict.FAIL, [])


def test_a_mac_that_the_bmc_contradicts_is_refused(world, adopt):
    fit(world, NEW)
    world.bmc_lists_macs = True
    assert f"the BMC shows {NEW} as nic0, and not {MISTYPED}" in adopt(MISTYPED).error
    assert world.changes == []


def test_a_mistyped_mac_is_held_until_it_is_corrected(world, runner, adopt, last_run):
    fit(world, NEW)
    record = adopt(MISTYPED)
    assert (record.verdict, record.held) == (Verdict.FAIL, True)
    assert any(NEW in check.message for check in record.checks)
    confirm(last_run(), NEW)
    record = runner.resume(world.rig(), last_run()).record
    assert (record.verdict, record.rerun) == (Verdict.PASS, True)
    assert "an earlier attempt failed" in record.warnings[-1]
    assert world.in_service_with(NEW)


def test_recover_gives_the_cloud_its_old_mac_back(world, runner, adopt, last_run):
    fit(world, NEW)
    adopt(MISTYPED)
    record = runner.recover(world.rig(), last_run()).record
    assert record.node_state == f"out of maintenance. The cloud has the old NIC {OLD} again"
    assert world.ironic_nic.mac == world.neutron["mac_address"] == OLD


@pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)
def test_the_macs_are_in_the_inventorys_order_whichever_nic_names_the_card(world, runner):
    fit(world, NEW, NEW_2)
    rig = world.rig(TWO_PORTS)
    rig.nic = TWO_PORTS.nics[1]
    assert runner.adopt(rig, QUICK, Tolerance(), [NEW, NEW_2]).verdict is Verdict.PASS
    assert world.in_service_with(NEW, NEW_2)


@pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)
def test_the_guest_corrects_a_slip_in_the_second_mac(world, adopt):
    fit(world, NEW, NEW_2)
    assert adopt(NEW, Mac("52:54:00:00:ee:ee"), node=TWO_PORTS).verdict is Verdict.PASS
    assert world.in_service_with(NEW, NEW_2)


@pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)
def test_a_mac_that_the_guest_lacks_does_not_stay_in_the_cloud(world, adopt):
    fit(world, NEW, NEW_2)
    record = adopt(NEW, Mac("3c:ec:ef:11:22:33"), node=TWO_PORTS)
    assert record.held
    assert f"it shows {NEW_2}" in record.error
    assert [nic.mac for nic in world.nics] == [NEW, OLD_2]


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
