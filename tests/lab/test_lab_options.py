"""The labs that options other than the default give."""

import shutil

import openstack
import pytest
from support.lab import booted

from hil.catalog import RELEASES
from hil.clock import CLOCK
from hil.lab.venvs import ensure_venv, pinned_versions

pytestmark = pytest.mark.slow

BASIC_OPS = r"TestNetworkBasicOps.test_network_basic_ops\b"


@pytest.mark.parametrize("backend", ["ovn", "ovs", "ovs-dvr"])
def test_tempests_own_network_scenario_passes(backend):
    with booted("--backend", backend, "--nova") as lab:
        run = lab.tempest(BASIC_OPS)
        assert list(run.statuses.values()) == ["success"], run.details


def test_nova_reads_the_console_of_a_vm():
    with booted("--nova", "--no-ironic") as lab, lab.entered():
        cloud = openstack.connect()
        vm = cloud.create_server(
            "talker", "guest", "tiny", network="provider", auto_ip=False, wait=True, timeout=300
        )
        CLOCK.wait_for("its words", lambda: "is up after" in cloud.get_server_console(vm), 300, 2)


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_boots_its_own_services_and_binds_the_server(release):
    show = "import openstack; print(openstack.connect().get_port('node-0').binding_vif_type)"
    with booted("--release", release) as lab:
        assert lab.run("python", "-c", show, check=True).stdout == "other\n"
        version = lab.run("/run/lab/venvs/core/bin/ironic", "--version", check=True).stdout
        assert version.strip() == pinned_versions(release, "core")["ironic"]


@pytest.mark.parametrize(
    ("service", "venv", "flags"),
    [("neutron", "core", []), ("ironic", "core", []), ("nova", "compute", ["--nova"])],
)
def test_a_checkout_is_run_and_an_edit_needs_only_a_restart(service, venv, flags, tmp_path):
    installed = next(ensure_venv(RELEASES[-1], venv, print).glob("lib/*/site-packages"))
    shutil.copytree(
        installed / service, tmp_path / service, ignore=shutil.ignore_patterns("__pycache__")
    )
    with booted("--nodes", 0, "--source", f"{service}={tmp_path}", *flags) as lab:
        with (tmp_path / service / "__init__.py").open("a") as module:
            module.write("\nprint('edited in the checkout', flush=True)\n")
        lab.stop_service(service)
        lab.start_service(service)
        assert "edited in the checkout" in (lab.directory / f"log/{service}.log").read_text()
        assert f"{service}:local checkout" in (lab.directory / "etc/tempest.conf").read_text()
    assert list(tmp_path.rglob("__pycache__")) == []
