"""Profiles require exactly the tests that Tempest finds."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest
from support.results import command

from hil.errors import HilError
from mac_update_tempest.certify import profiles, suite

LIST_TESTS = """
import unittest, testtools
from mac_update_tempest.plugin import MacUpdatePlugin
folder, top = MacUpdatePlugin().load_tests()
for test in testtools.iterate_tests(unittest.TestLoader().discover(folder, top_level_dir=top)):
    print(test.id())
"""


@pytest.fixture(scope="module")
def discovered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovery")
    return subprocess.check_output(
        [sys.executable, "-c", LIST_TESTS], cwd=folder, text=True
    ).split()


def test_the_suite_is_what_tempest_discovers(discovered):
    read = {replace(case, summary="") for case in suite.installed()}
    assert read
    assert read == set(map(suite.Case.from_test_id, discovered))


def test_a_module_that_does_not_import_cannot_shorten_the_suite(tmp_path):
    folder = tmp_path / "plugin/tests"
    folder.mkdir(parents=True)
    for name in ("__init__.py", "../__init__.py"):
        (folder / name).touch()
    (folder / "test_broken.py").write_text("import no_such_package")
    with pytest.raises(HilError, match=r"test_broken .* 'no_such_package'"):
        suite.installed(folder)


def test_every_test_proves_something_and_is_in_a_profile():
    covered = {part for profile in profiles.built_in().values() for part in profile.parts}
    assert [
        one.name for one in suite.installed() if not one.proves or one.part not in covered
    ] == []


def test_the_include_list_of_api_selects_neutrons_api_tests(discovered, capsys):
    assert command("profile", "api") == 0
    patterns = [line.partition("#")[0].strip() for line in capsys.readouterr().out.splitlines()]
    selected = list(filter(re.compile("|".join(filter(None, patterns))).search, discovered))
    assert selected == [name for name in discovered if re.search(r"tests\.api\.(?!ironic\.)", name)]


def test_the_whole_ids_of_api_are_those_that_tempest_lists(discovered, capsys):
    assert command("profile", "api", "--ids") == 0
    listed = [name for name in discovered if re.search(r"tests\.api\.(?!ironic\.)", name)]
    assert capsys.readouterr().out.splitlines() == listed
    assert command("profile", "--ids") == 2


def test_the_profiles_are_listed(capsys):
    assert command("profile") == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert names == ["api", "backend", "baremetal", "hardware", "ironic", "strict", "vm"]


@pytest.mark.parametrize("name", ["apy", "api+", "api+needs-nothing", "../requirements", ""])
def test_an_unknown_profile_lists_the_choices(name, capsys):
    assert command("profile", name) == 2
    assert "choose from" in capsys.readouterr().err
