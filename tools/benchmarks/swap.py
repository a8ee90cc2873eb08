#!/usr/bin/env python3
"""A swap with its journal and checks, against the same power calls, API calls and boot alone.

Both run in this process on one QEMU server, in turns, and both flush the peer's ARP entry.
"""

import contextlib
import dataclasses
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import turns

from hil import inventory
from hil.catalog import Tolerance
from hil.clock import CLOCK
from hil.errors import CloudError
from hil.model import Node, Power
from hil.protocols import SwapJob
from hil.record import Verdict
from hil.snapshot import HOST, PAIRS, addresses_of
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from hil.swap.scenario import Scenario
from mac_update_tempest import clouds_yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT, ROUNDS, TIMEOUT = 1.2, turns.rounds_asked_for(default=7), 120
INVENTORY = Path("/run/lab/etc/inventory.yaml")


def bare_swap(rig: Rig, folder: Path) -> None:
    cloud, bmc, node = rig.cloud, rig.bmc, rig.node.name
    [nic] = cloud.ironic_ports(node)
    port = cloud.port(str(nic.vif))
    address = addresses_of(port)[0]
    cloud.set_maintenance(node, "benchmark")
    bmc.shut_down()
    CLOCK.wait_for("power-off", lambda: bmc.power() is Power.OFF, TIMEOUT)
    job = SwapJob("benchmark", rig.node, rig.nic, bmc, folder, TIMEOUT, CLOCK, print)
    assert rig.swapper.driver
    mac = rig.swapper.driver.apply(job).mac
    with contextlib.suppress(CloudError):
        cloud.set_nic_mac(nic.uuid, mac)
    cloud.update_port(port["id"], {HOST: ""})
    cloud.set_nic_mac(nic.uuid, mac)
    cloud.update_port(port["id"], {PAIRS: [{**pair, "mac_address": mac} for pair in port[PAIRS]]})
    cloud.update_port(port["id"], {HOST: port[HOST]})
    bmc.set_power(Power.ON)
    rig.flush_peer_arp(address)
    CLOCK.wait_for("ping", lambda: rig.ping(address), TIMEOUT)
    shell = rig.guest(address)
    assert shell
    CLOCK.wait_for("SSH", lambda: shell.run(["true"], TIMEOUT), TIMEOUT)
    cloud.set_maintenance(node, None)


def full_swap(rig: Rig, folder: Path) -> None:
    with contextlib.closing(Locks(inventory.load(INVENTORY), folder)) as locks:
        record = SwapRunner(folder, locks).swap(rig, Scenario(flush_peer_arp=True), Tolerance())
    if record.verdict is not Verdict.PASS:
        sys.exit(f"the swap did not pass: {record}")


def swapped(node: Node) -> Node:
    nic = node.nics[0]
    assert nic.spare_mac
    return dataclasses.replace(
        node, nics=(dataclasses.replace(nic, mac=nic.spare_mac, spare_mac=nic.mac),)
    )


def main() -> int:
    seconds: dict[Callable[[Rig, Path], None], list[float]] = {full_swap: [], bare_swap: []}
    with booted() as lab, lab.entered(), tempfile.TemporaryDirectory() as folder:
        [node], cloud = inventory.load(INVENTORY).nodes, clouds_yaml.connect()
        for _ in range(ROUNDS + 1):
            for kind, times in seconds.items():
                start = time.perf_counter()
                with Rig(node, cloud) as rig:
                    kind(rig, Path(folder))
                times.append(time.perf_counter() - start)
                print(f"{kind.__name__}: {times[-1]:.2f} s", file=sys.stderr)
                node = swapped(node)
    # The first round also waits for the server's first boot.
    rounds = list(zip(seconds[full_swap], seconds[bare_swap], strict=True))[1:]
    return turns.report_rounds("a full swap, a bare one", rounds, LIMIT)


if __name__ == "__main__":
    sys.exit(main())
