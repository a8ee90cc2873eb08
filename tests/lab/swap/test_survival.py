"""SIGKILL and outages in the middle of real swaps."""

import json
import signal

import pytest
from support.server import read_until

from hil.model import Power

STEPS = (
    "maintenance-on",
    "power-off",
    "swap-nic",
    "update-cloud",
    "power-on",
    "await-address",
    "announce",
    "check-server",
    "check-cloud",
    "match-power",
    "update-inventory",
    "maintenance-off",
)
MOMENTS = [f"{when} {step}" for step in STEPS for when in ("before", "after")]
# The first of these leaves the node half taken, and the others its port unbound.
MOMENTS += ["after set_mark", "after update_port", "after set_nic_mac"]
IN_CI = ("after set_nic_mac", "recover")


@pytest.mark.parametrize(
    ("moment", "remedy"),
    [
        pytest.param(moment, remedy, marks=() if (moment, remedy) == IN_CI else pytest.mark.slow)
        for moment in MOMENTS
        for remedy in ("resume", "recover")
    ],
)
def test_sigkill(server, moment, remedy):
    entry = server.entry()
    old, new = entry["nics"][0]["mac"], entry["nics"][0]["spare_mac"]
    swap = server.start("swap", *server.arguments(entry), at=moment, then="kill")
    output = swap.communicate(timeout=600)
    assert swap.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL), output
    [run] = server.unfinished()
    assert run["state"] == "needs recovery"

    ended = server.run(remedy)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    # Once the checks have passed, only handing the node back is left, whichever is asked.
    checked = moment.endswith(("match-power", "update-inventory", "maintenance-off"))
    server.assert_in_service(new if remedy == "resume" or checked else old)
    assert server.listed() == [server.mac]


@pytest.mark.slow
def test_a_stop_that_follows_a_killed_runs_power_on_is_honoured(server):
    entry = {**server.entry(), "power": "ironic"}
    del entry["bmc"], entry["wire"]
    swap = server.start("swap", *server.arguments(entry), at="after set_power", then="kill")
    output = swap.communicate(timeout=600)
    assert swap.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL), output
    server.await_record(Power.ON)
    server.switch_through_ironic(Power.OFF)

    ended = server.run("resume")

    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert server.real_power() == server.node()["power_state"] == "power off"
    server.switch_through_ironic(Power.ON)
    server.assert_in_service(entry["nics"][0]["spare_mac"])


def set_away(server, service, away):
    if service == "bmc":
        server.rack.set_flag("bmc-away", away)
    else:
        (server.lab.stop_service if away else server.lab.start_service)(service)


# For each, a moment at which it is needed next and the swap is at its most exposed.
OUTAGES = [
    ("bmc", "after swap-nic"),
    ("ironic", "after update_port"),
    ("neutron", "after update_port"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("service", "moment"), OUTAGES)
def test_an_outage_is_waited_out(server, service, moment):
    entry = server.entry()
    swap = server.start("swap", *server.arguments(entry), "--json", at=moment, then="pause")
    read_until(swap.stderr, "paused")
    set_away(server, service, True)
    try:
        swap.stdin.close()
        read_until(swap.stderr, "waiting up to")
    finally:
        set_away(server, service, False)
    swap.stdin = None
    report, progress = swap.communicate(timeout=900)
    assert swap.returncode == 0, progress
    assert json.loads(report)["verdict"] == "pass"
    server.assert_in_service(entry["nics"][0]["spare_mac"])


@pytest.mark.slow
@pytest.mark.parametrize("remedy", ["resume", "recover"])
@pytest.mark.parametrize(("service", "moment"), OUTAGES)
def test_an_outage_that_outlasts_the_run(server, service, moment, remedy):
    entry = server.entry()
    old, new = entry["nics"][0]["mac"], entry["nics"][0]["spare_mac"]
    arguments = server.arguments(entry, scenario={"timeouts": {"outage": 10}})
    swap = server.start("swap", *arguments, at=moment, then="pause")
    read_until(swap.stderr, "paused")
    set_away(server, service, True)
    try:
        output = swap.communicate(timeout=600)
    finally:
        set_away(server, service, False)
    assert swap.returncode == 1, output
    [run] = server.unfinished()
    assert run["run"] in server.look()["node"]["maintenance_reason"]

    ended = server.run(remedy)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    server.assert_in_service(new if remedy == "resume" else old)
