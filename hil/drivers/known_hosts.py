"""Look a host up in OpenSSH's known_hosts files.

paramiko's reader gives up at a line with a marker, and knows neither patterns nor revoked keys.
"""

import contextlib
import fnmatch
import os
from dataclasses import dataclass, field
from pathlib import Path

import paramiko

FILES = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")
SSH_PORT = 22


@dataclass
class KnownKeys:
    """Each key is "TYPE BASE64"."""

    listed: dict[str, str] = field(default_factory=dict)  # {key: "FILE:LINE"}
    revoked: set[str] = field(default_factory=set)


def look_up(address: str, port: int) -> KnownKeys:
    """Return the keys that the user's and the system's files have for this host and port."""
    name = address.lower() if port == SSH_PORT else f"[{address.lower()}]:{port}"
    known = KnownKeys()
    for file in map(os.path.expanduser, FILES):
        try:
            lines = Path(file).read_text(errors="replace").splitlines()
        except OSError:
            continue
        for number, words in enumerate(map(str.split, lines), 1):
            marker = words.pop(0) if words and words[0].startswith(("@", "#")) else None
            if len(words) >= 3 and marker in (None, "@revoked") and _matches(name, words[0]):
                key = " ".join(words[1:3])
                if marker:
                    known.revoked.add(key)
                else:
                    known.listed.setdefault(key, f"{file}:{number}")
    return known


def _matches(name: str, hosts: str) -> bool:
    if hosts.startswith("|1|"):
        with contextlib.suppress(ValueError, AssertionError):
            return paramiko.HostKeys.hash_host(name, hosts) == hosts
        return False
    # A bracket is no wildcard here.
    patterns = hosts.lower().replace("[", "[[]").split(",")
    matching = [each for each in patterns if fnmatch.fnmatchcase(name, each.removeprefix("!"))]
    return bool(matching) and not any(each.startswith("!") for each in matching)
