"""Administrators, tenants and switch drivers go on working during a swap.

test_search.py tries these at every moment. Here each is shown once, with what the user is told.
"""

import pytest
from support.fake_cloud import FakeCloud
from support.sample_server import NEW, NODE, OLD, PAIR_ADDRESS, by_hand
from support.swaps import check, confirm, technician_works, when_step_begins

from hil.errors import CloudError
from hil.model import Doubt, Mac, Power
from hil.record import Verdict
from hil.snapshot import HOST, PAIRS, Instance, pairs_of
from hil.swap import technician
from hil.swap.journal import Journal
from hil.swap.scenario import Timeouts
from hil.swap.technician import ALARM

VRRP = Mac("02:00:5e:00:01:33")
with_nova = pytest.mark.parametrize("world", [{"instance": True}], indirect=True)


def test_a_pair_that_is_added_meanwhile_is_kept(world, swap, last_run):
    def add_pair():
        added = {"ip_address": PAIR_ADDRESS, "mac_address": VRRP}
        world.edit_port("vif-0", {PAIRS: [*world.neutron[PAIRS], added], "name": "renamed"})

    technician_works(world, last_run, [NEW], meanwhile=add_pair)
    record = swap(by_hand())
    assert record.verdict is Verdict.PASS
    assert pairs_of(world.neutron) == {(PAIR_ADDRESS, NEW), (PAIR_ADDRESS, VRRP)}
    assert any("someone changed" in warning for warning in record.warnings)


@with_nova
@pytest.mark.parametrize(
    ("act", "said"),
    [
        (lambda world: world.edit_nic("nic-0", vif=None), "detached the VIF vif-0"),
        (lambda world: world.edit_port("vif-0", {HOST: "spare"}), "now bound to spare"),
        (lambda world: world.edit_port("vif-0", {HOST: ""}), "someone has unbound"),
        (lambda world: world.ports.clear(), "vif-0 has been deleted"),
        (lambda world: world.edit_node(instance=None), "instance-0 has gone"),
        (lambda world: world.edit_node(provision_state="rescue"), "from active to rescue"),
        (lambda world: world.edit_node(maintenance=False), "ended the maintenance"),
        (lambda world: world.edit_node(power=Power.OFF), "switched it off through Ironic"),
    ],
)
def test_a_claim_that_is_lost_stops_the_run(world, swap, last_run, act, said):
    technician_works(world, last_run, [NEW], meanwhile=lambda: (act(world), world.changes.clear()))
    record = swap(by_hand())
    assert record.verdict is Verdict.FAIL
    assert said in record.error
    assert f"'mac-update adopt' with --mac {NEW}" in record.node_state
    assert set(world.changes) <= {"maintenance"}


@with_nova
def test_the_instance_is_locked_for_the_swap(world, swap):
    assert swap().verdict is Verdict.PASS
    assert world.changes.index("lock") < world.changes.index("shut down")
    assert not world.instance.locked


@with_nova
def test_someone_elses_lock_stays_as_it_was(world, swap):
    world.instance = theirs = Instance("ACTIVE", True, "audit")
    assert swap().verdict is Verdict.PASS
    assert world.instance == theirs


@with_nova
def test_a_lock_that_is_forbidden_stops_the_run_before_the_shutdown(world, swap):
    world.bugs.add("lock-forbidden")
    assert "--accept unlocked" in swap().error
    assert "shut down" not in world.changes
    assert world.in_service_with(OLD)
    record = swap(accept=[Doubt.UNLOCKED])
    assert record.verdict is Verdict.PASS
    assert any("can switch the server on" in warning for warning in record.warnings)


@with_nova
def test_a_stop_is_honoured_by_the_run_that_takes_up(world, runner, swap, last_run):
    when_step_begins(runner, "update-cloud", lambda: world.set_power_through_ironic(Power.OFF))
    assert swap(lock_instance=False).verdict is Verdict.FAIL
    assert runner.resume(world.rig(), last_run()).record.verdict is Verdict.PASS
    assert (world.powered, world.ironic_node.power) == (False, Power.OFF)


def test_power_that_comes_on_under_a_technician_raises_the_alarm(world, runner, swap, last_run):
    said = []
    runner.say = said.append

    def act():
        if "shut down" in world.changes and technician.pending_request(last_run()):
            if Journal.load(last_run()).state.alarm:
                world.fitted = NEW
                confirm(last_run(), NEW)
            elif not world.powered:
                world.boot()

    world.clock.on_sleep = act
    record = swap(by_hand())
    assert ALARM in said
    assert any("while the technician's request was open" in one for one in record.warnings)
    assert world.in_service_with(NEW)


