"""Crashes, outages and interruptions at every point of a swap."""

import contextlib
import itertools
import json
from dataclasses import replace

import pytest
from support.sample_server import LINK, NEW, NODE, OLD, PAIR_ADDRESS, PIN, QUICK, THROUGH_IRONIC
from support.swaps import confirm, technician_works, when_step_begins
from support.world import World

from hil.catalog import Tolerance
from hil.errors import InputError, Refused
from hil.model import Mac, Power, SwapperChoice
from hil.record import Verdict
from hil.snapshot import pairs_of
from hil.swap import journal, run_folder, technician
from hil.swap.journal import Ending, Journal
from hil.swap.scenario import Pins

BY_HAND = replace(NODE, swapper=SwapperChoice("technician"), rack="A3", unit="17")


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_at(moment, world):
    """From the nth journal write or change to the world on, nothing has any effect."""
    count = itertools.count(1)

    def mortal(action):
        def call(*args, **kwargs):
            if next(count) >= moment:
                raise Killed
            return action(*args, **kwargs)

        return call

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        patch.setattr(Journal, "save", mortal(Journal.save))
        patch.setattr(world, "change", mortal(world.change))
        yield


def crashes(runner, folder, arrange, node=NODE):
    """Kill a swap at each moment in turn, in a new world. Yield both, and the journal left."""
    for moment in itertools.count(2):
        world = World()
        arrange(world)
        runner.clock, runner.state_dir = world.clock, folder / str(moment)
        with killed_at(moment, world):
            runner.swap(world.rig(node), QUICK, Tolerance())
        [directory] = run_folder.run_directories(runner.state_dir)
        if (left := Journal.load(directory)).closed:
            return
        yield moment, world, left


def assert_in_service(world, mac):
    assert not world.hazards
    assert world.in_service_with(mac)
    assert pairs_of(world.neutron) == {(PAIR_ADDRESS, mac)}


@pytest.mark.usefixtures("world")
@pytest.mark.parametrize("second_nic", [False, True])
@pytest.mark.parametrize(("remedy", "mac"), [("resume", NEW), ("recover", OLD)])
def test_a_crash_at_any_moment_is_mended(runner, tmp_path, remedy, mac, second_nic):
    def arrange(world):
        world.spare_link = {**LINK, "port_id": "p2"} if second_nic else {}

    for moment, world, before in crashes(runner, tmp_path, arrange):
        after = getattr(runner, remedy)(world.rig(), before.directory)
        assert after.closed, (moment, after.record.node_state)
        assert_in_service(world, NEW if before.ending else mac)
        assert not runner.locks.reservations()
        if remedy == "resume":
            assert after.record.verdict is Verdict.PASS, (moment, after.record)
            assert sum(bool(check.deviation) for check in after.record.checks) == 2, moment
    assert moment > 30


@pytest.mark.usefixtures("world")
@pytest.mark.parametrize(
    ("node", "recorded"), [(NODE, Power.ON), (NODE, Power.OFF), (THROUGH_IRONIC, Power.ON)]
)
@pytest.mark.parametrize("remedy", ["resume", "recover"])
def test_a_stop_after_a_crash_at_any_moment_is_honoured(runner, tmp_path, remedy, recorded, node):
    def arrange(world):
        world.edit_node(power=recorded)

    stopped, left_on = [], []
    for moment, world, before in crashes(runner, tmp_path, arrange, node):
        # Nothing tells a tenant's stop from the one that the run may have sent.
        if world.ironic_node.power is Power.ON and before.state.asked_of_ironic is not Power.OFF:
            stopped.append(moment)
            world.set_power_through_ironic(Power.OFF)
        assert getattr(runner, remedy)(world.rig(node), before.directory).closed, moment
        if moment in stopped and (world.powered or world.ironic_node.power is Power.ON):
            left_on.append(moment)
    assert stopped
    assert left_on == []


