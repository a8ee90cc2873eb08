"""The ways into a running lab."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import openstack
import yaml
from support.lab import mac_update


def test_tempest_finds_a_cloud(lab):
    run = lab.tempest(r"tempest.api.network.test_ports.PortsTestJSON.test_show_port\b")
    assert list(run.statuses.values()) == ["success"]


def test_clouds_yaml_reaches_neutron_and_ironic(inside):
    cloud = openstack.connect()
    assert cloud.network.find_network("provider", False).provider_physical_network == "physnet1"
    assert cloud.baremetal.get("/nodes").ok


def test_a_test_can_leave_the_lab_while_its_thread_lives(lab):
    ours, done = Path("/proc/thread-self/ns/mnt").readlink(), threading.Event()
    try:
        with lab.entered():
            threading.Thread(target=done.wait, args=(60,)).start()
        assert Path("/proc/thread-self/ns/mnt").readlink() == ours
    finally:
        done.set()


def test_exec_keeps_the_folder_the_input_and_the_exit_status(lab, tmp_path):
    script = 'pwd; cat; echo "$1 $OS_PASSWORD"; exit 7'
    done = mac_update(
        *("lab", "exec", "--name", lab.name, "--", "sh", "-c", script, "-", "--name; $HOME"),
        cwd=tmp_path,
        input="typed\n",
        # No virtual environment is active, and another cloud's password is set.
        env={**os.environ, "PATH": "/usr/bin:/bin", "OS_PASSWORD": "elsewhere"},
    )
    assert (done.returncode, done.stdout) == (7, f"{tmp_path}\ntyped\n--name; $HOME \n")
    missing = lab.run("no-such-program")
    assert (missing.returncode, "no-such-program" in missing.stderr) == (127, True)


def test_a_command_inside_can_clean_up_after_a_signal(lab):
    script = "trap 'echo tidied; exit 3' INT; echo waiting; for _ in $(seq 600); do sleep 0.1; done"
    with lab.popen("sh", "-c", script, stdout=subprocess.PIPE, text=True) as command:
        assert command.stdout.readline() == "waiting\n"
        command.send_signal(signal.SIGINT)
        assert command.communicate(timeout=30)[0] == "tidied\n"
    assert command.returncode == 3


def test_a_command_inside_does_not_outlive_exec(lab):
    with lab.popen("sh", "-c", "echo waiting; exec sleep 600", stdout=subprocess.PIPE) as command:
        command.stdout.readline()
        command.kill()
        # The pipe closes only when the last process that holds it has gone.
        assert command.communicate(timeout=30)[0] == b""


def test_no_log_or_command_line_shows_a_password(lab):
    lab.tempest(r"tempest.api.network.test_ports.PortsTestJSON.test_list_ports\b")
    secret_file = lab.directory / "etc/clouds.yaml"
    assert secret_file.stat().st_mode & 0o077 == 0
    clouds = yaml.safe_load(secret_file.read_text())["clouds"]
    passwords = {cloud["auth"]["password"].encode() for cloud in clouds.values()}
    files = [lab.directory / "etc/tempest.conf", *lab.directory.glob("log/*.log")]
    texts = {path.name: path.read_bytes() for path in files}
    texts["command lines"] = lab.run("sh", "-c", "cat /proc/[0-9]*/cmdline", text=False).stdout
    assert b"auth/tokens" in texts["tempest.log"]
    assert [name for name, text in texts.items() if any(word in text for word in passwords)] == []
