"""Certification profiles: which tests a cloud must pass, and on what terms."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import yaml

from hil import catalog
from hil.errors import InputError
from hil.model import Fidelity
from mac_update_tempest import evidence
from mac_update_tempest.certify import suite
from mac_update_tempest.certify.suite import Case

CLOSEST_FIRST = list(Fidelity)


@dataclass(frozen=True)
class Profile:
    name: str
    summary: str
    parts: frozenset[str]  # keys of suite.PARTS
    features: frozenset[str] = frozenset()  # optional elsewhere, required here
    fidelity: Fidelity | None = None  # a swap at least this close to a physical one is required
    strict: bool = False

    def covers(self, case: Case) -> bool:
        return case.part in self.parts

    def requires(self, case: Case) -> bool:
        return self.covers(case) and self.features.issuperset(case.needs)


@functools.cache
def built_in() -> Mapping[str, Profile]:
    profiles = {}
    for file in sorted((catalog.DATA / "profiles").iterdir(), key=lambda file: file.name):
        name, data = file.name.removesuffix(".yaml"), yaml.safe_load(file.read_text("utf-8"))
        profiles[name] = Profile(
            name=name,
            summary=data["summary"],
            parts=frozenset(data["parts"]),
            features=frozenset(data.get("features", ())),
            fidelity=Fidelity(data["fidelity"]) if "fidelity" in data else None,
            strict=data.get("strict", False),
        )
    return profiles


def load(name: str, cases: Sequence[Case]) -> Profile:
    """One profile, or all the demands of several: `baremetal+vm+needs-trunk`."""
    terms = [_term(term.strip(), cases) for term in name.split("+")]
    if not any(term.parts for term in terms):
        raise InputError(f"{name!r} names no profile; try api+{name}")
    fidelities = [term.fidelity for term in terms if term.fidelity]
    return Profile(
        name="+".join(term.name for term in terms),
        summary=" ".join(term.summary for term in terms),
        parts=frozenset().union(*(term.parts for term in terms)),
        features=frozenset().union(*(term.features for term in terms)),
        fidelity=min(fidelities, key=CLOSEST_FIRST.index, default=None),
        strict=any(term.strict for term in terms),
    )


def tests_of(profile: Profile) -> list[Case]:
    """The installed tests that the profile covers, core and extended."""
    cases = list(filter(profile.covers, suite.installed()))
    if not cases:  # Given an empty list, Tempest would run every test of every plugin.
        raise InputError(f"no test of the profile {profile.name} is installed")
    return cases


def include_list(profile_name: str) -> list[str]:
    """The lines of a file for `tempest run --include-list`."""
    return [f"id-{case.id}" for case in tests_of(load(profile_name, suite.installed()))]


def _term(term: str, cases: Sequence[Case]) -> Profile:
    if term in built_in():
        return built_in()[term]
    if not term.startswith(evidence.NEEDS_TAG):
        raise InputError(f"no profile is named {term!r}; choose from {', '.join(built_in())}")
    feature = term.removeprefix(evidence.NEEDS_TAG)
    known = sorted({name for case in cases for name in case.needs})
    if feature not in known:
        raise InputError(f"no test needs the feature {feature!r}; choose from {', '.join(known)}")
    return Profile(term, f"The feature {feature} is required.", frozenset(), frozenset([feature]))
