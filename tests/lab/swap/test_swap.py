"""Whole swaps of a QEMU server, through the command and through Tempest."""

import json
import signal
import sys
from pathlib import Path

import pytest
import yaml
from support.server import Server, read_until, record_of

from hil import catalog
from hil.clock import CLOCK
from hil.model import Mac

SCENARIO = "mac_update_tempest.tests.scenario.test_baremetal.NicReplacementTest"


def command_lines():
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found.append(path.read_bytes())
        except OSError:
            continue
    return found


def test_a_swap_passes_and_shows_no_password(server):
    entry, password = server.entry(), server.rack.password_file.read_text().strip().encode()
    entry["bmc"]["password"] = {"env": "PLANTED"}
    arguments, spare, seen = server.arguments(entry), entry["nics"][0]["spare_mac"], set()
    with (server.folder / "output").open("w") as output:
        swap = server.lab.popen(
            "mac-update",
            "swap",
            *arguments,
            "--state-dir",
            server.state_dir,
            "--out",
            server.folder / "report",
            env={"PLANTED": password.decode()},
            stdout=output,
            stderr=output,
        )
        CLOCK.wait_for(
            "the swap", lambda: seen.update(command_lines()) or swap.poll() is not None, 600, 0.1
        )
    text = (server.folder / "output").read_text()
    assert swap.returncode == 0, text
    assert "ironic-bound-port" in text
    server.assert_in_service(spare)
    assert server.listed() == [spare]

    files = [path for path in server.folder.rglob("*") if path.is_file()]
    assert {"journal.json", "report.html"} <= {path.name for path in files}
    assert any(b"swap" in line for line in seen), "the process list missed the swap"
    files += (server.lab.directory / "log").iterdir()
    assert not [path for path in files if password in path.read_bytes()]
    assert not [line for line in seen if password in line]


def test_a_card_that_was_changed_behind_the_clouds_back_is_adopted(server):
    inventory, *scenario = server.arguments()
    # With the card that it was built with, the next test needs no swap back.
    built_with = server.rack.macs[0]
    card = Mac.random("52:54:00") if server.mac == built_with else built_with
    server.replace_card(card)
    record = record_of(server.run("adopt", inventory, "node-0", *scenario, "--mac", card, "--json"))
    assert (record["procedure"], record["new_mac"]) == ("adopt", card)
    assert "guest" in record["changes"][0]["witnesses"]
    server.assert_in_service(card)
    assert server.listed() == [card]


def test_the_scenario_fails_for_want_of_a_lease_when_the_cloud_is_not_told(server):
    first_mac, entry = server.mac, server.entry()
    inventory, _, scenario = server.arguments(entry)
    # A silent server is waited for until the boot timeout.
    not_told = yaml.safe_load((catalog.DATA / "swaps/cloud-not-told.yaml").read_text())
    scenario.write_text(yaml.safe_dump({**not_told, "timeouts": {"boot": 35}}))
    run = server.lab.tempest(
        SCENARIO, mac_update_hil__inventory=inventory, mac_update_hil__scenario=scenario
    )
    name, spare = f"{SCENARIO}.test_server_keeps_its_address", entry["nics"][0]["spare_mac"]
    assert run.statuses[name] == "fail"
    assert f"the new MAC {spare} got no lease" in run.details[name]["traceback"]
    assert not run.having("success")
    server.assert_in_service(first_mac)


@pytest.mark.slow
def test_without_the_workaround_the_swap_fails_and_is_undone(server):
    first_mac = server.mac
    done = server.run("swap", *server.arguments(), "--no-workaround")
    assert done.returncode == 1
    assert "ironic-bound-port" in done.stdout
    server.assert_in_service(first_mac)


@pytest.mark.slow
def test_one_ctrl_c_cleans_up(server):
    first_mac = server.mac
    swap = server.start("swap", *server.arguments())
    read_until(swap.stderr, "update-cloud")
    swap.send_signal(signal.SIGINT)
    output = swap.communicate(timeout=600)
    assert swap.returncode == 3, output
    assert not server.unfinished()
    server.assert_in_service(first_mac)


@pytest.mark.slow
def test_a_technician_answers_after_the_command_has_gone_and_is_not_believed(server):
    entry, card = server.entry(), Mac.random("52:54:00")
    entry["swapper"] = {"driver": "technician", "options": {"fidelity": "virtual"}}
    del entry["nics"][0]["spare_mac"]
    swap = server.start(
        "swap", *server.arguments(entry, scenario={"timeouts": {"boot": 45, "rejoin": 5}})
    )
    request = read_until(swap.stderr, "mac-update confirm")
    assert all(fact in request for fact in ("rack virtual", "slot PCI 1", server.mac))
    assert server.rack.flag("locator")
    swap.kill()
    swap.communicate(timeout=60)
    [run] = json.loads(server.run("status", "--json").stdout)["runs"]
    assert (run["state"], run["power"]) == ("needs recovery", "off")
    assert server.run("recover").returncode == 3
    assert server.rack.commands("power")[-1] != "power on"

    server.rack.fit(0, card)
    assert server.run("confirm", "--mac", Mac.random("52:54:00")).returncode == 0
    mistyped = server.run("resume")
    assert mistyped.returncode == 1
    assert card in mistyped.stdout, "it should name the MAC that did ask for a lease"
    assert server.look()["node"]["maintenance"]

    assert server.run("confirm", "--mac", card.upper().replace(":", "")).returncode == 0
    corrected = record_of(server.run("resume", "--json"))
    assert any("an earlier attempt failed" in warning for warning in corrected["warnings"])
    assert not server.rack.flag("locator")
    server.assert_in_service(card)


@pytest.mark.slow
def test_a_second_runner_on_the_same_redis_keeps_off_the_node(server, tmp_path):
    url, first_mac = "redis://127.0.0.1:6379?lock_timeout=5", server.mac
    redis = server.lab.popen("redis-server", "--bind", "127.0.0.1", "--save", "", cwd=tmp_path)
    try:
        ping = [sys.executable, "-c", "import redis; redis.Redis('127.0.0.1').ping()"]
        CLOCK.wait_for("Redis", lambda: server.lab.run(*ping).returncode == 0, 60)
        (tmp_path / "other").mkdir()
        other = Server(server.lab, tmp_path / "other")
        swap = server.start(
            "swap", *server.arguments(lock_url=url), at="before maintenance-on", then="pause"
        )
        read_until(swap.stderr, "paused")
        arguments = other.arguments(lock_url=url)
        assert "locked by run" in other.run("swap", *arguments).stdout
        swap.kill()
        swap.communicate(timeout=60)

        def refusal():
            said = " ".join(other.run("swap", *arguments).stdout.split())
            return "locked by run" not in said and said

        assert "has not finished with it" in CLOCK.wait_for("the lock to expire", refusal, 120)
        assert "unfinished on" in other.run("status", arguments[0]).stdout
        assert server.run("recover").returncode == 0
        assert other.run("status", arguments[0]).returncode == 0
    finally:
        redis.kill()
        redis.wait(60)
    server.assert_in_service(first_mac)
