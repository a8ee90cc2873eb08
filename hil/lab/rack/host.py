"""Running the tools that the rack is made with."""

import sys
from importlib import resources
from pathlib import Path

from hil.drivers import local
from hil.errors import HilError

TIMEOUT = 60


def run(*argv: str | Path, stdin: str = "") -> str:
    """Run a tool, and return its output."""
    words = [str(word) for word in argv]
    done = local.run(words, TIMEOUT, stdin)
    if done.status:
        raise HilError(f"the virtual rack could not run {' '.join(words)}: {done.stderr.strip()}")
    return done.stdout


def ip(steps: list[str], namespace: str | None = None) -> None:
    """Run several commands of `ip`, here or in a network namespace."""
    where = ["-netns", namespace] if namespace else []
    run("ip", *where, "-batch", "-", stdin="\n".join(steps) + "\n")


def finish_checksums(namespace: str, nic: str) -> None:
    """Switch a veth's offload off: Open vSwitch's userspace datapath would break its TCP."""
    run("nsenter", f"--net=/run/netns/{namespace}", "ethtool", "--offload", nic, "tx", "off")


def script(name: str) -> list[str]:
    """The command that runs one of the rack's shell scripts."""
    return ["sh", str(resources.files("hil.lab.rack") / "files" / name)]


def rack_command(rack: Path, *arguments: str) -> list[str]:
    """The command that runs `python -m hil.lab.rack` on that rack."""
    return [sys.executable, "-m", "hil.lab.rack", "--rack", str(rack), *arguments]
