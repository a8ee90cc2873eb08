"""A lab as its own steps and probes see it, from the inside."""

import os
import secrets
import shlex
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hil.errors import HilError, Unavailable
from hil.lab.definition import LAB

if TYPE_CHECKING:
    from keystoneauth1.session import Session

    from hil.lab.image import GuestImage
    from hil.lab.image._debian import DebianImage
    from hil.lab.options import LabOptions
    from hil.lab.plan import Plan

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
STEP_TIMEOUT = 600
REQUEST_TIMEOUT = 120
REGION = "RegionOne"


class Site:
    def __init__(
        self,
        directory: Path,
        options: "LabOptions",
        plan: "Plan",
        venvs: Mapping[str, Path],
        image: "GuestImage | None",
        progress: Callable[[str], None],
        debian: "DebianImage | None" = None,
    ) -> None:
        # The lab's folder by its name on the host; LAB is the same folder.
        self.directory = directory
        self.options = options
        self.plan = plan
        self.venvs = venvs
        self.image = image
        self.progress = progress
        # The administrator's comes with the snapshot.
        self.passwords = {name: secrets.token_hex(16) for name in ("service", "broker", "tenant")}
        # What the steps learn for Tempest, such as ids: {section: {option: value}}.
        self.tempest: dict[str, dict[str, object]] = {}
        self.network_id = self.vlan_id = self.metal_image = ""
        self.debian = debian
        # Services remember the catalog of their first token, so none is called until it is whole.
        self.catalog_ready = False
        self._sessions: dict[str, Session] = {}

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
        for name, password in self.passwords.items():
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
            "auth_url": self.plan.endpoints["identity"],
            "username": user,
            "password": self.passwords[user],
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

        if kind != "identity" and not self.catalog_ready:
            raise Unavailable("Keystone is not ready")
        try:
            response = self.session(user).request(
                self.plan.endpoints[kind] + path, method, **request
            )
        except ClientException as error:
            raise Unavailable(f"{method} {path} on the {kind} service: {error}") from None
        return response.json() if response.content else None

    def create(self, kind: str, path: str, resource: str, body: Mapping[str, object]) -> Any:
        return self.call(kind, "POST", path, json={resource: body})[resource]

    def tell_tempest(self, section: str, **options: object) -> None:
        self.tempest.setdefault(section, {}).update(options)
