"""The operator's everyday jobs, and other people's changes, on real Ironic and Neutron."""

import configparser
import os
import signal
import time

import pytest
import yaml
from support.lab import booted
from support.server import Server, read_until, record_of

from hil.clock import CLOCK
from hil.model import Mac
from hil.snapshot import HOST, PAIRS, pairs_of

pytestmark = pytest.mark.slow

VRRP = "02:00:5e:00:01:33"


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace", "--nodes", 2) as started:
        yield started


@pytest.fixture
def server(lab, tmp_path):
    """Each test leaves it in service, with whichever card."""
    return Server(lab, tmp_path)


def test_a_lab_with_several_nodes_names_the_one_that_tempest_swaps(lab):
    settings = configparser.ConfigParser()
    settings.read(lab.directory / "etc/tempest.conf")
    assert settings["mac_update_hil"]["node"] == "node-0"


def test_adopt_under_the_operators_maintenance(server):
    inventory, *scenario = server.arguments()
    card = Mac.random("52:54:00")
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, "ticket 7: NIC")
    server.replace_card(card)
    adopt = ["adopt", inventory, server.name, *scenario, "--mac", card, "--json"]
    assert "--take-maintenance" in record_of(server.run(*adopt), 1)["error"]
    record_of(server.run(*adopt, "--take-maintenance"))
    assert server.node()["maintenance_reason"] == "ticket 7: NIC"
    assert server.listed() == [card]
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, None)
    server.assert_in_service(card)


def test_the_announcement_ends_the_outage_without_a_flush(server):
    arguments = server.arguments(scenario={"flush_peer_arp": False})
    outage = record_of(server.run("swap", *arguments, "--json"))["outage"]
    print(outage)
    assert outage["stale_arp_seconds"] < 2


def test_without_a_capture_host_the_guest_is_the_evidence(server):
    del (entry := server.entry())["wire"]
    record = record_of(server.run("swap", *server.arguments(entry), "--json"))
    assert record["changes"][0]["witnesses"] == ["guest"]


def test_a_round_trip_takes_out_a_card_that_a_robot_has_put_in(server):
    entry, mac = server.entry(), server.mac
    entry["swapper"]["options"]["fidelity"] = "physical"
    arguments = server.arguments(entry, scenario={"swap_back": True})
    record = record_of(server.run("swap", *arguments, "--json"))
    assert record["new_mac"] == entry["nics"][0]["spare_mac"]
    server.assert_in_service(mac)
    assert server.listed() == [mac]


def test_a_trunks_subport_follows_its_parent(server):
    parent, entry = server.first["port"], server.entry()
    with server.cloud() as cloud:
        neutron = cloud.ports

        def create(kind, **fields):
            return neutron.create_resource(f"/{kind}s", {kind: fields})[kind]["id"]

        network = create("network", name="tagged")
        subport = create("port", network_id=network, mac_address=parent["mac_address"])
        tagged = {"port_id": subport, "segmentation_type": "vlan", "segmentation_id": 7}
        cloud.update_port(parent["id"], {HOST: ""})
        trunk = create("trunk", port_id=parent["id"], sub_ports=[tagged])
        cloud.update_port(parent["id"], {HOST: parent[HOST]})
    try:
        record = record_of(server.run("swap", *server.arguments(entry), "--json"))
        assert [one["outcome"] for one in record["checks"] if one["name"] == "subports"] == ["pass"]
        with server.cloud() as cloud:
            assert cloud.port(subport)["mac_address"] == entry["nics"][0]["spare_mac"]
    finally:
        with server.cloud() as cloud:
            cloud.update_port(parent["id"], {HOST: ""})
            cloud.ports.delete_resource(f"/trunks/{trunk}")
            cloud.update_port(parent["id"], {HOST: parent[HOST]})


def test_a_pair_that_is_added_meanwhile_is_kept(server):
    port, swap = server.first["port"], server.send_technician()
    added = {"ip_address": port[PAIRS][0]["ip_address"], "mac_address": VRRP}
    with server.cloud() as cloud:
        cloud.update_port(port["id"], {PAIRS: [*port[PAIRS], added]})
    card = server.fit_and_confirm()
    output = swap.communicate(timeout=300)
    assert swap.returncode == 0, output
    assert {mac for _, mac in pairs_of(server.look()["port"])} == {card, VRRP}
    with server.cloud() as cloud:
        cloud.update_port(port["id"], {PAIRS: [{"ip_address": added["ip_address"]}]})


