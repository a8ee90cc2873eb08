#!/usr/bin/env python3
"""Our Neutron API tests, against the `test_ports` modules of Tempest and neutron-tempest-plugin.

Each side is one process with one worker, and they run in turns on one OVN lab.
"""

import collections
import statistics
import sys
import time
from pathlib import Path

from hil.lab.faults.score import list_tests, run_subunit
from hil.lab.instance import Lab
from mac_update_tempest.plugin import MacUpdatePlugin

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT = 1.0
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
THEIRS = [
    "tempest.api.network.test_ports",
    "tempest.api.network.admin.test_ports",
    "neutron_tempest_plugin.api.test_ports",
    "neutron_tempest_plugin.api.admin.test_ports",
]


def timed(lab: Lab, tests: list[str]) -> float:
    started = time.perf_counter()
    tally = collections.Counter(run_subunit(lab, tests).values())
    seconds = time.perf_counter() - started
    print(f"{seconds:.1f} s: {dict(tally)}", file=sys.stderr)
    if tests is not THEIRS and tally["fail"]:
        sys.exit("our tests did not pass")
    return seconds


def main() -> int:
    with booted("--no-ironic") as lab:
        listed = list_tests(lab, *MacUpdatePlugin().load_tests())
        neutron = [test for test in listed if ".tests.api.test_" in test]
        rounds = [[timed(lab, tests) for tests in (neutron, THEIRS)] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"Neutron API suite: {ours:.1f} s, against {theirs:.1f} s for upstream's test_ports: "
        f"ratio {ours / theirs:.2f} (limit {LIMIT})"
    )
    return int(ours / theirs > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
