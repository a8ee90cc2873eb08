"""The README's first command, and the same from an installed package."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.lab import mac_update
from uv import find_uv_bin

from hil.lab.cache import cache_root
from hil.lab.instance import known_labs
from mac_update_tempest.certify import suite

TOP = Path(__file__).parents[2]
HOUR = 3600
# The stock lab has these defects, so a test that no longer meets one has stopped looking.
ALWAYS_SEEN = {
    "advsvc-refused",
    "any-owner-accepted",
    "fixed-ips-500",
    "ironic-attach-resets-mac",
    "ironic-bound-port",
    "ironic-duplicate-splits",
    "manager-allowed",
    "odd-input",
    "pair-blocks-rebind",
    "pair-keeps-old-mac",
    "static-ipv6-replaced",
}


def demo(program, folder, *options, env=None, status=0):
    with subprocess.Popen(
        [*program, *options],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            summary, progress = process.communicate(timeout=HOUR)
        finally:
            process.kill()
    assert process.returncode == status, summary + progress
    name = next(line.split()[-1] for line in progress.splitlines() if "starting lab" in line)
    assert name not in [lab.name for lab in known_labs()]
    assert mac_update("verify", folder / "mac-update-results").returncode == 0
    return summary


def test_the_demo_swaps_a_nic_and_reports_the_deviation(tmp_path):
    summary = demo([TOP / "tools/demo"], tmp_path)
    assert "ironic-bound-port" in summary
    assert "node-0" in summary
    record = json.loads((tmp_path / "mac-update-results/record.json").read_text())
    assert {seen["id"] for seen in record["deviations"]} >= ALWAYS_SEEN


@pytest.mark.slow
@pytest.mark.timeout(HOUR)
@pytest.mark.parametrize(
    ("options", "deviation"),
    [
        ("--nova", "pair-blocks-rebind"),
        ("--backend ovs --nova", "no-gratuitous-arp"),
        ("--backend ovs-dvr", "no-gratuitous-arp"),
    ],
)
def test_the_demo_passes_on_the_larger_labs(options, deviation, tmp_path):
    summary = demo([TOP / "tools/demo"], tmp_path, *options.split())
    assert deviation in summary


@pytest.mark.slow
@pytest.mark.debian
@pytest.mark.timeout(HOUR)
def test_the_demo_replaces_the_card_of_a_server_as_production_has_them(tmp_path):
    options = "--guest debian --deployer nova --switch netmiko --card-ports 2"
    demo([TOP / "tools/demo"], tmp_path, *options.split())
    [swap] = json.loads((tmp_path / "mac-update-results/record.json").read_text())["swaps"]
    assert [change["witnesses"] for change in swap["changes"]] == [["guest", "wire"]] * 2
    passed = {check["name"] for check in swap["checks"] if check["outcome"] == "pass"}
    assert {"port-kept", "dhcp-lease", "guest-mac", "reboot"} <= passed


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True, timeout=900)


def install(folder, *requirements):
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", *requirements)
    return folder / "venv/bin"


@pytest.fixture
def source(tmp_path):
    """A repository of the files as they are now, without what git ignores."""
    copy = tmp_path / "source"
    listing = ["git", "-c", f"safe.directory={TOP}", "ls-files", "-zco", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=TOP, text=True, timeout=60).split("\0"):
        if (TOP / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Copy"]):
        subprocess.run(["git", *command], cwd=copy, check=True, timeout=60)
    return copy


@pytest.mark.slow
@pytest.mark.timeout(HOUR)
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(form, source, tmp_path):
    url = f"git+{source.as_uri()}"
    if form == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path / "dist", source)
        url = next(tmp_path.glob("dist/*.whl")).as_uri()
    programs = install(tmp_path, f"mac-update-tempest[lab] @ {url}")
    shutil.rmtree(source)
    bare = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(cache_root().parent)}
    options = ["--json", "--regex", "test_server_keeps_its_address"]
    # The other tests are left out, so the verdict is "incomplete".
    record = demo([programs / "mac-update", "demo"], tmp_path, *options, env=bare, status=3)
    ran = [result["status"] for result in json.loads(record)["results"] if result["attempts"]]
    # It passed, and is the only test left to carry the deviations that its swap went round.
    assert ran == ["deviation"]


@pytest.mark.slow
def test_the_base_install_lists_its_tests_beside_other_plugins(source, tmp_path):
    programs = install(tmp_path, source, "neutron-tempest-plugin", "ironic-tempest-plugin")
    shutil.rmtree(source)

    def tempest(*arguments, cwd):
        env = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(tmp_path)}
        return subprocess.check_output(
            ["tempest", *arguments], cwd=cwd, env=env, text=True, timeout=600
        )

    tempest("init", "workspace", cwd=tmp_path)
    listed = tempest("run", "--list-tests", cwd=tmp_path / "workspace").splitlines()
    names = {line.partition("[")[0] for line in listed}
    assert {suite.PACKAGE + case.name for case in suite.installed()} <= names
    assert {"neutron_tempest_plugin", "ironic_tempest_plugin"} <= {n.split(".")[0] for n in names}
    assert subprocess.run([programs / "python", "-c", "import scapy"], timeout=60).returncode == 1
