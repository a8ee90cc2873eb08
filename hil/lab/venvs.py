"""The services' pinned virtual environments, which are apart from Tempest's."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from hil.catalog import RELEASES
from hil.errors import HilError, import_extra
from hil.lab import cache

PINS = Path(__file__).parent / "pins"
# The version that the pins were resolved for. uv fetches it if the machine has none.
PYTHON = "3.11"
# The newest release also runs on Debian 13's own Python, whose library has lost a module.
_ALSO_ON = {(RELEASES[-1], "3.13"): ("legacy-cgi==2.6.4",)}


def pins_file(release: str, venv: str) -> Path:
    """The file that pins the packages of one of a release's environments."""
    return PINS / f"{release}-{venv}.txt"


def pinned_versions(release: str, venv: str) -> dict[str, str]:
    """The version of each package in that environment."""
    lines = pins_file(release, venv).read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def ensure_venv(release: str, venv: str, progress: Callable[[str], None]) -> Path:
    """Install that environment unless the cache has it, and return its folder."""
    pins = pins_file(release, venv)
    ours = sysconfig.get_python_version()
    additions = _ALSO_ON.get((release, ours), ())
    version = ours if additions else PYTHON

    def build(folder: Path) -> None:
        progress(f"installing the {venv} services of OpenStack {release} (once)")
        python = os.path.realpath(sys.executable) if version == ours else version
        _uv("venv", "--python", python, str(folder))
        interpreter = str(folder / "bin/python")
        _uv("pip", "install", "--python", interpreter, "--no-deps", "-r", str(pins), *additions)

    key = cache.digest(version, *map("==".join, pinned_versions(release, venv).items()))
    return cache.ensure(cache.cache_folder("venvs") / f"{release}-{venv}-{key}", build, _describe)


def _describe(folder: Path) -> str:
    """Sum an environment up, so as to notice a changed package, a moved cache or a lost Python."""
    packages = sorted(path.name for path in folder.glob("lib/*/site-packages/*.dist-info"))
    return f"{folder} {(folder / 'bin/python').exists()} {packages}"


def _uv(*arguments: str) -> None:
    defaults = {
        "UV_CACHE_DIR": str(cache.cache_root() / "uv"),
        "UV_PYTHON_INSTALL_DIR": str(cache.cache_root() / "python"),
    }
    # uv must not outlive a killed command, and write on into a folder that is being rebuilt.
    command = ["setpriv", "--pdeathsig=KILL", import_extra("uv", "lab").find_uv_bin(), *arguments]
    try:
        done = subprocess.run(
            command,
            # The caller's folder may hold a project whose settings uv would apply.
            cwd="/",
            env={**defaults, **os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=cache.BUILD_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise HilError(f"installing the lab's services took {cache.BUILD_TIMEOUT} s") from None
    if done.returncode:
        raise HilError(f"could not install the lab's services:\n{done.stderr[-2000:]}")
