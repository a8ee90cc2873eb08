"""Run tests against each fault, and judge whether they caught it."""

import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import subunit
import testtools

from hil.errors import HilError
from hil.lab import faults
from hil.lab.faults.bugs.kit import Fault
from hil.lab.faults.bugs.mutation import Mutant
from hil.lab.instance import Lab

RUN_TIMEOUT = 3600

CAUGHT = "caught"
MISSED = "missed"
NOT_FIRED = "never fired"
CRASHED = "fault crashed"
UNSOUND = "fails anyway"


@dataclass(frozen=True)
class Score:
    """Whether the tests caught a fault."""

    verdict: str
    # The test that failed, or the end of the fault's traceback.
    detail: str = ""


class Scorer:
    """Scores one list of tests, on a lab that was started with switchable faults."""

    def __init__(self, lab: Lab, tests: Sequence[str]) -> None:
        self._lab = lab
        self._tests = tests
        self._directory = lab.directory / "faults"
        self._without_fault: dict[str, str] = {}
        # When each test began and ended, in its run without a fault.
        self.spans: dict[str, tuple[float, float]] = {}

    def establish(self, tests: Sequence[str]) -> None:
        """Learn how these tests end without a fault. One run for many is quicker than one each."""
        if unknown := sorted(set(tests) - self._without_fault.keys()):
            faults.select(self._directory, None)
            statuses = run_subunit(self._lab, unknown, spans=self.spans)
            self._without_fault.update({test: statuses.get(test, "not run") for test in unknown})

    def failing_anyway(self) -> list[str]:
        return [test for test, status in self._without_fault.items() if status == "fail"]

    def matching(self, *patterns: str) -> list[str]:
        return [test for test in self._tests if all(re.search(each, test) for each in patterns)]

    def score(
        self, fault: Fault | Mutant, likeliest: Sequence[str], rest: Sequence[str] = ()
    ) -> Score:
        """Run tests until one fails with the fault and ends well without it."""
        fired, unsound = False, ""
        for batch in (likeliest, [test for test in rest if test not in likeliest]):
            waiting = list(batch)
            while waiting:
                statuses, fired_now, crash = self._run_with(fault, waiting)
                if crash:
                    return Score(CRASHED, crash.strip().splitlines()[-1])
                fired |= fired_now
                failed = [test for test in waiting if statuses.get(test) == "fail"]
                if not failed:
                    break
                self.establish(failed)
                # A skip that turns into a failure counts: a known deviation took another form.
                if fired_now and self._without_fault[failed[0]] in ("success", "skip"):
                    return Score(CAUGHT, failed[0])
                unsound = failed[0]
                waiting = [test for test in waiting if test not in statuses]
        if not fired:
            return Score(NOT_FIRED)
        return Score(UNSOUND, unsound) if unsound else Score(MISSED)

    def _run_with(
        self, fault: Fault | Mutant, tests: Sequence[str]
    ) -> tuple[dict[str, str], bool, str]:
        faults.select(self._directory, fault.name)
        try:
            statuses = run_subunit(self._lab, ["--failfast", *tests])
            fired = faults.has_fired(self._directory, fault.name)
            return statuses, fired, faults.crash(self._directory)
        finally:
            faults.select(self._directory, None)


def list_tests(lab: Lab, folder: str, top_level: str) -> list[str]:
    """The ids of the tests in a folder."""
    return sorted(run_subunit(lab, ["discover", "--list", "-s", folder, "-t", top_level]))


def run_subunit(
    lab: Lab, arguments: Sequence[str], spans: dict[str, tuple[float, float]] | None = None
) -> dict[str, str]:
    """Each test's status. This is the runner that `tempest run` starts, without its discovery."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            done = subprocess.run(
                lab.command([sys.executable, "-m", "subunit.run", *arguments]),
                # Nobody reads a model-based test's failure here, so it need not be shrunk.
                env={**lab.environment(), "OS_MAC_UPDATE__MODEL_SHRINK_TIME": "0"},
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=RUN_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise HilError(f"the tests did not end within {RUN_TIMEOUT} s") from None
    statuses: dict[str, str] = {}

    def note(test: Any) -> None:
        # The runner lists all its tests first, and with --failfast some of them never run.
        if test["status"] == "exists" and "--list" not in arguments:
            return
        name = test["id"].partition("[")[0]
        statuses[name] = test["status"]
        start, end = test["timestamps"]
        if spans is not None and start and end:
            spans[name] = start.timestamp(), end.timestamp()

    result = testtools.StreamToDict(note)
    result.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(done.stdout), "stdout").run(result)
    result.stopTestRun()
    if not statuses:
        raise HilError(f"no test ran: {done.stderr.decode(errors='replace')[-1000:]}")
    return statuses
