"""A fault is caught only if it fired, and a test failed that ends well without it."""

from types import SimpleNamespace

import pytest

from hil.lab import faults
from hil.lab.faults import score
from hil.lab.faults.bugs import kit

FAULT = faults.find("addresses-wiped")


@pytest.mark.parametrize(
    ("without", "with_fault", "record", "verdict"),
    [
        ("success", "fail", kit.FIRED, score.CAUGHT),
        ("skip", "fail", kit.FIRED, score.CAUGHT),
        ("success", "success", kit.FIRED, score.MISSED),
        ("success", "skip", kit.FIRED, score.MISSED),
        ("fail", "fail", kit.FIRED, score.UNSOUND),
        ("success", "fail", None, score.NOT_FIRED),
        ("success", "fail", kit.CRASHED, score.CRASHED),
    ],
)
def test_the_verdict(without, with_fault, record, verdict, tmp_path, monkeypatch):
    folder = tmp_path / "faults"
    folder.mkdir()

    def run(lab, arguments, spans=None):
        if not (folder / kit.SELECTED).read_text():
            return {"test": without}
        if record:
            (folder / record).write_text(FAULT.name)
        return {"test": with_fault}

    monkeypatch.setattr(score, "run_subunit", run)
    scorer = score.Scorer(SimpleNamespace(directory=tmp_path), ["test"])

    assert scorer.score(FAULT, ["test"]).verdict == verdict
    assert (folder / kit.SELECTED).read_text() == ""


def test_a_test_that_failfast_left_out_has_no_status(tmp_path):
    (tmp_path / "two.py").write_text(
        "import unittest\n"
        "class T(unittest.TestCase):\n"
        "    def test_a(self): self.fail()\n"
        "    def test_b(self): pass\n"
    )
    lab = SimpleNamespace(command=list, environment=lambda: {"PYTHONPATH": str(tmp_path)})

    assert score.run_subunit(lab, ["--failfast", "two"]) == {"two.T.test_a": "fail"}
    assert list(score.run_subunit(lab, ["--list", "two"])) == ["two.T.test_a", "two.T.test_b"]
