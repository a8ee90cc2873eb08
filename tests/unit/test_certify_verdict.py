"""Nothing but evidence makes a pass."""

import gzip
import time
import traceback
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies
from support.results import (
    API,
    CLOUD,
    FREES_MAC,
    IRONIC,
    KEEPS_IP,
    ODD_INPUT,
    SWAP,
    TRUNK,
    VM,
    case,
    deviated,
    entry,
    failed,
    fixture,
    full_id,
    judged,
    passed,
    result_of,
    skipped,
    swap,
)
from tempest.lib import exceptions

from hil.errors import InputError
from hil.model import Fidelity
from hil.record import Outcome
from mac_update_tempest import evidence
from mac_update_tempest.tests import preparation

CORE = (KEEPS_IP, FREES_MAC, ODD_INPUT)


def but(test):
    return passed(*(other for other in API if other != test))


def rows(report):
    return {row.id: row.status for row in report.requirements if row.tests}


def test_a_full_run_passes(tmp_path):
    report = judged(tmp_path, passed(*API))
    assert report.verdict == "pass"
    assert rows(report) == {"update": "pass", "valid-unique": "pass"}
    assert [(one.name, one.state) for one in report.features] == [("trunk", "shown")]


@pytest.mark.parametrize("skip", [TRUNK, fixture("setUp", TRUNK)])
def test_a_skipped_extension_is_not_shown(tmp_path, skip):
    report = judged(tmp_path, passed(*CORE) + skipped(skip))
    assert (report.verdict, report.features[0].state) == ("pass", "not shown")


def test_a_feature_can_be_required(tmp_path):
    report = judged(tmp_path, passed(*CORE) + skipped(TRUNK), profile="api+needs-trunk")
    assert report.verdict == "incomplete"


@pytest.mark.parametrize("test", API)
def test_a_missing_test_is_incomplete(tmp_path, test):
    report = judged(tmp_path, but(test))
    assert (report.verdict, result_of(report, test).status) == ("incomplete", "incomplete")


@pytest.mark.parametrize("skip", [ODD_INPUT, fixture("setUp", ODD_INPUT)])
def test_a_skipped_core_test_is_incomplete_and_gives_the_reason(tmp_path, skip):
    report = judged(tmp_path, but(ODD_INPUT) + skipped(skip, "no admin account"))
    assert report.verdict == "incomplete"
    assert "no admin account" in result_of(report, ODD_INPUT).message


@pytest.mark.parametrize("test", [KEEPS_IP, TRUNK, VM, case("api.test_new.New.test_new", "dhcp")])
def test_any_failure_of_ours_fails_and_names_its_requirement(tmp_path, test):
    report = judged(tmp_path, but(test) + failed(test))
    assert report.verdict == "fail"
    assert report.headline == f"1 test failed. Not met: {test.proves[0]}."
    assert result_of(report, test).message == "the port lost its address"


@pytest.mark.parametrize("status", ["xfail", "uxsuccess"])
def test_an_expected_failure_fails(tmp_path, status):
    assert judged(tmp_path, but(KEEPS_IP) + entry(KEEPS_IP, status)).verdict == "fail"


def test_a_failed_set_up_leaves_the_tests_of_its_class_without_a_result(tmp_path):
    report = judged(tmp_path, passed(*CORE) + failed(fixture("setUp", TRUNK), "quota"))
    assert report.verdict == "incomplete"
    assert result_of(report, TRUNK).message == "Its class's set-up failed: quota"


def test_a_defect_before_any_mac_update_fails_no_requirement_and_gives_no_pass(tmp_path):
    try:
        with preparation.creating("a trunk"):
            raise exceptions.ServerFault("no trunks today")
    except preparation.SetUpFailed:
        trace = {"traceback": traceback.format_exc()}

    report = judged(tmp_path, passed(*CORE) + entry(TRUNK, "fail", trace))

    assert report.verdict == "incomplete"
    assert "fail" not in [row.status for row in report.requirements]
    assert "did not create a trunk" in result_of(report, TRUNK).message
    and_clean_up = entry(TRUNK, "fail", {**trace, "traceback-1": "Conflict: port in use"})
    assert judged(tmp_path, passed(*CORE) + and_clean_up).verdict == "fail"


