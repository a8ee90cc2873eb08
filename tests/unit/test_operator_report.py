"""What the report of `swap` tells an operator, on the terminal, the page and in JUnit."""

import html
import json
import re
from dataclasses import replace
from datetime import datetime, timezone
from xml.etree import ElementTree

import pytest
from support.results import API, START, SWAP, certify, failed, passed
from support.swap_records import WARNING, WORKED_AROUND, good, held, new_mac, old_mac, refused

from hil.record import Board, ChangeRecord, CheckResult, Outcome, SwapRecord
from mac_update_tempest.certify import publish
from mac_update_tempest.report import swaps


class Outputs:
    def __init__(self, folder, terminal):
        self.terminal = terminal
        page = (folder / "report.html").read_text().partition("<body>")[2]
        self.page = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
        self.suite = ElementTree.parse(folder / "junit.xml").find("testsuite")
        self.junit = html.unescape((folder / "junit.xml").read_text())
        self.all = self.terminal, self.page, self.junit

    def case(self, name, node="node-0"):
        return self.suite.find(f"testcase[@classname='{node}'][@name='{name}']")


@pytest.fixture
def told(tmp_path, capsys):
    def tell(*records, earlier=(), unstarted=None):
        report = swaps.with_campaign(publish.swap_report(records, {}), earlier, unstarted or {})
        publish.publish(report, tmp_path / "bundle")
        return Outputs(tmp_path / "bundle", capsys.readouterr().out)

    return tell


def test_a_good_swap_of_four_ports_and_a_mainboard_takes_ten_lines(told):
    said = told(good(ports=4, board=Board("S-OLD", "u1", "S-NEW", "u2")))
    lines = said.terminal.splitlines()
    assert len(lines) <= 10
    assert lines[0] == "PASS  node-0 has the new card, and is out of maintenance."
    for port in range(4):
        cells = [f"eno{port + 1}", old_mac(0, port), "->", new_mac(0, port), f"192.0.2.1{port}"]
        assert lines[1 + port].split() == cells
    for output in said.all:
        assert "41.5 s" in output
        assert "S-OLD was replaced by S-NEW" in output


def test_a_defect_that_was_worked_around_takes_one_line_which_says_so(told):
    said = told(good(0), good(1))
    for name, done in WORKED_AROUND.items():
        [line] = [line for line in said.terminal.splitlines() if name in line]
        assert line == f"  Worked around {name} on 2 of 2 servers: {done}."
        assert said.page.count(name) == 1
    assert said.suite.get("skipped") == "0"


def test_a_defect_is_not_called_worked_around_unless_the_record_says_so(told):
    said = told(good(worked_around={}))
    assert "known defect pair-keeps-old-mac" in said.terminal
    assert not any("orked around" in output for output in said.all)
    assert said.case("address-pairs").find("skipped") is not None


def test_a_warning_is_on_the_page_once_and_only_counted_on_the_terminal(told):
    said = told(good(0), good(1, warnings=[WARNING, "check their order"]))
    assert said.page.count(WARNING[1:]) == 1
    assert "node-1: Check their order." in said.page
    assert WARNING[1:] not in said.terminal
    assert said.terminal.endswith("report.html (2 warnings)\n")


def test_a_pass_owns_up_to_skipped_checks(told):
    skipped = CheckResult("guest-mac", "dhcp", Outcome.NOT_RUN, "no login", skipped=True)
    said = told(good(checks=[*good().checks, skipped], warnings=[]))
    assert said.terminal.endswith("(1 skipped check)\n")
    assert "These checks were skipped: guest-mac." in said.page


@pytest.mark.parametrize("record", [good(), held(), refused()], ids=["pass", "held", "refused"])
def test_what_only_certification_needs_is_left_out(told, record):
    said = told(replace(record, inapplicable={"subports": "there is no trunk"}))
    unwanted = (
        r"requirement|not met|says nothing|not recorded|fidelity|physical|virtual|by none|swapper"
        r"|deviation|the wire|'s fault|no trunk|that far|no check was run|sign-off"
    )
    assert [re.findall(unwanted, output.lower()) for output in said.all] == [[], [], []]


def test_a_refusal_reads_as_one(told):
    said = told(refused())
    assert said.terminal.splitlines()[:3] == [
        "REFUSED  node-0 was refused, and nothing was changed.",
        "  Why: It has not opted in: the inventory must say 'allow_swap: true'.",
        "  Next: Put that right, and run the command again.",
    ]
    assert said.case("procedure").find("failure").get("type") == "refused"


