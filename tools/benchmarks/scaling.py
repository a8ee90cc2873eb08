"""Compare a command's time and peak memory on a large input with those on the usual one."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import turns

FACTOR, LIMIT, ROUNDS = 10, 12, 5
MAC_UPDATE = Path(sys.executable).with_name("mac-update")

Arguments = Sequence[str | Path]


def measure(arguments: Arguments) -> tuple[float, float]:
    """Seconds and megabytes of one run of `mac-update`."""
    started = time.perf_counter()
    process = subprocess.Popen([MAC_UPDATE, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} exited with status {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def compare(title: str, usual: Arguments, large: Arguments) -> int:
    """Print both ratios, from interleaved runs, and return the exit status."""
    rounds = [(measure(usual), measure(large)) for _ in range(ROUNDS)]
    status = 0
    for index, (name, unit) in enumerate((("time", "s"), ("memory", "MB"))):
        pairs = [(big[index], small[index]) for small, big in rounds]
        status |= turns.report_rounds(
            f"{title} {name}, {FACTOR} times the input", pairs, LIMIT, unit
        )
    return status
