"""Ironic says whose node it is, to people who share neither a state folder nor a lock server."""

import json

import pytest
from support.lab import booted
from support.server import Server, read_until, record_of

from hil.model import Mac

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace") as started:
        yield started


@pytest.fixture
def server(lab, tmp_path):
    return Server(lab, tmp_path)


@pytest.fixture
def other(lab, tmp_path_factory):
    """The same server, as a second user has it."""
    return Server(lab, tmp_path_factory.mktemp("second-user"))


def test_no_flag_gives_a_second_user_a_node_whose_request_is_open(server, other):
    swap = server.send_technician()
    inventory, *scenario = other.arguments(scenario={"baseline": False})
    flags = [inventory, server.name, *scenario, "--take-maintenance", "--json"]
    before = server.footprint()
    for command in (["swap", *flags], ["adopt", *flags, "--mac", Mac.random("52:54:00")]):
        assert "has sent a technician to it" in record_of(other.run(*command), 1)["error"]
    freed = other.run("recover", server.name, "--give-up", "--inventory", inventory)
    assert (freed.returncode, "has not answered" in freed.stderr) == (1, True)
    assert server.footprint() == before

    card = server.fit_and_confirm()
    record_of(swap)
    server.assert_in_service(card)


@pytest.mark.parametrize("moment", ["before maintenance-on", "before set_mark"])
def test_of_two_runners_that_start_together_one_yields(server, other, moment):
    """Both have seen the node free when they are let go, at the same time."""
    shutdowns, swaps = server.rack.commands("power soft"), []
    for user in (server, other):
        swaps.append(user.start("swap", *user.arguments(), "--json", at=moment, then="pause"))
        read_until(swaps[-1].stderr, "paused")
    for swap in swaps:
        swap.stdin.close()
        swap.stdin = None
    reports = [json.loads(swap.communicate(timeout=600)[0]) for swap in swaps]

    records = {report["verdict"]: report["swaps"][0] for report in reports}
    assert records.keys() == {"pass", "fail"}, [one["error"] for one in records.values()]
    assert records["fail"]["node_state"] == "untouched"
    assert records["pass"]["run_id"] in records["fail"]["error"]
    assert len(server.rack.commands("power soft")) == len(shutdowns) + 1
    assert server.unfinished() == other.unfinished() == []
    server.assert_in_service(records["pass"]["new_mac"])


def test_a_new_reason_on_a_taken_maintenance_keeps_the_server_off(server):
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, "ticket 7: NIC")
    swap = server.send_technician("--take-maintenance")
    with server.cloud() as cloud:
        ours = cloud.node(server.name).maintenance_reason
        cloud.set_maintenance(server.name, "ticket 8: keep it off")
    card = server.fit_and_confirm()
    assert "ticket 8" in record_of(swap, 1)["error"]
    assert server.real_power() == "power off"
    assert server.node()["maintenance_reason"] == "ticket 8: keep it off"

    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, ours)
    record_of(server.run("resume", "--json"))
    assert server.node()["maintenance_reason"] == "ticket 7: NIC"
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, None)
    server.assert_in_service(card)


def test_a_second_user_frees_a_node_by_its_name_from_a_run_that_is_lost(server, other):
    server.start("swap", *server.arguments(), at="before power-off", then="kill").communicate(
        timeout=600
    )
    inventory, *scenario = other.arguments()
    refused = record_of(other.run("swap", inventory, *scenario, "--take-maintenance", "--json"), 1)
    assert "--give-up --inventory" in refused["error"]
    freed = other.run("recover", server.name, "--give-up", "--inventory", inventory)
    assert freed.returncode == 0, freed.stderr
    assert server.node()["maintenance"], "ending it is left to a person"
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, None)
    server.assert_in_service(server.mac)
