#!/usr/bin/env python3
"""A swap with its journal and checks, against the same power calls, API calls and boot alone.

Both run in this process on one QEMU server, in turns, and both flush the peer's ARP entry. The
limit is on the outage: from the request to shut down until the server answers again. The guard and
the checks cost no downtime, so the whole has no limit.
"""

import contextlib
import itertools
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import turns
from bare_swap import INVENTORY, TIMEOUT, bare_swap, note_new_mac

from hil import inventory
from hil.catalog import Tolerance
from hil.clock import CLOCK
from hil.model import Mac
from hil.protocols import Cloud
from hil.record import Verdict
from hil.snapshot import addresses_of
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.runner import SwapRunner
from hil.swap.scenario import Scenario
from mac_update_tempest import clouds_yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT, ROUNDS = 1.1, turns.rounds_asked_for(default=11)
# A swap pings once a second, and the peer asks for a MAC no more often. Either would blur an outage
# by more than the limit allows.
PING_OFTEN = "ping -n -D -i 0.05"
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


@contextlib.contextmanager
def pinged(address: str, output: Path) -> Iterator[Callable[[], list[float]]]:
    """Ping the server as its user would, and give a reader of the times of its answers."""
    with output.open("w") as file:
        ping = subprocess.Popen([*PING_OFTEN.split(), address], stdout=file)
    try:
        yield lambda: list(map(float, re.findall(r"\[([\d.]+)] \d+ bytes", output.read_text())))
    finally:
        ping.kill()
        ping.wait(60)


def timed(swap: Callable[[Rig, Path], Mac], cloud: Cloud, folder: Path) -> Times:
    [node] = inventory.load(INVENTORY).nodes
    [nic] = cloud.ironic_ports(node.name)
    shutdowns = []
    # The switch caches a flow for 10 s, and the last round used the same MACs.
    [switch] = Path("/run/openvswitch").glob("ovs-vswitchd.*.ctl")
    subprocess.run(["ovs-appctl", "-t", switch, "revalidator/purge"], check=True, timeout=60)
    with pinged(addresses_of(cloud.port(str(nic.vif)))[0], folder / "pings") as answers:
        CLOCK.wait_for("the server to answer", answers, TIMEOUT)
        started = time.time()
        with Rig(node, cloud) as rig:
            real_shut_down = rig.bmc.shut_down

            def shut_down() -> None:
                shutdowns.append(time.time())
                real_shut_down()

            with mock.patch.object(rig.bmc, "shut_down", shut_down):
                mac = swap(rig, folder)
        ended = time.time()
        CLOCK.wait_for("the server to answer", lambda: answers()[-1] > ended, TIMEOUT)
        # The server still answers while it shuts down, so the outage ends with the longest silence.
        _, back = max(itertools.pairwise(answers()), key=lambda pair: pair[1] - pair[0])
    times = Times(back - shutdowns[0], ended - started)
    print(f"{swap.__name__}: {times.whole:.2f} s, outage {times.outage:.2f} s", file=sys.stderr)
    note_new_mac(rig, mac)
    return times


def main() -> int:
    with booted() as lab, lab.entered(), tempfile.TemporaryDirectory() as name:
        subprocess.run(ASK_OFTEN.split(), check=True, timeout=60)
        cloud, folder = clouds_yaml.connect(), Path(name)
        # The first round fills the caches.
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
