"""What `swap` and its sister commands add to the engine, on a rack of pretend servers."""

import errno
import json
import os
import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from support.command_rack import Killed, new_mac, old_mac, pretend_rack
from support.fake_cloud import FakeCloud

from hil import clock, secret
from hil.inventory import reader
from hil.swap import mark
from hil.swap.runner import SwapRunner
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cli import common, single_node
from mac_update_tempest.report import bundle


@pytest.fixture
def rack(tmp_path, capfd, monkeypatch):
    yield from pretend_rack(tmp_path, capfd, monkeypatch)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "2 nodes have opted in (n0, n1): name some, or give --all"),
        (["n0", "--all"], "not both"),
        (["n0", "n9"], "has no node 'n9'"),
    ],
)
def test_a_command_that_does_not_say_which_nodes_touches_none(rack, words, said):
    rack.build(2)
    assert rack.swap(*words) == 2
    assert said in rack.printed
    assert rack.touched() == []


def test_only_the_named_node_is_swapped_and_its_entry_follows(rack):
    _, second = rack.build(2)
    assert rack.swap("n1") == 0
    assert second.in_service_with(new_mac(1))
    assert (rack.touched(), rack.listed()) == (["n1"], [old_mac(0), new_mac(1)])


def test_the_inventorys_update_can_be_declined(rack):
    rack.build(1)
    before = rack.file.read_bytes()
    assert rack.swap("n0", "--no-update-inventory") == 0
    assert rack.file.read_bytes() == before
    assert f"change the MAC from {old_mac(0)} to {new_mac(0)}" in rack.printed


def test_all_is_no_consent_to_interrupt_a_deployed_server(rack):
    rack.build(2)
    assert rack.swap("--all") == 1
    assert "--accept deployed" in rack.printed
    assert rack.touched() == []


def test_all_takes_those_that_have_opted_in_one_at_a_time(rack):
    worlds, in_hand = rack.build(3), set()
    rack.file.write_text(rack.file.read_text().replace("allow_swap: true", "allow_swap: false", 1))
    for world in worlds:
        world.after_write = lambda: in_hand.add(sum(one.ironic_node.maintenance for one in worlds))
    assert rack.swap("--all", "--accept=deployed") == 0
    assert (rack.touched(), max(in_hand)) == (["n1", "n2"], 1)
    assert rack.reports() == [("pass", "n1"), ("pass", "n1", "n2"), ("pass", "n2")]


def hold_by_a_loose_cable(world):
    def loosen():
        world.unplugged = {0} if "shut down" in world.changes else set()

    world.after_write = loosen


def test_no_node_is_started_once_one_is_held_and_resume_replaces_no_report(rack):
    _, held, _ = rack.build(3)
    hold_by_a_loose_cable(held)
    assert rack.swap("n0", "n1", "n2") == 1
    assert rack.touched() == ["n0", "n1"]
    assert "n2 was not started" in rack.printed
    earlier = rack.reports()
    assert earlier == [("fail", "n0", "n1"), ("fail", "n1"), ("pass", "n0")]

    held.after_write, held.unplugged = lambda: None, set()
    rack.run("resume", "n1")
    assert not held.ironic_node.maintenance
    later = rack.reports()
    assert len(later) == 4
    assert all(one in later for one in earlier)


def test_a_batch_that_is_killed_has_kept_what_its_finished_nodes_left(rack):
    _, second = rack.build(2)

    def die(*_):
        raise Killed

    second.change = die
    with pytest.raises(Killed):
        rack.swap("n0", "n1")
    assert (rack.reports(), rack.listed()) == ([("pass", "n0")], [new_mac(0), old_mac(1)])


@pytest.mark.parametrize("earlier", ["another node", "a failure"])
def test_the_same_out_folder_again_loses_no_evidence(rack, earlier):
    first, _ = rack.build(2)
    out, node = rack.folder / "out", "n1" if earlier == "another node" else "n0"
    first.edit_node(protected=earlier == "a failure")
    rack.swap("n0", "--out", out)
    before = (out / "record.json").read_bytes()
    first.edit_node(protected=False)
    assert rack.swap(node, "--out", out) == 0
    [kept] = rack.folder.glob("state/reports/earlier-*")
    assert (kept / "record.json").read_bytes() == before != (out / "record.json").read_bytes()


def test_out_may_be_a_mount_point(rack, monkeypatch):
    """Linux renames no mount point, and nothing from one file system to another."""
    rack.build(1)
    (out := rack.folder / "volume").mkdir()

    def within_one_mount(move):
        def checked(source, target):
            paths = Path(source), Path(target)
            if out in paths or len({path.is_relative_to(out) for path in paths}) > 1:
                raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
            move(source, target)

        return checked

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, within_one_mount(getattr(os, name)))
    assert rack.swap("n0", "--out", out) == 0
    assert not bundle.verify(out).problems


