"""From the user's options to one description of the lab."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hil.errors import HilError, InputError
from hil.lab.context import Ini
from hil.lab.definition import Part, Service
from hil.lab.options import LabOptions
from hil.lab.parts import choose_parts

Settings = dict[str, dict[str, dict[str, object]]]


@dataclass(frozen=True)
class Plan:
    """The chosen parts, merged."""

    parts: list[Part]
    services: dict[str, Service]
    settings: Settings
    files: dict[Path, str]
    endpoints: dict[str, str]
    tools: dict[str, str]
    venvs: list[str]
    needs_image: bool

    def waits_for(self, name: str) -> list[str]:
        """The services that must be ready before this one starts."""
        service = self.services[name]
        givers = {value: each.name for each in self.services.values() for value in each.gives}
        for value in set(service.needs) - givers.keys():
            raise HilError(f"{name} needs {value.name}, which no service of this lab gives")
        earlier = [other for other in service.after if other in self.services]
        return earlier + [givers[value] for value in service.needs]


def make_plan(options: LabOptions) -> Plan:
    """Merge the parts that the options choose, and apply the user's `--set`."""
    parts = choose_parts(options)
    services = {service.name: service for part in parts for service in part.services}
    settings = merge(part.settings for part in parts)
    for file, section, option, value in options.settings:
        if file not in settings:
            raise InputError(f"--set: this lab has no {file!r}; it has {', '.join(settings)}")
        settings[file].setdefault(section, {})[option] = value
    return Plan(
        parts=parts,
        services=services,
        settings=settings,
        files={path: text for part in parts for path, text in part.files.items()},
        endpoints={kind: url for part in parts for kind, url in part.endpoints.items()},
        tools={tool: package for part in parts for tool, package in part.tools.items()},
        venvs=sorted({service.venv for service in services.values() if service.venv}),
        needs_image=any(part.needs_image for part in parts),
    )


def merge(layers: Iterable[Mapping[str, Ini]]) -> Settings:
    """Merge layers of settings files. Tuples are joined, and otherwise the last value wins."""
    merged: Settings = {}
    for layer in layers:
        for file, sections in layer.items():
            for section, options in sections.items():
                known = merged.setdefault(file, {}).setdefault(section, {})
                for option, value in options.items():
                    before = known.get(option)
                    joined = isinstance(before, tuple) and isinstance(value, tuple)
                    known[option] = before + value if joined else value  # type: ignore[operator]
    return merged


def render(sections: Ini) -> str:
    """The text of an INI file."""
    lines = []
    for section, options in sections.items():
        lines.append(f"[{section}]")
        for option, value in options.items():
            lines.append(f"{option} = {','.join(value) if isinstance(value, tuple) else value}")
        lines.append("")
    return "\n".join(lines)
