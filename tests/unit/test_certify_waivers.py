"""A waiver is explicit, owned and dated, and excuses one test only."""

from datetime import date

import pytest
from support.results import (
    API,
    CASES,
    FREES_MAC,
    KEEPS_IP,
    ODD_INPUT,
    TRUNK,
    certify,
    deviated,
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


def test_strict_waives_no_deviation(tmp_path):
    content = passed(KEEPS_IP, FREES_MAC, TRUNK) + deviated(ODD_INPUT, "odd-input")
    options = {"waivers": load(tmp_path, {"test": ODD_INPUT.id}), "today": LAST_DAY}
    assert judged(tmp_path, content, profile="strict", **options).verdict == "fail"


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
