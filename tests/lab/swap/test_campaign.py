"""Three real servers, one technician, and a command that is killed and run again."""

import json

import pytest
from support.lab import booted
from support.server import Server, read_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace", "--nodes", 3) as started:
        yield started


def replace_card(server):
    server.rack.fit_card(card := server.another_card())
    assert server.run("confirm", server.name, "--mac", *card).returncode == 0
    return card[0]


def test_a_campaign_outlives_a_kill_and_a_change_of_shift(lab, tmp_path):
    servers = first, second, third = [Server(lab, tmp_path, f"node-{n}") for n in range(3)]
    inventory, *scenario = first.arguments(*(server.entry_by_hand() for server in servers))
    command = ["swap", inventory, *(server.name for server in servers), *scenario, "--json"]

    def states():
        [campaign] = json.loads(first.run("status", "--json", "--offline").stdout)["campaigns"]
        return [node["state"] for node in campaign["nodes"]]

    def switched(server):
        return [one for one in server.rack.commands() if not one.startswith("read")]

    untouched = [switched(server) for server in servers]
    swap = first.start(*command)
    read_until(swap.stderr, "mac-update confirm")
    macs = [replace_card(first)]
    read_until(swap.stderr, "mac-update ready node-1")
    assert states() == ["done", "waiting", "queued"]
    assert switched(second) == untouched[1]
    done = switched(first)
    assert first.run("ready").returncode == 0
    read_until(swap.stderr, "mac-update confirm")
    swap.kill()
    swap.communicate(timeout=60)
    assert states() == ["done", "held", "queued"]

    swap = first.start(*command)
    read_until(swap.stderr, "mac-update confirm")
    assert first.run("stop").returncode == 0
    macs.append(replace_card(second))
    swap.communicate(timeout=600)
    assert (swap.returncode, states()) == (3, ["done", "done", "queued"])
    assert switched(third) == untouched[2]

    swap = first.start(*command)
    read_until(swap.stderr, "mac-update ready node-2")
    assert first.run("ready").returncode == 0
    read_until(swap.stderr, "mac-update confirm")
    macs.append(replace_card(third))
    report, progress = swap.communicate(timeout=600)
    assert swap.returncode == 0, progress
    assert [one["new_mac"] for one in json.loads(report)["swaps"]] == macs
    assert switched(first) == done != untouched[0]

    finished = [switched(server) for server in servers]
    assert first.run(*command).returncode == 0
    assert [switched(server) for server in servers] == finished
    for server, mac in zip(servers, macs, strict=True):
        server.assert_in_service(mac)
