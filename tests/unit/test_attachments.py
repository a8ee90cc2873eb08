"""Binary evidence, from a failing test through Tempest's printer and into a bundle."""

import io
import json
import subprocess

import pytest
import subunit
import testtools
from hypothesis import given, settings, strategies
from stestr import subunit_trace
from support.results import CLOUD, KEEPS_IP, PCAP, certify, full_id

from mac_update_tempest import evidence
from mac_update_tempest.tests.base import MacUpdateMixin


def failing_with(**attachments):
    class Failing(MacUpdateMixin, testtools.TestCase):
        @classmethod
        def _cloud_facts(cls):
            return CLOUD

        def id(self):
            return full_id(KEEPS_IP)

        def runTest(self):
            for name, value in attachments.items():
                self.attach(name, value)
            self.fail("no lease")

    stream = io.BytesIO()
    result = testtools.ExtendedToStreamDecorator(subunit.StreamResultToBytes(stream))
    result.startTestRun()
    Failing().run(result)
    return stream.getvalue()


def printed(stream):
    """As `tempest run` prints it."""
    output = io.StringIO()
    reader = testtools.StreamToDict(
        lambda test: subunit_trace.show_outcome(output, test, show_binary_attachments=True)
    )
    reader.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(stream)).run(reader)
    return output.getvalue()


def test_a_console_is_printed_as_masked_text():
    console = b"\0\xff\x1b[1meth0: no carrier\r\nroot password: pl4nted\r\n"
    output = printed(failing_with(**{"console.txt": console}, output=b"exit 1"))
    assert "eth0: no carrier\nroot password: ***" in output
    assert "exit 1" in output
    assert "<memory" not in output


def test_a_capture_can_be_had_from_the_output_and_from_the_bundle(tmp_path):
    stream = failing_with(capture=PCAP)
    assert "<memory" not in printed(stream)
    title, _, rest = printed(stream).partition("Captured capture:")[2].partition("gunzip\n")
    assert title.endswith("24 bytes of binary data. To get them back: base64 -di | ")
    encoded = rest.partition("Captured")[0].encode()
    assert subprocess.check_output("base64 -di | gunzip", shell=True, input=encoded) == PCAP
    assert certify(tmp_path, stream) == 1
    assert [path.read_bytes() for path in (tmp_path / "bundle/captures").iterdir()] == [PCAP]


@pytest.mark.parametrize(("size", "words"), [(99, "99 bytes of binary"), (101, "too large")])
def test_a_file_is_limited_by_its_expanded_size(tmp_path, monkeypatch, size, words):
    monkeypatch.setattr(evidence, "LARGEST", 100)
    certify(tmp_path, failing_with(dump=bytes(size)))
    record = json.loads((tmp_path / "bundle/record.json").read_text())
    assert words in record["results"][0]["attempts"][0]["evidence"]["dump"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(strategies.binary(), strategies.integers(min_value=5, max_value=200))
def test_packed_data_comes_back_whole_or_not_at_all(data, cut):
    assert evidence.unpack(evidence.pack(data)) == data
    assert evidence.unpack(evidence.pack(data)[:-cut]) is None
