"""A swap that 0.1.0 left unfinished can be listed, resumed and undone.

Each case is the state directory, and the pretend rack, after 0.1.0 was killed before one of its
journal writes or changes. Together they are every such moment of two swaps.
"""

import contextlib
import copy
import json
import lzma
import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from support.sample_server import NEW, OLD
from support.world import World

from hil.model import Inventory, Mac
from hil.record import Verdict
from hil.swap import journal
from hil.swap.locks import Locks
from hil.swap.runner import SwapRunner
from mac_update_tempest.cli.main import main

CASES = json.loads(
    lzma.decompress((Path(__file__).parent / "0.1.0/interrupted.json.xz").read_bytes())
)


def unpack(case, state_dir):
    """Returns the run's directory, and its journal as 0.1.0 wrote it."""
    for name, content in case["files"].items():
        (state_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (state_dir / name).write_bytes(content.encode("latin-1"))
    [directory] = journal.run_directories(state_dir)
    return directory, json.loads((directory / "journal.json").read_text())


def world_of(case):
    world, left = World(), case["world"]
    world.clock.now, world.spare_link = left["now"], left["spare_link"]
    reason, nic = left["maintenance_reason"], left["ironic_nic"]
    world.ironic_node = replace(
        world.ironic_node, maintenance=bool(reason), maintenance_reason=reason
    )
    world.ironic_nic = replace(world.ironic_nic, **nic | {"mac": Mac(nic["mac"])})
    world.neutron.clear()
    world.neutron.update(copy.deepcopy(left["neutron"]), revision_number=1)
    world.fitted, world.powered = Mac(left["fitted"]), left["powered"]
    if world.powered:
        world.boot()
        world.packets.clear()
    return world


@pytest.mark.parametrize(("remedy", "wanted"), [("resume", NEW), ("recover", OLD)])
def test_a_swap_killed_at_any_moment_is_brought_to_an_end(tmp_path, monkeypatch, remedy, wanted):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(socket, "gethostname", lambda: "runner")
    assert len(CASES) > 60
    for number, case in enumerate(CASES):
        state_dir, world = tmp_path / str(number), world_of(case)
        directory, written = unpack(case, state_dir)
        with contextlib.closing(Locks(Inventory(()), state_dir)) as locks:
            operator = SwapRunner(state_dir, locks, clock=world.clock)
            ended = getattr(operator, remedy)(world.rig(), directory)
            assert not locks.claims(), number
        assert ended.closed, (number, ended.record.error)
        assert not world.hazards, number
        assert world.in_service_with(NEW if written["ending"] else wanted), number
        assert ended.record.steps[0].start == written["record"]["steps"][0]["start"]
        if remedy == "resume":
            assert ended.record.verdict is Verdict.PASS, (number, ended.record)


def test_status_lists_it(tmp_path, capsys):
    case = next(one for one in CASES if one["world"]["neutron"]["mac_address"] == NEW)
    directory, _ = unpack(case, tmp_path)
    assert main(["status", "--offline", "--json", f"--state-dir={tmp_path}"]) == 3
    [run] = json.loads(capsys.readouterr().out)["runs"]
    assert (run["run"], run["node"], run["step"]) == (directory.name, "node-0", "in update-cloud")
    assert (run["old_mac"], run["new_mac"]) == (OLD, NEW)
