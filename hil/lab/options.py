"""What the user can choose about a lab."""

import argparse
import re
from dataclasses import dataclass, field
from pathlib import Path

from hil.catalog import BACKENDS, RELEASES
from hil.errors import InputError
from hil.lab import faults, fixes, rack
from hil.lab.rack import RackOptions

SOURCES = ("neutron", "ironic", "nova")
NO_RACK_OPTIONS = (RackOptions(), RackOptions(nodes=0))
SETTING = re.compile(r"([\w-]+):([^.\s\[\]]+)\.([\w-]+)=(.*)")


@dataclass(frozen=True)
class LabOptions:
    """The options of `lab up` and `demo`."""

    backend: str = BACKENDS[0]
    release: str = RELEASES[-1]
    nova: bool = False
    ironic: bool = True
    kvm: bool = False
    fault: str | None = None
    switchable_faults: bool = False
    # {service: the absolute path of its checkout}
    sources: dict[str, str] = field(default_factory=dict)
    # Each is [file, section, option, value].
    settings: list[list[str]] = field(default_factory=list)
    rack: RackOptions = field(default_factory=RackOptions)
    # The patches that the services run with, by their names in `hil.lab.fixes`.
    fixes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.fault is not None:
            faults.find(self.fault)
        if not self.ironic and ("ironic" in self.sources or self.rack not in NO_RACK_OPTIONS):
            raise InputError("--no-ironic leaves out Ironic and the rack, and so their options")
        if not self.nova and "nova" in self.sources:
            raise InputError("--source nova=PATH needs --nova")

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "LabOptions":
        sources = dict(map(_source, args.source))
        return cls(
            backend=args.backend,
            release=args.release,
            nova=args.nova,
            ironic=args.ironic,
            kvm=args.kvm,
            fault=args.fault,
            switchable_faults=args.switchable_faults or args.fault is not None,
            sources=sources,
            settings=[_setting(text) for text in args.set],
            rack=RackOptions.from_args(args),
            fixes=fixes.choose(args.fix, args.release, sources),
        )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add those options to a command."""
    add = parser.add_argument
    add("--backend", choices=BACKENDS, default=BACKENDS[0], help="Neutron's (default: %(default)s)")
    add(
        "--release",
        choices=RELEASES,
        default=RELEASES[-1],
        help="OpenStack's (default: %(default)s)",
    )
    add("--nova", action="store_true", help="add Nova, Placement, Glance and libvirt")
    add("--no-ironic", dest="ironic", action="store_false", help="leave out Ironic and the rack")
    add("--kvm", action="store_true", help="run guests under KVM, not in software")
    rack.add_arguments(parser)
    add("--fault", metavar="NAME", help="inject a bug from 'mac-update faults list'")
    add("--switchable-faults", action="store_true", help="let faults be chosen while the lab runs")
    add(
        "--fix",
        action="append",
        default=[],
        metavar=f"NAME|{fixes.ALL}",
        help="run the services with our patch for a known deviation, or with all of them",
    )
    add(
        "--source",
        action="append",
        default=[],
        metavar="SERVICE=PATH",
        help=f"run a service from a local checkout: {', '.join(SOURCES)}",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="SERVICE:SECTION.OPTION=VALUE",
        help="change a setting, such as neutron:oslo_policy.enforce_new_defaults=false",
    )


def _source(text: str) -> tuple[str, str]:
    service, _, path = text.partition("=")
    if service not in SOURCES or not path:
        forms = " or ".join(f"{name}=PATH" for name in SOURCES)
        raise InputError(f"--source takes {forms}, not {text!r}")
    checkout = Path(path).expanduser().resolve()
    if not (checkout / service / "__init__.py").is_file():
        raise InputError(f"{checkout} is no checkout of {service}: it lacks {service}/__init__.py")
    return service, str(checkout)


def _setting(text: str) -> list[str]:
    if not (match := SETTING.fullmatch(text)):
        raise InputError(f"--set takes SERVICE:SECTION.OPTION=VALUE, not {text!r}")
    return list(match.groups())
