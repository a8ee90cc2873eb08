from dataclasses import replace

import pytest
from support.sample_server import LINK, NEW, NODE, OLD, by_hand

from hil.model import Fidelity, Mac, Nic
from hil.record import Verdict
from hil.snapshot import Rights
from hil.swap import journal, plan
from hil.swap.guard import Level
from hil.swap.scenario import Scenario

OTHER = Mac("52:54:00:00:00:99")


def with_bmc(**fields):
    return replace(NODE, bmc=replace(NODE.bmc, **fields))


def assert_refused(world, operator, record, cause):
    assert record.verdict is Verdict.FAIL
    assert cause in record.error
    assert (world.changes, record.node_state) == ([], "untouched")
    assert not journal.run_directories(operator.state_dir)
    assert not operator.locks.claims()


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (replace(NODE, allow_swap=False), "has not opted in"),
        (with_bmc(uuid="7d0e5f31-93aa-4c1b-8f02-6b1d2c9e4a57"), "but the inventory's uuid is"),
        (with_bmc(serial="ABC123"), "but the inventory's serial is"),
        (with_bmc(uuid=None), "no uuid or serial"),
        (with_bmc(address="192.0.2.2"), "Ironic has its BMC at 192.0.2.1:623"),
        (with_bmc(port=6230), "Ironic has its BMC at 192.0.2.1:623"),
        (with_bmc(shares_nic="nic0"), "its BMC shares nic0"),
        (replace(NODE, nics=(Nic("nic0", OTHER, NEW),)), f"but Ironic has {OLD}"),
        (replace(NODE, nics=(Nic("nic0", OLD, OLD),)), "is the one that it has now"),
        (replace(NODE, nics=(Nic("nic0", OLD, Mac("01:00:5e:00:00:01")),)), "multicast"),
    ],
)
def test_the_inventory_can_forbid_a_swap(world, operator, swap, node, cause):
    assert_refused(world, operator, swap(node), cause)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"maintenance": True, "maintenance_reason": "new disks"}, "in maintenance: new disks"),
        ({"instance": "production"}, "hosts the instance production"),
        ({"protected": True}, "protected"),
        ({"busy_with": "available"}, "to available"),
        ({"provision_state": "deploy failed"}, "its provision state is 'deploy failed'"),
        ({"always_on": True}, "disable_power_off"),
    ],
)
def test_ironic_can_forbid_a_swap(world, operator, swap, fields, cause):
    world.ironic_node = replace(world.ironic_node, **fields)
    assert_refused(world, operator, swap(), cause)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda world: world.neutron.update(mac_address=OTHER), f"Neutron's port has {OTHER}"),
        (lambda world: world.taken.update({NEW: "port 7"}), "in use by port 7"),
        (lambda world: world.down.update(bmc=float("inf")), "bmc is down"),
        (lambda world: setattr(world, "fitted", OTHER), f"the fitted NIC has {OTHER}"),
        (lambda world: world.edit_nic("nic-0", infiniband=True), "is InfiniBand"),
        (lambda world: world.edit_nic("nic-0", smart=True), "is a smart NIC"),
        (lambda world: world.held.clear(), "does not work before the swap"),
        (lambda world: setattr(world, "powered", False), "not known to be on"),
    ],
)
def test_what_is_seen_can_forbid_a_swap(world, operator, swap, spoil, cause):
    spoil(world)
    assert_refused(world, operator, swap(), cause)


@pytest.mark.parametrize(
    ("roles", "project", "cause"),
    [
        ({"reader"}, None, "may only read"),
        ({"admin"}, "lessee", "only the lessee"),
        ({"admin"}, "stranger", "not the owner"),
        ({"member"}, "owner", "an owner may not update"),
    ],
)
def test_a_token_that_could_not_finish_is_refused(world, operator, swap, roles, project, cause):
    world.edit_node(owner="owner", lessee="lessee")
    world.rights = Rights(frozenset(roles), project)
    assert_refused(world, operator, swap(), cause)


@pytest.mark.parametrize(
    ("group", "cause"),
    [({"group_mac": OLD, "dynamic_group": True}, "would delete it"), ({}, "has no address")],
)
def test_a_port_group_that_a_move_would_spoil_is_refused(world, operator, swap, group, cause):
    world.edit_nic("nic-0", group="bond", **group)
    world.spare_link = {**LINK, "port_id": "p2"}
    assert_refused(world, operator, swap(), cause)


def test_a_refused_swap_keeps_its_swappers_fidelity(world, swap):
    world.edit_node(protected=True)
    assert swap(by_hand()).fidelity is Fidelity.PHYSICAL


def test_a_bmc_that_is_down_is_the_only_refusal(world, operator):
    world.down["bmc"] = float("inf")
    findings = operator.survey(world.rig(), Scenario()).findings()
    assert [finding.topic for finding in findings if finding.level is Level.REFUSAL] == ["bmc"]


def test_a_named_instance_may_be_interrupted(world, swap):
    world.ironic_node = replace(world.ironic_node, instance="ours")
    assert swap(replace(NODE, instance="ours")).verdict is Verdict.PASS


def test_a_survey_and_its_plan_change_nothing(world, operator):
    survey = operator.survey(world.rig(), Scenario())
    assert {finding.level for finding in survey.findings()} == {Level.OK}
    actions = plan.actions(survey)
    assert "maintenance" in actions[0]
    assert "swap the pretend NIC" in actions
    assert world.changes == []
