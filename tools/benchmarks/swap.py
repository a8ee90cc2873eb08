#!/usr/bin/env python3
"""A swap with its journal and checks, against the same power calls, API calls and boot alone.

Both run in this process on one QEMU server, in turns, and both flush the peer's ARP entry. The
limit is on the outage, which one stopwatch takes for both: from the request to shut down until the
first ping that is answered. The guard and the checks cost no downtime, so the whole has no limit.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import turns
from bare_swap import INVENTORY, bare_swap, note_new_mac

from hil import inventory
from hil.catalog import Tolerance
from hil.model import Mac
from hil.protocols import Cloud
from hil.record import Verdict
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from hil.swap.scenario import Scenario
from mac_update_tempest import clouds_yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT, ROUNDS = 1.1, turns.rounds_asked_for(default=7)
# The peer asks for a MAC once a second, which would blur an outage by more than the limit allows.
ASK_OFTEN = "ip ntable change name arp_cache dev probe retrans 100 mcast_probes 30"


class Times(NamedTuple):
    outage: float
    whole: float


def full_swap(rig: Rig, folder: Path) -> Mac:
    with contextlib.closing(Locks(inventory.load(INVENTORY), folder)) as locks:
        record = SwapRunner(folder, locks).swap(rig, Scenario(flush_peer_arp=True), Tolerance())
    if record.verdict is not Verdict.PASS:
        sys.exit(f"the swap did not pass: {record}")
    steps = (f"{step.name} {step.end - step.start:.2f}" for step in record.steps)
    print("steps:", ", ".join(steps), file=sys.stderr)
    return Mac(record.new_mac)


def timed(swap: Callable[[Rig, Path], Mac], cloud: Cloud, folder: Path) -> Times:
    [node] = inventory.load(INVENTORY).nodes
    shutdowns, answers = [], []
    started = time.perf_counter()
    with Rig(node, cloud) as rig:
        real_shut_down, real_ping = rig.bmc.shut_down, rig.ping

        def shut_down() -> None:
            shutdowns.append(time.perf_counter())
            real_shut_down()

        def ping(address: str) -> bool:
            if (answered := real_ping(address)) and shutdowns:
                answers.append(time.perf_counter())
            return answered

        with (
            mock.patch.object(rig.bmc, "shut_down", shut_down),
            mock.patch.object(rig, "ping", ping),
        ):
            mac = swap(rig, folder)
    times = Times(answers[0] - shutdowns[0], time.perf_counter() - started)
    print(f"{swap.__name__}: {times.whole:.2f} s, outage {times.outage:.2f} s", file=sys.stderr)
    note_new_mac(rig, mac)
    return times


def main() -> int:
    with booted() as lab, lab.entered(), tempfile.TemporaryDirectory() as name:
        subprocess.run(ASK_OFTEN.split(), check=True, timeout=60)
        cloud, folder = clouds_yaml.connect(), Path(name)
        # The first round also waits for the server's first boot.
        _, *rounds = [
            (timed(full_swap, cloud, folder), timed(bare_swap, cloud, folder))
            for _ in range(ROUNDS + 1)
        ]
    wholes = [(full.whole, bare.whole) for full, bare in rounds]
    turns.report_rounds("a full swap, a bare one: the whole", wholes, None)
    outages = [(full.outage, bare.outage) for full, bare in rounds]
    return turns.report_rounds("the same: the outage", outages, LIMIT)


if __name__ == "__main__":
    sys.exit(main())
