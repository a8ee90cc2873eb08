#!/usr/bin/env python3
"""Run each known deviation's commands on a new lab, and look for what their last comment says.

With --fixed, each lab has that deviation's fix, and the commands must no longer show it.
"""

import argparse
import re
import sys
from pathlib import Path

from hil import catalog
from hil.lab import fixes
from hil.lab.parts.core import STORE

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.lab import booted

PLACEHOLDER = re.compile(r"\b(NODE|SERVER)\b")
READY = "-- set up --"


def reproduces(deviation: catalog.Deviation, fixed: bool = False) -> bool:
    """Whether the commands showed the deviation, or with `fixed`, ran and did not."""
    *setup, last = deviation.reproduce.replace("\\\n", "").splitlines()
    expected = last.rpartition("# ")[2]
    # Only the last command's output counts, and no other may have failed unannounced.
    script = "".join(
        f"{{ {line}\n}} >/dev/null 2>&1{'' if 'refused' in line else ' || exit'}\n"
        for line in setup
    )
    rack = ["--servers", "namespace"] if "baremetal" in deviation.reproduce else ["--no-ironic"]
    # The last backend of the OVS kind has the most parts: l2pop and DVR.
    backend = "ovn" if "ovn" in (deviation.backends or ["ovn"]) else deviation.backends[-1]
    flags = ["--release", deviation.releases[-1], "--backend", backend, *rack]
    with booted(*flags, *(["--fix", deviation.id] if fixed else [])) as lab:
        whole = f"{script}echo {READY}\n{last}"
        # Debian's my.cnf names this socket. The lab has a /run of its own.
        lab.run("mkdir", "-p", "/run/mysqld", check=True)
        lab.run("ln", "-s", STORE.socket, "/run/mysqld/mysqld.sock", check=True)
        done = lab.run("sh", "-c", whole)
    _, ready, printed = (done.stdout + done.stderr).partition(READY)
    shown = expected in printed
    word = "shown" if shown else "not shown" if ready else "a command before the last failed"
    print(f"{deviation.id}: {word}: {printed.strip()}")
    return bool(ready) and shown != fixed


def main() -> int:
    known = catalog.deviations()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DEVIATION")
    parser.add_argument("--fixed", action="store_true")
    args = parser.parse_args()
    if unknown := sorted(set(args.names) - set(known)):
        parser.error(f"there is no deviation named {unknown[0]}")
    results = [
        reproduces(one, args.fixed)
        for one in (known[name] for name in args.names or known)
        if not PLACEHOLDER.search(one.reproduce)
        if not args.fixed or fixes.RELEASE in one.releases
    ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
