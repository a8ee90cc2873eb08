"""The requirements and the known deviations, read from `scenarios/`."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from hil.errors import InputError

RELEASES = ("2024.1", "2024.2", "2025.1", "2025.2", "2026.1", "2026.2")
BACKENDS = ("ovn", "ovs", "ovs-dvr")
# Worst first.
SEVERITIES = {
    "high": "A server can lose its network, or someone can do what they should not.",
    "medium": "An ordinary update fails, or leaves something wrong that must be put right.",
    "low": "Only an unusual request is affected, or the harm passes by itself.",
}

DATA = resources.files("hil.scenarios")

_RELEASE = r"\d{4}\.[12]"
_RELEASE_SPAN = re.compile(rf"(newer than )?({_RELEASE})(?: (?:or|to) ({_RELEASE}))?")


@dataclass(frozen=True)
class Deviation:
    """One precise wrong behaviour of stock OpenStack."""

    id: str
    requirement: str
    effect: str
    workaround: str
    releases: Sequence[str]
    backends: Sequence[str] = ()  # empty if it does not depend on the backend
    reproduce: str = ""  # the shortest commands that show it
    severity: str = "medium"  # a key of SEVERITIES
    affects: str = ""  # who meets it
    fix: str = ""  # what ends it for good
    # For each of `releases` that has a point release without it, that point release.
    fixed_in: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tolerance:
    """Which known deviations a cloud may show without failing.

    `release` is one release, or what the APIs left open: "2025.1 or 2025.2", "2025.1 to 2026.2".
    """

    release: str = RELEASES[-1]
    backend: str | None = None
    strict: bool = False

    @property
    def releases(self) -> tuple[str, ...]:
        """The known releases that the cloud may be, or counts as. Empty if unsupported."""
        if not (span := _RELEASE_SPAN.fullmatch(self.release)):
            return ()
        first, last = min(span[2], RELEASES[-1]), span[3] or span[2]
        return tuple(release for release in RELEASES if first <= release <= last)

    @property
    def caveat(self) -> str | None:
        """What a report must add about a release that is not exactly one of those known."""
        if self.release in RELEASES:
            return None
        if not self.releases:
            return (
                f"The release ({self.release}) is unsupported, so no deviation is tolerated. "
                f"The oldest supported release is {RELEASES[0]}."
            )
        if " or " in self.release or " to " in self.release:
            return (
                f"The APIs narrow the release only to {self.release}, so a certification passes "
                "only with deviations that are tolerated on all of these."
            )
        return (
            f"The release ({self.release}) is newer than this plugin knows, "
            f"and counts as {RELEASES[-1]}."
        )

    def objection(self, deviation_id: str) -> str | None:
        """Why that deviation fails here, or None if it is tolerated."""
        deviation = deviations()[deviation_id]
        if self.strict:
            return "strict mode tolerates no deviation"
        if not self.releases:
            return f"the release ({self.release}) is unsupported; the oldest is {RELEASES[0]}"
        if set(self.releases).isdisjoint(deviation.releases):
            return f"it is known on {', '.join(deviation.releases)}, not on {self.release}"
        if not self._tolerating(deviation):
            fixes = [deviation.fixed_in[one] for one in self.releases if one in deviation.fixed_in]
            return f"it is fixed in {' and '.join(fixes)}, so upgrade the cloud"
        if deviation.backends and self.backend not in deviation.backends:
            backend = self.backend or "an unknown backend"
            return f"it is known with {', '.join(deviation.backends)}, not with {backend}"
        return None

    def doubt(self, deviation_id: str) -> str | None:
        """Why a deviation that is tolerated here may be a regression, or None if it cannot be."""
        tolerating = self._tolerating(deviations()[deviation_id])
        if len(tolerating) == len(self.releases):
            return None
        return (
            f"The deviation {deviation_id} is tolerated only on {', '.join(tolerating)}, and the "
            f"release is known only as {self.release}. Name it with certify --release."
        )

    def _tolerating(self, deviation: Deviation) -> list[str]:
        unfixed = set(deviation.releases) - set(deviation.fixed_in)
        return [release for release in self.releases if release in unfixed]


def release_name(text: str) -> str:
    """Check the value of a `--release` flag. It may be one that this plugin does not know."""
    if not re.fullmatch(_RELEASE, text):
        raise InputError(f"{text!r} is no OpenStack release; write it like {RELEASES[-1]}")
    return text


@functools.cache
def requirements() -> Mapping[str, str]:
    """What a cloud must do, by id."""
    return dict(_parse((DATA / "requirements.yaml").read_text("utf-8")))


@functools.cache
def deviations() -> Mapping[str, Deviation]:
    files = {file.name.removesuffix(".yaml"): file for file in (DATA / "deviations").iterdir()}
    return {
        name: Deviation(id=name, **_parse(files[name].read_text("utf-8"))) for name in sorted(files)
    }


def _parse(text: str) -> Any:
    import yaml  # Late, because every journal has a `Tolerance`.

    return yaml.safe_load(text)
