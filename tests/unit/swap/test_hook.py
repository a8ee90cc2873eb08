"""The command that tells other systems, and the record's keys for them."""

import json
from dataclasses import replace

import pytest
from support.sample_server import ADDRESS, LINK, NEW, NODE, OLD

from hil.record import Verdict


@pytest.fixture
def hooked(tmp_path, world, runner):
    """A node whose hook notes each call, and fails while the file `broken` exists."""
    script = 'cat >>"$0/calls"; echo >>"$0/calls"; ! test -e "$0/broken" || ! echo no switch >&2'

    def at_the_hook(message):
        if message == "hook":
            assert (world.powered, world.neutron["mac_address"]) == (False, world.fitted)

    runner.say = at_the_hook
    return replace(NODE, hook=("sh", "-c", script, str(tmp_path)))


@pytest.fixture
def calls(tmp_path):
    def read():
        told = map(json.loads, (tmp_path / "calls").read_text().splitlines())
        return [
            (one["event"], *map(one["changes"][0].get, ("previous_mac", "fitted_mac")))
            for one in told
        ]

    return read


def test_the_hook_gets_the_records_keys(swap, hooked, tmp_path):
    record = swap(hooked).to_json()
    told = json.loads((tmp_path / "calls").read_text())
    wanted = {
        "nic": "nic0",
        "old_mac": OLD,
        "fitted_mac": NEW,
        "ironic_port": "nic-0",
        "vif": "vif-0",
        "switch_port": LINK,
        "addresses": [ADDRESS],
    }
    for facts in (record, told):
        assert (facts["ironic_node"], facts["node"]) == ("uuid-0", "node-0")
        assert facts["changes"][0].items() >= wanted.items()


def test_it_is_told_again_after_a_roll_back(swap, hooked, calls):
    record = swap(hooked, swap_back=True)
    assert (record.verdict, record.changes[0].fitted_mac) == (Verdict.PASS, OLD)
    assert calls() == [("changed", OLD, NEW), ("restored", NEW, OLD)]


@pytest.mark.parametrize("swap_back", [False, True])
def test_a_hook_that_fails_holds_the_node_until_it_works(
    world, runner, swap, hooked, calls, last_run, tmp_path, swap_back
):
    (tmp_path / "broken").touch()
    record = swap(hooked, swap_back=swap_back)
    assert (record.held, world.powered, world.fitted) == (True, False, NEW)
    assert "no switch" in record.error
    assert "mac-update resume" in record.next_step
    (tmp_path / "broken").unlink()
    record = runner.resume(world.rig(hooked), last_run()).record
    assert record.verdict is Verdict.PASS
    assert "resume" not in (record.next_step or "")
    assert calls()[:2] == [("changed", OLD, NEW)] * 2


def test_a_call_that_failed_is_undone_too(world, runner, swap, hooked, calls, last_run, tmp_path):
    (tmp_path / "broken").touch()
    swap(hooked)
    (tmp_path / "broken").unlink()
    runner.recover(world.rig(hooked), last_run())
    assert [call[0] for call in calls()] == ["changed", "restored"]
    assert world.in_service_with(OLD)


def test_a_hook_that_is_missing_refuses_the_node(world, swap):
    assert "is not found" in swap(replace(NODE, hook=("/no/such/hook",))).error
    assert world.changes == []
