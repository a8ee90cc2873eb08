"""A true verdict on a cloud whose release is not given, or is newer than the plugin knows."""

import pytest
from support.lab import API_TESTS, booted

from hil.catalog import RELEASES
from hil.lab import faults

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("running", "configured", "named", "source", "note"),
    [
        ("2025.1", "", "2025.1", "learnt from Ironic's microversion 1.96", None),
        (RELEASES[-1], "2027.1", "2027.1", "set by [mac_update] release", "newer than this plugin"),
    ],
    ids=["learnt", "newer"],
)
def test_the_api_profile_certifies_until_a_fault_is_on(
    tmp_path, running, configured, named, source, note
):
    with booted("--release", running, "--nodes", 0, "--switchable-faults") as lab:
        stock = lab.tempest(API_TESTS + "(?!ironic)", 2, mac_update__release=configured)
        faults.select(lab.directory / "faults", "addresses-wiped")
        faulty = lab.tempest(API_TESTS + ".*Test.test_port_k", mac_update__release=configured)

    status, record = stock.certified(tmp_path)
    assert (status, record["verdict"]) == (0, "pass"), stock.tracebacks()
    assert record["deviations"]
    assert record["cloud"]["release"] == named
    assert record["cloud"]["release_source"].startswith(source)
    assert [note in caveat for caveat in record["caveats"]] == ([True] if note else [])

    (tmp_path / "faulty").mkdir()
    status, record = faulty.certified(tmp_path / "faulty")
    assert (status, record["verdict"]) == (1, "fail")
    assert "It ran with: fault addresses-wiped." in record["caveats"][-1]
