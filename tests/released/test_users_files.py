"""The files that users wrote for a release mean today what they meant to it."""

import json
from pathlib import Path

import pytest
from support import readings

from hil import inventory
from hil.errors import InputError
from hil.inventory import reader

HERE = Path(__file__).parent
THEN = {
    path.parent / name: reading
    for path in HERE.glob("*/readings.json")
    for name, reading in json.loads(path.read_text()).items()
}
INVENTORY = HERE / "0.1.0/inventory.yaml"


def assert_reads_as_it_did(path):
    assert not readings.lost(THEN[path], readings.reading(path))


@pytest.mark.parametrize("path", THEN, ids=lambda path: str(path.relative_to(HERE)))
def test_a_file_reads_as_it_did(path):
    assert_reads_as_it_did(path)


def test_the_guard_fails_when_a_version_is_no_longer_read(monkeypatch):
    monkeypatch.setitem(inventory.schema()["properties"], "version", {"const": 2})
    with pytest.raises(InputError, match="version"):
        assert_reads_as_it_did(INVENTORY)


def test_the_guard_fails_when_a_value_is_lost(monkeypatch):
    nic = reader.Nic
    monkeypatch.setattr(reader, "Nic", lambda slot=None, **rest: nic(**rest))
    with pytest.raises(AssertionError, match="/nodes/0/nics/0/slot was 'PCIe 2', and is None"):
        assert_reads_as_it_did(INVENTORY)
