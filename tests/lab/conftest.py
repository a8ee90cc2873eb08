"""Labs for the tests in this folder. Booting one is slow, so most tests share `lab`."""

import os

import pytest
from support.lab import DrivenLab, booted


@pytest.fixture(scope="session")
def lab():
    """The default lab, with switchable faults. Leave it as you found it.

    Set MAC_UPDATE_TEST_LAB to the name of a running lab to use that one instead.
    """
    if name := os.environ.get("MAC_UPDATE_TEST_LAB"):
        yield DrivenLab(name)
        return
    with booted("--switchable-faults") as shared:
        yield shared
        assert shared.deaths() == []


@pytest.fixture
def inside(lab):
    """The shared lab, with the test itself in its network and under its environment."""
    with lab.entered():
        yield lab
