"""What reaches the summary, the record and JUnit, and what must not."""

import json
import time
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings, strategies
from support.results import (
    API,
    FREES_MAC,
    IRONIC,
    KEEPS_IP,
    ODD_INPUT,
    PCAP,
    START,
    SWAP,
    TRUNK,
    certify,
    deviated,
    entry,
    failed,
    passed,
    skipped,
    swap,
)

from hil.record import Outcome, StepRecord
from mac_update_tempest.certify import report_swaps
from mac_update_tempest.report import scrub, timeline

PLANTED = "pl4nted-Value"
FERNET = "gAAAAAB" + "x" * 60 + PLANTED
MARKUP = '<b>"&amp;]]>[red]x[/]{{ 7 }}'


def junit(folder):
    return ElementTree.parse(folder / "bundle/junit.xml").find("testsuite")


def test_no_credential_reaches_a_bundle_or_the_terminal(tmp_path, capsys):
    files = {
        "pythonlogging:''": f"Body: {PLANTED}",
        "stdout": PLANTED.encode(),
        "some-log": PLANTED,
        "node": {"driver_info": {"ipmi_password": PLANTED}, "log": [f"sent {FERNET}"], "id": "n-7"},
        "console": f"login ok\npassword={PLANTED}".encode(),
        "blob": b"\0" + PLANTED.encode(),
    }
    content = entry(KEEPS_IP, files=files) + failed(TRUNK, f"{{'X-Auth-Token': '{PLANTED}'}}")
    content += failed(SWAP, swaps=[swap(error=f"redis://:{PLANTED}@192.0.2.9 is down")])
    certify(tmp_path, content)
    written = "".join(path.read_text() for path in (tmp_path / "bundle").iterdir())
    assert PLANTED not in written + capsys.readouterr().out
    assert all(kept in written for kept in ("n-7", "login ok", "192.0.2.9 is down"))


@pytest.mark.parametrize(
    "line",
    [
        '{"password": "two words %s"}',
        r'"{\"adminPass\": \"%s\"}"',
        'b\'{"token": "%s"}\'',
        "connect(password='a %s')",
        "OS_PASSWORD=%s",
        "  ipmi_password: %s",
        "X-Subject-Token: %s",
        "curl -H 'Authorization: Basic %s'",
        "openstack --os-password %s port list",
        "mysql://neutron:%s@192.0.2.1/neutron",
        "Connection to the 192.0.2.5 via SSH timed out.\nUser: cirros, Password: %s",
        "-----BEGIN EC PRIVATE KEY-----\n%s\n-----END EC PRIVATE KEY-----",
    ],
)
def test_credentials_are_masked(line):
    assert PLANTED not in scrub.text(line % PLANTED)


FRAGMENTS = [
    *("eyJ-", "gAAAAA", "password", "token:", "--", "://", ":", "=", "@", "User: ", "Password: "),
    *(" with password ", "-----BEGIN ", "PRIVATE KEY-----", "'random' passwords\n", "$6$"),
    *("a", "A", " ", "\n", "\r", '"', "'", "\\", "\x1b[", "1;"),
]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(*[strategies.lists(strategies.sampled_from(FRAGMENTS), max_size=3).map("".join)] * 2)
@example("", "eyJ-")
@example("password:", " ")
@example("", 'password:\\"')
@example("", "://:")
@example("", "\r")
@example("", "\n")
def test_masking_takes_linear_time(start, unit):
    """At this length a quadratic pattern needs about a minute, and a linear one a blink."""
    text = start + unit * (200_000 // max(len(unit), 1))
    began = time.process_time()
    scrub.console(text.encode())
    assert time.process_time() - began < 3


def test_prose_about_passwords_is_left_alone():
    message = "the BMC refused the password: check bmc.password for fa:16:3e:00:00:01"
    assert scrub.text(message) == message


@settings(derandomize=True, max_examples=100, deadline=None)
@given(strategies.text(strategies.characters(exclude_categories=())))
def test_any_scrubbed_text_survives_xml(text):
    element = ElementTree.Element("case")
    element.text = "x" + scrub.text(text)
    assert ElementTree.fromstring(ElementTree.tostring(element, "utf-8")).text == element.text


def test_markup_stays_text_in_junit_and_on_the_terminal(tmp_path, capsys):
    record = swap(node=MARKUP, error=MARKUP + "\x1b[2J\x00")
    assert report_swaps([record], {}, tmp_path / "bundle") == 1
    case = junit(tmp_path).find("testcase")
    assert case.get("classname") == MARKUP
    assert MARKUP + r"\x1b[2J\x00" in case.find("failure").get("message")
    printed = capsys.readouterr().out
    assert f"FAIL  {MARKUP} is" in printed
    assert "\x1b" not in printed


def test_junit_is_not_green_unless_the_verdict_is(tmp_path):
    content = failed(KEEPS_IP) + deviated(ODD_INPUT, "odd-input") + skipped(TRUNK)
    certify(tmp_path, content, profile="backend")
    totals = {
        name: junit(tmp_path).get(name) for name in ("tests", "failures", "errors", "skipped")
    }
    assert totals == {"tests": "5", "failures": "1", "errors": "2", "skipped": "2"}


def test_a_rerun_shows_in_junit_and_on_the_terminal(tmp_path, capsys):
    assert certify(tmp_path, failed(FREES_MAC, "first try"), passed(*API)) == 0
    assert junit(tmp_path).find("testcase/flakyFailure").get("message") == "first try"
    assert f"Passed only on a rerun\n  {FREES_MAC.name}" in capsys.readouterr().out


def test_the_summary_tells_the_steps_the_checks_and_the_deviations(tmp_path, capsys):
    swaps = [swap(Outcome.DEVIATION, "ironic-bound-port")]
    certify(tmp_path, passed(*API, IRONIC) + passed(SWAP, swaps=swaps), profile="baremetal")
    printed = " ".join(capsys.readouterr().out.split())
    for expected in (
        "16.0 s power on",
        "deviation lease Checked the lease.",
        "outage 16.0 s, of which 4.0 s",
        "ironic-bound-port Ironic sends",
        "Workaround:",
        "PASS The cloud meets the profile, with 1 known deviation.",
    ):
        assert expected in printed


@pytest.mark.parametrize(
    ("records", "status"),
    [
        ([swap()], 0),
        ([swap(Outcome.DEVIATION, "ironic-bound-port")], 0),
        ([swap(), swap(Outcome.FAIL, node="node-1")], 1),
        ([swap(error="It stopped.", steps=[], outage=None, new_mac=None)], 1),
        ([swap(), swap(Outcome.NOT_RUN)], 3),
        ([swap(), swap(checks=[])], 3),
        ([], 3),
    ],
)
def test_swaps_end_with_the_same_kind_of_report(tmp_path, capsys, records, status):
    assert report_swaps(records, {"../run": PCAP}, tmp_path / "bundle", as_json=True) == status
    record = json.loads(capsys.readouterr().out)
    assert len(record["swaps"]) == len(records)
    assert record["captures"] == ["captures/___run.pcap"]
    assert (tmp_path / "bundle/captures/___run.pcap").read_bytes() == PCAP


def test_a_swap_of_hours_gets_an_axis_in_hours():
    line = timeline.lay_out(swap(steps=[StepRecord("swap", START, START + 30000)], outage=None))
    assert [label for _, label in line.ticks] == ["0 s", "2 h", "4 h", "6 h", "8 h"]
