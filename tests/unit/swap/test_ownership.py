"""Ironic says whose node it is, to every user, state folder and flag."""

import os
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from unittest import mock

import hypothesis
import pytest
from hypothesis import strategies as st
from support.fake_cloud import FakeCloud
from support.fake_drivers import FakeLocks
from support.sample_server import NEW, NODE, QUICK, by_hand
from support.swaps import technician_works, when_step_begins
from support.world import World

from hil.catalog import Tolerance
from hil.swap import mark
from hil.swap.runner import SwapRunner
from hil.swap.scenario import Scenario, Timeouts

TAKING = replace(QUICK, take_maintenance=True, baseline=False)


def second_user(world, folder):
    return SwapRunner(folder / "second", FakeLocks(), clock=world.clock)


@pytest.mark.parametrize("power", ["off", "on"])
@pytest.mark.parametrize(
    "maintenance", [{}, {"maintenance": False}, {"maintenance_reason": "mine"}]
)
def test_no_second_user_takes_a_server_that_a_technician_is_in(
    world, runner, swap, tmp_path, maintenance, power
):
    when_step_begins(runner, "swap-nic", runner.stop.set)
    first = swap(by_hand())
    world.edit_node(**maintenance)
    world.powered = power == "on"
    world.changes.clear()
    other = second_user(world, tmp_path)
    for record in (
        other.adopt(world.rig(), TAKING, Tolerance(), [NEW]),
        other.swap(world.rig(), TAKING, Tolerance()),
    ):
        assert f"run {first.run_id}" in record.error
        assert "has sent a technician" in record.error
    assert world.changes == []


def test_a_new_reason_ends_the_work_under_a_taken_maintenance(world, swap, last_run):
    world.edit_node(maintenance=True, maintenance_reason="ticket 7")
    reason = {"maintenance_reason": "DO NOT POWER ON"}
    technician_works(world, last_run, [NEW], meanwhile=lambda: world.edit_node(**reason))
    assert "DO NOT POWER ON" in swap(by_hand(), take_maintenance=True).error
    assert (world.powered, world.ironic_node.maintenance_reason) == (False, "DO NOT POWER ON")


def test_a_run_that_is_given_up_leaves_a_maintenance_that_can_be_taken(world, swap, tmp_path):
    held = swap(update_cloud=False, hold_on_failure=True)
    other = second_user(world, tmp_path)
    assert "--give-up" in other.adopt(world.rig(), TAKING, Tolerance(), [NEW]).error
    mark.remove(FakeCloud(world), world.ironic_node, held.run_id, None)
    assert other.adopt(world.rig(), TAKING, Tolerance(), [NEW]).verdict == "pass"


class Turns:
    """Lets two threads take turns at Ironic's node, in a given order."""

    def __init__(self, order):
        self.order, self.running = list(order), {0, 1}
        self.changed = threading.Condition()

    def take(self, who, request):
        with self.changed:
            assert self.changed.wait_for(lambda: self._is_due(who), timeout=20)
            try:
                return request()
            finally:
                self.order[:1] = []
                self.changed.notify_all()

    def end(self, who):
        with self.changed:
            self.running.discard(who)
            self.changed.notify_all()

    def _is_due(self, who):
        return not self.order or self.order[0] == who or self.running == {who}


@hypothesis.seed(0)
@hypothesis.settings(max_examples=60, deadline=None, database=None)
@hypothesis.given(
    order=st.lists(st.sampled_from([0, 1]), min_size=14, max_size=14), taken=st.booleans()
)
def test_of_two_runs_that_start_together_one_yields_before_it_touches_anything(order, taken):
    world, turns, steps, records = World(), Turns(order), ([], []), {}
    if taken:
        world.edit_node(maintenance=True, maintenance_reason="ticket 7")
    surveyed = threading.Barrier(2)

    def work(who, folder):
        def say(message):
            steps[who].append(message)
            if message == "maintenance-on":
                surveyed.wait(20)
                for name in ("node", "set_mark", "set_maintenance"):
                    request = getattr(rig.cloud, name)
                    setattr(rig.cloud, name, lambda *a, r=request: turns.take(who, lambda: r(*a)))

        rig = world.rig(NODE)
        runner = SwapRunner(Path(folder, str(who)), FakeLocks(), say=say, clock=world.clock)
        try:
            records[who] = runner.swap(
                rig, Scenario(take_maintenance=taken, timeouts=Timeouts(cloud=1e6)), Tolerance()
            )
        finally:
            turns.end(who)

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(os, "fsync"):
        threads = [threading.Thread(target=work, args=(who, folder)) for who in (0, 1)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(60)
    [winner] = [who for who in (0, 1) if "power-off" in steps[who]]
    assert (records[winner].verdict, records[1 - winner].node_state) == ("pass", "untouched")
    assert world.works_with(NEW)
    node = world.ironic_node
    assert (node.mark, node.maintenance_reason) == (None, "ticket 7" if taken else None)
