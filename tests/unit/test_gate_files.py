"""The files that a gate copies stay true to the options and commands that exist."""

import configparser
import re
import shlex
import string
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import jobs

from mac_update_tempest import config
from mac_update_tempest.certify import profiles, suite
from mac_update_tempest.cli.main import _parser

ROOT = Path(__file__).parents[2]
GENERATE = ["oslo-config-generator", "--namespace", "mac_update_tempest"]
each_job = pytest.mark.parametrize("job", jobs.TEMPEST_JOBS.values(), ids=list(jobs.TEMPEST_JOBS))


def test_the_sample_configuration_is_current():
    argv = [Path(sys.executable).with_name(GENERATE[0]), *GENERATE[1:]]
    generated = subprocess.run(argv, capture_output=True, text=True, check=True, timeout=60).stdout
    sample = (ROOT / "etc/tempest.conf.sample").read_text()
    # Releases of oslo.config wrap and pad the text differently.
    words = [text.replace("#", " ").split() for text in (sample, generated)]
    assert words[0] == words[1], f"run: {shlex.join(GENERATE)} > etc/tempest.conf.sample"


@each_job
def test_a_job_sets_only_options_that_exist(job):
    known = {(group.name, one.name): one for group, opts in config.list_opts() for one in opts}
    settings = jobs.tempest_settings(job)
    for group, values in settings.items():
        for name, value in values.items():
            parsed = known[group, name].type(str(value))
            assert parsed == value or isinstance(parsed, dict)
    assert jobs.series(job) == settings["mac_update"].get("release", "master")


@each_job
def test_a_job_certifies_a_profile_whose_tests_it_runs(job):
    assert job["run"] == "playbooks/run.yaml"
    profile = profiles.load(job["vars"]["mac_update_profile"], suite.installed())
    for case in filter(profile.covers, suite.installed()):
        assert re.search(job["vars"]["tempest_test_regex"], suite.PACKAGE + case.name)


def test_the_ironic_job_cannot_pass_without_a_bound_port():
    job = jobs.JOBS["mac-update-tempest-ironic"]
    profile = profiles.load(job["vars"]["mac_update_profile"], suite.installed())
    (bound,) = (case for case in suite.installed() if case.name.endswith(".test_bound_vif"))
    assert profile.requires(bound)


@each_job
def test_a_job_brings_the_plugin_checks_its_branch_and_names_neutrons_commit(job):
    required = {name.rpartition("/")[2] for name in job["required-projects"]}
    assert "mac-update-tempest" in required
    assert "mac-update-tempest[report]" in job["vars"]["tempest_plugins"]
    assert job["pre-run"] == "playbooks/check-branch.yaml"
    assert "neutron:" in jobs.tempest_settings(job)["mac_update"]["versions"]


@each_job
@pytest.mark.parametrize(
    ("path", "starts_it"),
    [
        ("setup.cfg", True),
        ("roles/mac-update-certify/tasks/main.yaml", True),
        ("mac_update_tempest/tests/api/rule.py", True),
        ("neutron/plugins/ml2/plugin.py", True),
        ("ironic/common/neutron.py", True),
        ("docs/gate.md", False),
        ("README.md", False),
        ("neutron/tests/unit/test_policy.py", False),
    ],
)
def test_only_a_change_that_can_affect_a_job_starts_it(job, path, starts_it):
    assert any(re.match(pattern, path) for pattern in job["irrelevant-files"]) != starts_it


def test_the_linters_job_runs_the_linters_of_ci():
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(ROOT / "tox.ini")
    in_ci = re.findall(r"(?m)^ +step (.*)", (ROOT / "tools/test").read_text())
    assert tox["testenv:linters"]["commands"].strip().splitlines() == in_ci


def test_the_pipeline_checks_and_plans_the_swap_that_it_makes():
    text = (ROOT / "etc/hardware-pipeline.yaml").read_text()
    variables = yaml.safe_load(text)["variables"]
    parsed = {}
    for line in re.findall(r"- mac-update (.*)", text):
        argv = shlex.split(string.Template(line).substitute(variables))
        parsed[argv[0]] = _parser(argv[0]).parse_args(argv)
    for command in ("doctor", "plan", "swap"):
        assert (str(parsed[command].scenario), parsed[command].nodes) == ("round-trip", ["r1-u14"])
