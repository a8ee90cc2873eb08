"""Scenario files: how a swap behaves, what it checks and how long it waits.

The order of the steps is not theirs to choose, because the machine's safety rests on it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from hil import catalog, userfile
from hil.checks import results
from hil.errors import InputError

DEFAULT = "nic-replacement"
FORMAT_VERSION = 1
# The other checks cost nothing, or decide whether the node may go back into service.
SKIPPABLE = (results.DHCP_LEASE, results.OLD_MAC_REFUSED, results.WIRE_MAC, results.GUEST_MAC)


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    baseline: float = 90  # for the server to answer before the swap
    shutdown: float = 300  # for the operating system to power off
    power: float = 120  # for the BMC to carry out a power command
    swap: float = 86400  # for the swapper, who may be a technician
    cloud: float = 90  # for Ironic or Neutron to settle
    boot: float = 900  # from power-on until the server answers
    lease: float = 30  # from its first DHCP request until its lease
    outage: float = 900  # for a BMC or a service that has gone away to come back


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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Scenario":
        return cls(**{**data, "timeouts": Timeouts(**data.get("timeouts", {}))})


SCHEMA = {
    "type": "object",
    "required": ["version"],
    "additionalProperties": False,
    "properties": {
        "version": {"const": FORMAT_VERSION},
        "description": {"type": "string"},
        **{flag.name: {"type": "boolean"} for flag in fields(Scenario) if flag.type is bool},
        "skip_checks": {"type": "array", "items": {"enum": [check.name for check in SKIPPABLE]}},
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
    if name_or_path in built_in():
        text = (catalog.DATA / "swaps" / f"{name_or_path}.yaml").read_text("utf-8")
        data = userfile.parse_yaml(text, name_or_path, SCHEMA).data
    elif Path(name_or_path).exists():
        data = userfile.load_yaml(name_or_path, SCHEMA).data
    else:
        raise InputError(
            f"the scenario {name_or_path!r} is neither a file nor one of {', '.join(built_in())}"
        )
    del data["version"]
    return Scenario.from_json({**data, "name": Path(name_or_path).stem})
