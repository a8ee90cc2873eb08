"""`mac-update doctor` on a rack's sheet, a scripted Redfish BMC and a standalone Ironic's answers.

One loopback server gives both. The lab's tests hold the real Ironic's side.
"""

import json
from urllib.parse import urlencode

import pytest
from support.scripted_redfish import OLD, SYSTEM, SYSTEMS, link, scripted_bmc

from mac_update_tempest.cli.main import main

TAG, NEIGHBOUR = "7XK2Q93", f"{SYSTEMS}/2"
NODE = "/v1/nodes/n1"
UNSET = ("target_provision_state", "target_power_state", "instance_uuid", "maintenance_reason")


@pytest.fixture
def rack(tmp_path, monkeypatch):
    with scripted_bmc(tmp_path) as server:
        url = server.access.address
        server.tree[SYSTEM] |= {"Manufacturer": "Dell Inc.", "SKU": TAG, "PowerState": "On"}
        server.tree[SYSTEM]["Actions"] = {"#ComputerSystem.Reset": {"target": f"{SYSTEM}/Reset"}}
        server.tree[NODE] = dict.fromkeys(UNSET) | {
            "uuid": "u1",
            "provision_state": "active",
            "maintenance": False,
            "driver": "redfish",
            "driver_info": {"redfish_address": url},
        }
        port = {"uuid": "p1", "address": OLD, "portgroup_uuid": None, "local_link_connection": {}}
        ports = f"/v1/ports?{urlencode({'detail': True, 'node': 'u1'})}"
        server.tree[ports] = {"ports": [port | {"internal_info": {}}]}
        cloud = {"auth_type": "none", "baremetal_endpoint_override": url}
        (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"rack": cloud}}))
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        monkeypatch.setenv("BMC_PASSWORD_N1", "planted-password")
        yield server
        assert not server.writes


@pytest.fixture
def refusals(rack, tmp_path, capsys):
    """Import a sheet of one node, opt it in, and return what `doctor` refuses, by topic."""

    def refusals(tag=TAG, system="", scenario="baseline: false, accept: [unseen]"):
        sheet, inventory, own = (tmp_path / name for name in ("rack.csv", "rack.yaml", "own.yaml"))
        sheet.write_text(
            "Name,MAC,BMC URL,User,Service tag,Redfish system\n"
            f"n1,{OLD},{rack.access.address},admin,{tag},{system}\n"
        )
        assert main(["inventory", "import", str(sheet)]) == 0
        text = capsys.readouterr().out.replace("allow_swap: false", "allow_swap: true")
        inventory.write_text(text.replace("# common:", "common: {swapper: {driver: technician}}"))
        own.write_text(f"{{version: 1, {scenario}}}")
        options = "--json", "--os-cloud=rack", f"--scenario={own}", f"--state-dir={tmp_path}/state"
        status = main(["doctor", str(inventory), *options])
        [node] = json.loads(capsys.readouterr().out)["nodes"]
        found = {f["topic"]: f["message"] for f in node["findings"] if f["level"] == "refusal"}
        assert (status, node["ready"]) == ((1, False) if found else (0, True))
        return found

    return refusals


def test_a_dell_is_known_by_the_service_tag_in_the_sheet(refusals):
    assert refusals() == {}
    assert f"SKU: {TAG}, but the inventory's serial is 7XK2Q94" in refusals("7XK2Q94")["bmc"]


def test_a_deployed_server_that_nothing_could_see_afterwards_is_refused(refusals):
    """As Bifrost has them: no VIF, and after an import no login. The BMC's list proves no start."""
    assert "--accept unseen" in refusals(scenario="baseline: false")["afterwards"]


def test_a_placeholder_that_both_sides_have_identifies_nothing(rack, refusals):
    rack.tree[SYSTEM]["SerialNumber"] = "To Be Filled By O.E.M."
    assert "only a factory placeholder" in refusals("To Be Filled By O.E.M.")["bmc"]


def test_a_shutdown_that_action_info_leaves_out_is_refused_beforehand(rack, refusals):
    allowed = {"Name": "ResetType", "AllowableValues": ["On", "ForceOff"]}
    rack.tree[f"{SYSTEM}/Info"] = {"Parameters": [allowed]}
    rack.tree[SYSTEM]["Actions"]["#ComputerSystem.Reset"]["@Redfish.ActionInfo"] = f"{SYSTEM}/Info"
    assert "cannot be shut down gracefully" in refusals()["bmc"]
    assert refusals(scenario="baseline: false, accept: [unseen], cut_power: true") == {}


def test_the_neighbouring_system_of_a_shared_bmc_is_refused(rack, refusals):
    rack.tree[SYSTEMS]["Members"].append(link(NEIGHBOUR))
    rack.tree[NEIGHBOUR] = rack.tree[SYSTEM] | {"SKU": "7XK2Q94"}
    rack.tree[NODE]["driver_info"]["redfish_system_id"] = SYSTEM
    assert refusals(TAG, SYSTEM) == {}
    assert f"Ironic has it as the system {SYSTEM}" in refusals("7XK2Q94", NEIGHBOUR)["cloud"]


def test_a_node_that_ironic_hides_points_at_the_tokens_scope(rack, refusals):
    fault = {"error_message": json.dumps({"faultstring": "Node n1 could not be found."})}
    rack.tree[NODE] = lambda request: request.answer(404, fault)
    said, of_lock = refusals().values()
    assert of_lock == "cannot tell who holds it: see cloud"
    assert all(words in said for words in ("could not be found", "scope", "--os-ironic-cloud"))


def test_a_failed_deployment_is_not_called_a_move(rack, refusals):
    rack.tree[NODE] |= {"provision_state": "deploy failed", "target_provision_state": "active"}
    assert "its provision state is 'deploy failed'" in refusals()["cloud"]


def test_a_mac_that_only_the_inventory_has_is_not_to_be_written_there(rack, refusals):
    [ports] = [answer["ports"] for answer in rack.tree.values() if "ports" in answer]
    ports[0]["address"] = "02:00:00:00:00:0e"
    assert f"run 'mac-update adopt' with --mac {OLD}" in refusals()["cloud"]
