#!/usr/bin/env python3
"""Run the demo many times, every other time with all cores kept busy. None may fail."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

MAC_UPDATE = Path(sys.executable).with_name("mac-update")
RUN_TIMEOUT = 3600
# It ends by itself if this script is killed.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


@contextlib.contextmanager
def busy(cores: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(cores)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument(
        "--spinners",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="busy loops beside every other run; 0 where other work already fills the cores",
    )
    parser.add_argument("options", nargs="*", metavar="-- OPTION", help="the demo's options")
    args = parser.parse_args()
    runs, failures = args.runs, 0
    for number in range(1, runs + 1):
        cores = 0 if number % 2 else args.spinners
        start = time.monotonic()
        with busy(cores), tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [MAC_UPDATE, "demo", *args.options],
                cwd=folder,
                capture_output=True,
                text=True,
                timeout=RUN_TIMEOUT,
            )
        seconds = time.monotonic() - start
        print(
            f"run {number}: exit {done.returncode} in {seconds:.0f} s, {cores} spinners, "
            f"load average {os.getloadavg()[0]:.1f}",
            flush=True,
        )
        if done.returncode:
            failures += 1
            print(done.stdout, done.stderr[-2000:], flush=True)
    print(f"{runs - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
