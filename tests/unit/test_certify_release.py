"""`certify --release` judges a stored run again, and excuses nothing else."""

import json

import pytest
from support.results import API, CLOUD, ODD_INPUT, certify, deviated, failed, objected, passed

OLD = {**CLOUD, "release": "2025.1"}


def run_with(ending, cloud=OLD):
    return passed(*(test for test in API if test != ODD_INPUT), cloud=cloud) + ending


@pytest.mark.parametrize(("release", "status"), [("2026.2", 0), ("2099.1", 0), ("2025.2", 1)])
def test_a_run_that_was_given_the_wrong_release(tmp_path, release, status):
    content = run_with(objected(ODD_INPUT, "odd-input", cloud=OLD))
    assert certify(tmp_path, content) == 1
    assert certify(tmp_path, content, options=["--release", release]) == status
    cloud = json.loads((tmp_path / "bundle/record.json").read_text())["cloud"]
    assert cloud["release"] == release
    assert cloud["release_source"] == "set by certify --release, in place of the run's 2025.1"


def test_naming_the_release_narrows_what_the_apis_left_open(tmp_path, capsys):
    vague = {**CLOUD, "release": "2025.1 to 2026.2"}
    content = run_with(deviated(ODD_INPUT, "odd-input", cloud=vague), vague)
    assert certify(tmp_path, content) == 3
    assert "odd-input is tolerated only on 2026.2" in capsys.readouterr().out
    assert certify(tmp_path, content, options=["--release", "2025.1"]) == 1
    assert certify(tmp_path, content, options=["--release", "2026.2"]) == 0


def test_a_vague_release_passes_with_a_deviation_of_all_that_it_may_be(tmp_path, capsys):
    vague = {**CLOUD, "release": "2025.1 to 2026.2"}
    assert (
        certify(tmp_path, run_with(deviated(ODD_INPUT, "fixed-ips-500", cloud=vague), vague)) == 0
    )
    assert "narrow the release only to 2025.1 to 2026.2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("release", "status"),
    [("2024.2", 0), ("2024.1 or 2024.2", 3), ("2025.1", 1), ("2025.2", 1), ("2025.1 to 2026.2", 1)],
)
def test_a_deviation_is_not_tolerated_where_a_point_release_fixed_it(tmp_path, release, status):
    cloud = {**CLOUD, "release": release}
    content = run_with(deviated(ODD_INPUT, "foreign-manager", cloud=cloud), cloud)
    assert certify(tmp_path, content) == status
    assert ("is fixed in Neutron" in (tmp_path / "bundle/record.json").read_text()) is (status == 1)


@pytest.mark.parametrize(
    "ending",
    [
        failed(ODD_INPUT, cloud=OLD),
        failed(ODD_INPUT, cloud=OLD, deviations=["odd-input"]),
        objected(ODD_INPUT, "odd-input", cloud=OLD, files={"traceback-1": "The port is stuck."}),
        objected(ODD_INPUT, "odd-input", cloud={**OLD, "strict": True}),
    ],
    ids=["plain failure", "another failure after it", "failed clean-up", "strict run"],
)
def test_no_other_failure_is_excused(tmp_path, ending):
    assert certify(tmp_path, run_with(ending), options=["--release", "2026.2"]) == 1


def test_a_release_is_a_year_and_a_number(tmp_path, capsys):
    assert certify(tmp_path, passed(*API), options=["--release", "epoxy"]) == 2
    assert "'epoxy' is no OpenStack release" in capsys.readouterr().err
