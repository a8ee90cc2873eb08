"""Score the tests on mechanical mutants of the lab's Neutron and Ironic."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import resources

import yaml

from hil.lab import faults
from hil.lab.faults import score
from hil.lab.faults.bugs import mutation
from hil.lab.faults.bugs.mutation import Mutant
from hil.lab.instance import Lab

_SERVICES = ("neutron", "ironic")
_SHORT_RUN_SECONDS = 12

# Runs tests with these mutants on until one fails, and gives the status of each that ran.
_Run = Callable[[Sequence[Mutant], Sequence[str]], Mapping[str, str]]


def harmless() -> Mapping[str, str]:
    """Why a mutant changes nothing that the spec speaks of, by its name."""
    text = resources.files(__package__).joinpath("harmless.yaml").read_text("utf-8")
    return dict(yaml.safe_load(text)["mutants"])


def sample(mutants: Iterable[Mutant], seed: int, count: int) -> list[Mutant]:
    """Choose `count` mutants by the seed.

    A mutant's rank depends on the seed and its name alone, so a new test moves no other.
    """

    def rank(mutant: Mutant) -> bytes:
        return hashlib.sha256(f"{seed} {mutant.name}".encode()).digest()

    return sorted(mutants, key=rank)[:count]


class Campaign:
    """Scores mutants, on a lab that was started with switchable faults."""

    def __init__(self, lab: Lab, tests: Sequence[str]) -> None:
        self._lab, self._tests = lab, tests
        self._folder = lab.directory / "faults" / mutation.FOLDER
        self.scorer = score.Scorer(lab, tests)
        self._reaching: dict[str, set[str]] = {}
        self._killers: list[str] = []

    def prepare(self) -> list[Mutant]:
        """Build the mutants in, run the tests without one, and return those that they reach."""
        faults.select(self._folder.parent, None)
        if not self._folder.exists():
            self._folder.mkdir()
            for service in filter(self._lab.services().__contains__, _SERVICES):
                self._lab.stop_service(service)
                self._lab.start_service(service)
        (self._folder / mutation.REACHED).write_text("")
        self.scorer.establish(self._tests)
        for line in (self._folder / mutation.REACHED).read_text().splitlines():
            moment, *names = line.split()
            for test, (start, end) in self.scorer.spans.items():
                for name in names if start <= float(moment) <= end else ():
                    self._reaching.setdefault(name, set()).add(test)
        listed = (
            one for path in self._folder.glob("*.json") for one in json.loads(path.read_text())
        )
        return [Mutant(**one) for one in listed if one["name"] in self._reaching]

    def score(self, mutants: Sequence[Mutant]) -> Iterator[tuple[Mutant, score.Score]]:
        """Yield each mutant with its score.

        Each has a short run of its own. Those that survive it share a run of all the tests.
        """
        left = []
        for mutant in mutants:
            result = self.scorer.score(mutant, self._quickly(self._tests_of([mutant])))
            if result.verdict == score.CAUGHT:
                self._killers.append(result.detail)
                yield mutant, result
            else:
                left.append(mutant)
        caught = together(left, self._tests_of(left), self._run)
        for mutant in left:
            if mutant in caught:
                yield mutant, score.Score(score.CAUGHT, caught[mutant])
            else:
                yield mutant, score.Score(score.MISSED)

    def _tests_of(self, mutants: Sequence[Mutant]) -> list[str]:
        tests = {test for mutant in mutants for test in self._reaching[mutant.name]}
        return order(tests - set(self.scorer.failing_anyway()), self._killers, self.scorer.spans)

    def _quickly(self, tests: Sequence[str]) -> list[str]:
        spans = (self.scorer.spans[test] for test in tests)
        elapsed = itertools.accumulate(end - start for start, end in spans)
        return [test for test, by in zip(tests, elapsed, strict=True) if by <= _SHORT_RUN_SECONDS]

    def _run(self, mutants: Sequence[Mutant], tests: Sequence[str]) -> Mapping[str, str]:
        reaching = set(self._tests_of(mutants))
        if not (wanted := [test for test in tests if test in reaching]):
            return {}
        faults.select(self._folder.parent, " ".join(mutant.name for mutant in mutants))
        try:
            return score.run_subunit(self._lab, ["--failfast", *wanted])
        finally:
            faults.select(self._folder.parent, None)


def together(mutants: Sequence[Mutant], tests: Sequence[str], run: _Run) -> dict[Mutant, str]:
    """The test that catches each, found with many mutants on at once.

    A mutant counts as caught only when a test fails with it alone. One mutant may hide another's
    damage, so the score can be too low, but never too high.
    """
    if not mutants:
        return {}
    statuses = run(mutants, tests)
    if not statuses.keys() & set(tests):
        return {}
    rest = [test for test in tests if test not in statuses]
    if not (failed := [test for test in tests if statuses.get(test) == "fail"]):
        return together(mutants, rest, run)
    groups = list(_smallest_failing(mutants, failed[0], run))
    caught = {group[0]: failed[0] for group in groups if len(group) == 1}
    # Mutants that break a test only between them would break many more, so they are parted.
    parted = [mutant for group in groups if len(group) > 1 for mutant in _halves(group)[1]]
    others = [mutant for mutant in mutants if mutant not in caught and mutant not in parted]
    return caught | together(others, rest, run) | together(parted, rest, run)


def _smallest_failing(group: Sequence[Mutant], test: str, run: _Run) -> Iterator[Sequence[Mutant]]:
    """Of a group with which the test fails, the parts with which it fails but not with a half."""
    halves = _halves(group) if len(group) > 1 else ()
    failing = [half for half in halves if run(half, [test]).get(test) == "fail"]
    if not failing:
        yield group
    for half in failing:
        yield from _smallest_failing(half, test, run)


def _halves(group: Sequence[Mutant]) -> tuple[Sequence[Mutant], Sequence[Mutant]]:
    return group[: len(group) // 2], group[len(group) // 2 :]


def order(
    tests: Iterable[str], killers: Sequence[str], spans: Mapping[str, tuple[float, float]]
) -> list[str]:
    """Sort tests so that the best catchers come first, and then the quickest.

    A class stays whole, to be set up only once.
    """

    def promise(test: str) -> tuple[int, float]:
        return -killers.count(test), spans[test][1] - spans[test][0]

    classes: dict[str, list[str]] = {}
    for test in sorted(tests, key=promise):
        classes.setdefault(test.rpartition(".")[0], []).append(test)
    return [test for members in classes.values() for test in members]
