"""Mutants are made of the right lines, and act only when selected and during a MAC update."""

import importlib.util
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.lab import faults
from hil.lab.faults import mutants as mutating
from hil.lab.faults.bugs import mutation
from mac_update_tempest.cli import main

SERVICE = '''
def store(port, old_mac, new_mac):
    """Stores the MAC."""
    port["name"] = "kept"
    if new_mac:
        port["mac_address"] = new_mac
    return port

def update_port(request):
    return store({}, "old", request.get("mac"))

def create_port():
    return store({}, "old", "new")
'''
STOCK = {"name": "kept", "mac_address": "new"}


@pytest.fixture
def service(tmp_path):
    (tmp_path / mutation.FOLDER).mkdir()
    (tmp_path / "service.py").write_text(SERVICE)
    entries = {"update_port": lambda local: "mac" in local["request"]}
    loader = mutation.Loader("service", str(tmp_path / "service.py"), tmp_path, entries)
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader("service", loader))
    loader.exec_module(module)
    faults.select(tmp_path, None)
    return module


def names(folder):
    listed = json.loads((folder / mutation.FOLDER / "service.json").read_text())
    return {(one["line"], one["change"]): one["name"] for one in listed}


@pytest.mark.parametrize(
    ("place", "result"),
    [
        ((5, "invert: new_mac"), {"name": "kept"}),
        ((6, "drop: port['mac_address'] = new_mac"), {"name": "kept"}),
        ((6, "swap: old_mac for new_mac"), {"name": "kept", "mac_address": "old"}),
    ],
)
def test_a_mutant_acts_in_an_update_and_nowhere_else(service, tmp_path, place, result):
    name = names(tmp_path)[place]
    faults.select(tmp_path, name)

    assert service.create_port() == STOCK
    assert service.update_port({}) == {"name": "kept"}
    assert not faults.has_fired(tmp_path, name)
    assert service.update_port({"mac": "new"}) == result
    assert faults.has_fired(tmp_path, name)


def test_without_a_mutant_the_code_is_as_it_was_and_notes_what_it_reaches(service, tmp_path):
    assert service.update_port({"mac": "new"}) == STOCK
    _, *reached = (tmp_path / mutation.FOLDER / mutation.REACHED).read_text().split()
    assert set(reached) == set(names(tmp_path).values())
    assert {line for line, _ in names(tmp_path)} == {5, 6}


def test_a_sample_follows_its_seed_and_keeps_its_order_when_more_is_reached():
    mutants = [mutation.Mutant(f"mutant:{number}", "", 1, "") for number in range(200)]
    few = mutating.sample(mutants[:100], 1, 100)

    assert [one for one in mutating.sample(mutants[::-1], 1, 200) if one in few] == few
    assert mutating.sample(mutants, 1, 20) != mutating.sample(mutants, 2, 20)


def test_past_catchers_run_first_and_classes_stay_whole():
    spans = {"A.slow": (0, 9), "A.quick": (0, 2), "B.quick": (0, 1), "B.slow": (0, 5)}
    assert mutating.order(spans, [], spans) == ["B.quick", "B.slow", "A.quick", "A.slow"]
    assert mutating.order(spans, ["A.slow"], spans) == ["A.slow", "A.quick", "B.quick", "B.slow"]


def runner(fails):
    def run(mutants, tests):
        statuses = {}
        for test in tests:
            statuses[test] = "fail" if fails(set(mutants), test) else "success"
            if statuses[test] == "fail":
                break
        return statuses

    return run


@settings(derandomize=True)
@given(st.dictionaries(st.integers(0, 9), st.sets(st.sampled_from("abcd"))))
def test_a_shared_run_catches_what_single_runs_would(catchers):
    run = runner(lambda mutants, test: any(test in catchers[one] for one in mutants))

    caught = mutating.together(list(catchers), list("abcd"), run)

    assert caught == {mutant: min(tests) for mutant, tests in catchers.items() if tests}


def test_mutants_that_fail_a_test_only_together_are_not_caught():
    assert mutating.together([1, 2, 3], ["a"], runner(lambda mutants, _: {1, 3} <= mutants)) == {}


def test_two_mutants_can_be_on_at_once(service, tmp_path):
    both = [names(tmp_path)[6, "swap: old_mac for new_mac"], names(tmp_path)[5, "invert: new_mac"]]
    faults.select(tmp_path, " ".join(both))

    assert service.update_port({"mac": ""}) == {"name": "kept", "mac_address": "old"}


def test_each_harmless_mutant_has_a_reason():
    for name, reason in mutating.harmless().items():
        assert name.startswith(mutation.PREFIX) and reason.endswith(".")


@pytest.mark.parametrize(
    ("flag", "cause"), [("--count=0", "1 or more"), ("--tests=(", "no regular expression")]
)
def test_bad_options_are_refused_before_a_lab_starts(flag, cause, capsys):
    with pytest.raises(SystemExit) as ended:
        main.main(["faults", "mutate", flag])
    assert ended.value.code == 2
    assert cause in capsys.readouterr().err
