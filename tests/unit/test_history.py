"""`mac-update history` lays bundles side by side, and claims nothing that a run did not test."""

import json

import pytest
from support.results import API, CLOUD, KEEPS_IP, ODD_INPUT, certify, command, deviated, passed


@pytest.fixture
def bundles(tmp_path, capsys):
    old, middle = ({**CLOUD, "release": name} for name in ("2025.1", "2025.2"))
    others = [test for test in API if test != ODD_INPUT]
    certify(tmp_path, passed(*API), out="new")
    certify(tmp_path, passed(KEEPS_IP, cloud=middle), out="partial")
    spelt = deviated(ODD_INPUT, "spelling-kept", cloud=old)
    certify(tmp_path, passed(*others, cloud=old) + spelt, out="old")
    capsys.readouterr()
    return [tmp_path / name for name in ("new", "partial", "old")]


def test_columns_run_from_the_oldest_release(bundles, tmp_path, capsys):
    assert command("history", *bundles, "--out", tmp_path / "page.html", "--json") == 0
    history = json.loads(capsys.readouterr().out)
    assert [(one["release"], one["verdict"]) for one in history["columns"]] == [
        ("2025.1", "pass"),
        ("2025.2", "incomplete"),
        ("2026.2", "pass"),
    ]
    cells = {row["id"]: row["cells"] for row in history["requirements"] + history["deviations"]}
    assert cells == {
        "update": ["pass", "incomplete", "pass"],
        "valid-unique": ["deviation", "incomplete", "pass"],
        "spelling-kept": ["seen", "not tested", "not seen"],
    }


def test_only_an_earlier_history_is_replaced(bundles, tmp_path, capsys):
    page, notes = tmp_path / "page.html", tmp_path / "notes.txt"
    notes.write_text("mine")
    assert [command("history", *bundles, "--out", page) for _ in range(2)] == [0, 0]
    assert "spelling-kept: seen | not tested | not seen" in capsys.readouterr().out
    for taken in (notes, tmp_path, bundles[0] / "history.html", tmp_path / "absent/page.html"):
        assert command("history", *bundles, "--out", taken) == 2
    assert notes.read_text() == "mine"
    assert command("verify", bundles[0]) == 0


def test_an_edited_bundle_is_refused(bundles, tmp_path, capsys):
    (bundles[1] / "record.json").write_text("{}")
    assert command("history", *bundles, "--out", tmp_path / "page.html") == 2
    assert "cannot be drawn: record.json was edited" in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()
