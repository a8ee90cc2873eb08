"""The real engine's record, as the hardware evidence for the installed tests."""

import json
from dataclasses import replace
from unittest import mock

import pytest
from support import results
from support.sample_server import NODE
from support.swaps import when_step_begins

from mac_update_tempest.certify import report_swaps, suite, swap_bundles
from mac_update_tempest.tests.scenario import test_baremetal

CLOUD = {**results.CLOUD, "endpoint": "https://cloud.example.org/v3"}


@pytest.fixture
def hardware(world, runner, swap, tmp_path, capsys):
    """Swap with a swapper that declares itself physical, and certify. Returns the record."""

    def certify(made_by, node=NODE, **settings):
        world.bugs.add("boasts")
        runner.cloud = {"endpoint": CLOUD["endpoint"]}
        record = swap(node, **settings)
        assert record.verdict == "pass"
        api = [case for case in suite.installed() if case.part in ("neutron", "ironic")]
        on_metal = [case for case in suite.installed() if case.part == "baremetal"]
        content = results.passed(*api, cloud=CLOUD)
        options = ["--profile", "hardware", "--out", tmp_path / "bundle", "--json"]
        if made_by == "swap":
            report_swaps([record], {}, tmp_path / "swapped")
            options += ["--swap", tmp_path / "swapped"]
            content += b"".join(results.skipped(case, cloud=CLOUD) for case in on_metal)
        else:
            content += results.passed(*on_metal, cloud=CLOUD, swaps=[record])
        capsys.readouterr()
        results.command("certify", *results.save(tmp_path, content), *options)
        return json.loads(capsys.readouterr().out)

    return certify


@pytest.mark.parametrize("made_by", ["swap", "tempest"])
def test_the_evidence_of_a_physical_server_certifies_hardware(hardware, made_by):
    assert hardware(made_by)["verdict"] == "pass"


@pytest.mark.parametrize("made_by", ["swap", "tempest"])
def test_a_declaration_does_not_make_a_virtual_server_physical(world, hardware, made_by):
    world.virtual = "its firmware names QEMU"
    report = hardware(made_by)
    assert report["verdict"] == "incomplete"
    assert report["headline"].endswith("counts as virtual: its firmware names QEMU.")


@pytest.mark.parametrize(
    "choice", [{"skip_checks": ("old-mac-refused",)}, {"node": replace(NODE, wire=None)}]
)
def test_a_swap_stands_in_for_no_test_whose_check_it_left_out(hardware, choice):
    report = hardware("swap", **choice)
    assert report["verdict"] == "incomplete"
    lacking = [one["message"] for one in report["results"] if one["status"] == "incomplete"]
    assert any(message.endswith("did not check old-mac-refused either.") for message in lacking)


def test_certify_knows_the_checks_that_each_swap_test_asserts():
    asserted = {}
    for name, test in vars(test_baremetal.NicReplacementTest).items():
        if name.startswith("test_"):
            case = mock.MagicMock(
                unsafe=True, **{"lacks.return_value": None, "swap.shortfalls": []}
            )
            test(case)
            asserted[name] = case.assert_checks.call_args.args
    assert asserted == swap_bundles.CHECKS_OF


def test_strict_accepts_no_swap_that_passed_only_when_it_was_resumed(
    world, runner, swap, last_run, tmp_path
):
    world.bugs.clear()
    when_step_begins(runner, "swap-nic", lambda: world.unplugged.add(0))
    swap(hold_on_failure=True)
    world.unplugged.clear()
    record = runner.resume(world.rig(), last_run()).record
    assert (record.verdict, record.rerun) == ("pass", True)
    stream = results.passed(*results.API, swaps=[record])
    gaps = results.judged(tmp_path, stream, profile="strict").gaps
    assert any("strict mode accepts no rerun" in gap for gap in gaps)
