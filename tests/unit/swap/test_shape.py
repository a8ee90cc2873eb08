"""What keeps the swap easy to add to, and hard to make unsafe."""

import ast
from pathlib import Path

import pytest
from support.sample_server import NEW, OLD
from support.swaps import check

import hil.swap
from hil.checks import registry
from hil.errors import InputError
from hil.record import Verdict
from hil.swap import engine
from hil.swap.claims import Claims
from hil.swap.journal import Journal
from hil.swap.run import Step
from hil.swap.scenario import Scenario

SOURCE = Path(hil.swap.__file__).parent
WRITES = {
    *("shut_down", "set_power", "apply", "revert"),
    *("set_maintenance", "set_mark", "set_nic_mac", "set_group_mac", "set_nic_link"),
    *("attach_vif", "detach_vif", "update_port", "set_instance_lock", "reboot_instance"),
    *("start_instance", "create_nic", "delete_nic", "run_hook"),
    *("unpin", "restore_pins", "forget_backup"),
}
PLUGIN = """
from hil.checks.results import Check
from hil.record import Blame

def judge(seen):
    if not seen.checked:
        return None
    if all(change.fitted.startswith({prefix!r}) for change in seen.changes):
        return MAKER.passed("the card is an approved maker's")
    return MAKER.failed(Blame.LAB, "the card's maker is not approved")

MAKER = Check({name!r}, "nic-replacement", vital=True, judge=judge)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def package(name="card-maker", prefix="52:54:00"):
        module = f"acme_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(PLUGIN.format(name=name, prefix=prefix))
        (info := tmp_path / "acme-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[mac_update.checks]\nmaker = {module}:MAKER\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry.all_checks.cache_clear()

    yield package
    registry.all_checks.cache_clear()


@pytest.mark.parametrize(("prefix", "outcome"), [("52:54:00", "pass"), ("3c:ec", "fail")])
def test_another_package_adds_a_check_and_a_vital_one_holds_the_node(
    world, swap, install, prefix, outcome
):
    install(prefix=prefix)
    record = swap()
    assert (check(record, "card-maker").outcome, record.held) == (outcome, outcome == "fail")
    assert world.works_with(NEW)


def test_a_check_of_the_new_card_does_not_judge_the_old_one(world, swap, install):
    install(prefix=NEW)
    assert swap(swap_back=True).verdict is Verdict.PASS
    assert world.in_service_with(OLD)


def test_it_cannot_replace_a_built_in_check(install):
    install(name="ping")
    with pytest.raises(InputError, match="takes the name of another check"):
        registry.all_checks()


def test_a_new_step_is_planned_and_journalled(world, runner, swap, monkeypatch):
    drain = Step("drain", lambda run: "drained", lambda run: ["drain it"])
    monkeypatch.setattr(engine, "TAKE_NODE", (*engine.TAKE_NODE, drain))
    survey = runner.survey(world.rig(), Scenario())
    list(survey.findings())
    assert runner.plan(survey)[1] == "drain it"
    assert "drained" in {step.note for step in swap().steps}


def writes_past_the_claims(source):
    calls = [node.func for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    writes = [call for call in calls if isinstance(call, ast.Attribute) and call.attr in WRITES]
    return [ast.unparse(call) for call in writes if ast.unparse(call.value) != "run.write"]


def test_a_run_writes_in_one_file_alone():
    assert writes_past_the_claims("run.rig.bmc.set_power(state)")
    found = {path.name for path in SOURCE.rglob("*.py") if writes_past_the_claims(path.read_text())}
    # The second takes the marks of a run that has been given up off its node.
    assert found == {"writes.py", "mark.py"}


def test_the_read_after_a_write_serves_as_the_next_look_only_at_once(world, runner, swap, last_run):
    swap(hold_on_failure=True, update_cloud=False)
    journal = Journal.load(last_run())
    (rig := world.rig()).clock = world.clock
    claims = Claims(rig, journal, None, print)
    for pause, is_seen in ((0, False), (0.1, True)):
        claims.port_after_write(journal.changes[0].vif)
        world.edit_node(name=f"renamed after {pause}")
        world.clock.now += pause
        assert (claims.look().node == world.ironic_node) == is_seen
        assert claims.look().node == world.ironic_node
