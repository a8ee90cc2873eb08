"""Cards with several ports, bonds and trunks."""

from dataclasses import replace

import pytest
from support.sample_server import NEW, NEW_2, NODE, OLD, OLD_2, TWO_PORTS, by_hand, neutron_port
from support.swaps import check, technician_works

from hil.drivers import technician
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
def test_the_technician_is_asked_once_for_all(world, operator, swap, last_run):
    said = []
    operator.say = said.append
    technician_works(world, last_run, [NEW, NEW_2])
    assert swap(by_hand(TWO_PORTS)).verdict is Verdict.PASS
    [request] = [line for line in said if "mac-update confirm" in line]
    assert f"{OLD}, {OLD_2}" in request
    assert world.in_service_with(NEW, NEW_2)


@two_ports
def test_macs_given_in_the_wrong_order_can_be_corrected(world, operator, swap, last_run):
    technician_works(world, last_run, [NEW, NEW_2], says=[NEW_2, NEW])

    def correct(message):
        if message == "power-on" and technician.answer(last_run()) != [NEW, NEW_2]:
            technician.confirm(last_run(), NEW, NEW_2)

    operator.say = correct
    record = swap(by_hand(TWO_PORTS))
    assert record.verdict is Verdict.PASS
    assert any("corrected" in warning for warning in record.warnings)
    assert world.in_service_with(NEW, NEW_2)


@two_ports
def test_a_port_that_leaves_with_the_card_unlisted_fails_the_swap(world, swap):
    world.bugs.add("whole-card")
    record = swap(NODE)
    assert record.verdict is Verdict.FAIL
    assert OLD_2 in check(record, "other-nics").message
    assert world.in_service_with(OLD, OLD_2)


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
    monkeypatch.setattr("hil.swap.update._move_subports", lambda *args: None)
    assert check(swap(), "subports").outcome is Outcome.FAIL


@two_ports
def test_a_bond_takes_the_mac_of_its_leading_member(world, swap):
    world.nics = [replace(nic, group="bond", group_mac=OLD, vif="vif-0") for nic in world.nics]
    del world.ports["vif-1"], world.held[OLD_2]
    assert swap(TWO_PORTS).verdict is Verdict.PASS
    assert [(nic.mac, nic.group_mac) for nic in world.nics] == [(NEW, NEW), (NEW_2, NEW)]
    assert world.neutron["mac_address"] == NEW
