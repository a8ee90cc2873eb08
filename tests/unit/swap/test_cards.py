"""Cards with several ports, bonds and trunks."""

from dataclasses import replace

import pytest
from support.sample_server import NEW, NEW_2, NODE, OLD, OLD_2, TWO_PORTS, by_hand, neutron_port
from support.swaps import check, technician_works, when_step_begins

from hil.model import Nic
from hil.record import Outcome, Verdict
from hil.snapshot import HOST

two_ports = pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)


@two_ports
def test_both_ports_change_behind_one_shutdown(world, swap):
    record = swap(TWO_PORTS)
    assert record.verdict is Verdict.PASS
    assert [(one.old_mac, one.new_mac) for one in record.changes] == [(OLD, NEW), (OLD_2, NEW_2)]
    assert (world.changes.count("shut down"), world.boots) == (1, 1)
    assert world.in_service_with(NEW, NEW_2)


@two_ports
def test_both_ports_go_back_together(world, swap):
    assert swap(TWO_PORTS, swap_back=True).verdict is Verdict.PASS
    assert world.in_service_with(OLD, OLD_2)


@two_ports
def test_the_technician_is_asked_once_for_all(world, runner, swap, last_run):
    said = []
    runner.say = said.append
    technician_works(world, last_run, [NEW, NEW_2])
    assert swap(by_hand(TWO_PORTS)).verdict is Verdict.PASS
    [request] = [line for line in said if "mac-update confirm" in line]
    assert f"{OLD}, {OLD_2}" in request
    assert world.in_service_with(NEW, NEW_2)


@two_ports
@pytest.mark.parametrize("static", [False, True])
def test_the_guest_uncrosses_macs_that_were_given_in_the_wrong_order(world, swap, last_run, static):
    world.static = static
    technician_works(world, last_run, [NEW, NEW_2], says=[NEW_2, NEW])
    record = swap(by_hand(TWO_PORTS))
    assert record.verdict is Verdict.PASS
    assert f"the guest shows {NEW} as nic0, and not {NEW_2}" in record.warnings
    assert world.in_service_with(NEW, NEW_2)


@two_ports
def test_a_port_that_changes_with_the_card_unlisted_is_put_right_too(world, swap):
    world.bugs.add("whole-card")
    record = swap(NODE)
    assert [(one.old_mac, one.new_mac) for one in record.changes] == [(OLD, NEW), (OLD_2, NEW_2)]
    assert world.in_service_with(NEW, NEW_2)


@two_ports
@pytest.mark.parametrize("says", [[NEW, NEW_2], [f"nic1={NEW_2}", f"nic0={NEW}"]])
def test_the_technician_may_give_a_port_that_the_request_lacked(world, swap, last_run, says):
    node = replace(by_hand(), nics=(Nic("nic0", OLD), Nic("nic1", OLD_2)))
    technician_works(world, last_run, [NEW, NEW_2], says=says)
    assert swap(node).verdict is Verdict.PASS
    assert (world.in_service_with(NEW, NEW_2), world.boots) == (True, 1)


@two_ports
def test_a_port_that_has_left_with_no_successor_holds_the_node(world, swap, last_run):
    technician_works(world, last_run, [NEW])
    record = swap(by_hand())
    assert (record.verdict, record.held, world.powered) == (Verdict.FAIL, True, True)
    assert OLD_2 in check(record, "other-nics").message


@two_ports
def test_a_port_without_its_link_fails_and_the_server_stays_on(world, runner, swap, last_run):
    world.static = True
    when_step_begins(runner, "swap-nic", lambda: world.unplugged.add(1))
    record = swap(TWO_PORTS)
    assert f"({NEW_2}) has no link" in check(record, "links-kept").message
    assert (record.held, world.changes.count("shut down")) == (True, 1)
    world.unplugged.clear()
    assert runner.resume(world.rig(TWO_PORTS), last_run()).record.verdict is Verdict.PASS
    assert (world.in_service_with(NEW, NEW_2), world.boots) == (True, 1)


@two_ports
def test_a_port_of_another_card_is_left_alone(world, swap):
    assert check(swap(NODE), "other-nics").outcome is Outcome.PASS
    assert world.in_service_with(NEW, OLD_2)


def make_trunk(world, **macs):
    for number, (name, mac) in enumerate(macs.items()):
        world.ports[name] = neutron_port(name, mac, f"198.51.100.{number + 1}", network_id=name)
    world.neutron["subports"] = list(macs)


@pytest.mark.parametrize(("swap_back", "mac"), [(False, NEW), (True, OLD)])
def test_subports_with_the_parents_mac_follow_it_and_others_stay(world, swap, swap_back, mac):
    make_trunk(world, follower=OLD, loner=OLD_2)
    record = swap(swap_back=swap_back)
    assert (record.verdict, check(record, "subports").outcome) == (Verdict.PASS, Outcome.PASS)
    assert [world.ports[name]["mac_address"] for name in ("follower", "loner")] == [mac, OLD_2]
    assert world.ports["follower"][HOST]


def test_a_subport_left_on_the_old_mac_fails_the_swap(world, swap, monkeypatch):
    make_trunk(world, follower=OLD)
    monkeypatch.setattr("hil.swap.steps.cloud._move_subports", lambda *args: None)
    assert check(swap(), "subports").outcome is Outcome.FAIL


@two_ports
def test_a_bond_takes_the_mac_of_its_leading_member(world, swap):
    world.nics = [replace(nic, group="bond", group_mac=OLD, vif="vif-0") for nic in world.nics]
    del world.ports["vif-1"], world.held[OLD_2]
    assert swap(TWO_PORTS).verdict is Verdict.PASS
    assert [(nic.mac, nic.group_mac) for nic in world.nics] == [(NEW, NEW), (NEW_2, NEW)]
    assert world.neutron["mac_address"] == NEW
