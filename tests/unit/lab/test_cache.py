import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hil.errors import InputError
from hil.lab import cache


class Entry:
    def __init__(self, folder):
        self.folder = folder / "entry"
        self.builds = 0

    def build(self, folder):
        self.builds += 1
        (folder / "product").write_text("whole")

    def ensure(self, build=None):
        def describe(folder):
            return str([path.read_text() for path in folder.glob("product")])

        return cache.ensure(self.folder, build or self.build, describe)


@pytest.fixture
def entry(tmp_path):
    return Entry(tmp_path)


def test_commands_that_come_together_share_one_build(entry):
    together = threading.Barrier(4)

    def use(_):
        together.wait(30)
        return (entry.ensure() / "product").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(4))) == ["whole"] * 4
    assert entry.builds == 1


def test_an_interrupted_build_starts_again_from_nothing(entry):
    def interrupted(folder):
        entry.build(folder)
        (folder / "leftover").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        entry.ensure(interrupted)
    assert not (entry.ensure() / "leftover").exists()
    assert entry.builds == 2


@pytest.mark.parametrize("name", ["product", cache.SEAL])
def test_a_damaged_entry_is_rebuilt(entry, name):
    (entry.ensure() / name).write_text("wh")
    assert (entry.ensure() / "product").read_text() == "whole"
    assert entry.builds == 2


def test_an_unusable_cache_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match="set XDG_CACHE_HOME"):
        cache.cache_folder("labs")
