#!/usr/bin/env python3
"""`mac-update swap` of 32 nodes at once, with BMCs that take 20 s to switch a server on.

Its memory is held against that for one node. Its time is held against bare swaps of the same 32 at
once: the cloud and the servers share our cores, so against one node it would measure the machine.
"""

import contextlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import turns
from bare_swap import INVENTORY, bare_swap, note_new_mac

from hil import inventory
from hil.clock import CLOCK
from hil.swap.rig import Rig
from mac_update_tempest import clouds_yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import DrivenLab, booted

NODES, DELAY, TIME_LIMIT, MEMORY_LIMIT = 32, 20, 4, 8
ROUNDS = turns.rounds_asked_for(default=3)


def megabytes(top: psutil.Process) -> float:
    """Proportional set sizes, so that pages which the processes share are counted once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 2**20


def swap(lab: DrivenLab, folder: Path, names: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory of the command with its children."""
    # Waiting for stale ARP entries to expire would flatter the ratio.
    (folder / "flushed.yaml").write_text("version: 1\nflush_peer_arp: true\n")
    argv = ["mac-update", "swap", str(INVENTORY), *names]
    argv += ["--scenario", str(folder / "flushed.yaml"), "--concurrency", str(NODES)]
    started, peak = time.perf_counter(), 0.0
    with (folder / "output").open("w") as output:
        running = lab.popen(*argv, "--state-dir", folder, stdout=output, stderr=output)
    top = psutil.Process(running.pid)
    for _ in CLOCK.attempts(1800, interval=1):
        if running.poll() is not None:
            break
        peak = max(peak, megabytes(top))
    if running.poll() != 0:
        sys.exit(f"the swap did not pass:\n{(folder / 'output').read_text()}")
    return time.perf_counter() - started, peak


def bare_swaps(lab: DrivenLab, folder: Path) -> float:
    """The seconds that it takes to swap every node at once, each in a thread."""
    with lab.entered(), contextlib.ExitStack() as stack:
        started, cloud = time.perf_counter(), clouds_yaml.connect()
        rigs = [stack.enter_context(Rig(node, cloud)) for node in inventory.load(INVENTORY).nodes]
        with ThreadPoolExecutor(NODES) as pool:
            macs = list(pool.map(lambda rig: bare_swap(rig, folder), rigs))
        seconds = time.perf_counter() - started
        for rig, mac in zip(rigs, macs, strict=True):
            note_new_mac(rig, mac)
    return seconds


def main() -> int:
    names = [f"node-{number}" for number in range(NODES)]
    flags = ["--nodes", NODES, "--servers", "namespace", "--power-on-delay", DELAY]
    against_bare, against_one, memory = [], [], []
    with booted(*flags) as lab, tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            many, one = (swap(lab, Path(folder), some) for some in (names, names[:1]))
            bare = bare_swaps(lab, Path(folder))
            print(f"round: {many} against {one}, and {bare:.2f} s bare", file=sys.stderr)
            against_bare.append((many[0], bare))
            against_one.append((many[0], one[0]))
            memory.append((many[1], one[1]))
    slow = turns.report_rounds(f"{NODES} nodes, as many bare: time", against_bare, TIME_LIMIT)
    turns.report_rounds(f"{NODES} nodes, one node: time", against_one, None)
    return slow | turns.report_rounds("the same: memory", memory, MEMORY_LIMIT, "MB")


if __name__ == "__main__":
    sys.exit(main())
