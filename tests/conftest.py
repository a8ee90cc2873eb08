"""Which tests --quick runs, and how the workers of tools/test share the tests out."""

import signal
from pathlib import Path

import hypothesis
import pytest

TESTS = Path(__file__).parent
# These need no root, and no program but git and ssh-keygen, unless they are marked `system`.
QUICK = (
    "install/",
    "protocol/test_cleanup_requests.py",
    "protocol/test_cloud_requests.py",
    "protocol/test_doctor_bmcs.py",
    "protocol/test_redfish_",
    "protocol/test_ssh_passwords.py",
    "released/",
    "unit/",
)
SHARED_LAB, OWN_LABS = "shared-lab", "own-labs"

# A shell starts background jobs with Ctrl-C ignored, and what we test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Beside a lab, the time that an example takes says nothing about it.
hypothesis.settings.register_profile(
    "busy", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("busy")


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="only the tests that need no lab and no root"
    )


def place(item):
    return item.path.relative_to(TESTS).as_posix()


def is_quick(item):
    return place(item).startswith(QUICK) and not item.get_closest_marker("system")


def group_of(item, with_slow):
    """One worker runs a whole group in order, so two groups of lab tests make two labs at most."""
    if not place(item).startswith(("lab/", "zuul/")):
        return item.path.stem
    # Only a slow test may boot a lab beside the shared one.
    return SHARED_LAB if with_slow or "lab" in item.fixturenames else OWN_LABS


# Before pytest-xdist, which reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not is_quick(item)])
        items[:] = filter(is_quick, items)
    with_slow = config.getoption("markexpr") != "not slow"
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item, with_slow)))
    # The longest groups start first, and the short ones even out the end.
    items.sort(key=lambda item: group_of(item, with_slow) not in (SHARED_LAB, OWN_LABS))
