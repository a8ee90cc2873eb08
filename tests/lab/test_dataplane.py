"""The VM and backend tests on stock labs. CI runs one of each kind; the rest is slow."""

import json
import re

import pytest
from support.lab import booted, mac_update

from hil.lab import faults
from hil.lab.faults.bugs.dataplane import SUITE

SCENARIO = "mac_update_tempest.tests.scenario."
WORKERS = 4  # more than there are cores, since the tests mostly wait
RACE = "l2pop-left-active"

ON_OVN = {
    "backend.test_dhcp.MetalDhcpTest.test_lease_moves_to_another_client_id": "success",
    "backend.test_filtering.SecurityGroupTest.test_old_mac_and_foreign": "success",
    "backend.test_filtering.AddressPairTest.test_pair_with_the_default": "pair-blocks-rebind",
    "backend.test_ipv6.Ipv6Test.test_aaaa_and_ptr_records_follow": "success",
    "backend.test_ovn.OvnTest.test_rows": "success",
    "backend.test_notifications": "success",
    "backend.test_cost": "success",
}
ON_OVS = {
    "backend.test_announcement.AnnouncementTest.test_new_mac": "no-gratuitous-arp",
    "backend.test_dnsmasq": "success",
    "backend.test_filtering.SecurityGroupTest.test_rules": "success",
    "backend.test_filtering.AddressPairTest.test_pair_with_the_default": "pair-keeps-old-mac",
    "backend.test_ovs.OvsFlowTest.test_forwarding_entries": "success",
    "backend.test_ovs.DvrTest.test_arp_entries_of_a_vm": "success",
}


def ending(run, test):
    """A test's outcome apart from the race, which stock Neutron loses on any port now and then."""
    if run.outcome(test) != RACE:
        return run.outcome(test)
    met = json.loads(run.details[test]["mac-update-record"])["deviations"]
    return next((deviation["id"] for deviation in met if deviation["id"] != RACE), "success")


def check(lab, expected):
    run = lab.tempest("|".join(SCENARIO + name for name in expected), WORKERS)
    seen = {
        name: [ending(run, test) for test in run.statuses if test.startswith(SCENARIO + name)]
        for name in expected
    }
    assert seen == {name: [wanted] for name, wanted in expected.items()}, run.tracebacks()
    assert not run.having("fail"), run.tracebacks()
    raced = [test for test in run.statuses if run.outcome(test) == RACE]
    assert len(raced) < len(expected) / 2, "too often for a race: the tests unbind too early"
    for listing in (("ip", "netns"), ("ip", "link"), ("ovs-vsctl", "show")):
        assert "mut-" not in lab.run(*listing, check=True).stdout


def test_on_ovn(lab):
    check(lab, ON_OVN)


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({}, RACE),
        pytest.param({"mac_update__strict": True}, "fail", marks=pytest.mark.slow),
        pytest.param({"mac_update__backend": "ovn"}, "fail", marks=pytest.mark.slow),
    ],
)
def test_a_nudge_never_turns_a_refusal_into_a_pass(lab, settings, outcome):
    test = SCENARIO + "backend.test_dhcp.DhcpTest.test_lease_moves_with_the_same_client_id"
    faults.select(lab.directory / "faults", "unbound-port-left-active")
    try:
        run = lab.tempest(test, **{"mac_update__backend": "ovs", **settings})
    finally:
        faults.select(lab.directory / "faults", None)

    record = json.loads(run.details[test]["mac-update-record"])
    assert run.outcome(test) == outcome, run.tracebacks()
    assert ending(run, test) == ("success" if outcome == RACE else "fail")
    assert [deviation["id"] for deviation in record["deviations"]] == [RACE]
    assert [nudge["id"] for nudge in record["nudges"]] == ["status-reset"]


def test_on_ovs_with_two_hosts():
    with booted("--backend", "ovs-dvr", "--no-ironic") as lab:
        check(lab, ON_OVS)


@pytest.mark.slow
def test_field_case_5_a_lease_that_is_not_released_fails_as_stale():
    with booted("--backend", "ovs", "--no-ironic", "--fault", "lease-not-released") as lab:
        run = lab.tempest(SCENARIO + "backend.test_dnsmasq", mac_update__dataplane_timeout=30)

    assert re.search(r"stale lease of\W+(\w\w:){5}\w\w", run.tracebacks()), run.statuses


@pytest.mark.slow
@pytest.mark.timeout(7200)
@pytest.mark.parametrize("backend", ["ovn", "ovs", "ovs-dvr"])
def test_every_vm_and_backend_test(backend):
    with booted("--backend", backend, "--nova", "--no-ironic") as lab:
        run = lab.tempest(SCENARIO + "(test_vm|backend)", concurrency=2, timeout=7000)

    assert not run.having("fail"), run.tracebacks()
    assert {status for test, status in run.statuses.items() if ".test_vm" in test} == {"success"}


@pytest.mark.slow
@pytest.mark.timeout(7200)
def test_every_fault_is_caught():
    names = [name for name, fault in faults.catalogue().items() if fault.suite == SUITE]
    scored = mac_update("faults", "score", *names, timeout=7000)

    assert len(names) >= 12
    assert scored.returncode == 0, scored.stdout + scored.stderr
