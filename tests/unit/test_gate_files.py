"""The files that a gate copies stay true to the options and commands that exist."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from mac_update_tempest import config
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
            assert known[group, name].type(str(value)) == value
    if branch := job.get("override-checkout"):
        assert branch == f"stable/{settings['mac_update']['release']}"


def test_the_pipeline_uses_only_commands_and_flags_that_exist():
    pipeline = (ROOT / "etc/hardware-pipeline.yaml").read_text()
    commands = [shlex.split(line) for line in re.findall(r"- mac-update (.*)", pipeline)]
    assert commands
    for argv in commands:
        assert callable(_parser(argv[0]).parse_args(argv).run)