def test_a_failed_tear_down_fails_until_the_whole_class_is_run_again(tmp_path):
    first = passed(*API) + failed(fixture("tearDown", KEEPS_IP))
    assert judged(tmp_path, first).verdict == "fail"
    assert judged(tmp_path, first + passed(KEEPS_IP)).verdict == "fail"
    assert judged(tmp_path, first + passed(KEEPS_IP, FREES_MAC)).verdict == "pass"


@pytest.mark.parametrize(
    "name",
    [
        "setUpClass (mac_update_tempest.tests.api.test_gone.Gone)",
        "unittest.loader._FailedTest.mac_update_tempest.tests.api.test_broken",
    ],
)
def test_an_error_of_ours_that_fits_no_test_fails(tmp_path, name):
    assert judged(tmp_path, passed(*API) + failed(name)).verdict == "fail"


def test_a_renamed_test_is_known_by_its_id(tmp_path):
    renamed = replace(KEEPS_IP, name="api.test_old.Old.test_old")
    assert judged(tmp_path, but(KEEPS_IP) + passed(renamed)).verdict == "pass"


def test_other_suites_neither_help_nor_harm(tmp_path):
    report = judged(tmp_path, passed(*API) + failed("tempest.api.Ports.test_x[id-1]"))
    assert (report.verdict, len(report.results)) == ("pass", len(API))
    assert report.notes == ["Not counted: 1 test of other suites (1 failed)."]
    twin = entry(f"other.Update.test_keeps_ip[id-{KEEPS_IP.id}]")
    assert judged(tmp_path, but(KEEPS_IP) + twin).verdict == "incomplete"


@pytest.mark.parametrize(
    "arrange", [lambda a, b: [a + b], lambda a, b: [a, b], lambda a, b: [b, a]]
)
def test_reruns_are_shown_and_ordered_by_time(tmp_path, arrange):
    report = judged(tmp_path, *arrange(but(KEEPS_IP) + failed(KEEPS_IP), passed(KEEPS_IP)))
    result = result_of(report, KEEPS_IP)
    assert (report.verdict, result.rerun) == ("pass", True)
    assert [attempt.status for attempt in result.attempts] == ["fail", "pass"]
    assert "1 rerun" in report.headline
    assert judged(tmp_path, *arrange(passed(*API), failed(KEEPS_IP))).verdict == "fail"


def test_a_skip_does_not_wipe_out_a_failure(tmp_path):
    assert judged(tmp_path, passed(*CORE) + failed(TRUNK), skipped(TRUNK)).verdict == "fail"


def test_a_hung_attempt_is_kept_apart_from_its_rerun(tmp_path):
    report = judged(tmp_path, entry(KEEPS_IP, "inprogress") + passed(*API))
    assert [one.status for one in result_of(report, KEEPS_IP).attempts] == ["incomplete", "pass"]


def test_a_stream_cut_at_any_byte_does_not_pass(tmp_path):
    first, last = but(TRUNK), passed(TRUNK)
    streams = [first[:size] for size in range(12)] + [first + last[:n] for n in range(len(last))]
    assert {judged(tmp_path, cut).verdict for cut in streams} == {"incomplete"}


@pytest.mark.parametrize(
    ("tail", "gap"),
    [
        (entry("other.test")[:-3], "cut off or damaged"),
        (entry("other.test", "inprogress"), "in the middle of a test"),
        (failed("process-returncode"), "died"),
    ],
    ids=["torn", "hung", "died"],
)
def test_damage_after_our_last_test_is_incomplete(tmp_path, tail, gap):
    report = judged(tmp_path, passed(*API) + tail)
    assert report.verdict == "incomplete"
    assert gap in report.headline


