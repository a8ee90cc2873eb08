"""Our jobs, playbooks and role on a real Zuul. The lab stands in for devstack, which is not run.

The parents and their roles are stand-ins too, in projects/. Each build has a pipeline of its own,
in which our job gets the `api` profile and, in all but one, a few tests.
"""

import contextlib
import json
import re
from pathlib import Path

import pytest
import yaml
from support import jobs
from support.lab import API_TESTS, booted, mac_update
from support.zuul_server import CONFIG_PROJECT, HOME, Zuul

from hil.lab import faults
from mac_update_tempest.certify import suite

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

PROJECTS = Path(__file__).with_name("projects")
OURS, NEUTRON, IRONIC = (
    f"openstack/{name}" for name in ("mac-update-tempest", "neutron", "ironic")
)
OVN = "mac-update-tempest-ovn"
REPORT = "MAC update report"

FAULT, CATCHES_IT, MISSES_IT = (
    "broadcast-accepted",
    "test_invalid_macs",
    "test_same_mac_changes_nothing",
)
TWO_TESTS = rf"{API_TESTS}.*\.({CATCHES_IT}|{MISSES_IT})\["
WAIVER_ARGUMENTS = {"mac_update_certify_args": ["--waivers", str(HOME / "waivers.yaml")]}
WAIVERS = {**WAIVER_ARGUMENTS, "attributes": {"failure-output": []}}
OTHER_TEST = "tempest.api.image.v2.test_versions"


def variant(project, job, tests=API_TESTS, attributes=(), **variables):
    variables |= {"mac_update_profile": "api", "tempest_test_regex": tests}
    return project, {job: {"vars": variables, **dict(attributes)}}


BUILDS = {
    "own": variant(OURS, OVN, TWO_TESTS, **WAIVERS),
    "neutron": variant(NEUTRON, OVN),
    "fault": variant(OURS, f"{OVN}-2025-1", TWO_TESTS),
    "waived": variant(IRONIC, "mac-update-tempest-ironic", TWO_TESTS, **WAIVERS),
    "other-failure": variant(
        OURS,
        "mac-update-tempest-ovs-dvr",
        f"{TWO_TESTS}|{OTHER_TEST}",
        # The lab has no Glance, so that test fails.
        tempest_environment={"OS_SERVICE_AVAILABLE__GLANCE": "true"},
        **WAIVERS,
    ),
    "skips": variant(OURS, OVN, tempest_environment={"OS_SERVICE_AVAILABLE__NEUTRON": "false"}),
    "watched": variant(OURS, OVN, **WAIVER_ARGUMENTS),
    "no-branch": variant(OURS, OVN, attributes={"override-checkout": "stable/2099.1"}),
    "no-cloud": variant(NEUTRON, "certifies-afterwards", devstack_breaks=True),
}
# Another project's job, as docs/gate.md has it add our role.
AFTERWARDS = {
    "name": "certifies-afterwards",
    "parent": "devstack-tempest",
    "roles": [{"zuul": OURS}],
    "post-run": "playbooks/certify.yaml",
}


def files_of(folder, pattern="**/*"):
    found = filter(Path.is_file, folder.glob(pattern))
    return {str(path.relative_to(folder)): path.read_text() for path in found}


def add_projects(zuul):
    config = files_of(PROJECTS / "config")
    for name, (project, job) in BUILDS.items():
        pipeline = {"name": name, "manager": "independent"}
        stanzas = [{"pipeline": pipeline}, {"project": {"name": project, name: {"jobs": [job]}}}]
        text = yaml.safe_dump(stanzas)
        config["zuul.yaml"] += text.replace("failure-output: []", "failure-output: !override []")
    zuul.add_project(CONFIG_PROJECT, config)

    ours = {}
    for folder in ("zuul.d", "playbooks", "roles"):
        ours |= files_of(jobs.ROOT, f"{folder}/**/*")
    zuul.add_project(OURS, ours)

    parents = files_of(PROJECTS / "tempest")
    for role in ("setup-tempest-run-dir", "setup-tempest-data-dir", "acl-devstack-files"):
        parents[f"roles/{role}/tasks/main.yaml"] = "[]"
    zuul.add_project("openstack/tempest", parents)

    branches = [
        job["override-checkout"] for job in jobs.JOBS.values() if "override-checkout" in job
    ]
    neutron = {
        "zuul.yaml": yaml.safe_dump([{"job": AFTERWARDS}]),
        "playbooks/certify.yaml": ours["playbooks/certify.yaml"],
    }
    zuul.add_project(NEUTRON, neutron, branches)
    for name in ("nova", "ironic", "ironic-tempest-plugin", "networking-generic-switch"):
        zuul.add_project(f"openstack/{name}", {}, branches if name == "nova" else ())


