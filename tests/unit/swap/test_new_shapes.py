"""Hardware that changes more than its MACs: its ports, its mainboard, or the server it is in."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sample_server import (
    NEW,
    NEW_2,
    NODE,
    OLD,
    OLD_2,
    QUICK,
    SYSTEM_UUID,
    TWO_PORTS,
    by_hand,
)
from support.swaps import confirm, technician_works

from hil.catalog import Tolerance
from hil.errors import InputError
from hil.model import Doubt, Fidelity, Mac
from hil.record import Board, Verdict
from hil.swap import label, technician
from hil.swap.label import Label, Shape
from hil.swap.scenario import Pins

NEW_UUID = "0b7e6f1c-0c0f-4c58-9d53-0a8f4f0b7e22"
two_ports = pytest.mark.parametrize("world", [{"ports": 2}], indirect=True)


def free_second_port(world):
    world.edit_nic("nic-1", vif=None)
    del world.ports["vif-1"], world.held[OLD_2], world.own_addresses[1]


def test_a_port_more_is_enrolled(world, swap, last_run):
    technician_works(world, last_run, [NEW, NEW_2], says=[NEW, f"new={NEW_2}"])
    record = swap(by_hand())
    assert (record.verdict, [nic.mac for nic in world.nics]) == (Verdict.PASS, [NEW, NEW_2])
    added = record.changes[1]
    assert (added.nic, added.added, added.ironic_port) == ("nic1", True, world.nics[1].uuid)


def test_a_port_that_the_guest_does_not_show_is_not_enrolled(world, swap, last_run):
    technician_works(world, last_run, [NEW], says=[NEW, f"new={NEW_2}"])
    record = swap(by_hand())
    assert (record.verdict, record.held, len(record.changes)) == (Verdict.FAIL, False, 1)
    assert world.in_service_with(NEW)


@two_ports
@pytest.mark.parametrize("slots", [True, False])
def test_a_port_less_is_taken_out_of_ironic(world, swap, last_run, slots):
    free_second_port(world)
    nics = tuple(replace(nic, slot=nic.slot if slots else None) for nic in TWO_PORTS.nics)
    technician_works(world, last_run, [NEW], says=[NEW, "none"])
    record = swap(by_hand(replace(NODE, nics=nics)))
    assert record.verdict is Verdict.PASS
    assert world.in_service_with(NEW)
    assert [(one.removed, one.fitted_mac) for one in record.changes] == [(False, NEW), (True, None)]


@two_ports
@pytest.mark.parametrize("witness", ["guest", "BMC"])
def test_a_port_that_is_still_there_is_kept_in_ironic(world, swap, last_run, witness):
    free_second_port(world)
    world.bmc_lists_macs = witness == "BMC"
    node = TWO_PORTS if witness == "guest" else replace(TWO_PORTS, ssh=None)
    stays = world.card[1]
    technician_works(world, last_run, [NEW, stays], says=[NEW, "none"])
    record = swap(by_hand(node), pins=Pins.IGNORE, accept=(Doubt.UNSEEN,))
    assert f"the {witness} still" in record.error
    assert [nic.mac for nic in world.nics] == [NEW, stays]


@two_ports
def test_a_port_that_has_a_vif_cannot_be_lost(world, runner, swap, last_run):
    swap(by_hand(TWO_PORTS), timeouts=replace(QUICK.timeouts, swap=1))
    with pytest.raises(InputError, match="nic1 carries the VIF vif-1"):
        confirm(last_run(), NEW, "none")
    assert technician.pending_request(last_run())


@two_ports
def test_adopt_loses_only_a_port_without_a_vif(world, runner):
    world.card, world.powered = [NEW], False

    def adopt():
        (rig := world.rig(TWO_PORTS)).choose_card(["nic0"])
        return runner.adopt(rig, QUICK, Tolerance(), [NEW], Shape(lost=["nic1"]))

    assert ("carries the VIF" in adopt().error, world.changes) == (True, [])
    free_second_port(world)
    assert adopt().verdict is Verdict.PASS
    assert world.in_service_with(NEW)


@two_ports
def test_a_port_that_was_called_lost_comes_back_with_a_correction(world, runner, swap, last_run):
    free_second_port(world)
    swap(node := by_hand(TWO_PORTS), timeouts=replace(QUICK.timeouts, swap=1))
    world.card = [NEW, NEW_2]
    confirm(last_run(), "3c:ec:ef:11:22:33", "none")
    assert runner.resume(world.rig(node), last_run()).record.held
    confirm(last_run(), f"nic1={NEW_2}", f"nic0={NEW}")
    assert runner.resume(world.rig(node), last_run()).record.verdict is Verdict.PASS
    assert [nic.mac for nic in world.nics] == [NEW, NEW_2]


@pytest.fixture
def new_board(world, swap):
    """The technician has been sent for the mainboard, and has fitted it."""
    world.serial = "S1"
    swap(by_hand(), mainboard=True, timeouts=replace(QUICK.timeouts, swap=1))
    world.card, world.system_uuid, world.serial = [NEW], NEW_UUID, "S2"


def test_a_mainboard_is_followed_by_its_serial(world, runner, last_run, new_board):
    with pytest.raises(InputError, match="with --serial"):
        confirm(last_run(), NEW)
    confirm(last_run(), NEW, serial="S2")
    record = runner.resume(world.rig(by_hand()), last_run()).record
    assert (record.verdict, record.board) == (
        Verdict.PASS,
        Board("S1", SYSTEM_UUID, "S2", NEW_UUID),
    )
    assert world.in_service_with(NEW)


def test_a_bmc_with_another_serial_is_not_touched(world, runner, last_run, new_board):
    confirm(last_run(), NEW, serial="S3")
    record = runner.resume(world.rig(by_hand()), last_run()).record
    assert (record.held, world.powered, world.ironic_nic.mac) == (True, False, OLD)
    assert not world.ironic_node.mark["technician"]
    assert "reports the serial S2, and not S3" in record.error
    confirm(last_run(), NEW, serial="S2")
    assert runner.resume(world.rig(by_hand()), last_run()).record.verdict is Verdict.PASS


def test_a_spare_board_without_a_serial_is_known_by_its_uuid(world, runner, last_run, new_board):
    world.serial = None
    confirm(last_run(), NEW, serial="S2")
    assert f"--serial {NEW_UUID}" in runner.resume(world.rig(by_hand()), last_run()).record.error
    confirm(last_run(), NEW, serial=NEW_UUID)
    record = runner.resume(world.rig(by_hand()), last_run()).record
    assert (record.verdict, record.board) == (
        Verdict.PASS,
        Board("S1", SYSTEM_UUID, None, NEW_UUID),
    )


def test_only_a_run_that_was_told_beforehand_takes_another_bmc(world, swap, last_run):
    swap(by_hand(), timeouts=replace(QUICK.timeouts, swap=1))
    with pytest.raises(InputError, match="not begun with --mainboard"):
        confirm(last_run(), NEW, serial="S2")


@pytest.mark.parametrize(("serial", "verdict"), [("S2", Verdict.PASS), (None, Verdict.FAIL)])
def test_a_mainboard_is_adopted_with_its_serial(world, runner, serial, verdict):
    world.card, world.system_uuid, world.serial, world.powered = [NEW], NEW_UUID, "S2", False
    record = runner.adopt(world.rig(), QUICK, Tolerance(), [NEW], Shape(serial=serial))
    assert record.verdict is verdict


def test_a_donor_lets_its_mac_go_and_keeps_its_port(world, runner):
    world.card, world.powered = [], False
    record = runner.adopt(world.rig(), QUICK, Tolerance(), [OLD.placeholder])
    assert (record.verdict, record.fidelity) == (Verdict.PASS, Fidelity.VIRTUAL)
    assert world.ironic_nic.mac == world.neutron["mac_address"] == OLD.placeholder
    assert (world.powered, world.ironic_node.maintenance, world.ironic_node.mark) == (
        False,
        True,
        None,
    )
    assert record.changes[0].removed


@pytest.mark.parametrize("login", [NODE.ssh, None])
def test_a_server_that_works_with_the_card_is_no_donor(world, runner, login):
    rig = world.rig(replace(NODE, ssh=login))
    assert runner.adopt(rig, QUICK, Tolerance(), [OLD.placeholder]).verdict is Verdict.FAIL
    assert world.changes == []


CARD, OTHERS = {"a": OLD, "b": OLD_2}, {"c": Mac("52:54:00:00:02:01")}
MACS = st.binary(min_size=3, max_size=3).map(lambda octets: Mac(f"3c:ec:ef:{octets.hex(':')}"))


@settings(max_examples=60, derandomize=True)
@given(st.lists(MACS, min_size=4, max_size=4, unique=True), st.randoms(), st.booleans())
def test_a_label_reads_the_same_in_each_form(macs, random, lose_one):
    named = dict(zip("abc", macs, strict=False))
    texts = named | ({"b": "None"} if lose_one else {})
    kept = {name: mac for name, mac in named.items() if texts[name] == mac}
    wanted = Label(kept, Shape(["b"] if lose_one else [], macs[3:]))
    for key in (lambda name: "", "{}=".format, lambda name: f"{(CARD | OTHERS)[name].upper()}="):
        words = [key(name) + text for name, text in texts.items()] + [f"new={macs[3]}"]
        if key("a"):
            random.shuffle(words)
        assert label.read(words, CARD, OTHERS) == wanted


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([NEW], "one MAC for each NIC"),
        ([f"a={NEW}"], "one MAC for each NIC"),
        ([f"a={NEW}", NEW_2], "one MAC for each NIC"),
        ([f"a={NEW}", f"{OLD}={NEW_2}"], "one MAC for each NIC"),
        ([f"a={NEW}", f"d={NEW_2}"], "there is no NIC 'd'"),
        ([NEW, NEW_2, f"new={NEW}"], "given twice"),
        ([NEW, NEW_2, f"new={OTHERS['c']}"], "no new port"),
    ],
)
def test_a_label_that_leaves_a_doubt_is_refused(words, cause):
    with pytest.raises(InputError, match=cause):
        label.read(words, CARD, OTHERS)
