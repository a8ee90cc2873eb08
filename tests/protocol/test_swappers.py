"""Each swapper against the real thing, judged by the MAC that the server then boots with."""

import contextlib
import dataclasses
import subprocess

import pytest
from support.rack import PATIENCE, running_rack

from hil.clock import CLOCK
from hil.drivers import open_swapper
from hil.errors import SwapperError
from hil.lab.rack import host, libvirt
from hil.model import Fidelity, Mac, Power, SwapperChoice

RACKS = {
    "command": {"servers": "namespace"},
    "standby": {"servers": "namespace"},
    "redfish": {"servers": "namespace", "bmc": "redfish"},
    "libvirt": {},
}


@pytest.fixture
def rack_for(tmp_path):
    """Gives a server that is off, its swapper, and a job."""

    def start(driver, options=(), **rack):
        benches = running_rack(tmp_path / "rack", swapper=driver, **{**RACKS[driver], **rack})
        bench = stack.enter_context(benches)[0]
        chosen = SwapperChoice(driver, {**bench.node.swapper.options, **dict(options)})
        return bench, open_swapper(chosen), bench.job(tmp_path)

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize("driver", RACKS)
def test_there_and_back_and_each_twice(rack_for, driver):
    bench, swapper, job = rack_for(driver)
    old, spare = job.nic.mac, job.nic.spare_mac
    assert swapper.fidelity is Fidelity.VIRTUAL
    assert spare in " ".join(swapper.plan(job))
    swapper.revert(job)
    assert swapper.observe(job).mac == old

    fitted = swapper.apply(job)
    assert fitted == swapper.apply(job) == swapper.observe(job)
    assert fitted.link == (bench.real.link(1) if driver == "standby" else {})
    assert bench.boot() == fitted.mac == spare

    if driver != "standby":
        with pytest.raises(SwapperError, match=r"is (powered on|running)"):
            swapper.revert(job)
    bench.switch(Power.OFF)
    swapper.revert(job)
    swapper.revert(job)
    assert swapper.observe(job).mac == old
    # A second boot under emulation would only repeat what the first has shown.
    if driver != "libvirt":
        assert bench.boot() == old


@pytest.mark.parametrize("finish", ["apply", "revert"])
def test_standby_finishes_a_move_that_was_cut_short(rack_for, finish):
    bench, broken, job = rack_for("standby", {"enable": ["false"]})
    swapper = open_swapper(bench.node.swapper)
    with pytest.raises(SwapperError, match="enable command false ended with status 1"):
        broken.apply(job)
    assert swapper.observe(job) is None
    getattr(swapper, finish)(job)
    assert bench.boot() == (job.nic.spare_mac if finish == "apply" else job.nic.mac)


def test_redfish_does_not_believe_a_bmc_that_says_200_and_changes_nothing(rack_for):
    bench, swapper, job = rack_for("redfish", {"read_back_timeout": 1})
    host.run(*host.rack_command(bench.real.directory.parent, "bmc", "node-0", "ignore-writes"))
    with pytest.raises(SwapperError, match=f"accepted .* still shows {job.nic.mac}"):
        swapper.apply(job)
    assert bench.real.commands("mac") == [f"mac nic0 {job.nic.spare_mac}"]


@pytest.mark.slow
def test_libvirt_changes_the_mac_and_nothing_else(rack_for):
    _, swapper, job = rack_for("libvirt", bonded=True)
    note = ["metadata", "node-0", "urn:example", "--config", "--key", "mine", "--set", "<a>ü</a>"]
    host.run(*libvirt.VIRSH, *note)
    before = host.run(*libvirt.VIRSH, "dumpxml", "node-0")
    swapper.apply(job)
    after = host.run(*libvirt.VIRSH, "dumpxml", "node-0")
    assert after == before.replace(job.nic.mac, job.nic.spare_mac) != before

    stranger = dataclasses.replace(job.nic, mac=Mac.random(), spare_mac=Mac.random())
    with pytest.raises(SwapperError, match="exactly one NIC"):
        swapper.plan(dataclasses.replace(job, nic=stranger))
    with pytest.raises(SwapperError, match="failed to get domain"):
        swapper.plan(dataclasses.replace(job, node=dataclasses.replace(job.node, name="--help")))


@pytest.mark.slow
def test_a_qemu_server_shuts_down_on_request_and_only_then_opens(rack_for):
    bench, swapper, job = rack_for("command", servers="qemu")
    assert bench.boot() == job.nic.mac
    fit = host.rack_command(bench.real.directory.parent, "fit", "node-0", job.nic.spare_mac)
    refused = subprocess.run(fit, capture_output=True, text=True)
    assert (refused.returncode, "switch it off first" in refused.stderr) == (1, True)
    job.bmc.shut_down()
    CLOCK.wait_for("the shutdown", lambda: job.bmc.power() is Power.OFF, PATIENCE)
    assert "power off" not in bench.real.commands()
    assert swapper.apply(job).mac == job.nic.spare_mac
