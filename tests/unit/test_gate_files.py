"""The files that a gate copies stay true to the options and commands that exist."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from mac_update_tempest import config
from mac_update_tempest.certify import profiles, suite
from mac_update_tempest.cli.main import _parser

ROOT = Path(__file__).parents[2]
GENERATE = ["oslo-config-generator", "--namespace", "mac_update_tempest"]
JOBS = [
    item["job"]
    for path in sorted(ROOT.glob("zuul.d/*jobs.yaml"))
    for item in yaml.safe_load(path.read_text())
]


def test_the_sample_configuration_is_current():
    argv = [Path(sys.executable).with_name(GENERATE[0]), *GENERATE[1:]]
    generated = subprocess.run(argv, capture_output=True, text=True, check=True, timeout=60).stdout
    sample = (ROOT / "etc/tempest.conf.sample").read_text()
    # Releases of oslo.config wrap and pad the text differently.
    words = [text.replace("#", " ").split() for text in (sample, generated)]
    assert words[0] == words[1], f"run: {shlex.join(GENERATE)} > etc/tempest.conf.sample"


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job["name"])
def test_a_job_sets_only_options_that_exist(job):
    known = {(group.name, one.name): one for group, opts in config.list_opts() for one in opts}
    settings = job["vars"]["devstack_local_conf"]["test-config"]["$TEMPEST_CONFIG"]
    for group, values in settings.items():
        for name, value in values.items():
            parsed = known[group, name].type(str(value))
            assert parsed == value or isinstance(parsed, dict)
    if branch := job.get("override-checkout"):
        assert branch.partition("/")[2] == settings["mac_update"]["release"]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job["name"])
def test_a_job_certifies_a_profile_whose_tests_it_runs(job):
    job = next((parent for parent in JOBS if parent["name"] == job["parent"]), job)
    (play,) = yaml.safe_load((ROOT / job["post-run"]).read_text())
    assert play["roles"] == ["mac-update-certify"]
    profile = profiles.load(job["vars"]["mac_update_profile"], suite.installed())
    for case in filter(profile.covers, suite.installed()):
        assert re.search(job["vars"]["tempest_test_regex"], suite.PACKAGE + case.name)


def test_the_ironic_job_cannot_pass_without_a_bound_port():
    job = next(job for job in JOBS if job["name"].endswith("ironic"))
    profile = profiles.load(job["vars"]["mac_update_profile"], suite.installed())
    (bound,) = (case for case in suite.installed() if case.name.endswith(".test_bound_vif"))
    assert profile.requires(bound)


def test_the_pipeline_uses_only_commands_and_flags_that_exist():
    pipeline = (ROOT / "etc/hardware-pipeline.yaml").read_text()
    commands = [shlex.split(line) for line in re.findall(r"- mac-update (.*)", pipeline)]
    assert commands
    for argv in commands:
        assert callable(_parser(argv[0]).parse_args(argv).run)
