"""A whole lab from the inside: its plan, and all that its services have given."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path

from hil.errors import HilError
from hil.lab.context import REGION, Context
from hil.lab.definition import Service
from hil.lab.image import GuestImage
from hil.lab.image.debian import DebianImage
from hil.lab.options import LabOptions
from hil.lab.paths import SYSTEM_PATH
from hil.lab.plan import Plan
from hil.lab.values import TEMPEST, Given, Ini

__all__ = ["REGION", "SYSTEM_PATH", "Site"]


class Site(Context):
    def __init__(
        self,
        directory: Path,
        options: LabOptions,
        plan: Plan,
        venvs: Mapping[str, Path],
        image: GuestImage | None,
        progress: Callable[[str], None],
        debian: DebianImage | None = None,
    ) -> None:
        given = tuple(value for service in plan.services.values() for value in service.gives)
        super().__init__(directory, options, plan.endpoints, venvs, image, progress, debian, given)
        self.plan = plan

    def context_of(self, service: Service) -> Context:
        shared = {each.name: getattr(self, each.name) for each in fields(self)}
        return Context(**{**shared, "declared": (*service.needs, *service.gives)})

    def accept(self, service: Service, given: Given) -> None:
        for value in given.keys() - {*service.gives, TEMPEST}:
            raise HilError(f"{service.name} gives {value.name}, and does not say that it does")
        self._values.add(given)

    def expect_given(self, service: Service) -> None:
        for value in service.gives:
            if value not in self._values:
                raise HilError(f"{service.name} has started, and has not given {value.name}")

    def tell_tempest(self, section: str, **options: object) -> None:
        self._values.add({TEMPEST: {section: options}})

    @property
    def for_tempest(self) -> list[Ini]:
        return list(self._values.for_tempest)
