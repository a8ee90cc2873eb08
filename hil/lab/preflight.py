"""Name what the machine lacks before anything starts."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hil.errors import InputError
from hil.lab.paths import SYSTEM_PATH

UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]
CAPABILITIES = {"CAP_NET_ADMIN": 12, "CAP_SYS_ADMIN": 21}


def check_privileges() -> None:
    """Refuse a user who cannot make namespaces and network devices."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    held = int(status["CapEff"], 16)
    lacking = [name for name, bit in CAPABILITIES.items() if not held >> bit & 1]
    if os.geteuid() or lacking:
        remedy = "run it with sudo" if os.geteuid() else "run it on the host, or grant them"
        raise InputError(
            "the lab needs root to make its namespaces and network devices, and this process "
            f"lacks {' and '.join(lacking) or 'that'}; {remedy}"
        )


def check_tools(tools: Mapping[str, str]) -> None:
    """Refuse a machine that lacks any of these tools, and name their packages."""
    missing = {
        tool: package
        for tool, package in tools.items()
        if not (Path(tool).exists() if "/" in tool else shutil.which(tool, path=SYSTEM_PATH))
    }
    if missing:
        raise InputError(
            f"the lab needs {', '.join(missing)}; tools/demo installs what is missing, or on "
            "Debian run: apt-get install --no-install-recommends "
            + " ".join(sorted(set(missing.values())))
        )


def check_cache(root: Path) -> None:
    """Refuse a cache that the lab would not see."""
    if root.resolve().is_relative_to("/run"):
        raise InputError(f"a lab has its own /run and would not see {root}; set XDG_CACHE_HOME")


def check_kernel(kvm: bool) -> None:
    """Refuse a kernel without taps, namespaces or, if it is asked for, KVM."""
    _check_device("/dev/net/tun", "the virtual switch needs it (try: modprobe tun)")
    if kvm:
        _check_device("/dev/kvm", "leave out --kvm")
    trial = subprocess.run(
        [*UNSHARE, "true"], env={"PATH": SYSTEM_PATH}, capture_output=True, text=True, timeout=60
    )
    if trial.returncode:
        raise InputError(f"this machine does not allow new namespaces: {trial.stderr.strip()}")


def _check_device(path: str, remedy: str) -> None:
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        raise InputError(f"cannot open {path}: {error.strerror}; {remedy}") from None
