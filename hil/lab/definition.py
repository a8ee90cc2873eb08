"""The terms in which a lab is described. `hil.lab.parts` holds the descriptions."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hil.lab.context import Context, Given, Ini, Value

HOST = "lab"
READY_TIMEOUT = 300

# A command line, split as a shell would but not run by one; or a function, which may give values.
Step = str | Callable[[Context], Given | None]
Probe = Callable[[Context], object]


@dataclass(frozen=True)
class Service:
    """A daemon, or without a command a job that runs once."""

    name: str
    command: str | None = None
    # The services that must be ready first. A name that this lab does not have is ignored.
    after: tuple[str, ...] = ()
    # `prepare` and `finish` surround the first start only; `ready` follows every start.
    prepare: tuple[Step, ...] = ()
    ready: Probe | None = None
    finish: tuple[Step, ...] = ()
    # Daemons that can be named only once `prepare` has run.
    brings: Callable[[Context], list["Service"]] = lambda _: []
    # Seconds between probes.
    interval: float = 0.05
    # The pinned environment of an OpenStack service. Faults and --source apply to these.
    venv: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    # The values that its steps read, and those that they return. It waits for what it needs.
    needs: tuple[Value[Any], ...] = ()
    gives: tuple[Value[Any], ...] = ()


@dataclass(frozen=True)
class Store:
    """A MariaDB server whose freshly made schemas are kept as a snapshot."""

    name: str
    venv: str
    databases: tuple[str, ...]
    # Each sequence of commands runs in order, beside the others.
    migrations: tuple[tuple[str, ...], ...]

    @property
    def socket(self) -> str:
        return f"/run/mariadb-{self.name}.sock"

    def url(self, database: str) -> str:
        return f"mysql+pymysql://root@localhost/{database}?unix_socket={self.socket}&charset=utf8"


@dataclass(frozen=True)
class Part:
    """What one choice of the user's adds to a lab.

    In settings and files, @NAME@ stands for a password that is drawn for each lab.
    """

    services: tuple[Service, ...] = ()
    # By file name, without ".conf". Where parts set one option, tuples are joined; else the
    # last wins.
    settings: Mapping[str, Ini] = field(default_factory=dict)
    # Other files, by absolute path inside the lab. One that starts with "#!" is executable.
    files: Mapping[Path, str] = field(default_factory=dict)
    # The service catalog: {type: URL}.
    endpoints: Mapping[str, str] = field(default_factory=dict)
    # What the backend tests may look at: {Neutron's name for a host: its entry in their file}.
    hosts: Ini = field(default_factory=dict)
    # {program or absolute path: Debian package}
    tools: Mapping[str, str] = field(default_factory=dict)
    # What reports name: {label: package in the pins}, and {label: program that has --version}.
    packages: Mapping[str, str] = field(default_factory=dict)
    programs: Mapping[str, str] = field(default_factory=dict)
    # Optional test features that this part is there to show. A demo that skips them is incomplete.
    features: tuple[str, ...] = ()
    needs_image: bool = False
    # More entries for clouds.yaml: {name: a user, who has a project of the same name}.
    clouds: Mapping[str, str] = field(default_factory=dict)


def accepts(address: int | str) -> Probe:
    """A probe of whether a port on the lab's loopback, or a Unix socket, takes connections."""

    def probe(_: object) -> bool:
        local = isinstance(address, str)
        with socket.socket(socket.AF_UNIX if local else socket.AF_INET) as client:
            client.settimeout(1)
            return client.connect_ex(address if local else ("127.0.0.1", address)) == 0  # type: ignore[arg-type]

    return probe
