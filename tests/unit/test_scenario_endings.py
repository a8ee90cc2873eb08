"""How a data-plane test ends once it has met a deviation and gone on."""

from unittest import mock

import pytest
import testtools

from hil import catalog
from mac_update_tempest.tests.base import MacUpdateMixin
from mac_update_tempest.tests.scenario import dataplane

TOLERATED, NOT_TOLERATED = "pair-keeps-old-mac", "l2pop-left-active"


def ending(body):
    """The status and the text of a test with that body, on 2026.2 with OVN."""

    class Case(dataplane.DataPlaneTest):
        os_primary = os_admin = None
        tolerance = staticmethod(lambda: catalog.Tolerance("2026.2", "ovn", False))

        def test(self):
            body(self)

    def set_up(self):
        testtools.TestCase.setUp(self)
        self._record = {"deviations": []}
        type(self).nudges = []

    result = testtools.TestResult()
    with mock.patch.object(MacUpdateMixin, "setUp", set_up):
        Case("test").run(result)
    if failures := result.failures + result.errors:
        return "fail", failures[0][1]
    return ("skip", *result.skip_reasons) if result.skip_reasons else ("pass", "")


@pytest.mark.parametrize(("deviation", "status"), [(TOLERATED, "skip"), (NOT_TOLERATED, "fail")])
def test_the_rest_runs_before_a_deviation_ends_the_test(deviation, status):
    ran = []

    def body(test):
        test.deviates_and_goes_on(deviation, "It was seen.")
        ran.append("the rest")

    seen, text = ending(body)
    assert (seen, ran) == (status, ["the rest"])
    assert deviation in text


@pytest.mark.parametrize("deviation", [TOLERATED, NOT_TOLERATED])
def test_a_later_failure_is_not_hidden_by_a_deviation(deviation):
    def body(test):
        test.deviates_and_goes_on(deviation, "It was seen.")
        test.fail("no traffic")

    status, text = ending(body)
    assert status == "fail"
    assert "no traffic" in text
    assert "This is the deviation" not in text


def test_a_later_skip_does_not_hide_a_deviation_that_is_not_tolerated():
    def body(test):
        test.deviates_and_goes_on(NOT_TOLERATED, "It was seen.")
        test.deviates(TOLERATED, "So was this.")

    status, text = ending(body)
    assert status == "fail"
    assert f"This is the deviation {NOT_TOLERATED}" in text
