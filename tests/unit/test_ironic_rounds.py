"""A test's rounds with Ironic's network interfaces, and what the report says of them."""

import json

import pytest
import testtools
from support.results import API, IRONIC, certify, passed

from mac_update_tempest import evidence
from mac_update_tempest.tests.api.ironic import nodes

DEVIATES = testtools.TestCase.skipException(f"{evidence.DEVIATION_SKIP}odd-input: Seen.")


def rounds(**endings):
    """Run a round for each interface, which raises its ending. Returns what was seen."""
    events, record = [], {}

    class Test(nodes.NodeTest):
        _record = record
        _interfaces = staticmethod(lambda: ["flat", "neutron", "noop"])

        def runTest(self):
            events.append(self.interface)
            self.addCleanup(events.append, f"{self.interface} cleaned")
            if ending := endings[self.interface]:
                raise ending

    test = Test("runTest")
    try:
        test.run_rounds(list(endings), test.runTest)
        ending = None
    except Exception as error:
        ending = error
    for function, args, kwargs in reversed(test._cleanups):
        function(*args, **kwargs)
    return ending, events, record["network_interfaces"]["run"]


def test_each_round_is_cleaned_up_before_the_next():
    events = ["flat", "flat cleaned", "neutron", "neutron cleaned"]
    assert rounds(flat=None, neutron=None) == (None, events, ["flat", "neutron"])


def test_a_deviation_is_kept_though_the_next_round_passes():
    assert rounds(flat=DEVIATES, neutron=None)[0] is DEVIATES


def test_a_deviation_hides_no_later_failure():
    ending, events, ran = rounds(flat=DEVIATES, neutron=AssertionError("wrong MAC"))
    assert str(ending) == "With the neutron network interface: wrong MAC"
    assert (events[-1], ran) == ("neutron cleaned", ["flat", "neutron"])


def test_a_round_that_skips_was_not_run():
    skip = testtools.TestCase.skipException("a quota is full")
    ending, _, ran = rounds(flat=DEVIATES, neutron=skip)
    assert (ending, ran) == (skip, ["flat"])


@pytest.mark.parametrize(
    ("enabled", "words"),
    [(["flat", "noop"], "flat, noop"), (["flat", "noop", "own"], "enabled, but not tested: own")],
)
def test_the_report_names_the_interfaces_of_all_tests(tmp_path, capsys, enabled, words):
    content = passed(*API, network_interfaces={"enabled": enabled, "run": ["noop"]})
    content += passed(IRONIC, network_interfaces={"enabled": enabled, "run": ["flat"]})

    assert certify(tmp_path, content, profile="ironic") == 0

    cloud = json.loads((tmp_path / "bundle/record.json").read_text())["cloud"]
    assert cloud["network_interfaces"] == ["flat", "noop"]
    assert cloud["untested_network_interfaces"] == enabled[2:]
    assert words in " ".join(capsys.readouterr().out.split())
    assert words in (tmp_path / "bundle/report.html").read_text()


def test_a_run_without_ironic_names_none(tmp_path):
    assert certify(tmp_path, passed(*API)) == 0
    assert "network interfaces" not in (tmp_path / "bundle/report.html").read_text()
