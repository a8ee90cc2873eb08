"""What the API tests stand on: features, address blocks, quotas, retries and evidence."""

import io
import re
import unittest
from types import SimpleNamespace
from unittest import mock

import netaddr
import pytest
import subunit
import testtools
from hypothesis import given, settings
from hypothesis import strategies as st
from stestr import subunit_trace
from tempest.lib import exceptions

from hil.clock import CLOCK
from mac_update_tempest.tests import features, preparation
from mac_update_tempest.tests.api import address_blocks
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.base import MacUpdateMixin
from mac_update_tempest.tests.features import Feature, HasFeatures


@pytest.fixture(autouse=True)
def no_mac_updated_yet():
    preparation.reset()


class Base(HasFeatures):
    features = {
        "dual-stack": Feature(lambda test: test.objection),
        "dns": Feature(lambda test: "no DNS", needs=("dual-stack",)),
    }
    objection = None


def test_a_feature_lacks_for_the_first_of_its_reasons():
    class Child(Base):
        objection = "no IPv6"

    assert (Base.lacks("dual-stack"), Base.lacks("dns")) == (None, "no DNS")
    assert Child.lacks("dns") == "no IPv6"


def test_a_subclass_may_override_a_feature():
    class Child(Base):
        objection = "no IPv6"
        features = {"dual-stack": Feature()}

    assert (Child.lacks("dual-stack"), Child.lacks("dns")) == (None, "no DNS")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(8, 25), st.lists(st.sampled_from("abcdefg"), max_size=30))
def test_blocks_lie_in_the_range_and_never_overlap_where_neutron_forbids_it(length, networks):
    whole = netaddr.IPNetwork(f"10.1.2.3/{length}")
    blocks = address_blocks.Blocks(str(whole))
    routed = netaddr.IPNetwork(blocks.take("a"))
    assert routed in whole
    assert routed.size >= 32
    taken = {name: [] for name in networks}
    for name in networks:
        if (block := blocks.take(name)) is None:
            assert len(taken[name]) >= 3
            continue
        assert netaddr.IPNetwork(block) in whole
        assert block not in [str(routed), *taken[name]]
        taken[name].append(block)


def test_an_ipv6_range_that_is_not_too_small_gives_one_network_four_prefixes():
    assert [address_blocks.is_too_small(f"2001:db8::/{bits}") for bits in (62, 63)] == [False, True]
    blocks = address_blocks.Blocks("2001:db8::/62")
    assert [blocks.take("a") for _ in range(5)] == [
        "2001:db8::/64",
        *(f"2001:db8:0:{n}::/64" for n in (1, 2, 3)),
        None,
    ]


def test_only_tight_quotas_are_raised_and_they_are_put_back():
    client, cleanups = mock.Mock(), []
    client.show_quotas.return_value = {"quota": {"port": 3, "network": -1, "subnet": 1000}}

    preparation.make_room(client, "project", lambda *call: cleanups.append(call))

    client.update_quotas.assert_called_once_with("project", port=preparation.NEEDED["port"])
    assert cleanups == [(client.reset_quotas, "project")]


class Response(dict):
    def __init__(self, status):
        super().__init__(status=str(status))
        self.status = status


def neutron_that_answers(*answers):
    client = mock.Mock(**{"get_headers.return_value": {}, "request.side_effect": answers})
    return Neutron(SimpleNamespace(ports_client=client, credentials=mock.Mock()))


def unexpected(status):
    return exceptions.UnexpectedResponseCode(str(status), resp=Response(status))


def test_a_rate_limit_is_waited_out_and_any_other_answer_stands(monkeypatch):
    monkeypatch.setattr(CLOCK, "sleep", lambda seconds: None)
    done = (Response(200), '{"port": {"id": "p"}}')
    neutron = neutron_that_answers(unexpected(429), unexpected(408), done, unexpected(503), done)

    assert neutron.ask("PUT", "ports/p", {}).body == {"id": "p"}
    assert neutron.ask("PUT", "ports/p", {}).status == 503


def test_a_full_quota_skips_a_creation_and_excuses_nothing_else():
    full = exceptions.Conflict({"type": "OverQuota", "message": "Full."}, resp=Response(409))
    other = exceptions.Conflict({"type": "MacAddressInUse"}, resp=Response(409))

    with pytest.raises(unittest.SkipTest, match=r"Full.*\[quotas\]"):
        neutron_that_answers(full).create("ports")
    with pytest.raises(preparation.SetUpFailed):
        neutron_that_answers(other).create("ports")
    with pytest.raises(exceptions.Conflict):
        neutron_that_answers(full).update_port({"id": "p"}, {})


def test_a_failed_creation_counts_as_set_up_only_until_a_mac_is_updated():
    done = (Response(200), '{"port": {"id": "p"}}')
    broken = exceptions.ServerFault(resp=Response(500))
    neutron = neutron_that_answers(done, broken, done, broken)

    neutron.update_port({"id": "p"}, {"name": "renamed"})
    with pytest.raises(preparation.SetUpFailed, match="did not create a trunk"):
        neutron.create("trunks")
    neutron.update_port({"id": "p"}, {"mac_address": None})
    with pytest.raises(exceptions.ServerFault):
        neutron.create("trunks")


@pytest.mark.parametrize(
    ("configured", "loaded", "reason"),
    [
        (["trunk"], {"trunk"}, None),
        (["all"], {"trunk"}, None),
        (["all"], set(), "Neutron has no trunk extension$"),
        (["trunk"], set(), "api_extensions names trunk, but Neutron has not loaded"),
        (["qos"], {"trunk"}, "no trunk extension in .* api_extensions"),
    ],
)
def test_an_extension_must_be_both_configured_and_loaded(monkeypatch, configured, loaded, reason):
    options = SimpleNamespace(api_extensions=configured)
    monkeypatch.setattr(features, "CONF", SimpleNamespace(network_feature_enabled=options))

    class Cloud(MacUpdateMixin):
        listed_extensions = staticmethod(lambda: loaded)

    assert re.search(reason, Cloud.lacks("trunk")) if reason else Cloud.lacks("trunk") is None


def test_a_failing_tests_evidence_is_readable_in_the_runners_output():
    class Failing(MacUpdateMixin, testtools.TestCase):
        @classmethod
        def _cloud_facts(cls):
            return {"release": "2026.2"}

        def runTest(self):
            self.attach("update", {"name": "Zürich", "outcome": [409, "PortBound"]})
            self.fail("no")

    stream, printed = io.BytesIO(), io.StringIO()
    result = testtools.ExtendedToStreamDecorator(subunit.StreamResultToBytes(stream))
    result.startTestRun()
    Failing().run(result)
    reader = testtools.StreamToDict(lambda test: subunit_trace.show_outcome(printed, test))
    reader.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(stream.getvalue())).run(reader)

    assert "PortBound" in printed.getvalue()
    assert '"release": "2026.2"' in printed.getvalue()
    assert "<memory" not in printed.getvalue()
