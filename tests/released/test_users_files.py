"""The files that users wrote for a release mean today what they meant to it."""

import json
import socket
from pathlib import Path

import pytest
from support import readings

from hil import inventory
from hil.errors import InputError
from hil.inventory import reader
from mac_update_tempest.cleanup import ledger

HERE = Path(__file__).parent
THEN = {
    path.parent / name: reading
    for path in HERE.glob("*/readings.json")
    for name, reading in json.loads(path.read_text()).items()
}
TEST_RUNS = sorted(HERE.glob("*/test-runs/*"))
INVENTORY = HERE / "0.1.0/inventory.yaml"


def assert_reads_as_it_did(path):
    assert not readings.lost(THEN[path], readings.reading(path))


@pytest.mark.parametrize("path", THEN, ids=lambda path: str(path.relative_to(HERE)))
def test_a_file_reads_as_it_did(path):
    assert_reads_as_it_did(path)


@pytest.mark.parametrize("path", TEST_RUNS, ids=lambda path: path.parts[-3])
def test_cleanup_reads_a_test_runs_list(path, monkeypatch):
    head, *accounts = map(json.loads, path.read_text().splitlines())
    monkeypatch.setattr(socket, "gethostname", lambda: head["host"])
    entry = ledger.read_all(path.parents[1])[path.name]
    assert not entry.running
    assert entry.users == {account["user"] for account in accounts} != set()
    assert entry.projects == {account["project"] for account in accounts} - {None}


def test_the_guard_fails_when_a_version_is_no_longer_read(monkeypatch):
    monkeypatch.setitem(inventory.schema()["properties"], "version", {"const": 2})
    with pytest.raises(InputError, match="version"):
        assert_reads_as_it_did(INVENTORY)


def test_the_guard_fails_when_a_value_is_lost(monkeypatch):
    nic = reader.Nic
    monkeypatch.setattr(reader, "Nic", lambda slot=None, **rest: nic(**rest))
    with pytest.raises(AssertionError, match="/nodes/0/nics/0/slot was 'PCIe 2', and is None"):
        assert_reads_as_it_did(INVENTORY)
