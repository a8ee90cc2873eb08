"""The HTML report, opened from disk in a real browser."""

import json

import pytest
from support import browser as browsers
from support import swap_records as records
from support.results import (
    API,
    CLOUD,
    FREES_MAC,
    IRONIC,
    KEEPS_IP,
    NEW_MAC,
    ODD_INPUT,
    OLD_MAC,
    PCAP,
    START,
    SWAP,
    TRUNK,
    certify,
    command,
    deviated,
    failed,
    passed,
    swap,
)

from hil import catalog
from hil.model import Fidelity
from hil.record import Board, ChangeRecord, CheckResult, Outcome, Sighting, StepRecord
from mac_update_tempest.certify import publish, report_swaps
from mac_update_tempest.report import swaps

MARKUP = """"'></pre></title></svg><marquee id=planted>{{ 7 * 7 }}&amp;"""


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    """Open the report, and afterwards check that it fetched nothing and caused no error."""
    page, complaints, address = (
        browser.new_page(offline=True),
        [],
        (tmp_path / "bundle/report.html").as_uri(),
    )
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url == address or complaints.append(request.url))

    def open_report():
        page.goto(address)
        return page

    yield open_report
    page.close()
    assert complaints == []


@pytest.fixture
def page(tmp_path, visit):
    record = swap(Outcome.DEVIATION, "ironic-bound-port")
    content = passed(*API, IRONIC, files={"port": {"mac_address": NEW_MAC}})
    content += passed(SWAP, swaps=[record], files={"capture": PCAP}) + failed(FREES_MAC)
    certify(tmp_path, content, profile="baremetal")
    return visit()


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")


def test_the_verdict_and_what_was_tested_come_first(page):
    header = page.locator("header")
    assert header.locator("h1").inner_text() == "FAIL"
    text = " ".join(header.inner_text().split())
    for fact in ("Not met: update", "2026.2", "ovn", "neutron 29.0.0", "virtual", "bmc 2.81"):
        assert fact in text
    box = header.bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]


def test_a_requirement_opens_onto_its_tests_and_their_evidence(page):
    row = page.locator("#requirement-update")
    test = row.locator(".test", has_text="test_keeps_ip")
    assert not test.is_visible()
    for details in (row, test, test.locator(".evidence")):
        details.locator("> summary").click()
    assert NEW_MAC in test.locator("pre").inner_text()
    assert test.locator("pre").is_visible()


def test_a_failure_links_to_its_test(page):
    page.locator("#attention a").click()
    page.locator(":target").wait_for()
    assert "the port lost its address" in page.locator(":target").inner_text()


def test_the_outage_is_drawn_to_scale(page):
    axis = page.locator(".timeline svg").bounding_box()
    outage = page.locator("rect.outage").bounding_box()
    assert (outage["x"] - axis["x"]) / axis["width"] == pytest.approx(2 / 20, abs=0.01)
    assert outage["width"] / axis["width"] == pytest.approx(16 / 20, abs=0.01)


def test_witnesses_deviations_and_the_capture_are_there(page):
    rows = [" ".join(row.split()) for row in page.locator(".witnesses tr").all_inner_texts()]
    assert f"Neutron {OLD_MAC} 192.0.2.5 {NEW_MAC} 192.0.2.5" in rows
    assert "BMC not seen not seen" in rows
    assert "Clear binding:host_id" in page.locator("#deviations").inner_text()
    with page.expect_download() as download:
        page.locator(".swap a[download]").click()
    assert download.value.path().read_bytes() == PCAP


