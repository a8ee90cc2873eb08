#!/usr/bin/env python3
"""Our Neutron API tests, against the `test_ports` modules of Tempest and neutron-tempest-plugin.

Each side is one process with one worker, and they run in turns on one OVN lab. The limits are on
the medians of the times. Requests are counted too, since a loaded machine does not change those.
"""

import collections
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import turns

from hil.lab.faults.score import list_tests, run_subunit
from hil.lab.instance import Lab
from mac_update_tempest.plugin import MacUpdatePlugin

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMITS = {"test_neutron": 1.0, "all Neutron API tests": 2.0}
ROUNDS = turns.rounds_asked_for(default=5)
THEIRS = [
    "tempest.api.network.test_ports",
    "tempest.api.network.admin.test_ports",
    "neutron_tempest_plugin.api.test_ports",
    "neutron_tempest_plugin.api.admin.test_ports",
]


class Cost(NamedTuple):
    seconds: float
    requests: int


def run(lab: Lab, tests: list[str]) -> Cost:
    log = lab.directory / "log/tempest.log"
    log.write_text("")
    started = time.perf_counter()
    tally = collections.Counter(run_subunit(lab, tests).values())
    cost = Cost(time.perf_counter() - started, log.read_text().count("] Request ("))
    print(dict(tally), cost, file=sys.stderr)
    if tally["fail"]:
        sys.exit("some tests failed")
    return cost


def summarise(name: str, costs: tuple[Cost, ...]) -> float:
    """Print a side's spread, and return its median time."""
    seconds, requests = zip(*costs, strict=True)
    print(f"{name}: {min(seconds):.1f} to {max(seconds):.1f} s, ", end="")
    print(f"{statistics.median(requests):.0f} requests")
    return statistics.median(seconds)


def main() -> int:
    with booted("--no-ironic") as lab:
        listed = list_tests(lab, *MacUpdatePlugin().load_tests())
        neutron = [test for test in listed if ".tests.api." in test and "ironic" not in test]
        sides = [THEIRS, [test for test in neutron if ".api.test_neutron." in test], neutron]
        rounds = [[run(lab, tests) for tests in sides] for _ in range(ROUNDS)]
    theirs, *ours = map(summarise, ["test_ports", *LIMITS], zip(*rounds, strict=True))
    return max(
        turns.report(f"{name} against test_ports, medians", median, theirs, limit)
        for (name, limit), median in zip(LIMITS.items(), ours, strict=True)
    )


if __name__ == "__main__":
    sys.exit(main())