def everything_written(rack):
    files = (path for path in rack.folder.rglob("*") if path.is_file())
    reasons = [world.ironic_node.maintenance_reason or "" for world in rack.worlds.values()]
    return "\n".join([rack.printed, *reasons, *(path.read_text("latin-1") for path in files)])


def test_the_clouds_password_in_a_swappers_output_is_masked(rack, monkeypatch):
    script = 'echo "logging in with $OS_PASSWORD" >&2; exit 1'
    [world] = rack.build(
        1, swapper={"driver": "command", "options": {"apply": ["sh", "-c", script]}}
    )
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    login = {
        "AUTH_URL": "https://keystone.example/v3",
        "USERNAME": "admin",
        "PASSWORD": "Tr0ub4dor",
    }
    for name, value in login.items():
        monkeypatch.setenv(f"OS_{name}", value)
    clouds_yaml.connect()  # It sends nothing until it is asked.
    assert rack.swap("n0") == 1
    assert "logging in with ***" in world.ironic_node.maintenance_reason
    assert "Tr0ub4dor" not in everything_written(rack)


@pytest.mark.parametrize("word", ["ironic", "update", "deviation", "replacement"])
def test_a_secret_that_is_an_ordinary_word_changes_no_id(rack, word):
    def ids(folder):
        [swap] = json.loads((rack.folder / folder / "record.json").read_text())["swaps"]
        checks = [
            (c["name"], c["requirement"], c["outcome"], c["deviation"]) for c in swap["checks"]
        ]
        return checks, [step["name"] for step in swap["steps"]], swap["scenario"]

    rack.build(2)
    assert rack.swap("n0", "--out", rack.folder / "plain") == 0
    secret.mask(word)
    assert rack.swap("n1", "--out", rack.folder / "masked") == 0
    assert ids("masked") == ids("plain")


@pytest.mark.parametrize("command", ["doctor", "plan", "swap"])
def test_escapes_in_a_maintenance_reason_are_shown_as_text(rack, command):
    [world] = rack.build(1)
    world.edit_node(maintenance=True, maintenance_reason="disks\x1b[2J\x1b]0;owned\x07")
    assert rack.run(command, rack.file, "n0") == 1
    assert "\x1b" not in rack.printed
    assert r"disks\x1b[2J" in rack.printed


def test_status_shows_escapes_as_text_too(rack):
    [world] = rack.build(1)
    hold_by_a_loose_cable(world)
    rack.swap("n0")
    world.edit_node(maintenance_reason="disks\x1b[2J")
    assert rack.run("status") == 3
    assert "\x1b" not in rack.printed
    assert r"disks\x1b[2J" in rack.printed


def test_a_run_is_given_up_by_its_nodes_name_after_the_inventory_has_moved(rack, monkeypatch):
    [world] = rack.build(1)
    hold_by_a_loose_cable(world)
    rack.swap("n0")
    monkeypatch.setattr(clouds_yaml, "connect", lambda *names: FakeCloud(world))
    moved = rack.file.rename(rack.folder / "moved.yaml")
    assert rack.run("recover", "n0", "--give-up", "--inventory", moved) == 0
    assert rack.run("status", "--offline") == 0
    assert world.ironic_node.mark is None


def test_the_inventory_is_read_no_more_often_for_a_larger_rack(rack, monkeypatch):
    """The check that it can be written covers all the nodes at once."""
    readings, build = [], reader.build
    monkeypatch.setattr(reader, "build", lambda *given: readings.append(1) or build(*given))

    def count(nodes):
        readings.clear()
        for world in rack.build(nodes):
            world.edit_node(protected=True)
        assert rack.swap("--all") == 1
        return len(readings)

    assert count(12) == count(2) > 1


def test_a_step_of_the_system_clock_does_not_change_the_outage(rack, monkeypatch):
    worlds, step = rack.build(2), [0]
    system = SimpleNamespace(
        monotonic=rack.clock.monotonic, sleep=rack.clock.sleep, time=lambda: time.time() + step[0]
    )
    monkeypatch.setattr(clock, "time", system)
    monkeypatch.setattr(common, "SwapRunner", SwapRunner)
    for world in worlds:
        world.firmware_seconds = 50
    worlds[1].before_port_update = lambda port: step.__setitem__(0, -3600)
    assert rack.swap("n0", "n1", "--out", rack.folder / "out") == 0
    swaps = json.loads((rack.folder / "out/record.json").read_text())["swaps"]
    steady, stepped = (swap["outage"]["end"] - swap["outage"]["start"] for swap in swaps)
    assert stepped == pytest.approx(steady, abs=2)
    assert steady >= 50