@pytest.mark.parametrize("remedy", ["recover", "resume"])
def test_the_journal_and_not_the_inventory_says_who_is_at_the_server(
    world, runner, swap, last_run, remedy
):
    when_step_begins(runner, "swap-nic", runner.stop.set)
    swap(by_hand(), timeouts=Timeouts(swap=5))
    runner.stop.clear()
    assert not getattr(runner, remedy)(world.rig(NODE), last_run()).closed
    assert not {"power on", "swap", "revert"} & set(world.changes)


def test_a_request_outlives_the_run_that_is_given_up(world, runner, swap, last_run):
    when_step_begins(runner, "swap-nic", runner.stop.set)
    swap(by_hand())
    runner.stop.clear()
    runner.give_up(last_run())
    assert "has not answered" in swap(baseline=False, take_maintenance=True).error
    assert "power on" not in world.changes


@pytest.mark.parametrize("swapper", ["technician", "no-revert"])
def test_a_working_server_is_not_shut_down_for_a_revert_that_cannot_be_done(
    world, runner, swap, last_run, swapper
):
    world.bugs.add(swapper)
    technician_works(world, last_run, [NEW])
    when_step_begins(runner, "check-server", runner.stop.set)
    record = swap(by_hand() if swapper == "technician" else NODE)
    assert record.verdict is Verdict.INCOMPLETE
    assert world.changes.count("shut down") == 1
    assert world.works_with(NEW)


def test_a_bind_that_does_not_come_is_repeated_before_the_power_goes_on(world, swap):
    world.failing_binds = 1
    record = swap()
    assert record.verdict is Verdict.PASS
    assert any("bound again" in warning for warning in record.warnings)
    assert world.boots == 1


def test_a_port_that_cannot_be_bound_again_does_not_keep_a_working_server_off(world, swap):
    world.failing_binds, world.filters, world.static = 3, False, True
    record = swap()
    assert (record.verdict, record.held) == (Verdict.FAIL, False)
    assert any("was DOWN" in warning for warning in record.warnings)
    assert (world.answers, world.fitted) == (True, NEW)


@pytest.mark.parametrize(("refusals", "verdict"), [(1, Verdict.PASS), (3, Verdict.FAIL)])
def test_a_bind_that_neutron_answers_with_500_is_not_waited_for(
    world, runner, swap, monkeypatch, refusals, verdict
):
    world.failing_binds, world.filters, world.static = refusals, False, True
    update_port, times = FakeCloud.update_port, []

    def fail_after_storing_the_host(cloud, port_id, changes, revision=None):
        fails = changes.get(HOST) and world.failing_binds
        update_port(cloud, port_id, changes, revision)
        if fails:
            times.append(world.clock.monotonic())
            raise CloudError("Internal Server Error", 500)

    monkeypatch.setattr(FakeCloud, "update_port", fail_after_storing_the_host)
    when_step_begins(runner, "power-on", lambda: times.append(world.clock.monotonic()))
    assert swap().verdict is verdict
    assert len(times) == refusals + 1
    assert times[-1] - times[0] < 5
    assert world.answers


def test_details_that_an_older_release_bound_go_into_the_report(world, runner, swap):
    world.neutron["binding:vif_details"] = {"connectivity": "legacy"}
    when_step_begins(runner, "power-on", lambda: world.neutron.update({"binding:vif_details": {}}))
    record = swap()
    assert record.verdict is Verdict.PASS
    assert "legacy" in check(record, "binding-kept").message


def test_an_address_that_the_owner_changes_meanwhile_is_followed(world, swap, last_run):
    moved = {"fixed_ips": [{"ip_address": "192.0.2.77", "subnet_id": "subnet-0"}]}
    technician_works(world, last_run, [NEW], meanwhile=lambda: world.edit_port("vif-0", moved))
    record = swap(by_hand())
    assert record.verdict is Verdict.PASS
    assert check(record, "ping").message == "192.0.2.77 answers ping"


def test_a_bmc_that_refuses_the_login_is_not_asked_again_while_waiting(world, runner, swap):
    runner.say = lambda message: "confirm" in message and world.bugs.add("bmc-refuses")
    record = swap(by_hand(), timeouts=Timeouts(swap=60))
    assert world.changes.count("refused login") == 1
    assert any("no longer watched" in warning for warning in record.warnings)


def test_a_power_on_that_the_bmc_drops_is_sent_again(world, swap):
    world.bugs.add("drops-a-power-on")
    assert swap().verdict is Verdict.PASS
    assert world.changes.count("power on") == 2


def test_a_server_that_goes_off_after_its_checks_is_not_left_so(world, runner, swap):
    when_step_begins(runner, "maintenance-off", lambda: setattr(world, "powered", False))
    swap()
    assert world.in_service_with(NEW)
