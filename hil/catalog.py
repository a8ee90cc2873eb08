"""The requirements and the known deviations, read from `scenarios/`."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources

import yaml

RELEASES = ("2025.1", "2025.2", "2026.1", "2026.2")
BACKENDS = ("ovn", "ovs", "ovs-dvr")

DATA = resources.files("hil.scenarios")


@dataclass(frozen=True)
class Deviation:
    """One precise wrong behaviour of stock OpenStack."""

    id: str
    requirement: str
    effect: str
    way_round: str
    releases: Sequence[str]
    backends: Sequence[str] = ()  # empty if it does not depend on the backend
    reproduce: str = ""  # the shortest commands that show it


@dataclass(frozen=True)
class Tolerance:
    """Which known deviations a cloud may show without failing."""

    release: str = RELEASES[-1]
    backend: str | None = None
    strict: bool = False

    def objection(self, deviation_id: str) -> str | None:
        """Why that deviation fails here, or None if it is tolerated."""
        deviation = deviations()[deviation_id]
        if self.strict:
            return "strict mode tolerates no deviation"
        if self.release not in deviation.releases:
            return f"it is known on {', '.join(deviation.releases)}, not on {self.release}"
        if deviation.backends and self.backend not in deviation.backends:
            backend = self.backend or "an unknown backend"
            return f"it is known with {', '.join(deviation.backends)}, not with {backend}"
        return None


@functools.cache
def requirements() -> Mapping[str, str]:
    """What a cloud must do, by id."""
    return dict(yaml.safe_load((DATA / "requirements.yaml").read_text("utf-8")))


@functools.cache
def deviations() -> Mapping[str, Deviation]:
    files = {file.name.removesuffix(".yaml"): file for file in (DATA / "deviations").iterdir()}
    return {
        name: Deviation(id=name, **yaml.safe_load(files[name].read_text("utf-8")))
        for name in sorted(files)
    }
