"""The twins on real labs: each layer's comparison fails under a fault that shows in that layer."""

import json

import pytest
from support.lab import API_TESTS, booted

from hil.lab import faults

pytestmark = pytest.mark.slow

ACCEPTED = API_TESTS + r"test_twins\..*like_their_twins"
REFUSED = API_TESTS + r"test_twins\..*refused"
BACKEND = r"backend\.test_twins\.TwinsTest"


def differences(lab, fault, regex):
    """What the one test that matches finds with the fault."""
    faults.select(lab.directory / "faults", fault)
    try:
        run = lab.tempest(regex, mac_update__dataplane_timeout=25)
    finally:
        faults.select(lab.directory / "faults", None)
    (test,) = run.having("fail")
    assert "compared" in run.details[test], run.tracebacks()
    return json.loads(run.details[test]["compared"])["found"]


def layers(found):
    return {difference.split()[1] for difference in found}


@pytest.mark.parametrize(
    ("fault", "regex", "difference"),
    [
        ("floating-ip-dropped", ACCEPTED, "- GET floatingips/<floating-ip> port_id = <vm>"),
        ("refusal-deletes-trunk", REFUSED, "- GET trunks/<trunk> port_id = <vm>"),
    ],
)
def test_the_api(lab, fault, regex, difference):
    assert difference in differences(lab, fault, regex)


def test_ovns_databases_its_flows_and_the_wire(lab):
    found = differences(lab, "ovn-allows-old-mac-too", BACKEND)

    assert layers(found) >= {"northbound", "southbound", "flows", "wire"}
    assert "GET" not in layers(found)


@pytest.mark.parametrize(
    ("fault", "seen_in"),
    [("dhcp-serves-old-mac-too", {"dhcp"}), ("firewall-allows-old-mac-too", {"flows", "wire"})],
)
def test_the_agents_files_their_flows_and_the_wire(fault, seen_in):
    with booted("--backend", "ovs", "--no-ironic", "--switchable-faults") as lab:
        assert layers(differences(lab, fault, BACKEND)) >= seen_in
