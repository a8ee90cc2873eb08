"""Other people's settings of Tempest. Each passes, or skips with a reason that names the option.

The lab has tight default quotas, and its tempest.conf names neither the release nor Ironic.
"""

import json
import re
import secrets
from pathlib import Path

import openstack
import pytest
import yaml
from support.lab import API_TESTS, booted, mac_update
from support.leftovers import resources

from hil import catalog

pytestmark = pytest.mark.slow

SAMPLE_ACCOUNTS = Path(__file__).parents[3] / "etc/accounts.yaml.sample"
QUOTAS = {"network": 2, "subnet": 2, "port": 4, "security_group": 1, "router": 0, "floatingip": 0}


def only(*words):
    return rf"{API_TESTS}(test_neutron|ironic\.test_nics)\..*({'|'.join(words)})"


# Together these use the most address blocks.
MANY_SUBNETS = ("test_deferred", "test_floating_ip", "test_port_without", "test_slaac")
IRONIC = "test_bound_vif"


@pytest.fixture(scope="module")
def lab():
    tight = (f"--set=neutron:quotas.quota_{name}={limit}" for name, limit in QUOTAS.items())
    with booted("--nodes", 0, *tight) as lab:
        config = lab.directory / "etc/tempest.conf"
        config.write_text(re.sub(r"(?m)^(release|ironic) *=.*\n", "", config.read_text()))
        yield lab


def skips(run):
    """The reason for each skip that is no deviation, once it is clear that nothing failed."""
    assert not run.having("fail"), run.tracebacks()
    plain = [test for test in run.statuses if run.outcome(test) == "skip"]
    return {test.rpartition(".")[2]: run.details[test]["reason"] for test in plain}


def cloud_of(run):
    return json.loads(next(iter(run.details.values()))["mac-update-record"])["cloud"]


@pytest.mark.parametrize("cidr", ["10.100.0.0/22", "10.100.0.0/24"])
def test_a_small_range_with_no_public_network_and_tight_quotas_passes(lab, cidr):
    before = resources(lab)

    run = lab.tempest(
        only(*MANY_SUBNETS), network__project_network_cidr=cidr, network__public_network_id=""
    )

    assert (skips(run), len(run.having("success"))) == ({}, len(MANY_SUBNETS))
    assert cloud_of(run)["release"] == catalog.RELEASES[-1]
    assert "Ironic's microversion" in cloud_of(run)["release_source"]
    assert resources(lab) == before


def test_a_range_that_is_too_small_skips(lab):
    run = lab.tempest(only("test_slaac"), network__project_network_cidr="10.100.0.0/28")
    (reason,) = skips(run).values()
    assert "[network] project_network_cidr" in reason


def test_the_policy_tests_skip_where_every_account_is_an_administrator(lab):
    run = lab.tempest(only("proves-policy", "test_port_keeps"), auth__tempest_roles="admin")

    reasons = skips(run)
    del reasons["test_operators_own_roles"]
    assert all("[auth] tempest_roles" in reason for reason in reasons.values())
    assert len(run.having("success")) == 1 < len(reasons)


@pytest.fixture(scope="module")
def accounts(lab):
    """Those of the sample file, by name."""
    listed = yaml.safe_load(SAMPLE_ACCOUNTS.read_text())
    with lab.entered():
        keystone = openstack.connect(cloud="lab-system").identity
        for account in listed:
            account["password"] = secrets.token_hex()
            user = keystone.create_user(name=account["username"], password=account["password"])
            role = keystone.find_role(*account["roles"])
            if name := account.get("project_name"):
                project = keystone.find_project(name) or keystone.create_project(name=name)
                keystone.assign_project_role_to_user(project, user, role)
            else:
                keystone.assign_system_role_to_user(user, role, "all")
    return {account["username"]: account for account in listed}


def provisioned(folder, accounts):
    (folder / "accounts.yaml").write_text(yaml.safe_dump(list(accounts)))
    return {
        "auth__use_dynamic_credentials": False,
        "auth__test_accounts_file": folder / "accounts.yaml",
        "oslo_concurrency__lock_path": folder,
    }


@pytest.fixture
def roomy_quotas(lab, accounts):
    with lab.entered():
        cloud = openstack.connect(cloud="lab")
        projects = [cloud.identity.find_project(name).id for name in ("mac-admin", "mac-owner")]
        for project in projects:
            cloud.network.put(f"quotas/{project}", json={"quota": dict.fromkeys(QUOTAS, 100)})
    yield
    with lab.entered():
        for project in projects:
            cloud.network.delete(f"quotas/{project}")


def test_two_accounts_with_tight_quotas_skip_what_they_cannot_do(lab, accounts, tmp_path):
    two = provisioned(tmp_path, [accounts["mac-admin"], accounts["mac-member"]])

    run = lab.tempest(only("test_port_keeps", "test_reader", "switched_off", IRONIC), **two)

    reasons = skips(run)
    assert "[quotas]" in reasons["test_port_keeps_its_addresses_and_attributes"]
    assert "[auth] test_accounts_file" in reasons["test_reader"]
    assert "[auth] test_accounts_file" in reasons[IRONIC]
    assert len(run.having("success")) == 1


def test_the_sample_accounts_are_enough(lab, accounts, roomy_quotas, tmp_path):
    run = lab.tempest(
        only("proves-policy", "test_bound_", "test_direct"),
        **provisioned(tmp_path, accounts.values()),
    )
    assert list(skips(run)) == ["test_operators_own_roles"]


def test_a_shared_physical_network_passes_unless_projects_get_no_networks(lab):
    shared = {"network__shared_physical_network": True}
    assert len(lab.tempest(only("test_port_keeps"), **shared).having("success")) == 1

    config = lab.directory / "etc/neutron.conf"
    stock = config.read_text()
    try:
        config.write_text(re.sub(r"(?m)^(\w+_network_types *=).*", r"\1 flat", stock))
        mac_update("lab", "service", "restart", "neutron", "--name", lab.name, check=True)
        (reason,) = skips(lab.tempest(only("test_port_keeps"), **shared)).values()
    finally:
        config.write_text(stock)
        mac_update("lab", "service", "restart", "neutron", "--name", lab.name, check=True)

    assert "[network] shared_physical_network" in reason
