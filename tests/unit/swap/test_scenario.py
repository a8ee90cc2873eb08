from dataclasses import replace

import pytest

from hil.errors import InputError
from hil.swap import scenario


def test_the_default_file_shows_the_real_defaults():
    shown = replace(scenario.load(scenario.DEFAULT), description="", skip_checks=(), accept=())
    assert shown == scenario.Scenario()


@pytest.mark.parametrize("name", scenario.built_in())
def test_each_built_in_scenario_says_what_it_is_for(name):
    assert scenario.load(name).description


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("version: 1\r\ncut_power: Yes\r\ntimeouts:\r\n  boot: '60'\r\n", "utf-8-sig")
    loaded = scenario.load(str(path))
    assert (loaded.name, loaded.cut_power, loaded.timeouts.boot) == ("mine", True, 60)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cut_power: true", "version is missing"),
        ("version: 1\ncut_powr: true", ":2: .*did you mean cut_power"),
        ("version: 1\nskip_checks: [ping]", ":2: .*must be one of"),
        ("version: 1\ntimeouts: {boot: 0}", "must be more than 0"),
        ("version: 1\ncommands: {a: rm -rf}", "must be a list"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        scenario.load(str(tmp_path / "mine.yaml"))


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="round-trip"):
        scenario.load("roundtrip")
