#!/usr/bin/env python3
"""Our detach, update and attach scenario, against Tempest's own `test_network_basic_ops`.

They run alone and in turns on one OVN lab. Each time includes its class's set-up and clean-up.
"""

import sys
from functools import partial
from pathlib import Path

import turns

from hil.lab.faults.score import run_subunit
from hil.lab.instance import Lab

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support.lab import booted

LIMIT = 1.0
ROUNDS = turns.rounds_asked_for(default=3)
OURS = "mac_update_tempest.tests.scenario.test_vm.VmUpdateTest.test_detach_update_attach"
THEIRS = "tempest.scenario.test_network_basic_ops.TestNetworkBasicOps.test_network_basic_ops"


def run(lab: Lab, test: str) -> None:
    statuses = run_subunit(lab, [test])
    if statuses != {test: "success"}:
        sys.exit(f"{test} did not pass: {statuses}")


def main() -> int:
    with booted("--nova", "--no-ironic") as lab:
        ours, theirs = partial(run, lab, OURS), partial(run, lab, THEIRS)
        return turns.compare("VM scenario, test_network_basic_ops", ours, theirs, LIMIT, ROUNDS)


if __name__ == "__main__":
    sys.exit(main())
