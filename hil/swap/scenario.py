"""Scenario files: how a swap behaves, what it checks and how long it waits.

The order of the steps is not theirs to choose, because the machine's safety rests on it.
"""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from hil import catalog, stored
from hil.errors import InputError
from hil.model import Doubt

DEFAULT = "nic-replacement"
FORMAT_VERSION = 1


class Pins(str, enum.Enum):
    """What to do about a guest whose settings name the old MAC, and would cut it off."""

    REFUSE = "refuse"
    UNPIN = "unpin"
    IGNORE = "ignore"


@dataclass(frozen=True)
class Timeouts:
    """How long each wait may take, in seconds."""

    baseline: float = 90  # for the server to answer before the swap
    shutdown: float = 300  # for the operating system to power off
    power: float = 120  # for the BMC to carry out a power command
    swap: float = 86400  # for the swapper, who may be a technician
    cloud: float = 90  # for Ironic or Neutron to settle
    boot: float = 900  # from power-on until the server answers
    lease: float = 30  # for DHCP to follow the cloud, and for a started server to get a lease
    outage: float = 900  # for a BMC or a service that has gone away to come back
    revert: float = 900  # for the swapper to put the old NIC back
    rejoin: float = 60  # for a server that is found running to answer, before its restart
    hook: float = 300  # for the inventory's hook


@dataclass(frozen=True)
class Scenario:
    name: str = DEFAULT
    description: str = ""
    baseline: bool = True
    update_cloud: bool = True
    workaround: bool = True
    cut_power: bool = False
    flush_peer_arp: bool = False
    swap_back: bool = False
    hold_on_failure: bool = False
    skip_checks: Sequence[str] = ()
    commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    timeouts: Timeouts = Timeouts()
    pins: Pins = Pins.REFUSE
    announce: bool = True
    lock_instance: bool = True
    take_maintenance: bool = False
    reboot_through_nova: bool = False
    mainboard: bool = False
    accept: Sequence[Doubt] = ()


SCHEMA: dict[str, Any] = {
    "type": "object",
    "required": ["version"],
    "additionalProperties": False,
    "properties": {
        "version": {"const": FORMAT_VERSION},
        "description": {"type": "string"},
        **{flag.name: {"type": "boolean"} for flag in fields(Scenario) if flag.type is bool},
        "accept": {"type": "array", "items": {"enum": [doubt.value for doubt in Doubt]}},
        "pins": {"enum": [choice.value for choice in Pins]},
        "commands": {
            "type": "object",
            "additionalProperties": {"type": "array", "minItems": 1, "items": {"type": "string"}},
        },
        "timeouts": {
            "type": "object",
            "additionalProperties": False,
            "properties": {
                limit.name: {"type": "number", "exclusiveMinimum": 0, "maximum": 30 * 86400}
                for limit in fields(Timeouts)
            },
        },
    },
}


def built_in() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in (catalog.DATA / "swaps").iterdir())


def load(name_or_path: str) -> Scenario:
    """Read a built-in scenario by its name, or a user's file."""
    # Imported late, because the quick commands read journals, and each has a `Scenario`.
    from hil import userfile
    from hil.checks import registry

    skippable = [check.name for check in registry.all_checks() if check.skippable]
    skip_checks = {"type": "array", "items": {"enum": skippable}}
    schema = {**SCHEMA, "properties": {**SCHEMA["properties"], "skip_checks": skip_checks}}
    if name_or_path in built_in():
        text = (catalog.DATA / "swaps" / f"{name_or_path}.yaml").read_text("utf-8")
        data = userfile.parse_yaml(text, name_or_path, schema).data
    elif Path(name_or_path).exists():
        data = userfile.load_yaml(name_or_path, schema).data
    else:
        raise InputError(
            f"the scenario {name_or_path!r} is neither a file nor one of {', '.join(built_in())}"
        )
    del data["version"]
    return stored.decode(Scenario, {**data, "name": Path(name_or_path).stem})
