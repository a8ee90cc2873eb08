from dataclasses import replace

import pytest
from support.sample_server import ADDRESS, LINK, NEW, NODE, OLD, by_hand

from hil.model import Doubt, Fidelity, Mac, Nic
from hil.record import Verdict
from hil.snapshot import Instance, Rights
from hil.swap import run_folder
from hil.swap.guard import Level
from hil.swap.scenario import Pins, Scenario

OTHER = Mac("52:54:00:00:00:99")


def with_bmc(**fields):
    return replace(NODE, bmc=replace(NODE.bmc, **fields))


def assert_refused(world, runner, record, cause):
    assert record.verdict is Verdict.FAIL
    assert cause in record.error
    assert (world.changes, record.node_state) == ([], "untouched")
    assert not run_folder.run_directories(runner.state_dir)
    assert not runner.locks.reservations()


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
def test_the_inventory_can_forbid_a_swap(world, runner, swap, node, cause):
    assert_refused(world, runner, swap(node), cause)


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
def test_ironic_can_forbid_a_swap(world, runner, swap, fields, cause):
    world.ironic_node = replace(world.ironic_node, **fields)
    assert_refused(world, runner, swap(), cause)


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
        (lambda world: setattr(world, "powered", False), "it is switched off"),
    ],
)
def test_what_is_seen_can_forbid_a_swap(world, runner, swap, spoil, cause):
    spoil(world)
    assert_refused(world, runner, swap(), cause)


@pytest.mark.parametrize(
    ("roles", "project", "cause"),
    [
        ({"reader"}, None, "may only read"),
        ({"admin"}, "lessee", "only the lessee"),
        ({"admin"}, "stranger", "not the owner"),
        ({"member"}, "owner", "an owner may not update"),
    ],
)
def test_a_token_that_could_not_finish_is_refused(world, runner, swap, roles, project, cause):
    world.edit_node(owner="owner", lessee="lessee")
    world.rights = Rights(frozenset(roles), project)
    assert_refused(world, runner, swap(), cause)


@pytest.mark.parametrize(
    ("group", "cause"),
    [({"group_mac": OLD, "dynamic_group": True}, "would delete it"), ({}, "has no address")],
)
def test_a_port_group_that_a_move_would_spoil_is_refused(world, runner, swap, group, cause):
    world.edit_nic("nic-0", group="bond", **group)
    world.spare_link = {**LINK, "port_id": "p2"}
    assert_refused(world, runner, swap(), cause)


def test_a_refused_swap_keeps_its_swappers_fidelity(world, swap):
    world.edit_node(protected=True)
    assert swap(by_hand()).fidelity is Fidelity.PHYSICAL


def test_a_bmc_that_is_down_is_the_only_refusal(world, runner):
    world.down["bmc"] = float("inf")
    findings = runner.survey(world.rig(), Scenario()).findings()
    assert [finding.topic for finding in findings if finding.level is Level.REFUSAL] == ["bmc"]


def test_a_named_instance_may_be_interrupted(world, swap):
    world.edit_node(instance="ours")
    world.instance = Instance("ACTIVE", False)
    assert swap(replace(NODE, instance="ours", accept=())).verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("doubt", "spoil"),
    [
        (Doubt.DEPLOYED, lambda world: None),
        (Doubt.NETBOOT, lambda world: world.edit_node(netboots=True)),
        (Doubt.METAL3, lambda world: world.edit_node(name="metal3~worker-0")),
        (Doubt.UNLOCKED, lambda world: world.edit_node(instance=NODE.instance)),
        (Doubt.DEAD_AGENT, lambda world: world.bugs.add("dead-agent")),
        (Doubt.UNSEEN, lambda world: setattr(world, "route", None)),
    ],
)
def test_a_doubt_refuses_the_node_and_names_the_setting(world, runner, swap, doubt, spoil):
    spoil(world)
    node = replace(NODE, accept=()) if doubt is Doubt.DEPLOYED else NODE
    assert_refused(world, runner, swap(node, baseline=False), f"use --accept {doubt.value}")
    assert not swap(node, baseline=False, accept=[doubt]).held
    assert world.fitted == world.neutron["mac_address"] == NEW


@pytest.mark.parametrize("cause", ["unreadable", "no login"])
def test_pins_that_cannot_be_read_are_refused(world, runner, swap, cause):
    world.bugs.add(cause)
    node = replace(NODE, ssh=None) if cause == "no login" else NODE
    assert_refused(world, runner, swap(node), "use --pins ignore")
    assert swap(node, pins=Pins.IGNORE).verdict is Verdict.PASS


def test_a_slip_that_nothing_could_show_is_refused_beforehand(world, runner, swap):
    world.route = "via"
    record = swap(by_hand(replace(NODE, ssh=None, wire=None)), pins=Pins.IGNORE)
    assert_refused(world, runner, record, "use --accept unseen")


def test_another_machine_that_answers_at_the_address_is_refused(world, runner, swap):
    world.card, world.held, world.filters = [OLD, OTHER], {OTHER: ADDRESS}, False
    record = swap(replace(NODE, ssh=None), pins=Pins.IGNORE)
    assert_refused(world, runner, record, f"{OTHER} answers at {ADDRESS}")


@pytest.mark.parametrize(
    ("node", "settings"),
    [
        (replace(NODE, ssh=None), {"pins": Pins.UNPIN}),
        (replace(NODE, ssh=None), {"pins": Pins.IGNORE, "commands": {"mine": ["true"]}}),
        (replace(NODE, instance=None), {"reboot_through_nova": True}),
        (by_hand(), {"swap_back": True}),
    ],
)
def test_no_setting_is_accepted_and_then_dropped(world, runner, swap, node, settings):
    assert_refused(world, runner, swap(node, **settings), "cannot")


def test_a_survey_and_its_plan_change_nothing(world, runner):
    survey = runner.survey(world.rig(), Scenario())
    assert {finding.level for finding in survey.findings()} == {Level.OK}
    actions = runner.plan(survey)
    assert "maintenance" in actions[0]
    assert "swap the pretend NIC" in actions
    assert world.changes == []
