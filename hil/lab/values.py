"""What one service learns while it starts, such as a network's id, and others need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hil.errors import HilError, Unavailable

T = TypeVar("T")
# {section: {option: value}}
Ini = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Value(Generic[T]):
    name: str


# What a step returns.
Given = Mapping[Value[Any], Any]

ADMIN_PASSWORD = Value[str]("the administrator's password")
CATALOG = Value[bool]("the whole service catalog")
# Settings for tempest.conf. Unlike the others, any service may give this, and all are merged.
TEMPEST = Value[Ini]("settings for Tempest")


class Values:
    """Those of one lab. Each is given once, and then never changes."""

    def __init__(self) -> None:
        self._given: dict[Value[Any], Any] = {}
        self.for_tempest: list[Ini] = []

    def __contains__(self, value: Value[Any]) -> bool:
        return value in self._given

    def __getitem__(self, value: Value[T]) -> T:
        if value not in self._given:
            raise Unavailable(f"no service has given {value.name} yet")
        return self._given[value]

    def add(self, given: Given) -> None:
        for value, content in given.items():
            if value == TEMPEST:
                self.for_tempest.append(content)
            elif value in self._given:
                raise HilError(f"{value.name} was given twice")
            else:
                self._given[value] = content
