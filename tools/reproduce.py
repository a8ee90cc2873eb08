#!/usr/bin/env python3
"""Run each known deviation's commands on a new lab, and look for what their last comment says."""

import re
import sys
from pathlib import Path

from hil import catalog

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.lab import booted

PLACEHOLDER = re.compile(r"\b(NODE|SERVER)\b")


def reproduces(deviation: catalog.Deviation) -> bool:
    *setup, last = deviation.reproduce.replace("\\\n", "").splitlines()
    expected = last.rpartition("# ")[2]
    # Only the last command's output counts, and no other may have failed unannounced.
    script = "".join(
        f"{{ {line}\n}} >/dev/null 2>&1{'' if 'refused' in line else ' || exit'}\n"
        for line in setup
    )
    rack = ["--servers", "namespace"] if "baremetal" in deviation.reproduce else ["--no-ironic"]
    with booted("--release", deviation.releases[-1], *rack) as lab:
        done = lab.run("sh", "-c", f"{script}{last}")
    printed = (done.stdout + done.stderr).strip()
    print(f"{deviation.id}: {'shown' if expected in printed else 'NOT SHOWN'}: {printed}")
    return expected in printed


def main() -> int:
    known = catalog.deviations()
    chosen = [known[name] for name in sys.argv[1:] or known]
    results = [reproduces(one) for one in chosen if not PLACEHOLDER.search(one.reproduce)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