@settings(derandomize=True, max_examples=60, deadline=None)
@given(strategies.data())
def test_no_damage_turns_a_failure_into_a_pass(tmp_path_factory, data):
    content = bytearray(passed(*API) + failed(KEEPS_IP) + passed(TRUNK))
    at = int(data.draw(strategies.floats(0, 0.999)) * len(content))
    content[at] ^= data.draw(strategies.integers(1, 255))
    try:
        verdict = judged(tmp_path_factory.mktemp("run"), content).verdict
    except InputError:
        # Without its first byte it may not be known for a stream, depending on its time stamps.
        assert at == 0
    else:
        assert verdict != "pass"


def test_text_around_the_packets_is_ignored(tmp_path):
    assert judged(tmp_path, b"a warning\n" + passed(*API) + b"Totals\n").verdict == "pass"


def test_a_file_that_is_no_stream_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"not a subunit v2 stream\. If Tempest did not start"):
        judged(tmp_path, b"test: a\nsuccess: a\n")


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
def test_a_long_log_is_refused_quickly(tmp_path, encoding):
    log = ("test_x ... ok, in 2 m³ of air\n" * 1_000_000).encode(encoding)
    start = time.process_time()
    with pytest.raises(InputError, match="not a subunit v2 stream"):
        judged(tmp_path, log)
    assert time.process_time() - start < 5


def test_a_gzipped_stream_is_read_and_a_damaged_one_is_named(tmp_path):
    zipped = gzip.compress(passed(*API))
    assert judged(tmp_path, zipped).verdict == "pass"
    with pytest.raises(InputError, match="gzip file that is cut off"):
        judged(tmp_path, zipped[:-9])


@pytest.mark.parametrize(
    "unplaced",
    [
        lambda: entry(full_id(KEEPS_IP)),
        lambda: passed(KEEPS_IP, cloud={key: CLOUD[key] for key in CLOUD if key != "id"}),
    ],
    ids=["no record", "no cloud in the record"],
)
def test_a_result_that_names_no_cloud_counts_for_none(tmp_path, unplaced):
    report = judged(tmp_path, but(KEEPS_IP), unplaced())
    assert report.verdict == "incomplete"
    assert "does not say which cloud" in result_of(report, KEEPS_IP).message
    assert judged(tmp_path, but(KEEPS_IP) + failed(KEEPS_IP), unplaced()).verdict == "fail"


def test_results_of_two_clouds_do_not_add_up(tmp_path):
    report = judged(tmp_path, passed(*CORE), passed(TRUNK, cloud={**CLOUD, "backend": "ovs"}))
    assert report.verdict == "incomplete"
    assert "backend ovn and ovs" in report.headline


def test_a_deviation_counts_against_its_own_requirement(tmp_path):
    content = but(ODD_INPUT) + deviated(ODD_INPUT, "odd-input")
    report = judged(tmp_path, content)
    assert report.verdict == "pass"
    assert rows(report) == {"update": "pass", "valid-unique": "deviation"}
    assert judged(tmp_path, content, profile="strict").headline.endswith("Not met: valid-unique.")


@pytest.mark.parametrize(
    ("name", "cloud", "objection"),
    [
        ("made-up", CLOUD, "not a known one"),
        ("odd-input", {**CLOUD, "release": "2021.1"}, "unsupported"),
        ("odd-input", {**CLOUD, "release": "2025.1 or 2025.2"}, "not on 2025.1 or 2025.2"),
        ("no-gratuitous-arp", {**CLOUD, "backend": None}, "not with an unknown backend"),
    ],
)
def test_deviations_are_judged_anew(tmp_path, name, cloud, objection):
    content = passed(KEEPS_IP, FREES_MAC, TRUNK, cloud=cloud) + deviated(
        ODD_INPUT, name, cloud=cloud
    )
    report = judged(tmp_path, content)
    assert report.verdict == "fail"
    assert objection in result_of(report, ODD_INPUT).message


