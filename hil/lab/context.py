"""A lab as the steps and probes of one service see it, from the inside. They cannot change it."""

import os
import secrets
import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hil.errors import HilError, Unavailable
from hil.lab.image import GuestImage
from hil.lab.image.debian import DebianImage
from hil.lab.options import LabOptions
from hil.lab.paths import LAB, SYSTEM_PATH
from hil.lab.values import ADMIN_PASSWORD, CATALOG, T, Value, Values

if TYPE_CHECKING:
    from keystoneauth1.session import Session

STEP_TIMEOUT = 600
REQUEST_TIMEOUT = 120
REGION = "RegionOne"


def _draw_passwords() -> dict[str, str]:
    return {name: secrets.token_hex(16) for name in ("service", "broker", "tenant")}


@dataclass(frozen=True, eq=False)
class Context:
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
    _values: Values = field(default_factory=Values)
    _passwords: Mapping[str, str] = field(default_factory=_draw_passwords, repr=False)
    _sessions: dict[str, "Session"] = field(default_factory=dict)

    def __getitem__(self, value: Value[T]) -> T:
        if value not in self.declared:
            raise HilError(f"a service reads {value.name}, and does not say that it needs that")
        return self._values[value]

    def password(self, user: str) -> str:
        """The administrator's comes with the snapshot. The others are drawn for each lab."""
        return self._values[ADMIN_PASSWORD] if user == "admin" else self._passwords[user]

    def environment(self, venv: str | None) -> dict[str, str]:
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
        return self.call(kind, "POST", path, json={resource: body})[resource]
