"""Labs come and go without a trace on the host. These leave Ironic out, to start sooner."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.lab import MAC_UPDATE, DrivenLab, booted, mac_update, unique_name

from hil.clock import CLOCK
from hil.lab import cache

SHOW_NETWORK = (
    *("python", "-c"),
    "import openstack; print(openstack.connect().network.find_network('provider').id)",
)


def host_state():
    return {
        "interfaces": sorted(path.name for path in Path("/sys/class/net").iterdir()),
        "mounts": re.findall(
            r" /(?:dev|etc|proc|run|sys|var)\S*", Path("/proc/mounts").read_text()
        ),
        "hostname": os.uname().nodename,
        "hosts": Path("/etc/hosts").read_text(),
        "lab folder": Path("/run/lab").exists(),
    }


def processes_of(lab):
    """Each live process of the lab, as the host knows it."""
    namespace = Path(f"/proc/{lab.pid}/ns/pid").readlink()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "ns/pid").readlink() == namespace:
                found.append(process)
    assert len(found) > 3
    return found


def await_end(processes):
    # A zombie has no executable.
    CLOCK.wait_for("the lab to end", lambda: not any((p / "exe").exists() for p in processes), 60)


def pid_of(lab, word):
    return next(int(p.name) for p in processes_of(lab) if word in (p / "cmdline").read_text())


@pytest.fixture
def own():
    """A name for a lab. The host must be as it was once the test has ended that lab."""
    before = host_state()
    lab = DrivenLab(unique_name())
    try:
        yield lab
        assert not lab.directory.exists()
        assert host_state() == before
    finally:
        lab.down()


def test_a_lab_from_up_to_down(own):
    def command(action, *rest):
        return mac_update("lab", action, "--name", own.name, *rest)

    assert (started := command("up", "--no-ironic")).returncode == 0, started.stderr
    assert command("status").returncode == 0
    again = command("up")
    assert (again.returncode, "already running" in again.stderr) == (2, True)

    network = own.run(*SHOW_NETWORK, check=True).stdout
    assert command("service", "stop", "neutron").returncode == 0
    assert own.run(*SHOW_NETWORK).returncode == 1
    assert json.loads(command("status", "--json").stdout)["services"]["neutron"] == {
        "state": "stopped"
    }
    assert command("service", "start", "neutron").returncode == 0
    assert own.run(*SHOW_NETWORK).stdout == network
    unknown = command("service", "stop", "nova")
    assert (unknown.returncode, "it has keystone" in unknown.stderr) == (2, True)

    os.kill(pid_of(own, "keystone.wsgi"), signal.SIGKILL)
    CLOCK.wait_for("the death to be noticed", own.deaths, 30)
    status = command("status")
    assert status.returncode == 1
    assert "keystone was killed by signal 9. Its log ends:" in status.stdout
    assert (own.directory / "log/keystone.log").read_text().splitlines()[-1][:100] in status.stdout

    processes = processes_of(own)
    assert command("down").returncode == 0
    assert not any((process / "exe").exists() for process in processes)
    assert command("down").returncode == 0
    assert "not running" in command("exec", "--", "true").stderr


@pytest.mark.slow
def test_two_labs_have_the_same_addresses_and_each_answers_for_itself(lab):
    with booted("--no-ironic") as second:
        first_network, second_network = (
            each.run(*SHOW_NETWORK, check=True).stdout for each in (lab, second)
        )
    assert first_network != second_network
    assert lab.run(*SHOW_NETWORK).stdout == first_network
    assert lab.deaths() == []


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL])
def test_a_lab_ends_with_the_command_that_was_starting_it(own, signum):
    command = [MAC_UPDATE, "lab", "up", "--name", own.name, "--no-ironic"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as up:
        assert any("mariadb-core is ready" in line for line in up.stderr)
        processes = processes_of(own)
        up.send_signal(signum)
        assert "Traceback" not in up.communicate(timeout=60)[1]
    assert up.returncode == {signal.SIGINT: 3, signal.SIGKILL: -9}[signum]
    await_end(processes)


@pytest.mark.parametrize("written", ["init.pid", "tmp", "mariadb-core", "log/mariadb-core.log"])
def test_a_lab_that_loses_its_command_while_it_writes_leaves_no_folder(own, written):
    command = [MAC_UPDATE, "lab", "up", "--name", own.name, "--no-ironic"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as up:
        try:
            pid = CLOCK.wait_for("process 1", lambda: own.pid, 600, 0.001)
            CLOCK.wait_for(written, (own.directory / written).exists, 60, 0.001)
        finally:
            up.kill()
    await_end([Path(f"/proc/{pid}")])
    assert not own.directory.exists()


def test_killing_process_1_ends_the_lab(own):
    assert mac_update("lab", "up", "--name", own.name, "--no-ironic").returncode == 0
    processes = processes_of(own)
    os.kill(own.pid, signal.SIGKILL)
    await_end(processes)
    status = mac_update("lab", "status", "--name", own.name)
    assert (status.returncode, "not running" in status.stdout) == (1, True)
    assert mac_update("lab", "down", "--name", own.name).returncode == 0


def test_a_service_that_cannot_start_is_named_with_its_log(own):
    setting = "neutron:DEFAULT.core_plugin=no-such-plugin"
    up = mac_update("lab", "up", "--name", own.name, "--no-ironic", "--set", setting)
    assert up.returncode == 1
    assert "neutron exited with status 1. Its log ends:" in up.stderr
    assert "no-such-plugin" in up.stderr
    assert "no-such-plugin" in Path(up.stderr.split()[-1], "neutron.log").read_text()


def test_a_missing_privilege_is_named(own):
    command = ["setpriv", "--bounding-set=-sys_admin", MAC_UPDATE, "lab", "up", "--name", own.name]
    up = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert up.returncode == 2
    assert "lacks CAP_SYS_ADMIN" in up.stderr


@pytest.mark.slow
def test_a_damaged_snapshot_is_rebuilt(lab, tmp_path, monkeypatch, capsys):
    """`lab` has filled the cache. The damage is done to a copy, as other labs may be starting."""
    copy = tmp_path / "a folder" / "mac-update"
    copy.mkdir(parents=True)
    (copy / "venvs").symlink_to(cache.cache_root() / "venvs")
    for snapshot in cache.cache_root().glob("snapshots/core-*/"):
        shutil.copytree(snapshot, copy / "snapshots" / snapshot.name)
    for tables in copy.glob("snapshots/*/data/ibdata1"):
        os.truncate(tables, 4096)
    monkeypatch.setenv("XDG_CACHE_HOME", str(copy.parent))
    for rebuilt in (True, False):
        with booted("--no-ironic") as fresh:
            assert fresh.deaths() == []
        assert ("making the databases" in capsys.readouterr().out) == rebuilt
