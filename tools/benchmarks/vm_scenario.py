#!/usr/bin/env python3
"""Our detach, update and attach scenario, against Tempest's own `test_network_basic_ops`.

They run alone and in turns on one OVN lab. Each time includes its class's set-up and clean-up.
"""

import statistics
import sys
import time
from pathlib import Path

from hil.lab.faults.score import run_subunit
from hil.lab.instance import Lab

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT = 1.0
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
OURS = "mac_update_tempest.tests.scenario.test_vm.VmUpdateTest.test_detach_update_attach"
THEIRS = "tempest.scenario.test_network_basic_ops.TestNetworkBasicOps.test_network_basic_ops"


def timed(lab: Lab, test: str) -> float:
    started = time.perf_counter()
    statuses = run_subunit(lab, [test])
    if statuses != {test: "success"}:
        sys.exit(f"{test} did not pass: {statuses}")
    return time.perf_counter() - started


def main() -> int:
    with booted("--nova", "--no-ironic") as lab:
        rounds = [[timed(lab, test) for test in (OURS, THEIRS)] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"VM scenario: {ours:.1f} s, against {theirs:.1f} s for test_network_basic_ops: "
        f"ratio {ours / theirs:.2f} (limit {LIMIT})"
    )
    return int(ours / theirs > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
