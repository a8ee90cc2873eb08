"""A node whose power goes through Ironic, which in maintenance does not know the real one."""

from dataclasses import replace

import pytest
from support.sample_server import NEW, NODE, OLD, QUICK, THROUGH_IRONIC, by_hand
from support.swaps import technician_works

from hil.catalog import Tolerance
from hil.model import Power
from hil.record import Verdict


@pytest.mark.parametrize("swap_back", [False, True])
def test_the_power_goes_off_and_on_through_ironic(world, swap, swap_back):
    record = swap(THROUGH_IRONIC, swap_back=swap_back)
    assert (record.verdict, record.warnings) == (Verdict.PASS, [])
    assert world.in_service_with(OLD if swap_back else NEW)
    assert (world.ironic_node.power, world.boots) == (Power.ON, 1 + swap_back)


def test_a_record_of_off_is_not_believed(world, swap):
    world.edit_node(power=Power.OFF)
    swap(THROUGH_IRONIC, baseline=False)
    assert world.changes.index("shut down") < world.changes.index("swap")


def test_a_shutdown_that_fails_under_a_record_of_off_is_no_shutdown(world, swap):
    world.edit_node(power=Power.OFF)
    world.bugs.add("ignores-shutdown")
    assert "Failed to change power state" in swap(THROUGH_IRONIC, baseline=False).error
    assert "swap" not in world.changes


@pytest.mark.parametrize("cut_power", [False, True])
def test_power_is_cut_only_where_the_scenario_allows(world, swap, cut_power):
    world.bugs.add("ignores-shutdown")
    swap(THROUGH_IRONIC, cut_power=cut_power)
    assert ("power off" in world.changes) == cut_power
    assert world.in_service_with(NEW if cut_power else OLD)


@pytest.mark.parametrize("outage", [0, 5])
def test_a_stop_that_follows_the_power_on_at_once_is_honoured(world, swap, outage):
    def tenant_stops():
        if world.changes[-1] == "power on" and world.boots == 1:
            world.set_power_through_ironic(Power.OFF)
            world.down["ironic"] = world.clock.now + outage

    world.after_write = tenant_stops
    assert "someone has switched it off" in swap(THROUGH_IRONIC).error
    assert (world.changes.count("power on"), world.powered) == (1, False)


def test_nobody_is_sent_to_a_server_that_still_answers(world, swap):
    world.bugs.add("wrong-bmc")
    assert "another server's BMC" in swap(by_hand(THROUGH_IRONIC)).error
    assert world.in_service_with(OLD)
    assert world.ironic_node.power is Power.ON


def test_a_power_interface_that_only_pretends_is_refused(world, swap):
    world.edit_node(power_interface="fake")
    assert "cannot switch it off" in swap(THROUGH_IRONIC).error
    assert world.changes == []


def test_no_mac_is_forged_without_a_bmc_to_show_that_the_server_is_off(world, swap):
    assert "forge_macs needs a bmc" in swap(replace(THROUGH_IRONIC, wire=NODE.wire)).error


@pytest.mark.parametrize(("guest", "boots"), [("keeps-asking", 1), ("gave-up", 2)])
def test_a_server_that_started_when_its_cords_went_in(world, swap, last_run, guest, boots):
    world.bugs.add(guest)
    technician_works(world, last_run, [NEW], meanwhile=world.boot)
    assert swap(by_hand(THROUGH_IRONIC)).verdict is Verdict.PASS
    assert (world.in_service_with(NEW), world.boots) == (True, boots)


@pytest.mark.parametrize("world", [{"instance": True}], indirect=True)
def test_an_instance_that_nova_saw_go_off_is_started_before_nova_stops_it(world, swap, last_run):
    def nova_syncs():
        world.instance = replace(world.instance, status="SHUTOFF")

    technician_works(world, last_run, [NEW], meanwhile=nova_syncs)
    assert swap(by_hand(THROUGH_IRONIC)).verdict is Verdict.PASS
    assert world.changes[world.changes.index("power on") + 1] == "start"


def test_adopt_starts_a_server_that_was_left_off_under_a_record_of_on(world, runner):
    world.fitted, world.powered = NEW, False
    assert (
        runner.adopt(world.rig(THROUGH_IRONIC), QUICK, Tolerance(), [NEW]).verdict is Verdict.PASS
    )
    assert "shut down" not in world.changes


def test_adopt_sees_a_working_server_under_a_record_of_off(world, runner):
    world.edit_node(power=Power.OFF)
    assert OLD in runner.adopt(world.rig(THROUGH_IRONIC), QUICK, Tolerance(), [NEW]).error
    assert world.changes == []
