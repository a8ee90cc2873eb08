"""The optional features of a cloud, as the test classes declare them.

A class lists its own in a `features` table, and inherits those of its bases. A name that no table
has is the alias of a Neutron extension.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from tempest import config

CONF = config.CONF

# Given the test class, says why the feature is missing, or None. It may read, but creates nothing.
Check = Callable[[Any], str | None]


@dataclass(frozen=True)
class Feature:
    """An optional feature. A cloud has it if it has all of `needs`, and `check` agrees."""

    check: Check | None = None
    needs: tuple[str, ...] = ()

    def why_missing(self, test_class: Any) -> str | None:
        for name in self.needs:
            if reason := test_class.lacks(name):
                return str(reason)
        return self.check(test_class) if self.check else None


Features = Mapping[str, Feature]


def option(group: str, name: str) -> Check:
    """The check that an option of tempest.conf is set, or true."""

    def check(_: Any) -> str | None:
        value = getattr(getattr(CONF, group.replace("-", "_")), name)
        return None if value else f"[{group}] {name} is {'false' if value is False else 'not set'}"

    return check


def is_configured(alias: str) -> bool:
    """Whether tempest.conf names an extension of Neutron, or allows them all."""
    return not {alias, "all"}.isdisjoint(CONF.network_feature_enabled.api_extensions)


def extension(alias: str) -> Check:
    """The check that Neutron has an extension."""

    def check(test_class: Any) -> str | None:
        if test_class.has_extension(alias):
            return None
        option = "[network-feature-enabled] api_extensions"
        if not is_configured(alias):
            return f"Neutron has no {alias} extension in {option}"
        if alias in CONF.network_feature_enabled.api_extensions:
            return f"{option} names {alias}, but Neutron has not loaded that extension"
        return f"Neutron has no {alias} extension"

    return check


class HasFeatures:
    """Looks features up. The class must have `has_extension`."""

    features: ClassVar[Features] = {}

    @classmethod
    def lacks(cls, feature: str) -> str | None:
        """Why the cloud has no such feature, or None if it has it. The nearest class decides."""
        for owner in cls.__mro__:
            if declared := vars(owner).get("features", {}).get(feature):
                return declared.why_missing(cls)
        return extension(feature)(cls)
