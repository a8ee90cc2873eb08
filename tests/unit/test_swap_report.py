"""A certification says all that a swap's record holds, and any report follows its verdict."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings, strategies
from support.results import (
    API,
    CLOUD,
    IRONIC,
    KEEPS_IP,
    NEW_MAC,
    OLD_MAC,
    SWAP,
    certify,
    command,
    judged,
    passed,
    result_of,
    swap,
)

from hil.model import Fidelity
from hil.record import ChangeRecord, CheckResult, Outcome, Sighting, StepRecord, SwapRecord
from mac_update_tempest.certify import report_swaps
from mac_update_tempest.report import junit, scrub
from mac_update_tempest.report.swaps import judge_swaps

PLANTED = "pl4nted-Value"
LEASE = CheckResult("lease", "dhcp", Outcome.PASS, "Leased.")
SKIPPED = CheckResult("wire-mac", "dhcp", Outcome.NOT_RUN, "the scenario skips it", skipped=True)
UNSEEN = [ChangeRecord("eno1", OLD_MAC, NEW_MAC)]


def outputs(folder, capsys):
    """The terminal, the HTML and JUnit, each as one line of text."""
    elements = ElementTree.parse(folder / "bundle/junit.xml").iter()
    texts = (
        capsys.readouterr().out,
        (folder / "bundle/report.html").read_text().replace("&#39;", "'"),
        " ".join(" ".join([one.text or "", *one.attrib.values()]) for one in elements),
    )
    return [" ".join(text.split()) for text in texts]


def test_every_output_of_a_certification_tells_the_whole_record(tmp_path, capsys):
    record = swap(
        changes=[
            ChangeRecord("eno1", OLD_MAC, NEW_MAC, ["guest"]),
            ChangeRecord("eno2", "52:54:00:00:00:03", "52:54:00:00:00:04"),
        ],
        checks=[LEASE, SKIPPED],
        inapplicable={"ipv6-addresses": "the port has no IPv6 address"},
        declared_fidelity=Fidelity.PHYSICAL,
        virtual_because="the guest runs under kvm",
        warnings=["The instance could not be locked."],
        held=True,
    )
    content = passed(*API, IRONIC) + passed(SWAP, swaps=[record])
    assert certify(tmp_path, content, profile="baremetal") == 3
    for output in outputs(tmp_path, capsys):
        for expected in (
            NEW_MAC,
            "52:54:00:00:00:04",
            "the evidence is the server's own",
            "Nothing outside the cloud's records showed the new MAC of eno2.",
            "The node has not been handed back.",
            "the scenario skips it",
            "the port has no IPv6 address",
            "declared physical, but the swap counts as virtual: the guest runs under kvm.",
            "The instance could not be locked.",
        ):
            assert expected in output


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    strategies.builds(
        swap,
        checks=strategies.lists(
            strategies.sampled_from(
                [LEASE, SKIPPED, *(CheckResult("x", "dhcp", one, "") for one in Outcome)]
            ),
            max_size=2,
        ),
        changes=strategies.sampled_from([swap().changes, swap().changes, UNSEEN, []]),
        **dict.fromkeys(("held", "interrupted"), strategies.sampled_from([False] * 3 + [True])),
        error=strategies.sampled_from([None] * 3 + ["It stopped."]),
    )
)
def test_the_report_has_the_records_verdict(record):
    report = judge_swaps([record], {}, {})
    assert report.verdict is record.verdict
    suite = ElementTree.fromstring(junit.render(report)).find("testsuite")
    assert (suite.get("failures") != "0") == (record.verdict == "fail")
    assert (suite.get("failures") == suite.get("errors") == "0") == (record.verdict == "pass")
    [server] = report.servers
    assert (server.state == "pass") == (record.verdict == "pass")
    assert server.problems or server.state in ("pass", "held")


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"checks": [*swap().checks, SKIPPED]}, "pass"),
        ({"checks": [LEASE, SKIPPED], "changes": UNSEEN}, "incomplete"),
        ({"interrupted": True}, "incomplete"),
        ({"held": True}, "incomplete"),
    ],
)
def test_certify_follows_the_same_rule(tmp_path, fields, verdict):
    record = swap(**fields)
    content = passed(*API, IRONIC) + passed(SWAP, swaps=[record])
    report = judged(tmp_path, content, profile="baremetal")
    assert report.verdict == record.verdict == verdict
    assert all(reason in result_of(report, SWAP).message for reason in record.shortfalls)
    assert ("1 skipped check" in report.headline) == (verdict == "pass")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"fidelity": Fidelity.VIRTUAL, "virtual_because": "its NIC is a veth"}, "is a veth."),
        ({"virtual_because": "its NIC is a veth"}, "counts as virtual: its NIC is a veth."),
        ({"declared_fidelity": None}, "does not show that the server is a physical one."),
    ],
)
def test_a_declaration_does_not_certify_hardware(tmp_path, fields, cause):
    declared = dict.fromkeys(("fidelity", "declared_fidelity"), Fidelity.PHYSICAL)
    content = passed(*API, IRONIC) + passed(SWAP, swaps=[swap(**declared | fields)])
    report = judged(tmp_path, content, profile="hardware")
    assert report.verdict == "incomplete"
    assert report.headline.endswith(cause)


def test_a_record_of_version_1_still_shows_its_nic(tmp_path, capsys):
    stored = swap(after={"wire": Sighting(NEW_MAC)}, fidelity=Fidelity.PHYSICAL).to_json()
    del stored["changes"], stored["declared_fidelity"]
    record = SwapRecord.from_json({**stored, "version": 1})
    assert certify(tmp_path, passed(*API, SWAP, swaps=[record])) == 0
    for output in outputs(tmp_path, capsys):
        assert "Seen by a packet capture." in output
        assert "declared physical, but the swap counts as virtual" in output


@pytest.mark.parametrize("source", ["swap", "tempest"])
def test_the_console_is_in_the_bundle_masked(tmp_path, source):
    console = f"\x1b[0;32mOK\x1b[0m eth0: no carrier\r\n[ 9.1] root pass\x1b[1mword: {PLANTED}\r\n"
    if source == "swap":
        report_swaps([swap()], {}, tmp_path / "bundle", consoles={"run-1": console.encode()})
    else:
        certify(tmp_path, passed(SWAP, swaps=[swap()], files={"console.txt": console}))
    kept = (tmp_path / "bundle/consoles/run-1.txt").read_text()
    assert kept == "OK eth0: no carrier\n[ 9.1] root password: ***\n"
    page = (tmp_path / "bundle/report.html").read_text()
    assert "eth0: no carrier" in page
    assert PLANTED not in page + (tmp_path / "bundle/record.json").read_text()
    assert command("verify", tmp_path / "bundle") == 0


@pytest.mark.parametrize(
    "line",
    [
        "Set the following 'random' passwords\r\n\r\ndebian:other\r\nroot:%s\r\n",
        "login as 'cirros' user. default password: '%s'. use 'sudo' for root.",
        "Command line: ro ipa-agent-token=%s console=ttyS0",
        "useradd -p $6$rounds=4096$salt$Zq8pl4nted root # %.0s",
    ],
)
def test_what_servers_print_at_boot_is_masked(line):
    assert "pl4nted" not in scrub.console((line % PLANTED).encode())


def test_of_an_endless_console_the_end_is_kept():
    kept = scrub.console(b"\xff boot\n" * 150_000 + b"login:")
    assert kept.startswith("[50006 characters left out]")
    assert kept.endswith("boot\nlogin:")


def test_nudges_faults_and_fixes_are_reported(tmp_path, capsys):
    cloud = {**CLOUD, "fault": "keeps-lease", "fixes": ["odd-input"]}
    nudge = {"id": "port-toggled", "seen": "The test set the port down."}
    content = passed(*API[1:], cloud=cloud) + passed(KEEPS_IP, cloud=cloud, nudges=[nudge])
    assert certify(tmp_path, content) == 0
    record = json.loads((tmp_path / "bundle/record.json").read_text())
    assert record["headline"] == "The cloud meets the profile, with 1 nudge."
    for output in outputs(tmp_path, capsys):
        assert "The test set the port down." in output
        assert "not stock. It ran with: fault keeps-lease, fix odd-input." in output


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_terminal_does_not_list_steps_again_after_an_interruption(
    tmp_path, capsys, interrupted
):
    record = swap(steps=[StepRecord("lock-instance", 1, 2)], interrupted=interrupted)
    certify(tmp_path, passed(SWAP, swaps=[record]))
    terminal, page, _ = outputs(tmp_path, capsys)
    assert "lock-instance" in page
    assert ("lock-instance" in terminal) != interrupted