STEPS = ["maintenance-on", "power-off", "swap-nic", "update-cloud", "power-on", "check-cloud"]


@pytest.mark.parametrize("step", [*STEPS, "maintenance-off"])
@pytest.mark.parametrize("service", ["bmc", "ironic", "neutron"])
def test_minutes_away_are_waited_out(world, runner, swap, service, step):
    when_step_begins(runner, step, lambda: world.down.update({service: world.clock.now + 300}))
    assert swap().verdict is Verdict.PASS
    assert_in_service(world, NEW)


@pytest.mark.parametrize("service", ["bmc", "ironic", "neutron"])
def test_a_longer_absence_leaves_a_run_to_resume(world, runner, swap, last_run, service):
    when_step_begins(runner, "update-cloud", lambda: world.down.update({service: float("inf")}))
    record = swap()
    assert f"{service} is down" in record.error
    assert world.ironic_node.maintenance
    world.down.clear()
    assert f"run {record.run_id} has not finished" in swap().error
    assert runner.resume(world.rig(), last_run()).record.verdict is Verdict.PASS
    assert_in_service(world, NEW)


@pytest.mark.parametrize("step", ["guard", *STEPS[:-1]])
def test_one_interrupt_cleans_up(world, runner, swap, step):
    world.firmware_seconds = 5
    when_step_begins(runner, step, runner.stop.set)
    assert swap().verdict is Verdict.INCOMPLETE
    assert_in_service(world, OLD)
    assert not runner.locks.reservations()


def test_an_interrupt_leaves_a_server_that_works_with_its_new_card_on(world, runner, swap):
    when_step_begins(runner, "check-server", runner.stop.set)
    assert swap().verdict is Verdict.INCOMPLETE
    assert_in_service(world, NEW)
    assert world.changes.count("shut down") == 1


def test_a_node_that_someone_took_over_is_left_alone(world, runner, swap, last_run):
    def take_over():
        world.ironic_node = replace(world.ironic_node, maintenance_reason="hands off")
        world.changes.clear()

    when_step_begins(runner, "power-on", take_over)
    assert "--give-up" in swap().node_state
    assert not runner.recover(world.rig(), last_run()).closed
    assert runner.give_up(last_run()).ending is Ending.GIVEN_UP
    assert (world.changes, runner.locks.reservations()) == ([], [])


def test_another_bmc_at_the_address_gets_no_power_command(world, runner, swap):
    when_step_begins(runner, "power-on", lambda: setattr(world, "system_uuid", "another"))
    assert "its BMC reports uuid: another" in swap().error
    assert not world.powered


def test_what_software_cannot_undo_stays_in_maintenance(world, runner, swap, last_run):
    world.bugs.add("one-way")
    when_step_begins(runner, "swap-nic", runner.stop.set)
    swap()
    assert "there is no way back" in world.ironic_node.maintenance_reason
    assert world.ironic_nic.mac == world.neutron["mac_address"] == NEW
    runner.stop.clear()
    resumed = runner.resume(world.rig(), last_run())
    assert_in_service(world, NEW)
    # Ironic's own way was never tried, so nothing is claimed about it.
    assert resumed.record.verdict is Verdict.INCOMPLETE


@pytest.mark.parametrize("starts_by_itself", [False, True])
def test_a_technician_is_told_where_to_go(world, runner, swap, last_run, starts_by_itself):
    said = []
    runner.say = said.append
    technician_works(world, last_run, [NEW], meanwhile=lambda: starts_by_itself and world.boot())
    record = swap(BY_HAND)
    assert (record.verdict, record.fidelity.value) == (Verdict.PASS, "physical")
    assert any("rack A3, unit 17" in line and OLD in line for line in said)
    assert_in_service(world, NEW)


