"""The virtual rack's cards and consoles, seen from the wire and through ipmitool."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import sys

import pytest
from support.rack import PATIENCE, address_of, daemon, running_rack

from hil.clock import CLOCK
from hil.errors import BmcError
from hil.lab.rack import host
from hil.model import Power


@pytest.fixture
def bench(tmp_path):
    with running_rack(tmp_path / "rack", servers="namespace", card_ports=2) as (only,):
        yield only


def by_hand(bench, *arguments, **facts):
    argv = host.rack_command(bench.real.directory.parent, *arguments)
    env = {**os.environ, **{f"MAC_UPDATE_{name}": value for name, value in facts.items()}}
    return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=PATIENCE)


def on_the_wire(bench):
    """The MAC that answers ARP for each of the server's addresses."""

    def answer(address):
        subprocess.run(["ping", "-c1", "-W1", address], capture_output=True, timeout=PATIENCE)
        entries = json.loads(host.run("ip", "-json", "neighbour", "show", address))
        return entries and entries[0].get("lladdr")

    host.run("ip", "neighbour", "flush", "all")
    addresses = [address_of(bench.real, slot) for slot in range(2)]
    return [CLOCK.wait_for(each, lambda each=each: answer(each), PATIENCE) for each in addresses]


def test_the_first_call_of_a_hook_changes_the_whole_card(bench):
    nics = bench.node.nics
    old, new = [nic.mac for nic in nics], [nic.spare_mac for nic in nics]
    assert len({nic.slot for nic in nics}) == 1
    assert len({*old, *new}) == 4
    card = {"OLD_MACS": " ".join(old), "NEW_MACS": " ".join(new)}
    for action, wanted in (("apply", new), ("revert", old)):
        for nic in reversed(nics):
            facts = {
                "ACTION": action,
                "NIC": nic.name,
                "OLD_MAC": nic.mac,
                "NEW_MAC": nic.spare_mac,
            }
            assert by_hand(bench, "fit", "node-0", **facts, **card).stderr == ""
            assert bench.real.fitted() == wanted


def test_a_card_is_replaced_behind_everyones_back(bench):
    bench.switch(Power.ON)
    assert on_the_wire(bench) == bench.real.macs
    refused = by_hand(bench, "fit", "node-0", *bench.real.spare_card)
    assert (refused.returncode, bench.real.fitted()) == (1, bench.real.macs)

    twins = by_hand(bench, "replace-card", "node-0", *[bench.real.spare_mac] * 2)
    assert (twins.returncode, bench.real.commands("power")) == (2, ["power on"])
    assert "each with its own MAC" in twins.stderr

    printed = by_hand(bench, "replace-card", "node-0").stdout.split()
    assert on_the_wire(bench) == printed == [nic.spare_mac for nic in bench.node.nics]
    assert by_hand(bench, "show", "node-0", "--nic", "nic1").stdout.split() == printed[1:]


def test_the_console_is_served_over_ipmi_to_one_client(bench):
    node = bench.real
    node.console_file.write_text("before anyone listened\n")
    sol = ["ipmitool", "-I", "lanplus", "-C", "3", "-H", "127.0.0.1", "-p", str(node.bmc_port)]
    sol += ["-U", "admin", "-f", str(node.password_file), "sol", "activate"]
    seen = bytearray()

    def shown(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 4096))
        return text in seen

    ours, theirs = pty.openpty()
    with contextlib.ExitStack() as stack:
        for end in (ours, theirs):
            stack.callback(os.close, end)
        stack.enter_context(daemon(sol, stdin=theirs, stdout=theirs, stderr=theirs))
        CLOCK.wait_for("the console to open", lambda: shown(b"operational"), PATIENCE)
        bench.switch(Power.ON)
        CLOCK.wait_for("the guest's words", lambda: shown(b"leased"), PATIENCE)
        second = subprocess.run(sol, stdin=theirs, capture_output=True, timeout=PATIENCE)
    assert b"before anyone listened" not in seen
    assert b"already active" in second.stderr


@pytest.mark.slow
def test_the_bmc_outlives_a_console_client_that_was_killed(bench):
    program = """
import os, signal, sys
from pathlib import Path
from hil import drivers, inventory
drivers.open_bmc(inventory.load(Path(sys.argv[1])).nodes[0].bmc).console()
os.killpg(0, signal.SIGKILL)
"""
    listed = bench.real.directory.parent / "inventory.yaml"
    with daemon([sys.executable, "-c", program, listed]) as client:
        assert client.wait(PATIENCE) == -signal.SIGKILL
    bench.real.console_file.write_text("nobody acknowledges this\n")

    def reopened():
        with contextlib.suppress(BmcError):
            return bench.bmc().console()

    CLOCK.wait_for("the console to be free", reopened, PATIENCE, 1).close()
    assert bench.bmc().power() is Power.OFF
