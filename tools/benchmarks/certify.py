#!/usr/bin/env python3
"""Time and peak memory of `mac-update certify` on ten times the usual input, against the usual.

The usual input has every installed test once, with a log and evidence of the usual size.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from mac_update_tempest.certify import suite

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support import results

FACTOR, LIMIT, ROUNDS = 10, 12, 5
MAC_UPDATE = Path(sys.executable).with_name("mac-update")
PORT = {f"attribute_{number}": "some value of a port" for number in range(40)}
FILES = {"pythonlogging:''": "a line of Tempest's log\n" * 2000, "before": PORT, "after": PORT}


def write_stream(path: Path, copies: int) -> None:
    with path.open("wb") as file:
        for copy in range(copies):
            for case in suite.installed():
                test = replace(case, name=f"{case.name}{copy or ''}", id=f"{case.id}{copy or ''}")
                swaps = [results.swap()] if case.part == "baremetal" else []
                file.write(results.entry(test, files=FILES, swaps=swaps))


def measure(path: Path) -> tuple[float, float]:
    """Seconds and megabytes of one run of the command."""
    command = [MAC_UPDATE, "certify", path, "--profile", "api", "--out", path.with_suffix("")]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"certify exited with status {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        usual, large = Path(folder, "usual.subunit"), Path(folder, "large.subunit")
        write_stream(usual, 1)
        write_stream(large, FACTOR)
        print(f"usual input: {len(suite.installed())} tests, {usual.stat().st_size / 2**20:.1f} MB")
        rounds = [(measure(usual), measure(large)) for _ in range(ROUNDS)]
    ratios = []
    for index, (name, unit) in enumerate((("time", "s"), ("memory", "MB"))):
        small, big = (statistics.median(run[size][index] for run in rounds) for size in (0, 1))
        ratios.append(big / small)
        print(
            f"certify {name}: {big:.2f} {unit} on {FACTOR} times the input, against "
            f"{small:.2f} {unit}: ratio {big / small:.2f} (limit {LIMIT})"
        )
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
