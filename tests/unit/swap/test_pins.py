"""Guests whose settings name the old MAC."""

import pytest
from support.sample_server import NEW, OLD, PIN, by_hand
from support.swaps import technician_works, when_step_begins

from hil.record import Blame, Verdict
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


def test_the_plan_shows_the_edit(world, runner):
    survey = runner.survey(world.rig(), Scenario(pins=Pins.UNPIN))
    list(survey.findings())
    assert any(PIN.path in action for action in runner.plan(survey))
    assert world.changes == []


@pytest.mark.parametrize("step", ["power-off", "update-cloud", "await-address"])
def test_a_roll_back_restores_the_files(world, runner, swap, step):
    world.firmware_seconds = 5
    when_step_begins(runner, step, runner.stop.set)
    swap(pins=Pins.UNPIN)
    assert world.pins == [PIN]
    assert world.in_service_with(OLD)


def test_a_failing_card_that_still_answers_is_unpinned_too(world, swap):
    assert swap(baseline=False, pins=Pins.UNPIN).verdict is Verdict.PASS
    assert world.pins == []


def test_a_dead_card_cannot_be_unpinned(world, swap):
    world.unplugged.add(0)
    assert "cannot be unpinned" in swap(baseline=False, pins=Pins.UNPIN).error
    assert world.changes == []


def test_settings_by_name_alone_make_the_request_demand_the_same_card(
    world, runner, swap, last_run
):
    world.pins, said = [], []
    world.bugs.add("by-name")
    runner.say = said.append
    technician_works(world, last_run, [NEW])
    swap(by_hand())
    assert any("same model in the same slot" in line for line in said if "confirm" in line)


def test_what_cannot_be_edited_safely_is_refused(world, swap):
    world.bugs.add("uneditable")
    assert "cannot be edited safely" in swap(pins=Pins.UNPIN).error
    assert world.changes == []


def test_ignore_fails_and_the_console_says_whose_fault_it_is(world, swap, last_run):
    blames = {one.name: one.blame for one in swap(pins=Pins.IGNORE).checks if one.blame}
    assert blames == dict.fromkeys(("dhcp-lease", "wire-mac", "ping"), Blame.GUEST)
    assert "Unable to find a system nic" in (last_run() / "console.txt").read_text()
    assert world.in_service_with(OLD)
