"""Every combination of options gives a lab that hangs together, and bad options are named."""

import graphlib
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from stestr import scheduler

from hil.catalog import BACKENDS, RELEASES
from hil.errors import InputError
from hil.lab import preflight
from hil.lab.options import LabOptions
from hil.lab.plan import make_plan, merge, render
from hil.lab.rack import RackOptions
from hil.lab.venvs import pinned_versions
from mac_update_tempest.certify import include_list, suite
from mac_update_tempest.cli.demo import profile_for, schedule
from mac_update_tempest.cli.main import main

TOP = Path(__file__).parents[3]
COMBINATIONS = [
    LabOptions(backend=backend, nova=nova, ironic=ironic)
    for backend, nova, ironic in itertools.product(BACKENDS, (False, True), (False, True))
] + [
    LabOptions(rack=RackOptions(guest=guest, deployer=deployer, switch=switch, card_ports=2))
    for guest, deployer, switch in itertools.product(
        ("busybox", "debian"), ("ironic", "nova"), ("fake", "netmiko")
    )
]
# Every Debian system has these, or they come with a package that is listed.
IMPLIED = {"apt", "dpkg", "libc-bin", "ovn-common"}


def label(options):
    services = [name for name in ("nova", "ironic") if getattr(options, name)]
    cloud = "-".join([options.backend, *services])
    rack = options.rack
    return f"{cloud}-{rack.guest}-by-{rack.deployer}-{rack.switch}-{rack.card_ports}"


def test_each_service_waits_only_for_services_that_some_lab_has():
    plans = [make_plan(options) for options in COMBINATIONS]
    needs = {name: service.after for plan in plans for name, service in plan.services.items()}
    assert set(graphlib.TopologicalSorter(needs).static_order()) == set(needs)


@pytest.mark.parametrize("options", COMBINATIONS, ids=label)
def test_each_lab_gives_what_its_services_need(options):
    plan = make_plan(options)
    order = graphlib.TopologicalSorter({name: plan.waits_for(name) for name in plan.services})
    assert set(order.static_order()) == set(plan.services)


@pytest.mark.parametrize("backend", ["ovs", "ovs-dvr"])
def test_the_dhcp_agent_waits_for_the_agent_that_binds_its_port(backend):
    assert "openvswitch-agent" in make_plan(LabOptions(backend=backend)).waits_for("dhcp-agent")


@pytest.mark.parametrize("options", COMBINATIONS, ids=label)
def test_tools_demo_installs_all_that_the_lab_asks_for(options):
    profiles = [options.rack.guest, options.rack.deployer, options.backend.removesuffix("-dvr")]
    if options.nova:
        profiles.append("nova")
    script = 'top=$1; shift; . "$top/tools/setup.sh"; packages_for "$@"'
    listed = subprocess.check_output(["sh", "-c", script, "-", TOP, *profiles], timeout=30)
    assert set(make_plan(options).tools.values()) - IMPLIED <= set(listed.decode().split())


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_pins_every_service(release):
    plan = make_plan(LabOptions(release=release, nova=True))
    pinned = {package for venv in plan.venvs for package in pinned_versions(release, venv)}
    assert {package for part in plan.parts for package in part.packages.values()} <= pinned


def test_lists_are_joined_and_other_values_replaced():
    layers = [{"f": {"s": {"list": (n,), "value": n}}} for n in "ab"]
    assert render(merge(layers)["f"]) == "[s]\nlist = a,b\nvalue = b\n"


def test_the_users_setting_wins():
    options = LabOptions(settings=[["neutron", "ml2", "extension_drivers", "port_security"]])
    assert make_plan(options).settings["neutron"]["ml2"]["extension_drivers"] == "port_security"


@pytest.mark.parametrize(
    ("options", "profile"),
    [
        (LabOptions(), "baremetal"),
        (LabOptions(ironic=False), "api"),
        (LabOptions(rack=RackOptions(nodes=0)), "api"),
        (LabOptions(nova=True), "baremetal+vm+needs-interface-attach+needs-shelve"),
        (
            LabOptions(backend="ovs", ironic=False),
            "api+backend+needs-hosts+needs-ovs+needs-firewall+needs-dnsmasq",
        ),
    ],
)
def test_a_demo_is_held_to_all_that_its_lab_has(options, profile):
    assert profile_for(options) == profile


@pytest.mark.parametrize("options", COMBINATIONS, ids=label)
def test_each_demo_has_a_profile_that_exists(options):
    assert include_list(profile_for(options))


@pytest.mark.parametrize("cores", [2, 64])
def test_a_demo_gives_each_test_to_one_worker(tmp_path, cores):
    tests = [suite.PACKAGE + case.name for case in suite.installed()]
    (path := tmp_path / "workers.yaml").write_text(json.dumps(schedule(cores)))
    workers = scheduler.generate_worker_partitions(tests, path)
    assert sorted(itertools.chain(*workers)) == sorted(tests)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("lab up --name ../x", "a lab's name has letters"),
        ("lab up --source glance=.", "--source takes neutron=PATH or ironic=PATH or nova=PATH"),
        ("lab up --source neutron=.", "lacks neutron/__init__.py"),
        ("lab up --source nova=.", "--source nova=PATH needs --nova"),
        ("lab up --no-ironic --source ironic=.", "--no-ironic"),
        ("lab up --fault no-such", "no fault named 'no-such'"),
        ("lab up --set debug=true", "--set takes SERVICE:SECTION.OPTION=VALUE"),
        ("lab up --set nova:DEFAULT.debug=true", "this lab has no 'nova'"),
        ("lab up --card-ports 0", "--card-ports must be from 1 to 8"),
        ("lab up --card-ports 2 --swapper standby", "leave out --card-ports"),
        ("lab up --guest debian --servers namespace", "--guest debian needs --servers qemu"),
        ("lab up --deployer nova --nodes 0", "need a server"),
        ("lab up --guest debian --bonded --switch netmiko", "cannot configure the link aggreg"),
        ("lab up --login sudo --nodes 0", "need a server"),
        ("lab up --firmware-delay -1", "--firmware-delay must be from 0"),
        ("lab up --switch netmiko --no-ironic", "--no-ironic"),
        ("demo --regex (", "--regex '('"),
        ("demo --regex no_such_test", "matches no test"),
        ("demo --scenario no-such", "neither a file nor one of"),
        ("demo --scenario failed-nic --nodes 0", "--scenario needs a server"),
        ("demo --out ironic", "not empty and not a bundle"),
    ],
)
def test_bad_options_are_named_before_anything_is_made(
    command, message, tmp_path, monkeypatch, capsys
):
    for service in ("ironic", "nova"):
        (tmp_path / service).mkdir()
        (tmp_path / service / "__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"ironic", "nova"}


def test_missing_tools_are_named_with_their_packages():
    with pytest.raises(InputError) as caught:
        preflight.check_tools({"sh": "dash", "no-such-tool": "one", "/no/such/file": "two"})
    assert re.search(r"needs no-such-tool, /no/such/file;.* one two$", str(caught.value))


def test_a_user_is_told_to_use_sudo(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(InputError, match=r"needs root .* run it with sudo"):
        preflight.check_privileges()


def test_a_cache_that_the_lab_would_cover_is_refused():
    with pytest.raises(InputError, match="set XDG_CACHE_HOME"):
        preflight.check_cache(Path("/run/user/1000/mac-update"))
