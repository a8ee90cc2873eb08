import contextlib
import dataclasses
import os

import pytest
from support.sample_server import NODE, QUICK
from support.world import World

from hil.catalog import Tolerance
from hil.model import Inventory
from hil.swap import run_folder
from hil.swap.locks import Locks
from hil.swap.runner import SwapRunner


@pytest.fixture
def world(monkeypatch, request):
    """Parametrize it indirectly to give `World` its arguments."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    pretend = World(**getattr(request, "param", {}))
    yield pretend
    assert not pretend.hazards


@pytest.fixture
def runner(world, tmp_path):
    with contextlib.closing(Locks(Inventory(()), tmp_path)) as locks:
        yield SwapRunner(tmp_path, locks, clock=world.clock)


@pytest.fixture
def swap(world, runner):
    def run(node=NODE, strict=False, **settings):
        scenario = dataclasses.replace(QUICK, **settings)
        return runner.swap(world.rig(node), scenario, Tolerance(strict=strict))

    return run


@pytest.fixture
def last_run(runner):
    return lambda: run_folder.run_directories(runner.state_dir)[-1]