def waivers():
    """For all the profile's tests but one, since the builds that use them run only two."""
    terms = {"owner": "Network team", "reason": "It is being fixed.", "expires": "2999-01-01"}
    waived = [case for case in suite.installed() if case.part == "neutron"]
    listed = [{"test": case.id, **terms} for case in waived if not case.name.endswith(MISSES_IT)]
    return yaml.safe_dump({"version": 1, "waivers": listed})


@pytest.fixture(scope="module")
def zuul():
    with booted("--no-ironic", "--switchable-faults") as lab, contextlib.ExitStack() as stack:
        server = Zuul(lab)
        stack.callback(server.stop)
        add_projects(server)
        (server.folder / "waivers.yaml").write_text(waivers())
        server.start()
        yield server


@pytest.fixture
def fault(zuul):
    faults.select(zuul.lab.directory / "faults", FAULT)
    yield
    faults.select(zuul.lab.directory / "faults", None)


def build(zuul, name):
    return zuul.build(BUILDS[name][0], name)


def record(built):
    """That of the bundle which the build published, whole, as its artifact."""
    assert built.artifacts[REPORT].is_file()
    bundle = built.artifacts[REPORT].parent
    assert mac_update("verify", bundle).returncode == 0
    return json.loads((bundle / "record.json").read_text())


def test_the_configuration_loads_and_every_job_is_in_check_or_periodic(zuul):
    assert zuul.ask("config-errors") == []
    frozen = {
        job["name"]
        for pipeline in ("check", "periodic-weekly")
        for job in zuul.ask(f"pipeline/{pipeline}/project/{OURS}/branch/master/freeze-jobs")
    }
    assert frozen == set(jobs.JOBS)


@pytest.mark.parametrize("name", ["own", "neutron"])
def test_a_change_on_a_healthy_cloud_succeeds_with_a_report_that_names_the_commits(zuul, name):
    built = build(zuul, name)
    assert (built.result, record(built)["verdict"]) == ("SUCCESS", "pass")
    assert record(built)["cloud"]["versions"] == {
        service: zuul.git(f"openstack/{service}", "rev-parse", "master")
        for service in ("neutron", "nova")
    }
    assert built.log.count("Report: ") == built.log.count("Report: mac-update/report.html") == 1


def test_a_fault_is_a_failure_with_a_report(zuul, fault):
    built = build(zuul, "fault")
    assert (built.result, record(built)["verdict"]) == ("FAILURE", "fail")
    branch = zuul.git(NEUTRON, "rev-parse", jobs.JOBS[f"{OVN}-2025-1"]["override-checkout"])
    assert record(built)["cloud"]["versions"]["neutron"] == branch


def test_a_waived_failure_succeeds_for_a_change_to_ironic(zuul, fault):
    built = build(zuul, "waived")
    assert any(CATCHES_IT in line and "... FAILED" in line for line in built.log.splitlines())
    assert (built.result, record(built)["verdict"]) == ("SUCCESS", "pass")
    assert record(built)["cloud"]["versions"]["ironic"] == zuul.git(IRONIC, "rev-parse", "master")


def test_a_job_whose_waivers_zuul_would_overrule_says_so_before_devstack_runs(zuul):
    built = build(zuul, "watched")
    assert built.result == "FAILURE"
    assert "A job with waivers needs `failure-output: !override []`" in built.log
    assert "stand-in for devstack" not in built.log


def test_a_pass_does_not_hide_the_failure_of_another_plugins_test(zuul, fault):
    built = build(zuul, "other-failure")
    assert (built.result, record(built)["verdict"]) == ("FAILURE", "pass")
    assert re.search(f"no waiver covers .*{OTHER_TEST}", built.log)


def test_a_run_of_skips_is_a_failure(zuul):
    built = build(zuul, "skips")
    assert (built.result, record(built)["verdict"]) == ("FAILURE", "incomplete")


def test_a_missing_branch_is_named_before_devstack_runs_and_is_not_tried_again(zuul):
    built = build(zuul, "no-branch")
    assert (built.result, built.attempts) == ("FAILURE", 1)
    assert "names stable/2099.1, but Zuul checked out master of" in built.log
    assert "stand-in for devstack" not in built.log


def test_the_role_after_a_failed_run_leaves_it_a_failure(zuul):
    built = build(zuul, "no-cloud")
    assert "Export Tempest's last run" in built.log
    assert (built.result, built.artifacts) == ("FAILURE", {})
