"""What keeps the swap easy to add to, and hard to make unsafe."""

import ast
import dataclasses
from pathlib import Path

import pytest
from support.sample_server import NEW, OLD
from support.swaps import check

import hil.swap
from hil.checks import registry
from hil.errors import InputError
from hil.record import Outcome, Verdict
from hil.swap import plan, procedures
from hil.swap.scenario import Scenario
from hil.swap.step import Step

SOURCE = Path(hil.swap.__file__).parent
WRITES = {
    *("shut_down", "set_power", "apply", "revert"),
    *("set_maintenance", "set_nic_mac", "set_group_mac", "set_nic_link"),
    *("attach_vif", "detach_vif", "update_port", "set_instance_lock", "reboot_instance"),
    *("unpin", "restore_pins", "forget_backup"),
}
PLUGIN = """
from hil.checks.results import Check
from hil.record import Blame

def judge(seen):
    if not seen.checked:
        return None
    if seen.changes[0].new.startswith({prefix!r}):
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


@pytest.mark.parametrize(
    ("prefix", "outcome", "card"), [("52:54:00", Outcome.PASS, NEW), ("3c:ec", Outcome.FAIL, OLD)]
)
def test_another_package_adds_a_check(world, swap, install, prefix, outcome, card):
    install(prefix=prefix)
    assert check(swap(), "card-maker").outcome is outcome
    assert world.in_service_with(card)


def test_it_cannot_replace_a_built_in_check(install):
    install(name="ping")
    with pytest.raises(InputError, match="takes the name of another check"):
        registry.all_checks()


def test_a_new_step_is_planned_journalled_and_undone(world, operator, swap, monkeypatch):
    undo = Step("undrain", lambda run: "undrained")
    drain = Step("drain", lambda run: "drained", lambda run: ["drain it"], undo=(undo,))
    first, *others = procedures.REPLACE.steps
    longer = dataclasses.replace(procedures.REPLACE, steps=(first, drain, *others))
    monkeypatch.setattr(procedures, "REPLACE", longer)
    survey = operator.survey(world.rig(), Scenario())
    list(survey.findings())
    assert plan.actions(survey)[1] == "drain it"
    record = swap(swap_back=True)
    assert record.verdict is Verdict.PASS
    assert {"drained", "undrained"} <= {step.note for step in record.steps}


def test_the_engine_knows_no_step_by_name():
    known = [*procedures.REPLACE.steps, *procedures.REPLACE.closing, *procedures.ADOPT.steps]
    names = {one.name for step in known for one in (step, *step.undo)}
    tree = ast.parse((SOURCE / "engine.py").read_text())
    assert not names & {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}


def writes_past_the_claims(source):
    calls = [node.func for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    writes = [call for call in calls if isinstance(call, ast.Attribute) and call.attr in WRITES]
    return [ast.unparse(call) for call in writes if not ast.unparse(call.value).endswith("claims")]


def test_only_the_claims_write():
    assert writes_past_the_claims("run.rig.bmc.set_power(state)")
    found = {path.name for path in SOURCE.rglob("*.py") if writes_past_the_claims(path.read_text())}
    # The second adapts a cloud that has only the released methods, for the claims to call.
    assert found == {"claims.py", "_plain_cloud.py"}