def test_a_skip_that_only_claims_a_deviation_is_a_skip(tmp_path):
    claim = skipped(ODD_INPUT, f"{evidence.DEVIATION_SKIP}odd-input: so they say")
    assert judged(tmp_path, but(ODD_INPUT) + claim).verdict == "incomplete"


@pytest.mark.parametrize("record", [b"{", [], {"version": 2}, {"version": 1, "cloud": 3}])
def test_an_unusable_record_is_incomplete(tmp_path, record):
    report = judged(tmp_path, but(TRUNK) + entry(TRUNK, files={evidence.RECORD_DETAIL: record}))
    assert report.verdict == "incomplete"
    assert result_of(report, TRUNK).message.startswith("Unusable record")


@pytest.mark.parametrize(
    ("profile", "swaps", "verdict"),
    [
        ("baremetal", [swap()], "pass"),
        ("baremetal", [], "incomplete"),
        ("baremetal", [swap(Outcome.NOT_RUN)], "incomplete"),
        ("baremetal", [swap(Outcome.FAIL)], "fail"),
        ("baremetal", [swap(error="The BMC is gone.")], "fail"),
        ("baremetal", [swap(Outcome.DEVIATION, "ironic-bound-port")], "pass"),
        ("baremetal", [swap(Outcome.DEVIATION)], "fail"),
        ("baremetal+strict", [swap(Outcome.DEVIATION, "ironic-bound-port")], "fail"),
        ("baremetal+vm", [swap()], "incomplete"),
        ("baremetal+hardware", [swap()], "incomplete"),
        ("hardware", [swap()], "incomplete"),
        ("hardware", [swap(fidelity=Fidelity.FIRMWARE)], "pass"),
        ("hardware", [swap(fidelity=Fidelity.PHYSICAL)], "pass"),
    ],
)
def test_swaps_are_judged_from_their_records(tmp_path, profile, swaps, verdict):
    content = passed(*API, IRONIC) + passed(SWAP, swaps=swaps)
    assert judged(tmp_path, content, profile=profile).verdict == verdict


def test_tests_that_share_a_swap_answer_for_their_own_findings(tmp_path):
    other = case("scenario.test_baremetal.Swap.test_other", "nic-replacement")
    shared = [swap(Outcome.DEVIATION, "ironic-bound-port")]
    content = passed(*API, IRONIC) + passed(SWAP, swaps=shared)
    report = judged(tmp_path, content + deviated(other, "ironic-bound-port", swaps=shared))
    assert [result_of(report, test).status for test in (SWAP, other)] == ["pass", "deviation"]
    assert report.swaps == shared
    broken = [swap(Outcome.FAIL)]
    report = judged(tmp_path, passed(SWAP, swaps=broken) + failed(other, swaps=broken))
    assert [result_of(report, test).status for test in (SWAP, other)] == ["pass", "fail"]


def test_a_virtual_rerun_does_not_stand_for_a_failed_physical_swap(tmp_path):
    physical = failed(SWAP, swaps=[swap(Outcome.FAIL, run_id="first", fidelity=Fidelity.PHYSICAL)])
    content = passed(*API, IRONIC) + physical + passed(SWAP, swaps=[swap()])
    assert judged(tmp_path, content, profile="hardware").verdict == "incomplete"


def test_ironic_is_required_for_bare_metal_only(tmp_path):
    content = passed(*API) + skipped(IRONIC) + passed(SWAP, swaps=[swap()])
    assert judged(tmp_path, content).verdict == "pass"
    assert result_of(judged(tmp_path, content, profile="baremetal"), IRONIC).status == "incomplete"


def test_a_part_without_a_result_is_incomplete(tmp_path):
    report = judged(tmp_path, passed(*API), profile="backend")
    assert (report.verdict, report.gaps) == ("incomplete", ["No backend test gave a result."])
