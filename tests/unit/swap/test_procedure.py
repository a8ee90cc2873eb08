import dataclasses
from unittest import mock

import pytest
from support.fake_drivers import FakeBmc, FakeSwapper
from support.sample_server import ADDRESS, LINK, NEW, OLD
from support.swaps import check, when_step_begins

from hil.errors import SwapperError
from hil.model import FittedNic, Power
from hil.record import Blame, Outcome, SwapRecord, Verdict


def test_a_stock_cloud_passes_with_its_two_deviations(world, swap):
    record = swap()
    assert record.verdict is Verdict.PASS
    assert {c.deviation for c in record.checks if c.outcome is not Outcome.PASS} == {
        "ironic-bound-port",
        "pair-keeps-old-mac",
    }
    assert world.in_service_with(NEW)
    assert {seen.mac for seen in record.before.values()} == {OLD}
    assert {seen.mac for seen in record.after.values()} == {NEW}
    assert set(record.after) == {"guest", "ironic", "neutron", "wire"}
    assert SwapRecord.from_json(record.to_json()) == record


def test_a_mended_cloud_shows_no_deviation(world, swap):
    world.bugs.clear()
    assert {check.outcome for check in swap().checks} == {Outcome.PASS}


def test_strict_fails_but_hands_the_working_server_back(world, swap):
    assert swap(strict=True).verdict is Verdict.FAIL
    assert world.in_service_with(NEW)


def test_a_renamed_interface_is_found_by_its_mac_and_recorded(swap):
    """Field case 4: predictable names move when hardware changes."""
    assert "on enp6s0 (it was enp2s0)" in check(swap(), "guest-mac").message


def test_the_port_is_edited_in_place(swap):
    """Field case 1: changing a MAC recreated the port."""
    assert f"port vif-0 keeps {ADDRESS}" in check(swap(), "port-kept").message


@pytest.mark.parametrize(
    ("bugs", "failing", "blame"),
    [
        ({"old-offered"}, "old-mac-refused", Blame.CLOUD),
        ({"name-lost"}, "port-kept", Blame.CLOUD),
        ({"left-unbound"}, "ironic-update", Blame.CLOUD),
        ({"imposter"}, "same-machine", Blame.LAB),
    ],
)
def test_a_broken_thing_fails_its_check(world, swap, bugs, failing, blame):
    world.bugs = bugs
    record = swap()
    assert record.verdict is Verdict.FAIL
    assert (check(record, failing).outcome, check(record, failing).blame) == (Outcome.FAIL, blame)


def test_silence_from_a_deaf_probe_is_no_pass(world, swap):
    world.bugs.add("deaf")
    assert check(swap(), "old-mac-refused").outcome is Outcome.NOT_RUN


def test_a_capture_that_breaks_leaves_the_swap_incomplete(world, swap):
    world.bugs.add("capture-breaks")
    assert swap().verdict is Verdict.INCOMPLETE
    assert world.in_service_with(NEW)


def test_only_the_boot_timeout_ends_the_wait_for_a_slow_server(world, swap):
    world.firmware_seconds = 80
    assert swap().verdict is Verdict.PASS
    assert world.changes.count("shut down") == 1


def test_a_system_that_refuses_logins_while_it_starts_is_asked_ever_more_rarely(
    world, runner, swap
):
    def start():
        world.refuses_logins_until = world.clock.now + 60

    when_step_begins(runner, "power-on", start)
    assert swap().verdict is Verdict.PASS
    assert 1 < world.refused_logins <= 6


def test_a_server_that_drops_ping_is_seen_by_ssh(world, swap):
    world.drops_ping = True
    record = swap()
    assert (record.verdict, bool(record.outage)) == (Verdict.PASS, True)


def test_another_machine_at_the_address_holds_the_node_without_a_shutdown(world, swap):
    world.bugs.add("imposter")
    assert swap().held
    assert world.changes.count("shut down") == 1


def test_ironic_switches_on_a_server_whose_boot_device_it_sets(world, swap, monkeypatch):
    world.edit_node(sets_boot_device=True)
    monkeypatch.setattr(FakeBmc, "set_power", lambda *args: pytest.fail("the BMC was used"))
    monkeypatch.setattr(world, "boot", mock.Mock(wraps=world.boot))
    assert swap().verdict is Verdict.PASS
    world.boot.assert_called_once()


def test_a_cloud_that_is_not_told_gives_no_lease_and_the_old_nic_returns(world, swap):
    record = swap(update_cloud=False)
    assert record.verdict is Verdict.FAIL
    assert f"the new MAC {NEW} got no lease" in check(record, "dhcp-lease").message
    assert world.in_service_with(OLD)


