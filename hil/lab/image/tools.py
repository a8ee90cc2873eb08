"""Running the host's tools, and caching what they make."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from hil.clock import CLOCK
from hil.errors import InputError
from hil.files import try_lock

REQUIRED_TOOLS = {
    "apt-get": "apt",
    "busybox": "busybox-static",
    "cpio": "cpio",
    "dpkg-deb": "dpkg",
    "dropbear": "dropbear-bin",
    "dropbearkey": "dropbear-bin",
    "ldd": "libc-bin",
}
# Only for `GuestImage.disk`.
DISK_TOOLS = {"mkfs.vfat": "dosfstools", "mcopy": "mtools", "syslinux": "syslinux"}
# Only for the Debian guest.
DEBIAN_TOOLS = {"mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs", "ssh-keygen": "openssh-client"}
# Only for a login that is not root.
SUDO_TOOLS = {"sudo": "sudo"}

TIMEOUT = 600


def find(tool: str) -> str:
    """The path of a tool, or an error that names its package."""
    found = shutil.which(tool) or shutil.which(tool, path="/usr/sbin:/sbin")
    if not found:
        package = {**REQUIRED_TOOLS, **DISK_TOOLS, **DEBIAN_TOOLS, **SUDO_TOOLS}.get(tool, "apt")
        raise InputError(f"the guest image needs {tool}: install the Debian package {package}")
    return found


def run(
    tool: str,
    *arguments: str | Path,
    cwd: Path | None = None,
    stdin: bytes = b"",
    timeout: float = TIMEOUT,
) -> bytes:
    """Run a tool, and return its output."""
    try:
        done = subprocess.run(
            [find(tool), *arguments],
            cwd=cwd,
            input=stdin,
            capture_output=True,
            timeout=timeout,
            env={**os.environ, "LC_ALL": "C"},
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{tool} took over {timeout} s to build the guest image") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-2000:]
        raise InputError(f"{tool} failed while building the guest image: {said}")
    return done.stdout


def cached(
    directory: Path, products: list[str], make: Callable[[Path], None], timeout: float = TIMEOUT
) -> Path:
    """Have `make` fill the directory, unless its products are there. It appears whole or never."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".lock").open("w") as lock:
        CLOCK.wait_for(f"another lab to build {directory}", lambda: try_lock(lock), 2 * timeout)
        if not all((directory / name).exists() for name in products):
            draft = directory.with_suffix(".draft")
            for leftover in (draft, directory):
                shutil.rmtree(leftover, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(directory)
    return directory
