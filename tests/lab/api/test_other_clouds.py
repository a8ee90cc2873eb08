"""The API tests on clouds that differ from the stock lab."""

import json
import re
import shutil
from pathlib import Path

import openstack
import pytest
from support.lab import API_TESTS, booted

from hil.catalog import RELEASES
from hil.lab.venvs import ensure_venv

pytestmark = pytest.mark.slow

ETC = Path(__file__).parents[3] / "etc"
POLICY_TESTS = API_TESTS + ".*proves-policy"
SPECS_RULE = {"update_port:mac_address": "rule:admin_only or rule:context_is_advsvc"}
# When the spec was written, advsvc could reach every project's ports.
ADVSVC_REACH = {
    "update_port": "rule:admin_only or rule:context_is_advsvc or rule:service_api"
    " or (role:member and project_id:%(project_id)s)",
    "get_port": "rule:admin_only or rule:context_is_advsvc or rule:service_api"
    " or (role:reader and (rule:network_owner or project_id:%(project_id)s))",
}


def neutron_with(*settings):
    return booted("--no-ironic", *(f"--set=neutron:{setting}" for setting in settings))


def test_a_cloud_with_few_extensions_and_none_of_our_options_certifies(tmp_path):
    with neutron_with("ml2.extension_drivers=", "DEFAULT.service_plugins=") as lab:
        config = lab.directory / "etc/tempest.conf"
        sections = re.sub(r"(?m)^api_extensions *=.*\n", "", config.read_text()).split("\n\n")
        config.write_text("\n\n".join(s for s in sections if not s.startswith("[mac_update")))
        run = lab.tempest(API_TESTS, 2)

    status, record = run.certified(tmp_path)
    assert (status, record["verdict"]) == (0, "pass"), run.tracebacks()
    reasons = [one.get("reason", "") for one in run.details.values()]
    assert "Neutron has no trunk extension" in reasons
    assert run.certified(tmp_path, "strict")[0] == 1


def test_a_cloud_without_security_groups_and_with_too_long_a_list_certifies(tmp_path):
    settings = ("securitygroup.enable_security_group=False", "DEFAULT.service_plugins=ovn-router")
    with neutron_with(*settings) as lab:
        config = lab.directory / "etc/tempest.conf"
        unloaded = "trunk,qos,segment,security-group,allowed-address-pairs"
        config.write_text(
            re.sub(r"(?m)^api_extensions *=.*", rf"\g<0>,{unloaded}", config.read_text())
        )
        run = lab.tempest(API_TESTS, 2)

    status, record = run.certified(tmp_path)
    assert (status, record["verdict"]) == (0, "pass"), run.tracebacks()
    model = next(test for test in run.statuses if ".NeutronModelTest." in test)
    assert run.statuses[model] == "success"
    assert json.loads(run.details[model]["bulk-refused"])["status"] == 500
    reasons = " ".join(one.get("reason", "") for one in run.details.values())
    assert "names trunk, but Neutron has not loaded that extension" in reasons
    assert run.certified(tmp_path, "api+needs-trunk")[0] == 3


def test_legacy_defaults_let_advsvc_in():
    legacy = ("oslo_policy.enforce_new_defaults=false", "oslo_policy.enforce_scope=false")
    with neutron_with(*legacy) as lab:
        run = lab.tempest(POLICY_TESTS)

    assert not run.having("fail"), run.tracebacks()
    assert any(test.endswith("test_advsvc") for test in run.having("success"))


def test_the_sample_policy_passes_with_its_own_roles_and_fails_with_others():
    with neutron_with(f"oslo_policy.policy_file={ETC}/neutron-policy.yaml.sample") as lab:
        with lab.entered():
            openstack.connect(cloud="lab-system").identity.create_role(name="mac_updater")
        told = lab.tempest(POLICY_TESTS, mac_update__policy_roles="admin,service,mac_updater")
        misled = lab.tempest(API_TESTS + ".*test_manager_who", mac_update__policy_roles="manager")

    assert set(told.statuses.values()) == {"success"}, told.tracebacks()
    assert list(misled.statuses.values()) == ["fail"]


@pytest.mark.parametrize(("reach", "deviations"), [(ADVSVC_REACH, set()), ({}, {"advsvc-refused"})])
def test_the_specs_own_rule_certifies_untold(tmp_path, reach, deviations):
    (tmp_path / "policy.yaml").write_text(json.dumps({**SPECS_RULE, **reach}))
    with neutron_with(f"oslo_policy.policy_file={tmp_path}/policy.yaml") as lab:
        run = lab.tempest(API_TESTS, 2)

    status, record = run.certified(tmp_path)
    assert status == 0, run.tracebacks()
    assert {
        one["id"] for one in record["deviations"] if one["requirement"] == "policy"
    } == deviations


def test_a_naive_repair_of_ironic_passes_one_test_and_fails_another(tmp_path):
    installed = next(ensure_venv(RELEASES[-1], "core", print).glob("lib/*/site-packages"))
    shutil.copytree(installed / "ironic", tmp_path / "ironic")
    module = tmp_path / "ironic/common/neutron.py"
    stock = module.read_text()
    repaired = stock.replace("port.get('binding:host_id')", "port.binding_host_id")
    module.write_text(repaired.replace("port.get('binding:profile')", "port.binding_profile"))
    assert module.read_text() != stock

    with booted("--nodes", 0, "--source", f"ironic={tmp_path}") as lab:
        run = lab.tempest(API_TESTS + "ironic.*(test_bound_vif|leaves_the_vif_bound)")

    assert {test.rpartition(".")[2]: status for test, status in run.statuses.items()} == {
        "test_bound_vif": "success",
        "test_duplicate_in_neutron_leaves_the_vif_bound": "fail",
    }
    assert "binding:vif_type = 'unbound'" in run.tracebacks()
