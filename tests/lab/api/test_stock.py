"""The API tests on the stock lab, with and without faults."""

import contextlib
import json

import pytest
from support.lab import API_TESTS, mac_update
from support.leftovers import resources

from hil.lab import faults


# In CI, it is the demo that runs the whole suite.
@pytest.mark.slow
@pytest.mark.parametrize("concurrency", [1, 4])
def test_nothing_fails_and_nothing_is_left_behind(lab, concurrency):
    before = resources(lab)

    run = lab.tempest(API_TESTS, concurrency)

    assert not run.having("fail"), run.tracebacks()
    skipped = {test.rpartition(".")[2]: run.outcome(test) for test in run.having("skip")}
    assert skipped == {
        "test_addresses_without_their_subnet_in_the_same_request": "fixed-ips-500",
        "test_address_with_a_change_that_a_port_group_forbids": "ironic-bond-rule-splits",
        "test_advsvc": "advsvc-refused",
        "test_bound_vif": "ironic-bound-port",
        "test_card_on_another_switch_port": "ironic-link-stale",
        "test_duplicate_in_ironic": "ironic-duplicate-splits",
        "test_manager_who_owns_the_network": "manager-allowed",
        "test_ndp_proxies_publish_the_ports_addresses": "skip",
        "test_new_card_joins_a_port_group": "ironic-port-group-ignored",
        "test_odd_input": "odd-input",
        "test_operators_own_roles": "skip",
        "test_owner_who_cannot_see_the_cleaning_network": "ironic-owner-refused",
        "test_pair_with_default_mac_follows": "pair-keeps-old-mac",
        "test_port_of_another_service_is_refused": "any-owner-accepted",
        "test_port_with_a_default_pair_binds_again": "pair-blocks-rebind",
        "test_static_address_that_looks_like_slaac": "static-ipv6-replaced",
        "test_vif_that_already_names_a_host": "ironic-attach-resets-mac",
    }
    assert all(run.details[test]["reason"].strip() for test in run.having("skip"))
    assert resources(lab) == before


@pytest.fixture
def inject(lab):
    yield lambda name: faults.select(lab.directory / "faults", name)
    faults.select(lab.directory / "faults", None)


@pytest.mark.parametrize(
    "tests", ["MacUpdateTest.test_port_k", pytest.param("", marks=pytest.mark.slow)]
)
def test_a_fault_fails_the_certificate_and_leaves_nothing_behind(lab, inject, tests, tmp_path):
    before = resources(lab)
    inject("addresses-wiped")

    status, record = lab.tempest(f"{API_TESTS}.*{tests}", 2).certified(tmp_path)

    assert (status, record["verdict"]) == (1, "fail")
    assert "update" in [row["id"] for row in record["requirements"] if row["status"] == "fail"]
    assert resources(lab) == before


@contextlib.contextmanager
def trigger(lab, event, action):
    """Neutron's database takes this action for each row of the event."""

    def sql(statement):
        lab.run("mariadb", "-S", "/run/mariadb-core.sock", "neutron", "-e", statement, check=True)

    sql(f"CREATE TRIGGER race {event} FOR EACH ROW {action}")
    try:
        yield
    finally:
        sql("DROP TRIGGER race")


def port_status(lab, expression):
    """Neutron's database stores this SQL expression as the status of each port that is updated."""
    return trigger(lab, "BEFORE UPDATE ON ports", f"SET NEW.status = {expression}")


@pytest.mark.slow
def test_a_cloud_that_cannot_create_trunks_fails_no_requirement_and_does_not_pass(lab, tmp_path):
    with trigger(lab, "BEFORE INSERT ON trunks", "SIGNAL SQLSTATE '45000'"):
        run = lab.tempest(f"{API_TESTS}.*(needs-trunk|NeutronModelTest)", 2)

    assert list(run.statuses.values()) == ["fail", "fail"]
    status, record = run.certified(tmp_path)
    messages = [one["message"] for one in record["results"] if one["attempts"]]
    assert all(text.startswith("It could not be set up.") for text in messages), messages
    assert status == 3


@pytest.fixture
def late_report(lab):
    """Each port turns ACTIVE as its MAC changes, as when a report arrives after its unbind."""
    changed = "NEW.mac_address != OLD.mac_address"
    # OVN reports each new port down, and that may come after the change. It must not mend the
    # port whose binding failed, which alone has this owner.
    kept = "OLD.status = 'ACTIVE' AND NEW.device_owner = 'compute:mac-update'"
    with port_status(lab, f"IF({changed} OR ({kept}), 'ACTIVE', NEW.status)"):
        yield


def test_a_late_report_is_excused_only_on_a_port_that_was_active(lab, late_report):
    expected = {
        "test_bound_vif": "ironic-bound-port",
        "test_bound_baremetal_port_is_refused_until_unbound": "success",
        "test_port_whose_binding_failed": "fail",
    }

    run = lab.tempest(f"{API_TESTS}.*({'|'.join(expected)})", 2)

    outcomes = {test.rpartition(".")[2]: run.outcome(test) for test in run.statuses}
    assert outcomes == expected, run.tracebacks()
    assert "status = 'ACTIVE', not 'DOWN'" in run.tracebacks()


FIRST_BINDS = {
    "test_bound_vif": "ironic-bound-port",
    "test_bound_baremetal_port_is_refused_until_unbound": "success",
}


def first_binds(lab, status):
    with port_status(lab, status):
        run = lab.tempest(f"{API_TESTS}.*({'|'.join(FIRST_BINDS)})", 2, network__build_timeout=30)
    return run, {test.rpartition(".")[2]: run.outcome(test) for test in run.statuses}


@pytest.mark.slow
def test_reports_lost_while_a_port_is_set_up_get_a_recorded_nudge(lab):
    run, outcomes = first_binds(lab, "IF(NEW.name LIKE '%-again', NEW.status, 'DOWN')")

    assert outcomes == FIRST_BINDS, run.tracebacks()
    for details in run.details.values():
        nudges = json.loads(details["mac-update-record"])["nudges"]
        assert {each["id"] for each in nudges} == {"port-renamed"}


@pytest.mark.slow
def test_a_bound_port_that_stays_down_after_the_nudge_fails(lab):
    run, outcomes = first_binds(lab, "'DOWN'")

    assert outcomes == dict.fromkeys(FIRST_BINDS, "fail")
    assert "to be ACTIVE" in run.tracebacks()


def test_one_passing_test_is_incomplete(lab, tmp_path):
    run = lab.tempest(f"{API_TESTS}.*test_same_mac_changes_nothing")

    assert list(run.statuses.values()) == ["success"]
    assert run.certified(tmp_path)[0] == 3


def test_faults_in_neutron_and_ironic_are_scored_without_a_restart(lab):
    names = ["addresses-wiped", "ironic-never-tells-neutron"]

    scored = mac_update("faults", "score", "--name", lab.name, "--json", *names)

    assert scored.returncode == 0, scored.stdout + scored.stderr
    scores = json.loads(scored.stdout)["faults"]
    assert {one["name"]: one["verdict"] for one in scores} == dict.fromkeys(names, "caught")
