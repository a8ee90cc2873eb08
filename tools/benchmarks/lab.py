#!/usr/bin/env python3
"""The time of a warm start without nodes, and the memory of the default lab with its one node."""

import contextlib
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT_MB, ROUNDS = 1500, 3


def start_time() -> float:
    started = time.perf_counter()
    with booted("--nodes", 0):
        return time.perf_counter() - started


def megabytes(init_pid: int) -> float:
    """The resident sizes of all its processes, so shared pages count more than once."""
    namespace, total = Path(f"/proc/{init_pid}/ns/pid").readlink(), 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "ns/pid").readlink() == namespace:
                total += sum(
                    map(int, re.findall(r"VmRSS:\s+(\d+)", (process / "status").read_text()))
                )
    return total / 1024


def main() -> int:
    with booted() as lab:
        assert lab.pid
        memory = megabytes(lab.pid)
    seconds = statistics.median(start_time() for _ in range(ROUNDS))
    print(f"lab: a warm start in {seconds:.1f} s, {memory:.0f} MB with a node (limit {LIMIT_MB})")
    return int(memory > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
