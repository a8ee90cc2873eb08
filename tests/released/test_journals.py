"""A swap that a release left unfinished can be listed, resumed and undone.

Each case is the state directory, and the pretend rack, after that release was killed before one of
its journal writes or changes. Together they are every such moment of each kind of swap.
"""

import contextlib
import copy
import json
import lzma
import os
import socket
from pathlib import Path

import pytest
from support.sample_server import NEW, NEW_2, NODE, OLD, PIN, TWO_PORTS, by_hand
from support.swaps import confirm
from support.world import World

from hil.model import Inventory, Mac, Power
from hil.record import Verdict
from hil.snapshot import Instance, IronicPort
from hil.swap import journal, run_folder, technician
from hil.swap.locks import Locks
from hil.swap.runner import SwapRunner
from mac_update_tempest.cli.main import main

NODES = {"two ports": TWO_PORTS, "technician": by_hand()}


def cases_of(release):
    packed = (Path(__file__).parent / release / "interrupted.json.xz").read_bytes()
    return json.loads(lzma.decompress(packed))


def with_one_port(left):
    """Describe a rack of 0.1.0, which had one port and no Nova, as later ones are described."""
    return left | {
        "card": [left["fitted"]],
        "ironic_ports": [{"uuid": "nic-uuid", **left["ironic_nic"]}],
        "ports": {"vif-0": {**left["neutron"], "revision_number": 1}},
        "recorded_power": "on",
        **dict.fromkeys(("instance", "pinned", "backup")),
    }


CASES = {
    ("0.1.0", "software"): [
        case | {"world": with_one_port(case["world"])} for case in cases_of("0.1.0")
    ]
}
for one in cases_of("c145ba8"):
    CASES.setdefault(("c145ba8", one["kind"]), []).append(one)


def unpack(case, state_dir):
    """Returns the run's directory, and its journal as the release wrote it."""
    for name, content in case["files"].items():
        (state_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (state_dir / name).write_bytes(content.encode("latin-1"))
    [directory] = run_folder.run_directories(state_dir)
    return directory, json.loads((directory / "journal.json").read_text())


def world_of(left):
    world = World(ports=len(left["card"]), instance=bool(left["instance"]))
    world.clock.now, world.spare_link = left["now"], left.get("spare_link", {})
    reason, power = left["maintenance_reason"], Power(left["recorded_power"])
    world.edit_node(maintenance=bool(reason), maintenance_reason=reason, power=power)
    world.instance = left["instance"] and Instance(**left["instance"])
    world.nics = [IronicPort(**one | {"mac": Mac(one["mac"])}) for one in left["ironic_ports"]]
    world.ports = copy.deepcopy(left["ports"])
    world.pins, world.backup = [PIN] if left["pinned"] else [], [PIN] if left["backup"] else None
    world.card, world.powered = list(map(Mac, left["card"])), left["powered"]
    if world.powered:
        world.boot()
        world.packets.clear()
    return world


def technician_answers(world, directory):
    if technician.pending_request(directory):
        world.card = [NEW]
        confirm(directory, NEW)


def card_at_the_end(kind, remedy, written, world):
    new = [NEW, NEW_2][: len(world.card)]
    if kind == "round trip":
        return world.old_card
    if remedy == "resume" or written["ending"]:
        return new
    # Software cannot take out a card that a person has put in.
    return list(world.card) if kind in ("technician", "adoption") else world.old_card


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("remedy", ["resume", "recover"])
@pytest.mark.parametrize(("release", "kind"), CASES)
def test_a_swap_killed_at_any_moment_is_brought_to_an_end(
    tmp_path, monkeypatch, release, kind, remedy, stride
):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(socket, "gethostname", lambda: "runner")
    assert len(CASES[release, kind]) > 40
    for number, case in list(enumerate(CASES[release, kind]))[::stride]:
        state_dir, world = tmp_path / str(number), world_of(case["world"])
        directory, written = unpack(case, state_dir)
        node = NODES.get(kind, NODE)
        with contextlib.closing(Locks(Inventory(()), state_dir)) as locks:
            runner = SwapRunner(state_dir, locks, clock=world.clock)
            if remedy == "recover" and technician.pending_request(directory):
                assert not runner.recover(world.rig(node), directory).closed, number
                assert not world.powered, number
                technician_answers(world, directory)
            world.clock.on_sleep = lambda: technician_answers(world, directory)  # noqa: B023
            wanted = card_at_the_end(kind, remedy, written, world)
            ended = getattr(runner, remedy)(world.rig(node), directory)
            assert ended.closed, (number, ended.record.node_state)
            assert not locks.reservations(), number
        assert not world.hazards, number
        if (kind, remedy) == ("adoption", "recover") and world.ironic_nic.mac == OLD:
            # An adoption that had changed nothing yet is undone by leaving the cloud as it is.
            assert written["state"]["disturbed"] is False, number
            assert world.neutron["mac_address"] == OLD, number
        else:
            assert world.works_with(*wanted), number
        taken = "ticket 7" if kind == "taken maintenance" else None
        assert (world.ironic_node.maintenance_reason, world.ironic_node.mark) == (taken, None)
        assert not (world.instance and world.instance.locked), number
        assert (bool(world.pins), world.backup) == (kind == "unpin" and wanted == [OLD], None)
        assert ended.record.steps[0].start == written["record"]["steps"][0]["start"]
        if remedy == "resume":
            assert ended.record.verdict is Verdict.PASS, (number, ended.record)


@pytest.mark.parametrize("release", ["0.1.0", "c145ba8"])
def test_status_lists_it(tmp_path, capsys, release):
    cases = CASES[release, "software"]
    case = next(one for one in cases if one["world"]["ports"]["vif-0"]["mac_address"] == NEW)
    directory, _ = unpack(case, tmp_path)
    assert main(["status", "--offline", "--json", f"--state-dir={tmp_path}"]) == 3
    [run] = json.loads(capsys.readouterr().out)["runs"]
    assert (run["run"], run["node"], run["step"]) == (directory.name, "node-0", "in update-cloud")
    assert (run["old_mac"], run["new_mac"]) == (OLD, NEW)


@pytest.mark.parametrize(("release", "kind"), CASES)
def test_the_outline_that_confirm_reads_agrees_with_the_whole_journal(tmp_path, release, kind):
    for number, case in list(enumerate(CASES[release, kind]))[::5]:
        directory, _ = unpack(case, tmp_path / str(number))
        whole, outline = journal.Journal.load(directory), run_folder.Outline.load(directory)
        assert outline == whole.outline
        assert (outline.run_id, outline.node) == (whole.run_id, whole.record.node)
        assert (outline.ending, outline.closed) == (bool(whole.ending), whole.closed)
        assert outline.card == {change.name: change.old for change in whole.changes}
