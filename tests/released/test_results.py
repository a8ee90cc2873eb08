"""A release's result stream is judged today as it was then, and its bundle still opens."""

import json
import tarfile
from pathlib import Path

import pytest
from support import readings

from mac_update_tempest import evidence
from mac_update_tempest.cli.main import main
from mac_update_tempest.report import bundle, model

ARCHIVES = sorted(Path(__file__).parent.glob("*/results.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.parent.name, autouse=True)
def unpacked(request, tmp_path, monkeypatch):
    """`results.subunit`, and `bundle`, which that release's `certify` made of it."""
    with tarfile.open(request.param) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    monkeypatch.chdir(tmp_path)


def facts(folder):
    """What a record says of the tests that ran. Wording, and the profile's others, may change."""
    stored = json.loads(Path(folder, "record.json").read_text())
    kept = "status", "start", "seconds", "evidence"
    return {
        "cloud": stored["cloud"],
        "swaps": stored["swaps"],
        "deviations": {one["id"]: one["seen"] for one in stored["deviations"]},
        "results": {
            result["id"]: [
                result["status"],
                [{key: attempt[key] for key in kept} for attempt in result["attempts"]],
            ]
            for result in stored["results"]
            if result["attempts"]
        },
    }


def assert_judged_as_it_was():
    # The stream has only a few of the profile's tests.
    assert main(["certify", "results.subunit", "--profile=baremetal", "--out=today"]) == 3
    then = facts("bundle")
    assert {status for status, _ in then["results"].values()} == {"pass", "deviation", "not shown"}
    for swap in then["swaps"]:
        del swap["version"]
    assert then["swaps"]
    assert not readings.lost(then, facts("today"))


def assert_bundle_opens():
    assert main(["verify", "bundle"]) == 0
    assert main(["diff", "bundle", "bundle"]) == 0
    assert main(["history", "bundle", "--out=history.html"]) == 0


def test_the_stream_is_judged_as_it_was(capsys):
    assert_judged_as_it_was()
    capsys.readouterr()
    main(["diff", "bundle", "today", "--json"])
    changes = [one for one in json.loads(capsys.readouterr().out) if one["kind"] == "test"]
    assert all(change["old"] == "absent" for change in changes)


def test_the_bundle_opens_and_an_edit_of_it_shows(capsys):
    assert_bundle_opens()
    assert "ironic-bound-port" in Path("history.html").read_text()
    with Path("bundle/record.json").open("a") as stored:
        stored.write(" ")
    assert main(["verify", "bundle"]) == 1
    assert "record.json was edited" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "guard"),
    [
        (evidence, assert_judged_as_it_was),
        (bundle, assert_bundle_opens),
        (model, assert_bundle_opens),
    ],
    ids=["evidence", "manifest", "record"],
)
def test_the_guard_fails_when_a_version_is_no_longer_read(monkeypatch, module, guard):
    monkeypatch.setattr(module, "FORMAT_VERSION", 99)
    with pytest.raises(AssertionError):
        guard()