def test_a_hangup_does_not_shut_a_repaired_server_down(server):
    arguments = server.arguments(server.entry_by_hand())
    swap = server.start("swap", *arguments, at="before check-server", then="pause")
    read_until(swap.stderr, "mac-update confirm")
    card = server.fit_and_confirm()
    read_until(swap.stderr, "paused")
    commands = server.rack.commands("power")
    swap.send_signal(signal.SIGHUP)
    output = swap.communicate(timeout=300)
    assert swap.returncode == 3, output
    assert server.rack.commands("power") == commands
    server.assert_in_service(card)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_ends_a_swapper_that_hangs(server, number):
    entry, mac, pid_file = server.entry(), server.mac, server.folder / "pid"
    script = 'echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 600'
    entry["swapper"]["options"]["apply"] = ["sh", "-c", script, str(pid_file)]
    swap = server.start("swap", *server.arguments(entry))
    CLOCK.wait_for("the swapper", pid_file.exists, 120)
    sent = time.monotonic()
    swap.send_signal(number)
    read_until(swap.stderr, "interrupted")
    assert time.monotonic() - sent < 5
    alive = server.lab.run("sh", "-c", 'kill -0 "$(cat "$0")"', pid_file)
    assert alive.returncode, "the swapper was left running"
    output = swap.communicate(timeout=300)
    assert swap.returncode == 3, output
    server.assert_in_service(mac)


def test_a_damaged_journal_has_a_way_out(server):
    swap, mac = server.send_technician(), server.mac
    swap.kill()
    swap.communicate(timeout=60)
    [journal] = server.state_dir.glob("runs/*/journal.json")
    os.truncate(journal, 700)
    run = journal.parent.name
    assert f"recover {run} --give-up" in server.run("recover", run).stderr
    assert server.run("recover", run, "--give-up").returncode == 0
    # The technician's request outlives the journal.
    again = ["swap", *server.arguments(scenario={"baseline": False}), "--take-maintenance"]
    assert "has not answered" in record_of(server.run(*again, "--json"), 1)["error"]
    assert server.run("confirm", run, "--mac", mac).returncode == 0
    assert server.run("recover", run, "--give-up", "--inventory", again[1]).returncode == 0
    record = record_of(server.run(*again, "--json"))
    with server.cloud() as cloud:
        cloud.set_maintenance(server.name, None)
    server.assert_in_service(record["new_mac"])


def test_debug_shows_requests_and_commands_but_no_secret(server):
    done = server.run("doctor", *server.arguments(), "--debug")
    assert all(words in done.stderr for words in ("GET http://127.0.0.1:6385", "started ping"))
    clouds = yaml.safe_load((server.lab.directory / "etc/clouds.yaml").read_text())["clouds"]
    secrets = [server.rack.password_file.read_text().strip(), clouds["lab"]["auth"]["password"]]
    assert not [one for one in (*secrets, "gAAAA") if one in done.stdout + done.stderr]


def test_a_vif_that_is_taken_away_stays_away_and_adopt_then_updates_ironic(lab, tmp_path):
    server = Server(lab, tmp_path, "node-1")
    vif, swap = server.first["port"]["id"], server.send_technician()
    with server.cloud() as cloud:
        cloud.detach_vif(server.name, vif)
        left = cloud.port(vif)
    card = server.fit_and_confirm()
    assert f"detached the VIF {vif}" in record_of(swap, 1)["error"]
    assert server.run("recover", "--give-up").returncode == 0

    arguments = [server.folder / "inventory.yaml", server.name, "--take-maintenance"]
    adopt = ["adopt", *arguments, "--mac", card, "--json"]
    assert "--accept unseen" in record_of(server.run(*adopt), 1)["error"]
    # Without a VIF it has no address, so nothing can show that it works.
    record = record_of(server.run(*adopt, "--accept", "unseen"), 3)
    assert record["changes"][0]["witnesses"] == ["wire"]
    with server.cloud() as cloud:
        assert [nic.mac for nic in cloud.ironic_ports(server.name)] == [card]
        assert cloud.port(vif) == left