def test_a_certification_does_not_call_a_refused_swap_physical(tmp_path, capsys):
    certify(tmp_path, passed(*API) + failed(SWAP, swaps=[refused()]))
    said = Outputs(tmp_path / "bundle", capsys.readouterr().out)
    assert "Adoption on node-0 (refused)" in said.terminal
    assert not any(re.search("physical|by none", output) for output in said.all)


@pytest.mark.parametrize("next_step", [held().next_step, None], ids=["today", "earlier release"])
def test_a_held_server_has_its_cause_and_its_way_on_once(told, next_step):
    said = told(held(next_step=next_step))
    assert said.terminal.startswith("HELD  node-0 is in maintenance")
    for output in said.terminal, said.page:
        assert output.count("does not work with the new NIC") == 1
        assert output.count("mac-update resume run-0") == 1
        assert "dhcp-lease failed: it asked for no lease" in output


def test_a_new_mac_that_nothing_saw_is_not_called_the_servers(told):
    words = f"out of maintenance. The cloud has the new NIC {new_mac()}, which nothing has shown"
    unseen = replace(good().changes[0], witnesses=[])
    said = told(good(changes=[unseen], node_state=words))
    assert said.terminal.startswith(f"INCOMPLETE  node-0 is {words}.")
    assert "Why: Nothing outside the cloud's records showed the new MAC of eno1." in said.terminal


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_mac_now_is_the_one_that_is_fitted_in_a_record_of_any_release(told, version, kept):
    stored = json.loads(json.dumps(good(kept=kept).to_json())) | {"version": version}
    if version < 3:
        del stored["changes"][0]["fitted_mac"]
    if version < 2:
        del stored["changes"]
    row = told(SwapRecord.from_json(stored)).terminal.splitlines()[1]
    assert row.split()[1:4] == [old_mac(), "->", new_mac() if kept else old_mac()]
    assert new_mac() in row


def test_a_swap_that_was_undone_does_not_read_as_a_round_trip(told):
    said = told(good(kept=False, error="the server does not work with the new NIC"))
    assert said.terminal.startswith("FAIL  node-0 has its old card, and is out of maintenance.")


def test_ports_that_came_and_went_are_shown_with_their_ids(told):
    first = replace(good().changes[0], vif="vif-1", switch_port={"port_id": "Eth1/7"})
    gone = ChangeRecord("eno2", old_mac(0, 1), removed=True)
    come = ChangeRecord("eno3", None, new_mac(0, 2), fitted_mac=new_mac(0, 2), added=True)
    said = told(good(changes=[first, gone, come], ironic_node="uuid-1"))
    assert [" ".join(line.split()) for line in said.terminal.splitlines()[2:4]] == [
        f"eno2 {old_mac(0, 1)} -> none only on the old card",
        f"eno3 none -> {new_mac(0, 2)} only on the new card",
    ]
    assert all(text in said.page for text in ("Neutron port vif-1", "Eth1/7", "node uuid-1"))
    assert "None" not in said.page


def test_several_servers_are_a_table(told):
    queued = dict.fromkeys(("node-2", "node-3"), "another node is held")
    said = told(good(0), held(1), earlier=["run-0"], unstarted=queued)
    assert [" ".join(line.split()) for line in said.terminal.splitlines()[:6]] == [
        "FAIL 4 servers: 1 held, 1 passed, 2 not started.",
        "Server State Port MAC before MAC now Outage Addresses",
        f"node-1 held eno1 {old_mac(1)} {new_mac(1)} - 192.0.2.20",
        f"node-0 pass, earlier eno1 {old_mac(0)} {new_mac(0)} 41.5 s 192.0.2.10",
        "node-2 not started",
        "node-3 not started",
    ]
    assert said.terminal.count("because another node is held") == 1
    assert said.case("procedure", "node-3").find("error").get("type") == "not started"


def test_junit_has_real_times_and_the_outage(told):
    said = told(good(0), good(1))
    assert said.case("procedure").get("time") == "48.000"
    assert said.suite.get("time") == "96.000"
    assert 'time="0.000"' not in said.junit
    assert said.suite.get("timestamp") == f"{datetime.fromtimestamp(START, timezone.utc):%FT%T}"
    outage = said.suite.find("properties/property[@name='node-1.outage_seconds']")
    assert outage.get("value") == "41.500"