def test_a_ctrl_c_that_the_kernel_gives_to_a_nodes_thread_is_heard(rack):
    """Python runs the handler in the main thread alone, which such a signal does not wake."""
    rack.build(1)
    origin = {"inventory": str(rack.file)}

    def work(runner, rig):
        runner.stop.wait(0.2)  # By now the main thread waits for this one.
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        return runner.stop.wait(10)

    with common.Harness(origin, rack.folder / "state") as harness:
        [node] = harness.inventory.nodes
        assert harness.each([harness.rig(node, None)], work) == [True]


@pytest.mark.parametrize("way", ["--from-ironic", "--inventory"])
def test_a_run_that_was_lost_with_its_state_folder_is_given_up(rack, monkeypatch, way):
    [world] = rack.build(1)
    hold_by_a_loose_cable(world)
    rack.swap("n0")
    monkeypatch.setattr(clouds_yaml, "connect", lambda *names: FakeCloud(world))
    (rack.folder / "state").rename(rack.folder / "lost")
    assert rack.swap("n0") == 1
    assert "recover --give-up --from-ironic uuid-0" in rack.printed
    assert rack.run("recover", "n0", "--give-up") == 2
    assert world.ironic_node.mark

    words = ["uuid-0"] if way == "--from-ironic" else [rack.file, "n0"]
    assert rack.run("recover", "--give-up", way, *words) == 0
    assert (world.ironic_node.mark, world.ironic_node.maintenance) == (None, True)
    assert rack.run("recover", "--give-up", way, *words) == 2
    assert "no run holds" in rack.printed


def test_a_plan_through_ironic_names_the_login_that_it_lacks_and_no_locator(rack):
    rack.build(1, swapper={"driver": "technician"})
    assert rack.run("plan", rack.file, "n0") == 0
    assert "light the locator" in rack.printed

    data = yaml.safe_load(rack.file.read_text())
    del data["nodes"][0]["bmc"]
    data["nodes"][0] |= {"power": "ironic", "ssh": None}
    rack.file.write_text(yaml.safe_dump(data))
    assert rack.run("plan", rack.file, "n0") == 1
    assert "--ssh USER" in rack.printed
    assert rack.run("plan", rack.file, "n0", "--pins", "ignore") == 0
    assert "ask a technician" in rack.printed
    assert "locator" not in rack.printed


def test_the_cause_of_a_hold_is_printed_when_it_comes_and_in_the_summary(rack):
    [world] = rack.build(1)

    def take_the_mac():
        if "shut down" in world.changes:
            world.taken[new_mac(0)] = "Neutron port other"

    world.after_write = take_the_mac
    scenario = rack.folder / "hold.yaml"
    scenario.write_text("version: 1\nhold_on_failure: true\n")
    assert rack.swap("n0", "--scenario", scenario) == 1
    assert rack.printed.count("is in use by") == 2


def test_a_maintenance_that_was_taken_comes_with_the_command_that_ends_it(rack):
    [world] = rack.build(1)
    world.edit_node(maintenance=True, maintenance_reason="disks")
    assert rack.swap("n0", "--take-maintenance") == 0
    assert "openstack baremetal node maintenance unset uuid-0" in rack.printed


def test_a_lost_run_whose_request_is_open_names_the_way_out_and_keeps_its_marks(rack, monkeypatch):
    [world] = rack.build(1)
    world.edit_node(mark=mark.extra("lost", request_open=True))
    monkeypatch.setattr(clouds_yaml, "connect", lambda *names: FakeCloud(world))
    assert rack.swap("n0") == 1
    assert "recover --give-up --from-ironic uuid-0" in rack.printed
    assert rack.run("recover", "--give-up", "--from-ironic", "uuid-0") == 1
    assert "Once you have seen that the server is closed" in rack.printed
    assert world.changes == []


def test_a_technician_with_another_state_folder_is_told_of_the_flag(rack):
    assert rack.run("confirm", "n0", "--mac", new_mac(0)) == 2
    assert "--state-dir" in rack.printed


@pytest.mark.parametrize("passphrase", ["", "planted-secret"])
def test_the_passphrase_for_ssh_comes_from_a_variable_and_is_not_stored(
    rack, monkeypatch, passphrase
):
    nics = [{"name": "nic0", "mac": old_mac(0)}]
    entry = SimpleNamespace(data={"name": "n0", "ironic_node": "uuid-0", "nics": nics})
    monkeypatch.setattr(clouds_yaml, "connect", lambda *names: None)
    monkeypatch.setattr(single_node, "_describe", lambda cloud, name: (entry, set()))
    monkeypatch.setenv("MAC_UPDATE_SSH_PASSPHRASE", passphrase)
    rack.build(1)
    rack.run("doctor", "--from-ironic", "n0", "--ssh", "root", "--ssh-key", "key")
    [written] = (rack.folder / "state/inventories").iterdir()
    given = reader.load(written).nodes[0].ssh.passphrase
    assert (given.reveal() if given else "") == passphrase
    assert "planted-secret" not in written.read_text()
