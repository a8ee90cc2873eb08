"""One report covers this command's servers, an earlier command's and those still to come."""

import argparse
import json

import pytest
from support.results import command, swap

from hil.catalog import Tolerance
from mac_update_tempest.cli.swap_reports import Reports


@pytest.fixture
def reports(tmp_path):
    return Reports(argparse.Namespace(out=None, state_dir=tmp_path, json=True))


def test_it_has_earlier_and_queued_servers(tmp_path, reports, capsys):
    reports.add_earlier(swap(node="n0", run_id="monday"), Tolerance("2025.1"))
    reports.add(swap(node="n1", run_id="tuesday"), Tolerance("2026.1"), b"", b"")
    reports.add_unstarted("n2", "the technician was not ready")
    assert reports.finish(["n0", "n1", "n2"]) == 3
    record = json.loads(capsys.readouterr().out)
    assert [one["node"] for one in record["swaps"]] == ["n0", "n1"]
    assert record["earlier"] == ["monday"]
    assert record["unstarted"] == {"n2": "the technician was not ready"}
    assert record["cloud"]["release"] == "2026.1"
    [whole] = set((tmp_path / "reports").iterdir()) - {tmp_path / "reports/tuesday"}
    assert command("verify", whole) == 0


def test_servers_that_were_all_done_earlier_pass(reports):
    reports.add_earlier(swap(), Tolerance())
    assert reports.finish(["node-0"]) == 0


def test_servers_that_are_all_queued_are_incomplete(reports):
    reports.add_unstarted("n0", "the technician was not ready")
    assert reports.finish(["n0"]) == 3
