"""What must be refused is refused, with no request that changes the server or the cloud."""

import contextlib
import json
import time
import uuid

import pytest

from hil.model import Mac

SLOW = pytest.mark.slow


def assert_refused(server, entry, cause, **env):
    before, start = server.footprint(), time.monotonic()
    done = server.run("swap", *server.arguments(entry), "--json", **env)
    seconds = time.monotonic() - start
    assert done.returncode == 1, done.stderr
    [swap] = json.loads(done.stdout)["swaps"]
    assert cause in swap["error"]
    assert swap["node_state"] == "untouched"
    assert server.footprint() == before
    return seconds, done


@contextlib.contextmanager
def node_with(server, **fields):
    with server.cloud() as cloud:
        cloud.ironic.update_resource("nodes", server.name, **fields)
    try:
        yield
    finally:
        with server.cloud() as cloud:
            cloud.ironic.update_resource("nodes", server.name, **dict.fromkeys(fields))


def test_doctor_and_plan_change_nothing(server):
    before = server.footprint()
    doctor = server.run("doctor", *server.arguments(), "--json")
    plan = server.run("plan", *server.arguments())
    assert (doctor.returncode, plan.returncode) == (0, 0), doctor.stdout + plan.stdout
    findings = json.loads(doctor.stdout)["nodes"][0]["findings"]
    # The lab's token is that of the project which owns the node, and not the system's.
    assert [one["topic"] for one in findings if "is partial" in one["message"]] == ["rights"]
    assert {one["level"] for one in findings} == {"ok"}
    assert server.first["port"]["id"] in plan.stdout
    assert server.footprint() == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda entry: entry.update(allow_swap=False), "has not opted in"),
        (lambda entry: entry["bmc"].update(uuid=str(uuid.uuid4())), "the inventory's uuid is"),
        (lambda entry: entry["bmc"].update(shares_nic="nic0"), "its BMC shares nic0"),
        (lambda entry: entry["bmc"].update(address="localhost"), "Ironic has its BMC at"),
        pytest.param(lambda entry: entry.pop("accept"), "--accept deployed", marks=SLOW),
        pytest.param(lambda entry: entry.pop("ssh"), "--pins ignore", marks=SLOW),
        (lambda entry: entry["nics"][0].update(mac=str(Mac.random())), "but Ironic has"),
    ],
    ids=["opt-in", "identity", "shared-nic", "bmc-address", "deployed", "no-login", "mac"],
)
def test_an_inventory_that_does_not_allow_it(server, spoil, cause):
    spoil(entry := server.entry())
    assert_refused(server, entry, cause)


def test_someone_elses_maintenance(server):
    before = server.footprint()
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, "new disks")
    try:
        assert server.footprint() != before, "the footprint misses a change to the cloud"
        assert_refused(server, server.entry(), "in maintenance: new disks")
    finally:
        with server.cloud() as cloud:
            cloud.set_maintenance(server.name, None)


def test_an_instance_it_was_not_told_about(server):
    with node_with(server, instance_uuid=str(uuid.uuid4())):
        assert_refused(server, server.entry(), "it hosts the instance")


def test_a_spare_mac_that_is_in_use(server):
    entry = server.entry()
    with server.cloud() as cloud:
        other = cloud.ports.create_port(
            network_id=server.first["port"]["network_id"], mac_address=entry["nics"][0]["spare_mac"]
        )["port"]
    try:
        assert_refused(server, entry, f"in use by Neutron port {other['id']}")
    finally:
        with server.cloud() as cloud:
            cloud.ports.delete_port(other["id"])


@pytest.mark.parametrize("trouble", ["password", "user", "dead"])
def test_a_bmc_that_cannot_be_used_is_a_clear_error_within_30_seconds(server, trouble):
    entry = server.entry()
    if trouble == "password":
        entry["bmc"]["password"] = {"env": "WRONG"}
    if trouble == "user":
        entry["bmc"]["username"] = "nobody"
    server.rack.set_flag("bmc-away", trouble == "dead")
    try:
        cause = {"password": "password", "user": "user", "dead": "answer"}[trouble]
        seconds, done = assert_refused(server, entry, cause, WRONG="planted-wrong")
    finally:
        server.rack.set_flag("bmc-away", False)
    print(f"{trouble}: {seconds:.1f} s: {json.loads(done.stdout)['swaps'][0]['error']}")
    assert seconds < 30
    assert "planted-wrong" not in done.stdout + done.stderr