def test_without_the_workaround_the_old_nic_returns(world, swap):
    record = swap(workaround=False)
    assert record.verdict is Verdict.FAIL
    assert check(record, "ironic-update").deviation == "ironic-bound-port"
    assert world.in_service_with(OLD)


def test_a_round_trip_passes_and_leaves_all_as_it_was(world, swap):
    record = swap(swap_back=True)
    assert record.verdict is Verdict.PASS
    assert [(one.new_mac, one.fitted_mac) for one in record.changes] == [(NEW, OLD)]
    assert world.in_service_with(OLD)


def test_a_swapper_that_says_nothing_of_reverting_is_swapped_back(world, swap, monkeypatch):
    world.bugs.add("boasts")
    made = FakeSwapper.__init__
    monkeypatch.setattr(
        FakeSwapper, "__init__", lambda *args: made(*args) or delattr(args[0], "reverts")
    )
    assert swap(swap_back=True).verdict is Verdict.PASS
    assert world.in_service_with(OLD)


def test_a_round_trip_whose_way_back_changes_nothing_is_no_pass(world, swap, monkeypatch):
    world.static, world.filters = True, False
    monkeypatch.setattr(FakeSwapper, "revert", lambda self, job: None)
    monkeypatch.setattr(FakeSwapper, "observe", lambda self, job: None)
    monkeypatch.setattr(FakeSwapper, "apply", lambda self, job: fit_the_spare())

    def fit_the_spare():
        world.fitted = NEW
        return FittedNic(NEW)

    assert "still has the new NIC" in swap(swap_back=True).error
    assert world.in_service_with(NEW)


def test_a_swapper_that_cannot_revert_and_changed_nothing_leaves_no_server_off(
    world, swap, monkeypatch
):
    world.bugs.add("no-revert")
    monkeypatch.setattr(FakeSwapper, "apply", mock.Mock(side_effect=SwapperError("it jammed")))
    assert swap().error == "it jammed"
    assert world.in_service_with(OLD)


def test_a_failure_can_be_held_for_inspection(world, swap):
    record = swap(update_cloud=False, hold_on_failure=True)
    assert world.fitted == NEW
    assert f"mac-update recover {record.run_id}" in world.ironic_node.maintenance_reason


def test_a_driver_that_crashes_is_reported_and_the_node_put_back(world, swap, monkeypatch):
    monkeypatch.setattr(FakeSwapper, "apply", lambda self, job: 1 / 0)
    assert "unexpected ZeroDivisionError" in swap().error
    assert world.in_service_with(OLD)


def test_power_is_not_cut_unless_the_scenario_allows_it(world, swap):
    world.bugs.add("ignores-shutdown")
    assert "cut_power" in swap().error
    assert "power off" not in world.changes
    assert world.in_service_with(OLD)
    assert swap(cut_power=True).verdict is Verdict.PASS


def test_a_server_that_was_off_ends_off(world, swap):
    world.set_power_through_ironic(Power.OFF)
    record = swap(baseline=False)
    assert check(record, "dhcp-lease").outcome is Outcome.PASS
    assert not world.powered


def test_a_second_nic_moves_the_switch_port_there_and_back(world, swap):
    world.spare_link = {**LINK, "port_id": "p2"}
    record = swap(swap_back=True)
    assert record.verdict is Verdict.PASS
    assert world.neutron["binding:profile"] == {"local_link_information": [LINK]}
    assert world.in_service_with(OLD)
    swap()
    assert world.neutron["binding:profile"] == {"local_link_information": [world.spare_link]}


def test_a_second_nic_of_an_idle_node_whose_binding_failed_gets_its_mac(world, swap):
    world.ironic_node = dataclasses.replace(world.ironic_node, provision_state="manageable")
    world.vif_type = world.neutron["binding:vif_type"] = "binding_failed"
    world.spare_link = {**LINK, "port_id": "p2"}
    assert swap().verdict is Verdict.PASS
    assert world.neutron["mac_address"] == NEW


def test_a_port_group_follows_the_member_whose_mac_it_has(world, swap):
    world.ironic_nic = dataclasses.replace(world.ironic_nic, group="bond", group_mac=OLD)
    assert swap().verdict is Verdict.PASS
    assert world.ironic_nic.group_mac == NEW


def test_a_users_command_is_a_check(swap):
    record = swap(commands={"good": ["true"], "bad": ["false"]})
    assert check(record, "command good").outcome is Outcome.PASS
    assert check(record, "command bad").blame is Blame.GUEST
