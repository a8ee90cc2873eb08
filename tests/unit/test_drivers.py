"""Finding drivers, checking their options, and the command swapper's contract with a script."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.clock import CLOCK
from hil.drivers import open_bmc, open_shell, open_swapper
from hil.errors import InputError, SwapperError
from hil.lab.rack import RackOptions
from hil.model import BmcAccess, Fidelity, FittedNic, Mac, Nic, Node, SshAccess, SwapperChoice
from hil.protocols import SwapJob
from hil.secret import Secret

OLD, SPARE, OTHER = (Mac(f"02:00:00:00:00:0{digit}") for digit in "abc")
SECRET = Secret(env="MAC_UPDATE_TEST_PASSWORD")
LINK = {"switch_id": "02:00:00:00:00:01", "port_id": "p1"}
STANDBY = {"links": {SPARE: {**LINK, "port_id": "p2"}}, "enable": ["true"], "disable": ["true"]}


def make_job(directory, spare=SPARE, name="n1", timeout=30):
    nic = Nic("nic0", OLD, spare, link=LINK)
    return SwapJob("run-1", Node(name, (nic,)), nic, None, directory, timeout, CLOCK, print)


def scripts(**commands):
    options = {name: ["sh", "-c", script] for name, script in commands.items()}
    return open_swapper(SwapperChoice("command", options))


def test_facts_arrive_in_the_environment_and_stay_text(tmp_path):
    name = "n1; touch $(echo x) `y`"
    swapper = scripts(apply='env > "$MAC_UPDATE_RUN_DIR/env"')
    assert swapper.apply(make_job(tmp_path, name=name)) == FittedNic(SPARE)
    facts = {"ACTION": "apply", "NODE": name, "NIC": "nic0", "OLD_MAC": OLD, "NEW_MAC": SPARE}
    lines = (tmp_path / "env").read_text().splitlines()
    assert {f"MAC_UPDATE_{key}={value}" for key, value in facts.items()} <= set(lines)


def test_the_command_may_report_the_new_mac(tmp_path):
    job = make_job(tmp_path, spare=None)
    assert scripts(apply=r"printf 'working\r\n02-00-00-00-00-0C\r\n'").apply(job).mac == OTHER
    with pytest.raises(SwapperError, match="new MAC is unknown"):
        scripts(apply="echo 202612250607").apply(job)


@pytest.mark.parametrize(
    ("commands", "step", "words"),
    [
        ({"observe": f"echo {OLD}"}, "apply", f"succeeded, but {OLD} is still fitted"),
        ({"observe": f"echo {OTHER}"}, "apply", "neither the old NIC"),
        ({"observe": "echo fine"}, "observe", "must be the fitted MAC, but it printed 'fine"),
        ({"apply": "echo jammed >&2; exit 7"}, "apply", "status 7: jammed"),
        ({}, "revert", "no revert command"),
        ({"observe": f"echo {SPARE}", "revert": "true"}, "revert", f"{SPARE} is still fitted"),
    ],
)
def test_a_command_is_verified_not_believed(tmp_path, commands, step, words):
    with pytest.raises(SwapperError, match=words):
        getattr(scripts(**{"apply": "true", **commands}), step)(make_job(tmp_path))


def test_a_command_that_hangs_is_stopped(tmp_path):
    with pytest.raises(SwapperError, match="did not finish within"):
        scripts(apply="sleep 60").apply(make_job(tmp_path, timeout=0.2))


def test_a_known_secret_in_a_commands_output_is_blanked(tmp_path, monkeypatch):
    monkeypatch.setenv(SECRET.env, "planted-password")
    SECRET.reveal()
    with pytest.raises(SwapperError, match=r"status 1: \*\*\*$"):
        scripts(apply=f"echo ${SECRET.env}; false").apply(make_job(tmp_path))


def test_a_resumed_run_waits_for_the_command_that_the_killed_one_left_running(tmp_path):
    (tmp_path / "nic").write_text(OLD)
    go_on = tmp_path / "go-on"
    apply = (
        "echo >> started; until [ -e go-on ]; do sleep 0.05; done; echo $MAC_UPDATE_NEW_MAC >nic"
    )
    swapper = scripts(apply=f"cd {tmp_path}; {apply}", observe=f"cat {tmp_path}/nic")
    if not (harness := os.fork()):
        try:
            swapper.apply(make_job(tmp_path))
        finally:
            os._exit(0)
    try:
        CLOCK.wait_for("the command", (tmp_path / "started").exists, 30)
        os.kill(harness, signal.SIGKILL)
        os.waitpid(harness, 0)
        with pytest.raises(SwapperError, match="an interrupted run's command to end"):
            swapper.revert(make_job(tmp_path, timeout=0.3))
    finally:
        go_on.touch()
    assert swapper.apply(make_job(tmp_path)).mac == SPARE
    assert (tmp_path / "started").read_text() == "\n"


def test_standby_checks_that_the_switch_obeyed(tmp_path):
    deaf = open_swapper(SwapperChoice("standby", {**STANDBY, "status": ["echo", "enabled"]}))
    with pytest.raises(SwapperError, match="did not disable port p1"):
        deaf.apply(make_job(tmp_path))


def test_standby_needs_no_spare_mac_but_refuses_one_that_is_not_cabled(tmp_path):
    swapper = open_swapper(SwapperChoice("standby", STANDBY))
    assert swapper.fidelity is Fidelity.OTHER_NIC
    assert swapper.apply(make_job(tmp_path, None)) == FittedNic(SPARE, STANDBY["links"][SPARE])
    with pytest.raises(InputError, match="must hold the spare_mac"):
        swapper.plan(make_job(tmp_path, OTHER))


@pytest.mark.parametrize(
    ("driver", "options", "words"),
    [
        ("comand", {}, "unknown swapper 'comand'.*command, libvirt"),
        ("command", {}, "needs the option 'apply'"),
        ("command", {"aply": ["x"]}, "no option 'aply'"),
        ("command", {"apply": "x --password y"}, "no shell is used$"),
        ("command", {"apply": ["sleep", 5]}, "list of quoted words"),
        ("command", {"apply": ["x"], "fidelity": "real"}, "'physical'"),
        ("command", {"apply": ["no-such-program"]}, "is not found"),
        ("standby", {**STANDBY, "links": {SPARE: {"port_id": "p"}}}, "switch_id"),
        ("standby", {**STANDBY, "links": {SPARE: LINK}}, "cannot both be on p1"),
        ("libvirt", {"fidelity": "physical"}, "no option 'fidelity'"),
        ("redfish", {}, "to use redfish"),
    ],
)
def test_bad_options_are_named_before_anything_runs(tmp_path, driver, options, words):
    with pytest.raises(InputError, match=words):
        open_swapper(SwapperChoice(driver, options)).plan(make_job(tmp_path))


THIRD_PARTY = """
from hil.model import Fidelity

