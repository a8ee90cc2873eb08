"""A lab as its services' steps and probes see it, and the values that they hand each other."""

import os
import secrets
import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from hil.errors import HilError, Unavailable
from hil.lab.image import GuestImage
from hil.lab.image.debian import DebianImage
from hil.lab.options import LabOptions
from hil.lab.paths import LAB, SYSTEM_PATH

if TYPE_CHECKING:
    from keystoneauth1.session import Session

STEP_TIMEOUT = 600
REQUEST_TIMEOUT = 120
REGION = "RegionOne"

T = TypeVar("T")


@dataclass(frozen=True)
class Value(Generic[T]):
    """What one service learns while it starts, such as a network's id, and others need."""

    name: str


class Participant(Protocol):
    """A service, as far as the values that it exchanges go."""

    @property
    def name(self) -> str: ...

    @property
    def needs(self) -> tuple[Value[Any], ...]: ...

    @property
    def gives(self) -> tuple[Value[Any], ...]: ...


# {section: {option: value}}
Ini = Mapping[str, Mapping[str, object]]
# What a step returns.
Given = Mapping[Value[Any], Any]

ADMIN_PASSWORD = Value[str]("the administrator's password")
CATALOG = Value[bool]("the whole service catalog")
# Settings for tempest.conf. Unlike the others, any service may give this, and all are merged.
TEMPEST = Value[Ini]("settings for Tempest")


def _draw_passwords() -> dict[str, str]:
    return {name: secrets.token_hex(16) for name in ("service", "broker", "tenant")}


@dataclass(frozen=True, eq=False)
class Context:
    """The inside of one lab. Steps read it, and add to it only by the values that they return."""

    # The lab's folder by its name on the host; LAB is the same folder.
    directory: Path
    options: LabOptions
    endpoints: Mapping[str, str]
    venvs: Mapping[str, Path]
    image: GuestImage | None
    progress: Callable[[str], None]
    debian: DebianImage | None = None
    # The values that the service says it needs or gives. It can read no others.
    declared: tuple[Value[Any], ...] = ()
    # Each is given once, and then never changes.
    _values: dict[Value[Any], Any] = field(default_factory=dict, repr=False)
    _for_tempest: list[Ini] = field(default_factory=list)
    _passwords: Mapping[str, str] = field(default_factory=_draw_passwords, repr=False)
    _sessions: dict[str, "Session"] = field(default_factory=dict)

    def __getitem__(self, value: Value[T]) -> T:
        if value not in self.declared:
            raise HilError(f"a service reads {value.name}, and does not say that it needs that")
        return self._given(value)

    def _given(self, value: Value[T]) -> T:
        if value not in self._values:
            raise Unavailable(f"no service has given {value.name} yet")
        return self._values[value]

    def for_service(self, service: Participant) -> "Context":
        """The same lab, in which only the values that the service declares can be read."""
        return replace(self, declared=(*service.needs, *service.gives))

    def accept(self, service: Participant, given: Given) -> None:
        """Keep the values that one of the service's steps returned."""
        for value, content in given.items():
            if value == TEMPEST:
                self._for_tempest.append(content)
            elif value not in service.gives:
                raise HilError(f"{service.name} gives {value.name}, and does not say that it does")
            elif value in self._values:
                raise HilError(f"{value.name} was given twice")
            else:
                self._values[value] = content

    def expect_given(self, service: Participant) -> None:
        """Fail unless the service has given all the values that it declares."""
        for value in service.gives:
            if value not in self._values:
                raise HilError(f"{service.name} has started, and has not given {value.name}")

    @property
    def for_tempest(self) -> list[Ini]:
        """The settings for tempest.conf that the services have given, in their order."""
        return list(self._for_tempest)

    def password(self, user: str) -> str:
        """A user's password. The administrator's comes with the snapshot; the others are drawn."""
        return self._given(ADMIN_PASSWORD) if user == "admin" else self._passwords[user]

    def environment(self, venv: str | None) -> dict[str, str]:
        """The environment of a program that runs in that pinned environment, or in none."""
        if venv is None:
            return dict(os.environ)
        environment = {
            **os.environ,
            "PATH": f"{LAB}/venvs/{venv}/bin:{SYSTEM_PATH}",
            # Scanning for entry points is slow, and stevedore remembers the result here.
            "XDG_CACHE_HOME": str(self.venvs[venv] / "cache"),
            # The default is one idle thread, with its buffers, for each core.
            "OPENBLAS_NUM_THREADS": "1",
        }
        if self.options.sources or self.options.fixes:
            environment["PYTHONPATH"] = str(LAB / "sources")
        if self.options.sources:
            # Keeps root's bytecode out of the user's checkout.
            environment["PYTHONPYCACHEPREFIX"] = str(self.venvs[venv] / "cache/bytecode")
        return environment

    def run(self, command: str, venv: str | None = None, **env: str) -> str:
        """Run a command without a shell, and return its output."""
        try:
            done = subprocess.run(
                shlex.split(command),
                env={**self.environment(venv), **env},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=STEP_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise HilError(f"'{command}' did not end within {STEP_TIMEOUT} s") from None
        if done.returncode:
            output = (done.stdout + done.stderr)[-2000:].rstrip()
            raise HilError(f"'{command}' exited with status {done.returncode}:\n{output}")
        return done.stdout

    def write(self, path: Path, text: str) -> None:
        """Write a file for root alone, with the lab's passwords filled in."""
        for name, password in self._passwords.items():
            text = text.replace(f"@{name}@", password)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o700 if text.startswith("#!") else 0o600)
        path.write_text(text)

    def login(self, user: str) -> dict[str, Any]:
        """The credentials of "admin" or "service" in the project of that name, or of "system"."""
        scope = {"project_name": user, "project_domain_id": "default"}
        if user == "system":
            user, scope = "admin", {"system_scope": "all"}
        return {
            "auth_url": self.endpoints["identity"],
            "username": user,
            "password": self.password(user),
            "user_domain_id": "default",
            **scope,
        }

    def session(self, user: str) -> "Session":
        """The keystoneauth session of a user that `login` knows."""
        # Imported late, so that the services are starting meanwhile.
        from keystoneauth1.identity.v3 import Password
        from keystoneauth1.session import Session

        if user not in self._sessions:
            self._sessions[user] = Session(Password(**self.login(user)), timeout=REQUEST_TIMEOUT)
        return self._sessions[user]

    def call(self, kind: str, method: str, path: str, user: str = "admin", **request: Any) -> Any:
        """Call the service of this catalog type."""
        from keystoneauth1.exceptions import ClientException

        # Services remember the catalog of their first token, so none is called until it is whole.
        if kind != "identity" and CATALOG not in self._values:
            raise Unavailable("Keystone is not ready")
        try:
            response = self.session(user).request(self.endpoints[kind] + path, method, **request)
        except ClientException as error:
            raise Unavailable(f"{method} {path} on the {kind} service: {error}") from None
        return response.json() if response.content else None

    def create(self, kind: str, path: str, resource: str, body: Mapping[str, object]) -> Any:
        """Create a resource as the administrator, and return it."""
        return self.call(kind, "POST", path, json={resource: body})[resource]
