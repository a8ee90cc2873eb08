"""The guest's root file system: BusyBox, Dropbear and a few scripts."""

import gzip
import re
import subprocess
import tempfile
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from hil.errors import InputError
from hil.lab.image.tools import TIMEOUT, find, run

SCRIPTS = {
    "init": "init.sh",
    "bin/blkid": "blkid.sh",
    "bin/sudo": "sudo.sh",
    "etc/acpi/PWRF/00000080": "power-button.sh",
    "etc/udhcpc/default.script": "lease.sh",
}
MODES = {"bin/sudo": 0o4755, "etc/sudoers": 0o440, "tmp": 0o1777}
EMPTY_DIRECTORIES = (
    *("dev", "etc/dropbear", "mnt", "proc", "root/.ssh", "run", "sys", "tmp"),
    *("usr/bin", "usr/sbin", "var/log", "var/run"),
)


def contents(kernel: Path) -> dict[str, bytes]:
    """Every file of the root file system, by its path there."""
    scripts = resources.files("hil.lab.image") / "files"
    files = {path: (scripts / name).read_bytes() for path, name in SCRIPTS.items()}
    files["etc/passwd"] = b"root:x:0:0:root:/root:/bin/sh\n"
    files["etc/group"] = b"root:x:0:\n"
    return {
        **files,
        **busybox(),
        **_program("dropbear", "sbin"),
        **drivers(kernel, "base", "cdrom"),
    }


def busybox() -> dict[str, bytes]:
    return _program("busybox", "bin")


def drivers(kernel: Path, *groups: str) -> dict[str, bytes]:
    """The kernel's modules of these groups, by their paths in the guest."""
    modules = sorted(module for group in groups for module in kernel.glob(f"modules/{group}/*.ko"))
    return {str(module.relative_to(kernel)): module.read_bytes() for module in modules}


def _program(name: str, folder: str) -> dict[str, bytes]:
    return {f"{folder}/{name}": Path(find(name)).read_bytes(), **libraries(find(name))}


def libraries(program: str | Path) -> dict[str, bytes]:
    """The shared libraries that a program of this machine needs, by their paths."""
    ldd = [find("ldd"), str(program)]
    # For a static program ldd fails, and lists nothing.
    listed = subprocess.run(ldd, capture_output=True, text=True, timeout=TIMEOUT).stdout
    return {path: Path("/", path).read_bytes() for path in re.findall(r"\s/(\S+)", listed)}


def archive(files: Mapping[str, bytes]) -> bytes:
    """A compressed archive. The kernel unpacks several in a row, the later over the earlier."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for directory in EMPTY_DIRECTORIES:
            (root / directory).mkdir(parents=True)
        for path, content in files.items():
            target = root / path.lstrip("/")
            if ".." in target.parts:
                raise InputError(f"{path!r} is not a plain path inside the guest")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        entries = sorted(root.rglob("*"))
        for entry in entries:
            # Whatever the umask: Dropbear refuses keys in a place that others may write.
            entry.chmod(MODES.get(str(entry.relative_to(root)), 0o755))
        listing = "\0".join(str(entry.relative_to(root)) for entry in entries) + "\0"
        options = ("--create", "--null", "--quiet", "--format=newc", "--owner=0:0")
        packed = run("cpio", *options, cwd=root, stdin=listing.encode())
    return gzip.compress(packed, compresslevel=1, mtime=0)