def test_the_printed_report_names_the_cloud_and_can_be_signed(tmp_path, visit):
    cloud = {**CLOUD, "endpoint": "https://cloud.example.org/v3", "region": "north"}
    cloud |= {"release_source": "learnt from Nova's microversion 2.104", "plugin": "0.0.9"}
    cloud |= {"fixes": ["fixed-ips-500"]}
    waiver = {"test": FREES_MAC.id, "owner": "Ops", "reason": "NET-4", "expires": "2999-01-31"}
    (tmp_path / "waivers.yaml").write_text(json.dumps({"version": 1, "waivers": [waiver]}))
    content = passed(KEEPS_IP, cloud=cloud) + failed(FREES_MAC, cloud=cloud)
    content += deviated(ODD_INPUT, "odd-input", cloud=cloud)
    content += deviated(TRUNK, "pair-keeps-old-mac", cloud=cloud)
    assert certify(tmp_path, content, options=["--waivers", tmp_path / "waivers.yaml"]) == 0
    page = visit()
    assert not page.locator("#sign-off").is_visible()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1017})  # A4, within the margins
    head = " ".join(page.locator("header").inner_text().split())
    facts = ("cloud.example.org", "north", "microversion 2.104", "2027-01-", "tempest 0.0.9")
    assert [fact for fact in (*facts, "NET-4 Ops 2999-01-31") if fact not in head] == []
    worst, least = page.locator("#deviations article").all_inner_texts()
    known = catalog.deviations()["pair-keeps-old-mac"]
    assert all(text in worst for text in ("high", known.affects, known.workaround, known.fix))
    assert "odd-input" in least
    signed = page.locator("#sign-off").inner_text()
    assert all(text in signed for text in ("profile api", "fix fixed-ips-500", "Signature"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 688


def test_the_history_has_a_column_for_each_release(tmp_path, visit):
    old = {**CLOUD, "release": "2025.1", "backend": MARKUP}
    certify(tmp_path, deviated(ODD_INPUT, "spelling-kept", cloud=old), out="old")
    certify(tmp_path, passed(*API), out="new")
    (tmp_path / "bundle").mkdir()
    command("history", tmp_path / "new", tmp_path / "old", "--out", tmp_path / "bundle/report.html")
    page = visit()
    assert page.locator("#row-spelling-kept td").all_inner_texts() == ["seen", "not seen"]
    assert MARKUP in page.locator("#runs").inner_text()


def test_the_printed_history_of_a_whole_release_table_fits_the_page(tmp_path, visit):
    runs = [tmp_path / f"run-{number}" for number in range(18)]
    for run in runs:
        cloud = {**CLOUD, "backend": "ovs-dvr"}
        certify(tmp_path, deviated(ODD_INPUT, "odd-input", cloud=cloud), out=run.name)
    (tmp_path / "bundle").mkdir()
    command("history", *runs, "--out", tmp_path / "bundle/report.html")
    page = visit()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 1017, "height": 688})  # A4 on its side, within the margins
    assert page.locator("#row-update td").all_inner_texts() == ["incomplete"] * 18
    assert page.evaluate("document.documentElement.scrollWidth") <= 1017


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize("source", ["stream", "swap"])
def test_markup_stays_text(tmp_path, visit, source):
    words = ("run_id", "node", "scenario", "swapper", "old_mac", "new_mac", "error", "node_state")
    record = swap(
        **dict.fromkeys(words, MARKUP),
        firmware={MARKUP: MARKUP},
        steps=[StepRecord(MARKUP, START, START + 5, MARKUP)],
        checks=[CheckResult(MARKUP, MARKUP, Outcome.FAIL, MARKUP, None, MARKUP)],
        after={"wire": Sighting(MARKUP, [MARKUP])},
        changes=[ChangeRecord(*[MARKUP] * 3, [MARKUP], *[MARKUP] * 4, {MARKUP: MARKUP}, [MARKUP])],
        **dict.fromkeys(("ironic_node", "instance", "next_step"), MARKUP),
        board=Board(MARKUP, MARKUP, MARKUP, MARKUP),
        worked_around={MARKUP: MARKUP},
        warnings=[MARKUP],
        inapplicable={MARKUP: MARKUP},
        declared_fidelity=Fidelity.PHYSICAL,
        virtual_because=MARKUP,
    )
    facts = ("backend", "endpoint", "region", "release", "release_source", "plugin", "fault")
    cloud = {**dict.fromkeys(facts, MARKUP), "versions": {MARKUP: MARKUP}, "fixes": [MARKUP]}
    if source == "swap":
        consoles = {MARKUP: MARKUP.encode()}
        report_swaps([record], {MARKUP: PCAP}, tmp_path / "bundle", cloud=cloud, consoles=consoles)
    else:
        content = passed(KEEPS_IP, files={MARKUP: [MARKUP]}, cloud=cloud)
        certify(tmp_path, content + failed(SWAP, MARKUP, swaps=[record], cloud=cloud))
    page = visit()
    assert page.locator("#planted").count() == 0
    for place in (".verdict", "#ending") if source == "swap" else (".swap h3", "#attention"):
        assert MARKUP in page.locator(place).inner_text()


# Only text that lies wholly inside the window, with nothing scrolled or unfolded.
FIRST_SCREEN = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), seen = [];
    while (walker.nextNode()) {
        const range = document.createRange();
        range.selectNode(walker.currentNode);
        const box = range.getBoundingClientRect();
        if (box.height && box.bottom <= innerHeight && box.right <= innerWidth)
            seen.push(walker.currentNode.data);
    }
    return seen.join(" ").replace(/\\s+/g, " ");
}"""
DESK, PHONE = {"width": 1280, "height": 720}, {"width": 380, "height": 700}
MACS = records.old_mac(), records.new_mac()


def first_screen(page, size):
    page.set_viewport_size(size)
    seen = page.evaluate(FIRST_SCREEN)
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    return seen


@pytest.mark.parametrize("size", [DESK, PHONE], ids=["desk", "phone"])
@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (records.good(), ["PASS", "has the new card", *MACS, "192.0.2.10", "41.5 s"]),
        (records.held(), ["HELD", *MACS, "does not work", "mac-update resume run-0"]),
        (records.refused(), ["REFUSED", "nothing was changed", "allow_swap: true"]),
        (records.good(kept=False), ["PASS", "has the old one back", *MACS, "41.5 s"]),
        (records.good(ports=2), [*MACS, records.old_mac(0, 1), records.new_mac(0, 1), "41.5 s"]),
    ],
    ids=["pass", "held", "refused", "round trip", "two ports"],
)
def test_a_swaps_first_screen_has_the_outcome_the_macs_and_the_outage(
    tmp_path, visit, record, expected, size
):
    report_swaps([record], {}, tmp_path / "bundle")
    seen = first_screen(visit(), size)
    assert [text for text in expected if text not in seen] == []


def test_five_servers_fit_the_first_screen_with_the_held_one_on_top(tmp_path, visit):
    done = [records.good(0), records.good(1, ports=2), records.good(2), records.held(3)]
    report = swaps.with_campaign(publish.swap_report(done, {}), ["run-0"], {"node-4": "it is late"})
    publish.write(report, tmp_path / "bundle")
    seen = first_screen(visit(), DESK)
    macs = [mac for swap in done for one in swap.changes for mac in (one.old_mac, one.new_mac)]
    expected = ["1 held, 3 passed, 1 not started", "node-0 pass earlier", "node-4 not started"]
    assert [text for text in (*expected, *macs) if text not in seen] == []
    assert seen.count("41.5 s") == 3
    seen = first_screen(visit(), PHONE)
    assert all(text in seen for text in ("node-3 held", records.new_mac(3), "resume run-3"))
