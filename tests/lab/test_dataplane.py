"""The VM and backend tests on stock labs. CI runs one of each kind; the rest is slow."""

import json
import re

import pytest
from support.lab import booted, mac_update

from hil.lab import faults
from hil.lab.faults.bugs.dataplane import SUITE

SCENARIO = "mac_update_tempest.tests.scenario."
WORKERS = 4  # more than there are cores, since the tests mostly wait
RACES = ("l2pop-left-active", "reports-lost")

ON_OVN = {
    "backend.test_dhcp.MetalDhcpTest.test_lease_moves_to_another_client_id": "success",
    "backend.test_filtering.SecurityGroupTest.test_old_mac_and_foreign": "success",
    "backend.test_filtering.AddressPairTest.test_pair_with_the_default": "pair-blocks-rebind",
    "backend.test_ipv6.Ipv6Test.test_aaaa_and_ptr_records_follow": "success",
    "backend.test_ovn.OvnTest.test_rows_name": "success",
    "backend.test_notifications.NotificationTest.test_update": "success",
    "backend.test_cost": "success",
}
ON_OVS = {
    "backend.test_announcement.AnnouncementTest.test_new_mac": "no-gratuitous-arp",
    "backend.test_dnsmasq.DnsmasqTest.test_old_lease": "success",
    "backend.test_filtering.SecurityGroupTest.test_rules": "success",
    "backend.test_filtering.AddressPairTest.test_pair_with_the_default": "pair-keeps-old-mac",
    "backend.test_ovs.OvsFlowTest.test_forwarding_entries": "success",
    "backend.test_ovs.DvrTest.test_arp_entries_of_a_vm": "success",
}


def ending(run, test):
    """A test's outcome apart from the races, which stock Neutron loses now and then."""
    if run.outcome(test) not in RACES:
        return run.outcome(test)
    met = json.loads(run.details[test]["mac-update-record"])["deviations"]
    return next((each["id"] for each in met if each["id"] not in RACES), "success")


def check(lab, expected):
    run = lab.tempest("|".join(SCENARIO + name for name in expected), WORKERS)
    seen = {
        name: [ending(run, test) for test in run.statuses if test.startswith(SCENARIO + name)]
        for name in expected
    }
    assert seen == {name: [wanted] for name, wanted in expected.items()}, run.tracebacks()
    assert not run.having("fail"), run.tracebacks()
    raced = [test for test in run.statuses if run.outcome(test) in RACES]
    assert len(raced) <= len(expected) / 2, "that is too often for a race"
    for listing in (("ip", "netns"), ("ip", "link"), ("ovs-vsctl", "show")):
        assert "mut-" not in lab.run(*listing, check=True).stdout


def test_on_ovn(lab):
    check(lab, ON_OVN)


def replace_nic_with(lab, fault, **settings):
    """On OVN, where the fault stands in for a race of ML2/OVS."""
    test = SCENARIO + "backend.test_dhcp.DhcpTest.test_lease_moves_with_the_same_client_id"
    settings = {"mac_update__backend": "ovs", "mac_update__dataplane_timeout": 15, **settings}
    faults.select(lab.directory / "faults", fault)
    try:
        run = lab.tempest(test, **settings)
    finally:
        faults.select(lab.directory / "faults", None)
    return run, test, json.loads(run.details[test]["mac-update-record"])


@pytest.mark.parametrize(
    "refusing",
    [
        {},
        pytest.param({"mac_update__strict": True}, marks=pytest.mark.slow),
        pytest.param({"mac_update__backend": "ovn"}, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(
    ("fault", "race", "nudge"),
    [
        ("unbound-port-left-active", "l2pop-left-active", "status-reset"),
        ("port-down-until-renamed", "reports-lost", "reports-repeated"),
    ],
)
def test_a_nudge_after_the_update_is_never_a_pass(lab, fault, race, nudge, refusing):
    run, test, record = replace_nic_with(lab, fault, **refusing)

    assert run.outcome(test) == ("fail" if refusing else race), run.tracebacks()
    assert ending(run, test) == ("fail" if refusing else "success")
    assert [each["id"] for each in record["deviations"]] == [race]
    assert [each["id"] for each in record["nudges"]] == [nudge]


@pytest.mark.slow
def test_a_port_that_stays_down_after_the_nudge_is_no_known_deviation(lab):
    run, test, record = replace_nic_with(lab, "port-down-for-good")

    assert (run.outcome(test), record["deviations"]) == ("fail", [])
    assert "to have status 'ACTIVE'" in run.tracebacks()


@pytest.mark.slow
def test_an_agent_that_was_not_told_gets_no_nudge():
    test = SCENARIO + "backend.test_dhcp.DhcpTest.test_lease_moves_to_another_client_id"
    with booted("--backend", "ovs", "--no-ironic", "--switchable-faults") as lab:
        # The agent is still setting itself up, and a resynchronisation would tell it.
        assert lab.tempest(test).having("fail") == []
        faults.select(lab.directory / "faults", "dhcp-agent-not-told")
        run = lab.tempest(test, mac_update__dataplane_timeout=30)

    assert run.outcome(test) == "fail"
    assert "does not lease its address" in run.tracebacks()


@pytest.mark.slow
def test_a_new_dual_stack_network_is_not_resynchronised():
    test = SCENARIO + "backend.test_dhcp.DhcpTest.test_lease_moves_to_another_client_id"
    with booted("--backend", "ovs-dvr", "--no-ironic") as lab:
        log = lab.directory / "log/dhcp-agent.log"
        at_start = len(log.read_text())
        # Subnets that are made one by one set it off only in some runs.
        for _ in range(4):
            run = lab.tempest(test)
            assert run.having("fail") == [], run.tracebacks()
            assert ending(run, test) == "success"
        assert not re.findall(r"Starting network \S+ dhcp", log.read_text()[at_start:])


def test_on_ovs_with_two_hosts():
    with booted("--backend", "ovs-dvr", "--no-ironic") as lab:
        # A network that is made before the agent listens never gets a DHCP server.
        assert "Synchronizing state complete" in (lab.directory / "log/dhcp-agent.log").read_text()
        check(lab, ON_OVS)


@pytest.mark.slow
def test_field_case_5_a_lease_that_is_not_released_fails_as_stale():
    with booted("--backend", "ovs", "--no-ironic", "--fault", "lease-not-released") as lab:
        run = lab.tempest(
            SCENARIO + "backend.test_dnsmasq.*lease", mac_update__dataplane_timeout=30
        )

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
