"""Decorators that say what a test proves and what it needs. Both become tags in its id."""

import functools
from collections.abc import Callable
from typing import Any

from tempest.lib import decorators

from hil import catalog
from mac_update_tempest import evidence

_Test = Callable[[Any], None]


def proves(*requirements: str) -> Callable[[_Test], _Test]:
    """Name the requirements, from scenarios/requirements.yaml, that the test proves."""
    if unknown := set(requirements) - set(catalog.requirements()):
        raise ValueError(f"unknown requirements: {sorted(unknown)}")
    return decorators.attr(type=[evidence.PROVES_TAG + name for name in requirements])


def needs(*features: str) -> Callable[[_Test], _Test]:
    """Skip the test on a cloud without these optional features; see the module `features`.

    A certification profile reports such a test as an extended feature, and requires all others.
    """

    def decorate(test: _Test) -> _Test:
        tags = [evidence.NEEDS_TAG + name for name in features]
        return decorators.attr(type=tags)(skips_without(*features)(test))

    return decorate


def skips_without(*features: str) -> Callable[[_Test], _Test]:
    """Skip the test on a cloud without these features. A certification still requires it."""

    def decorate(test: _Test) -> _Test:
        @functools.wraps(test)
        def checked(self: Any) -> None:
            for feature in features:
                if reason := self.lacks(feature):
                    raise self.skipException(reason)
            return test(self)

        return checked

    return decorate