def test_a_wrong_answer_is_found_out_and_can_be_corrected(world, runner, swap, last_run):
    technician_works(world, last_run, [NEW], says=[Mac("52:54:00:00:00:03")])
    record = swap(BY_HAND)
    assert record.verdict is Verdict.FAIL
    assert any(f"these MACs did ask: {NEW}" in check.message for check in record.checks)
    assert world.ironic_node.maintenance
    confirm(last_run(), NEW)
    assert runner.resume(world.rig(BY_HAND), last_run()).record.verdict is Verdict.PASS
    assert_in_service(world, NEW)


@pytest.mark.parametrize("step", ["update-cloud", "await-address", "check-server", None])
def test_the_old_mac_given_by_mistake_can_be_corrected_at_any_time(
    world, runner, swap, last_run, step
):
    technician_works(world, last_run, [NEW], says=[OLD])
    when_step_begins(runner, step, lambda: confirm(last_run(), NEW))
    if swap(BY_HAND).held:
        confirm(last_run(), NEW)
        runner.resume(world.rig(BY_HAND), last_run())
    assert Journal.load(last_run()).record.verdict is Verdict.PASS
    assert_in_service(world, NEW)


def test_the_bmc_corrects_a_slip_before_it_reaches_the_cloud(world, swap, last_run):
    world.bmc_lists_macs = True
    technician_works(world, last_run, [NEW], says=[Mac("52:54:00:00:00:03")])
    assert swap(BY_HAND).verdict is Verdict.PASS
    assert Journal.load(last_run()).changes[0].written == [NEW]


def test_recover_has_the_technician_put_back_a_card_that_does_not_work(
    world, runner, swap, last_run
):
    world.pins = [PIN]
    technician_works(world, last_run, [NEW])
    assert swap(BY_HAND, pins=Pins.IGNORE).held
    assert not runner.recover(world.rig(BY_HAND), last_run()).closed
    assert f"the old card, {OLD}" in technician.pending_request(last_run())
    assert not world.powered
    world.fitted = OLD
    confirm(last_run(), OLD)
    assert runner.resume(world.rig(BY_HAND), last_run()).closed
    assert_in_service(world, OLD)


def test_an_answer_that_is_in_use_never_reaches_the_cloud(world, swap, last_run):
    taken = Mac("52:54:00:00:00:03")
    world.taken[taken] = "port 7"
    technician_works(world, last_run, [NEW], says=[taken])
    assert "in use by port 7" in swap(BY_HAND).error
    assert world.ironic_nic.mac == world.neutron["mac_address"] == OLD
    assert not world.powered


def test_no_power_goes_on_under_a_technicians_hands(world, runner, swap, last_run):
    when_step_begins(runner, "swap-nic", runner.stop.set)
    swap(BY_HAND)
    runner.stop.clear()
    assert not runner.recover(world.rig(BY_HAND), last_run()).closed
    assert "power on" not in world.changes
    confirm(last_run(), OLD)
    assert runner.recover(world.rig(BY_HAND), last_run()).closed
    assert_in_service(world, OLD)


def test_a_run_has_one_owner_and_one_end(world, runner, swap, last_run):
    swap()
    with pytest.raises(Refused, match="is over"):
        runner.recover(world.rig(), last_run())
    assert not run_folder.is_running(last_run())
    with journal.owning(last_run()):
        assert run_folder.is_running(last_run())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: json.dumps({**json.loads(text), "version": 4}), "needs a newer"),
    ],
)
def test_an_unreadable_journal_is_named(swap, last_run, spoil, cause):
    swap()
    path = last_run() / run_folder.JOURNAL_FILE
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=cause):
        Journal.load(last_run())


def test_a_damaged_journal_can_be_given_up(world, runner, swap, last_run):
    swap(update_cloud=False, hold_on_failure=True)
    directory = last_run()
    (directory / run_folder.JOURNAL_FILE).write_text("{")
    with pytest.raises(run_folder.DamagedJournal, match="--give-up"):
        runner.recover(world.rig(), directory)
    runner.give_up_damaged(directory)
    assert (runner.locks.reservations(), run_folder.run_directories(runner.state_dir)) == ([], [])
