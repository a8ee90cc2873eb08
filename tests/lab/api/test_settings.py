"""Other people's settings of Tempest. Each passes, or skips with a reason that names the option.

The lab has tight default quotas, and its tempest.conf names neither the release nor Ironic.
"""

import contextlib
import json
import re
import secrets
from pathlib import Path

import openstack
import pytest
import trustme
import yaml
from support import tls_proxy
from support.lab import API_TESTS, booted, mac_update
from support.leftovers import cleanup, killed_afterwards, resources

from hil import catalog

pytestmark = pytest.mark.slow

SAMPLE_ACCOUNTS = Path(__file__).parents[3] / "etc/accounts.yaml.sample"
QUOTAS = {"network": 2, "subnet": 2, "port": 4, "security_group": 1, "router": 0, "floatingip": 0}
# With several regions, each service must be told its own.
CALLS_BETWEEN_SERVICES = (
    "ironic:keystone_authtoken",
    "ironic:neutron",
    "ironic:service_catalog",
    "neutron:keystone_authtoken",
)
PORTS = {"identity": 5000, "network": 9696, "baremetal": 6385}


def only(*words):
    return rf"{API_TESTS}(test_neutron|ironic\.test_nics)\..*({'|'.join(words)})"


# Together these use the most address blocks.
MANY_SUBNETS = ("test_deferred", "test_floating_ip", "test_port_without", "test_slaac")
IRONIC = "test_bound_vif"
MODEL_TESTS = API_TESTS + ".*test_sequences_match_the_model"
FLOATING_IP = (
    "mac_update_tempest.tests.api.test_neutron.MacUpdateTest.test_floating_ip_stays_associated"
)


@pytest.fixture(scope="module")
def lab():
    tight = (f"--set=neutron:quotas.quota_{name}={limit}" for name, limit in QUOTAS.items())
    homes = (f"--set={section}.region_name=RegionOne" for section in CALLS_BETWEEN_SERVICES)
    with booted("--nodes", 0, *tight, *homes) as lab:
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


def test_the_model_passes_in_the_smallest_range_where_every_account_is_an_administrator(lab):
    run = lab.tempest(
        MODEL_TESTS, 2, auth__tempest_roles="admin", network__project_network_cidr="10.100.0.0/25"
    )
    assert (skips(run), len(run.having("success"))) == ({}, 2)


@contextlib.contextmanager
def second_region(lab, folder, *services):
    """RegionTwo has these services behind TLS. Yields Tempest's settings, and the proxies."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")

    def remove(method, resource):
        with lab.entered():
            method(resource)

    with contextlib.ExitStack() as stack:
        proxies = {}
        # Each proxy's thread stays in the lab's network when this one leaves it.
        with lab.entered():
            keystone = openstack.connect(cloud="lab-system").identity
            stack.callback(remove, keystone.delete_region, keystone.create_region(id="RegionTwo"))
            for name in services:
                proxies[name] = stack.enter_context(tls_proxy.in_front_of(PORTS[name], authority))
                endpoint = keystone.create_endpoint(
                    service_id=next(keystone.services(type=name)).id,
                    interface="public",
                    region_id="RegionTwo",
                    url=proxies[name].url + ("/v3" if name == "identity" else ""),
                )
                stack.callback(remove, keystone.delete_endpoint, endpoint)
        settings = {
            "identity__uri_v3": proxies["identity"].url + "/v3",
            "identity__region": "RegionTwo",
            "identity__ca_certificates_file": folder / "ca.pem",
        }
        yield settings, proxies


def test_a_second_region_behind_tls_with_a_private_authority_passes(lab, tmp_path):
    with second_region(lab, tmp_path, *PORTS) as (settings, proxies):
        run = lab.tempest(only("test_port_keeps", IRONIC), **settings)

    assert (skips(run), len(run.statuses)) == ({}, 2)
    assert all(proxy.connections for proxy in proxies.values())
    assert cloud_of(run)["region"] == "RegionTwo"
    assert "Ironic's microversion" in cloud_of(run)["release_source"]


def test_the_commands_take_the_region_from_the_environment_beside_a_named_cloud(lab, tmp_path):
    clouds = yaml.safe_load((lab.directory / "etc/clouds.yaml").read_text())
    for entry in clouds["clouds"].values():
        entry["regions"] = [entry.pop("region_name"), "RegionTwo"]
        entry["cacert"] = str(tmp_path / "ca.pem")
    (tmp_path / "clouds.yaml").write_text(yaml.safe_dump(clouds))
    first = {"OS_CLIENT_CONFIG_FILE": str(tmp_path / "clouds.yaml")}
    second = {**first, "OS_REGION_NAME": "RegionTwo"}

    with second_region(lab, tmp_path, *PORTS) as (_, proxies):
        assert cleanup(lab, tmp_path, env=first) == (0, [])
        assert not any(proxy.connections for proxy in proxies.values())
        assert cleanup(lab, tmp_path, env=second) == (0, [])
        assert all(proxy.connections for proxy in proxies.values())


def test_another_regions_ironic_is_left_alone(lab, tmp_path):
    with second_region(lab, tmp_path, "identity", "network") as (settings, _):
        run = lab.tempest(only(IRONIC), **settings)

    assert "[identity] region" in skips(run)[IRONIC]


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


def test_the_model_skips_where_the_accounts_quotas_are_tight(lab, accounts, tmp_path):
    run = lab.tempest(MODEL_TESTS, **provisioned(tmp_path, accounts.values()))

    assert not run.having("fail"), run.tracebacks()
    assert ["[quotas]" in one.get("reason", "") for one in run.details.values()] == [True] * 2


def test_the_sample_accounts_are_enough(lab, accounts, roomy_quotas, tmp_path):
    run = lab.tempest(
        only("proves-policy", "proves-ironic-policy", "test_bound_", "test_direct"),
        **provisioned(tmp_path, accounts.values()),
    )
    assert list(skips(run)) == ["test_operators_own_roles"]


def test_cleanup_spares_the_accounts_and_their_own_things(lab, accounts, roomy_quotas, tmp_path):
    with lab.entered():
        cloud = openstack.connect(cloud="lab")
        project = cloud.identity.find_project("mac-owner").id
        own = cloud.network.create_network(name="the operator's", project_id=project)
        cloud.network.create_port(network_id=own.id, project_id=project)
    before = resources(lab)
    with killed_afterwards(lab, FLOATING_IP, tmp_path, **provisioned(tmp_path, accounts.values())):
        assert "routers" in {kind for kind, _, _ in resources(lab) - before}

    status, (run,) = cleanup(lab, tmp_path, "--delete")

    assert (status, run["ties"]) == (0, [])
    after = resources(lab)
    assert before <= after
    # Neutron makes a project's default group on first use, so that is nobody's leftover.
    assert {(kind, name) for kind, _, name in after - before} <= {("security_groups", "default")}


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
