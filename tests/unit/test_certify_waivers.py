"""A waiver is explicit, owned and dated, and excuses one test only."""

from datetime import date

import pytest
from hypothesis import given, settings, strategies
from support.results import (
    API,
    CASES,
    FREES_MAC,
    KEEPS_IP,
    ODD_INPUT,
    TRUNK,
    certify,
    deviated,
    entry,
    failed,
    full_id,
    judged,
    passed,
    result_of,
)

from hil.errors import InputError
from mac_update_tempest.certify import waivers

FIELDS = {"test": KEEPS_IP.id, "owner": "Network team", "reason": "Bug 12", "expires": "2027-03-01"}
LAST_DAY = date(2027, 3, 1)
ONE_FAILURE = passed(*API) + failed(KEEPS_IP)


def write(folder, *changes):
    entries = [
        "  - "
        + "".join(
            f"{key}: {value}\n    "
            for key, value in {**FIELDS, **change}.items()
            if value is not None
        )
        for change in changes
    ]
    path = folder / "waivers.yaml"
    path.write_text("\n".join(["version: 1", "waivers:", *entries]))
    return path


def load(folder, *changes):
    return waivers.load(write(folder, *changes), CASES)


def test_a_waiver_holds_to_the_end_of_its_last_day(tmp_path):
    waived = load(tmp_path, {})
    report = judged(tmp_path, ONE_FAILURE, waivers=waived, today=LAST_DAY)
    assert (report.verdict, result_of(report, KEEPS_IP).status) == ("pass", "waived")
    assert "1 waiver" in report.headline
    late = judged(tmp_path, ONE_FAILURE, waivers=waived, today=date(2027, 3, 2))
    assert late.verdict == "fail"
    assert "expired on 2027-03-01" in late.notes[0]


def test_every_output_names_the_owner(tmp_path, capsys):
    path = write(tmp_path, {"expires": "2999-01-01"})
    assert certify(tmp_path, ONE_FAILURE, options=["--waivers", path]) == 0
    assert "Network team" in capsys.readouterr().out
    for name in ("record.json", "report.html", "junit.xml"):
        assert "Network team" in (tmp_path / "bundle" / name).read_text()


def test_a_waiver_excuses_no_other_test(tmp_path):
    options = {"waivers": load(tmp_path, {}), "today": LAST_DAY}
    assert judged(tmp_path, ONE_FAILURE + failed(TRUNK), **options).verdict == "fail"


def test_waiving_every_test_is_no_pass(tmp_path):
    waived = load(tmp_path, *({"test": test.id} for test in API))
    content = b"".join(failed(test) for test in API)
    assert judged(tmp_path, content, waivers=waived, today=LAST_DAY).verdict == "incomplete"


SEEN = [{"id": "odd-input", "seen": "Seen."}]
ATTEMPTS = {
    "pass": lambda: passed(ODD_INPUT),
    "fail": lambda: failed(ODD_INPUT),
    "hang": lambda: entry(ODD_INPUT, "inprogress"),
    "deviation": lambda: deviated(ODD_INPUT, "odd-input"),
    "deviation gone past": lambda: passed(ODD_INPUT, allowed=SEEN),
    "nudge": lambda: passed(ODD_INPUT, nudges=[{"id": "port-renamed", "seen": "Renamed."}]),
}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    strategies.lists(strategies.sampled_from(list(ATTEMPTS)), min_size=1, max_size=3),
    strategies.booleans(),
)
def test_strict_passes_no_deviation_nudge_or_rerun(tmp_path_factory, attempts, waived):
    folder = tmp_path_factory.mktemp("run")
    content = passed(KEEPS_IP, FREES_MAC, TRUNK) + b"".join(ATTEMPTS[one]() for one in attempts)
    options = {"waivers": load(folder, {"test": ODD_INPUT.id}), "today": LAST_DAY} if waived else {}

    verdict = judged(folder, content, profile="strict", **options).verdict

    only_failed = set(attempts) <= {"fail", "hang"} and attempts[-1] != "hang"
    assert (verdict == "pass") is (set(attempts) == {"pass"} or (waived and only_failed))
    if any("deviation" in one for one in attempts):
        assert verdict == "fail"


@pytest.mark.parametrize("last", ["pass", "deviation", "deviation gone past", "nudge"])
def test_another_profile_passes_each_of_them(tmp_path, last):
    assert judged(tmp_path, passed(*API) + failed(ODD_INPUT) + ATTEMPTS[last]()).verdict == "pass"


@pytest.mark.parametrize(
    "name", [f"id-{KEEPS_IP.id}", KEEPS_IP.id.upper(), "test_keeps_ip", full_id(KEEPS_IP)]
)
def test_a_test_is_named_as_it_was_copied(tmp_path, name):
    assert list(load(tmp_path, {"test": name})) == [KEEPS_IP.id]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([{"owner": None}], "owner"),
        ([{"reason": "' '"}], r":5: .*reason"),
        ([{"expires": None}], "expires"),
        ([{"expires": "01/02/2027"}], r":6: .*YEAR-MONTH-DAY"),
        ([{"expires": "2027-02-30"}], "a real date"),
        ([{"test": "keeps_ip"}], "no installed test"),
        ([{"test": "api.test_update"}], "no installed test"),
        ([{}, {"test": "test_keeps_ip"}], "has a waiver already"),
    ],
)
def test_a_bad_waiver_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, *changes)
