"""A test ends as a deviation only while that deviation's workaround works."""

import contextlib

import pytest
from support.lab import API_TESTS, booted

from hil.lab import faults

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def injected(lab, fault):
    folder = lab.directory / "faults"
    faults.select(folder, fault)
    try:
        yield
        assert faults.has_fired(folder, fault)
        assert not faults.crash(folder)
    finally:
        faults.select(folder, None)


def outcomes(run):
    return {test.rpartition(".")[2]: run.outcome(test) for test in run.statuses}


# test_stock.py shows that each of these ends as a deviation without the fault.
@pytest.mark.parametrize(
    ("fault", "test", "words"),
    [
        ("own-addresses-refused", "test_addresses_without_their_subnet", "addresses are in use"),
        ("replaced-address-not-given-back", "test_static_address_that", "reserved for SLAAC"),
        ("resent-pair-ignored", "test_pair_with_default_mac", "has allowed_address_pairs"),
        ("odd-input-sticks", "test_odd_input", "the stored MAC is invalid"),
        ("service-refused", "test_advsvc", "got 403"),
        ("rebind-after-change-ignored", "test_bound_vif", "to be ACTIVE"),
        ("ironic-second-attach-keeps-mac", "test_vif_that_already", "did not get the NIC's MAC"),
    ],
)
def test_a_broken_workaround_fails(lab, fault, test, words):
    with injected(lab, fault):
        run = lab.tempest(f"{API_TESTS}.*{test}", network__build_timeout=30)

    assert list(run.statuses.values()) == ["fail"]
    assert words in run.tracebacks()


@pytest.fixture(scope="module")
def older_lab():
    """The last release with `spelling-kept`."""
    with booted("--release", "2026.1", "--no-ironic", "--switchable-faults") as lab:
        yield lab


def test_older_spellings_are_tolerated_only_while_the_usual_form_cures_them(older_lab):
    run = older_lab.tempest(f"{API_TESTS}.*spelling")
    assert list(outcomes(run).values()) == ["spelling-kept"] * 2, run.tracebacks()

    with injected(older_lab, "respelling-ignored"):
        run = older_lab.tempest(f"{API_TESTS}.*test_spellings_are_stored")
    assert "the stored port has mac_address" in run.tracebacks()
