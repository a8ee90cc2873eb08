"""Every slow test, in whichever file it is written, is run by a periodic job."""

import argparse
import configparser
import shlex
from pathlib import Path

import pytest
import yaml
from support import jobs

FILES = sorted(path.relative_to(jobs.ROOT) for path in jobs.ROOT.glob("tests/**/test_*.py"))


def periodic_environments():
    [stanza] = yaml.safe_load((jobs.ROOT / "zuul.d/project.yaml").read_text())
    names = stanza["project"]["periodic-weekly"]["jobs"]
    return [each for name in names for each in jobs.JOBS[name]["vars"]["tox_envlist"].split(",")]


def selection(environment):
    """The arguments of its pytest. One that might narrow the run in another way is an error."""
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(jobs.ROOT / "tox.ini")
    command = tox[f"testenv:{environment}"]["commands"].replace("\\\n", " ")
    program, *arguments = shlex.split(command.replace("{posargs}", ""))
    assert program == "pytest"
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--ignore", action="append", default=[], type=Path)
    parser.add_argument("-m", dest="marks", required=True)
    parser.add_argument("-s", action="store_true")
    return parser.parse_args(arguments)


def runs(chosen, file, marks):
    if any(map(file.is_relative_to, chosen.ignore)):
        return False
    # pytest's expressions of marks are Python's too.
    return any(map(file.is_relative_to, chosen.paths)) and eval(chosen.marks, {}, marks)


@pytest.mark.parametrize("debian", [False, True])
def test_a_periodic_job_runs_the_slow_tests_of_every_file(debian):
    selections = [selection(name) for name in periodic_environments()]
    marks = {"slow": True, "debian": debian}
    assert Path("tests/lab/test_demo.py") in FILES
    assert [file for file in FILES if not any(runs(one, file, marks) for one in selections)] == []


@pytest.mark.parametrize("environment", periodic_environments())
def test_a_periodic_environment_names_only_paths_that_exist(environment):
    chosen = selection(environment)
    assert [path for path in chosen.paths + chosen.ignore if not (jobs.ROOT / path).exists()] == []
