#!/usr/bin/env python3
"""`mac-update swap` of 16 nodes against one, with BMCs that take 20 s to switch a server on."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import _turns

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import DrivenLab, booted

NODES, DELAY, LIMIT = 16, 20, 4


def swap(lab: DrivenLab, scenario: Path, names: list[str]) -> None:
    done = lab.run(
        "mac-update",
        "swap",
        "/run/lab/etc/inventory.yaml",
        *names,
        "--scenario",
        scenario,
        "--concurrency",
        NODES,
        timeout=1800,
    )
    if done.returncode:
        sys.exit(f"the swap did not pass:\n{done.stdout}{done.stderr}")


def main() -> int:
    names = [f"node-{number}" for number in range(NODES + 1)]
    flags = ["--nodes", len(names), "--servers", "namespace", "--power-on-delay", DELAY]
    with booted(*flags) as lab, tempfile.TemporaryDirectory() as folder:
        # Waiting for stale ARP entries to expire would flatter the ratio.
        scenario = Path(folder, "flushed.yaml")
        scenario.write_text("version: 1\nflush_peer_arp: true\n")
        many, one = (partial(swap, lab, scenario, some) for some in (names[1:], names[:1]))
        return _turns.compare(f"{NODES} nodes, one node", many, one, LIMIT, rounds=1)


if __name__ == "__main__":
    sys.exit(main())
