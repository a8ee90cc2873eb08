"""Guests whose settings name the old MAC."""

import pytest
from support.sample_server import NEW, OLD, PIN
from support.swaps import when_step_begins

from hil.record import Blame, Verdict
from hil.swap import plan
from hil.swap.scenario import Pins, Scenario


@pytest.fixture(autouse=True)
def pinned(world):
    world.pins = [PIN]


def test_by_default_it_is_refused_with_the_file_and_the_remedy(world, swap):
    error = swap().error
    assert all(words in error for words in (f"{PIN.path}:7", "--pins unpin"))
    assert world.changes == []


def test_unpin_edits_before_the_shutdown_and_removes_its_backup(world, swap):
    assert swap(pins=Pins.UNPIN).verdict is Verdict.PASS
    assert world.changes.index("edit") < world.changes.index("shut down")
    assert (world.pins, world.backup) == ([], None)
    assert world.in_service_with(NEW)


def test_the_plan_shows_the_edit(world, operator):
    survey = operator.survey(world.rig(), Scenario(pins=Pins.UNPIN))
    list(survey.findings())
    assert any(PIN.path in action for action in plan.actions(survey))
    assert world.changes == []


@pytest.mark.parametrize("step", ["power-off", "update-cloud", "check-server"])
def test_a_roll_back_restores_the_files(world, operator, swap, step):
    when_step_begins(operator, step, operator.stop.set)
    swap(pins=Pins.UNPIN)
    assert world.pins == [PIN]
    assert world.in_service_with(OLD)


def test_what_cannot_be_edited_safely_is_refused(world, swap):
    world.bugs.add("uneditable")
    assert "cannot be edited safely" in swap(pins=Pins.UNPIN).error
    assert world.changes == []


def test_ignore_fails_and_the_console_says_whose_fault_it_is(world, swap, last_run):
    blames = {one.name: one.blame for one in swap(pins=Pins.IGNORE).checks if one.blame}
    assert blames == dict.fromkeys(("dhcp-lease", "wire-mac", "ping"), Blame.GUEST)
    assert "Unable to find a system nic" in (last_run() / "console.txt").read_text()
    assert world.in_service_with(OLD)