class Robot:
    fidelity = Fidelity.PHYSICAL
    plan = apply = observe = revert = print

    def __init__(self, options):
        self.arm = options["arm"]

class Half(Robot):
    revert = None
"""
ENTRY_POINTS = """
[mac_update.swappers]
robot = acme_robot:Robot
command = acme_robot:Robot
half = acme_robot:Half
gone = acme_nothing:Robot
"""


def test_third_parties_add_drivers_through_entry_points(tmp_path, monkeypatch):
    (tmp_path / "acme_robot.py").write_text(THIRD_PARTY)
    (package := tmp_path / "acme_robot-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: acme-robot\nVersion: 1\n")
    (package / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    assert open_swapper(SwapperChoice("robot", {"arm": "left"})).arm == "left"
    assert scripts(apply="true").fidelity is Fidelity.VIRTUAL
    for name, words in (("half", "lacks revert"), ("gone", "could not be loaded.*acme_nothing")):
        with pytest.raises(InputError, match=words):
            open_swapper(SwapperChoice(name, {"arm": "left"}))


def test_no_drivers_library_is_imported_until_it_is_needed():
    program = "import sys, hil.drivers; print({'paramiko', 'pyghmi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("address", "port", "shown"),
    [
        ("bmc.example", None, "bmc.example:443"),
        ("bmc.example:8443", None, "bmc.example:8443"),
        ("http://192.0.2.1/redfish/v1/", None, "192.0.2.1:80"),
        ("2001:db8::1", 8000, "2001:db8::1:8000"),
        ("https://[2001:db8::1]:8000", 8000, "2001:db8::1:8000"),
    ],
)
def test_redfish_addresses(address, port, shown):
    bmc = open_bmc(BmcAccess("redfish", address, "admin", SECRET, port))
    assert bmc.client.name == f"the BMC at {shown}"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("htps:/[]@.1a ", max_size=14))
def test_any_redfish_address_is_taken_or_refused_clearly(address):
    with contextlib.suppress(InputError):
        bmc = open_bmc(BmcAccess("redfish", address, "admin", SECRET, fingerprint="00" * 32))
        assert bmc.client.name.removeprefix("the BMC at ").rpartition(":")[0] in address


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: open_bmc(BmcAccess("ilo", "a", "u", SECRET)), "use ipmi or redfish"),
        (lambda: open_bmc(BmcAccess("ipmi", "", "u", SECRET)), "needs an address"),
        (lambda: open_bmc(BmcAccess("ipmi", "a", "u", SECRET, cipher_suite=0)), "3 or 17"),
        (lambda: open_bmc(BmcAccess("redfish", "https://u:pw@a", "u", SECRET)), "or password$"),
        (lambda: open_shell(SshAccess("root", "a")), "key_file or a password"),
        (
            lambda: open_shell(SshAccess("root", "a", password=SECRET, jump=SshAccess("j", "b"))),
            "needs a pinned host_key",
        ),
        (lambda: RackOptions(nodes=-1), "from 0 to 100"),
        (lambda: RackOptions(power_on_delay=float("nan")), "from 0 to 3600"),
        (lambda: RackOptions(swapper="redfish"), "needs --bmc redfish"),
        (lambda: RackOptions(swapper="standby", bonded=True), "choose one"),
    ],
)
def test_unusable_settings_are_refused_without_a_connection(make, words):
    with pytest.raises(InputError, match=words):
        make()
