"""The generated pages say what the tests and the streams do."""

import runpy
from pathlib import Path

import pytest
from support import results
from support.results import API, CASES, CLOUD, ODD_INPUT, deviated, failed, passed

from hil import catalog
from hil.errors import InputError
from mac_update_tempest.certify import suite

TOOLS = Path(__file__).parents[2] / "tools"


def test_every_requirement_has_a_test():
    proved = {name for case in suite.installed() for name in case.proves}
    assert proved == set(catalog.requirements())


@pytest.mark.parametrize(
    ("requirement", "parts"), [("vm", {"vm"}), ("nic-replacement", {"ironic", "baremetal"})]
)
def test_only_tests_with_nova_or_ironic_prove_their_requirements(requirement, parts):
    assert {case.part for case in suite.installed() if requirement in case.proves} == parts


def test_a_run_without_slow_tests_still_looks_for_an_announcement():
    proving = [case for case in suite.installed() if "gratuitous-arp" in case.proves]
    assert all("_is_announced" in case.name for case in proving)
    assert any("slow" not in case.test_id for case in proving)


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(TOOLS / "generate_docs.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "run tools/generate_docs.py"


@pytest.fixture
def matrix(monkeypatch):
    monkeypatch.setattr(suite, "installed", lambda: CASES)
    return runpy.run_path(str(TOOLS / "release_matrix.py"))


def test_the_release_table_has_a_column_for_each_stream(matrix, tmp_path):
    cloud = {**CLOUD, "release": "2025.1", "backend": "ovs"}
    old, new = results.save(
        tmp_path,
        passed(*API, cloud=cloud) + failed(API[0], cloud=cloud),
        passed(API[0]) + deviated(ODD_INPUT, "odd-input"),
    )
    reports = [matrix["read"](old, "2025.1", "ovs"), matrix["read"](new, "2026.2", "ovn")]
    lines = "\n".join(matrix["page"](reports)).splitlines()
    assert {
        "| Requirement | 2025.1 ovs | 2026.2 ovn |",
        "| `update` | **fail** | pass |",
        "| `valid-unique` | pass | deviation |",
        "| `dvr` | - | - |",
        "| `odd-input` |  | seen |",
    } <= set(lines)
    runs = [line.split(" | ")[:2] for line in lines if line.startswith("| 202")]
    assert runs == [["| 2025.1", "ovs"], ["| 2026.2", "ovn"]]


@pytest.mark.parametrize(
    ("cut", "backend", "cause"), [(-3, "ovn", "cut off"), (None, "ovs", "recorded on")]
)
def test_a_damaged_or_misnamed_stream_is_refused(matrix, tmp_path, cut, backend, cause):
    (path,) = results.save(tmp_path, passed(*API)[:cut])
    with pytest.raises(InputError, match=cause):
        matrix["read"](path, "2026.2", backend)
