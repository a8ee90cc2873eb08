#!/usr/bin/env python3
"""Our Neutron API tests, against the `test_ports` modules of Tempest and neutron-tempest-plugin.

Each side is one process with one worker, and they run in turns on one OVN lab.
"""

import collections
import sys
from functools import partial
from pathlib import Path

import _turns

from hil.lab.faults.score import list_tests, run_subunit
from hil.lab.instance import Lab
from mac_update_tempest.plugin import MacUpdatePlugin

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT = 1.0
ROUNDS = _turns.rounds_asked_for(default=4)
THEIRS = [
    "tempest.api.network.test_ports",
    "tempest.api.network.admin.test_ports",
    "neutron_tempest_plugin.api.test_ports",
    "neutron_tempest_plugin.api.admin.test_ports",
]


def run(lab: Lab, tests: list[str]) -> None:
    tally = collections.Counter(run_subunit(lab, tests).values())
    print(dict(tally), file=sys.stderr)
    if tally["fail"]:
        sys.exit("some tests failed")


def main() -> int:
    with booted("--no-ironic") as lab:
        listed = list_tests(lab, *MacUpdatePlugin().load_tests())
        neutron = [test for test in listed if ".tests.api.test_" in test]
        ours, theirs = partial(run, lab, neutron), partial(run, lab, THEIRS)
        return _turns.compare("Neutron API suite, test_ports", ours, theirs, LIMIT, ROUNDS)


if __name__ == "__main__":
    sys.exit(main())
