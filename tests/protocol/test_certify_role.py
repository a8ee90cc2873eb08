"""The gate's playbooks and role, run by ansible-playbook on a real stestr repository."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.results import command, failed, passed, skipped

from mac_update_tempest.certify import suite

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
# Stands for the module that only Zuul's Ansible has, and keeps what it is given.
ZUUL_RETURN = """
import json, pathlib
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        pathlib.Path(__file__).with_name("returned.json").write_text(json.dumps(self._task.args))
        return {}
"""


def api():
    return [case for case in suite.installed() if case.part == "neutron"]


@pytest.fixture
def play(tmp_path):
    """Returns whether the play passed, and what it printed."""
    tempest, plugins = tmp_path / "it's a base/tempest", tmp_path / "plugins"
    for folder in (tempest, plugins, tmp_path / "tmp"):
        folder.mkdir(parents=True)
    (plugins / "zuul_return.py").write_text(ZUUL_RETURN)
    (tmp_path / "hosts").write_text("tempest ansible_connection=local ansible_become=false")

    def run(stream=None, playbook="certify", checkout="stable/2026.2", **variables):
        if stream:
            subprocess.run([BIN / "stestr", "init"], cwd=tempest, check=True, timeout=60)
            load = [BIN / "stestr", "load"]
            subprocess.run(load, input=stream, cwd=tempest, capture_output=True, timeout=60)
        variables |= {
            "ansible_python_interpreter": sys.executable,
            "devstack_base_dir": str(tempest.parent),
            "mac_update_venv": str(BIN.parent),
            "zuul": {
                "executor": {"log_root": str(tmp_path / "logs")},
                "override_checkout": "stable/2026.2",
                "projects": {
                    "opendev.org/openstack/neutron": {"checkout": checkout},
                    "opendev.org/openstack/tempest": {"checkout": "master"},
                },
            },
        }
        settings = {
            "ANSIBLE_ROLES_PATH": ROOT / "roles",
            "ANSIBLE_ACTION_PLUGINS": plugins,
            "ANSIBLE_HOME": tmp_path / "ansible",
            "ANSIBLE_REMOTE_TMP": tmp_path / "ansible",
            "ANSIBLE_GATHERING": "explicit",
            "ANSIBLE_PIPELINING": "true",
            "LC_ALL": "C.UTF-8",
            "TMPDIR": tmp_path / "tmp",
        }
        argv = [BIN / "ansible-playbook", "-i", tmp_path / "hosts", "-e", json.dumps(variables)]
        done = subprocess.run(
            [*argv, ROOT / f"playbooks/{playbook}.yaml"],
            env={**os.environ, **settings},
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not list((tmp_path / "tmp").glob("mac-update-*"))
        return done.returncode == 0, done.stdout + done.stderr

    return run


def test_a_stream_of_skips_fails_the_play_and_its_report_is_published(play, tmp_path):
    green, printed = play(b"".join(map(skipped, api())))
    assert not green
    assert "The verdict is INCOMPLETE." in printed
    returned = json.loads((tmp_path / "plugins/returned.json").read_text())
    (artifact,) = returned["data"]["zuul"]["artifacts"]
    assert "<h1>INCOMPLETE</h1>" in (tmp_path / "logs" / artifact["url"]).read_text()
    assert command("verify", tmp_path / "logs/mac-update") == 0


def test_a_full_run_passes_the_play(play, tmp_path):
    green, printed = play(passed(*api()))
    assert green, printed
    assert "PASS  The cloud meets the profile." in printed
    assert "Report: mac-update/report.html" in printed


@pytest.mark.slow
def test_a_failed_test_fails_the_play(play):
    green, printed = play(passed(*api()[1:]) + failed(api()[0], "{{ 7 * 7 }} ports"))
    assert not green
    assert "is FAIL." in printed
    assert "{{ 7 * 7 }} ports" in printed


@pytest.mark.slow
def test_a_missing_file_fails_the_play_with_its_cause(play, tmp_path):
    green, printed = play(passed(*api()), mac_update_results=[str(tmp_path / "absent")])
    assert not green
    assert "There is no verdict: mac-update: cannot read the results" in printed


@pytest.mark.slow
def test_a_folder_without_a_run_fails_the_play_with_its_cause(play):
    green, printed = play()
    assert not green
    assert "tempest gave no run" in printed


@pytest.mark.slow
@pytest.mark.parametrize("ran", [True, False])
def test_after_a_failed_run_the_play_passes_and_publishes_what_there_is(play, tmp_path, ran):
    green, printed = play(failed(api()[0], "no") if ran else None, zuul_success="False")
    assert green, printed
    assert (tmp_path / "logs/mac-update/report.html").exists() == ran


def test_a_job_that_fell_back_to_master_fails_for_good(play, tmp_path):
    green, printed = play(playbook="check-branch", checkout="master")
    assert not green
    assert (
        "names stable/2026.2, but Zuul checked out master of opendev.org/openstack/neutron."
        in printed
    )
    returned = json.loads((tmp_path / "plugins/returned.json").read_text())
    assert returned["data"] == {"zuul": {"retry": False}}


def test_a_job_on_its_branch_goes_on_although_tempest_has_none(play):
    green, printed = play(playbook="check-branch")
    assert green, printed
