"""Score the tests on mechanical mutants of the lab's Neutron and Ironic."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources

import yaml

from hil.lab import faults
from hil.lab.faults import score
from hil.lab.faults.bugs import mutation
from hil.lab.faults.bugs.mutation import Mutant
from hil.lab.instance import Lab

_SERVICES = ("neutron", "ironic")


def harmless() -> Mapping[str, str]:
    """Why a mutant changes nothing that the spec speaks of, by its name."""
    text = resources.files(__package__).joinpath("harmless.yaml").read_text("utf-8")
    return dict(yaml.safe_load(text)["mutants"])


def sample(mutants: Iterable[Mutant], seed: int, count: int) -> list[Mutant]:
    """A mutant's rank depends on the seed and its name alone, so a new test moves no other."""

    def rank(mutant: Mutant) -> bytes:
        return hashlib.sha256(f"{seed} {mutant.name}".encode()).digest()

    return sorted(mutants, key=rank)[:count]


class Campaign:
    """Needs a lab that was started with switchable faults."""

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

    def score(self, mutant: Mutant) -> score.Score:
        """Only the tests that reach it run. Those that caught earlier mutants go first."""
        tests = self._reaching[mutant.name] - set(self.scorer.failing_anyway())
        result = self.scorer.score(mutant, order(tests, self._killers, self.scorer.spans))
        if result.verdict == score.CAUGHT:
            self._killers.append(result.detail)
        return result


def order(
    tests: Iterable[str], killers: Sequence[str], spans: Mapping[str, tuple[float, float]]
) -> list[str]:
    """The best catchers first, then the quickest. A class stays whole, to be set up only once."""

    def promise(test: str) -> tuple[int, float]:
        return -killers.count(test), spans[test][1] - spans[test][0]

    classes: dict[str, list[str]] = {}
    for test in sorted(tests, key=promise):
        classes.setdefault(test.rpartition(".")[0], []).append(test)
    return [test for members in classes.values() for test in members]
