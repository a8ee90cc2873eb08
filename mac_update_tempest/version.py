"""Which build of this package is installed."""

import functools
import json
import subprocess
from importlib import metadata
from pathlib import Path

DISTRIBUTION = "mac-update-tempest"
_SOURCE = Path(__file__).resolve().parent.parent
_DIGITS = 12
_TIMEOUT = 30


@functools.cache
def build_version() -> str:
    """The version, with the commit where the installation knows it: "0.2.0+g1a2b3c4d5e6f".

    ".dirty" follows the commit of a checkout whose files have been edited.
    """
    distribution = metadata.distribution(DISTRIBUTION)
    commit = _commit_of_checkout(_SOURCE) or _commit_that_pip_recorded(distribution)
    return f"{distribution.version}+g{commit}" if commit else distribution.version


def _commit_of_checkout(folder: Path) -> str | None:
    # Git would search upwards, and find the repository that an environment happens to be in.
    if not (folder / ".git").exists():
        return None
    describe = ["describe", "--always", "--exclude=*", f"--abbrev={_DIGITS}", "--dirty=.dirty"]
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *describe], capture_output=True, text=True, timeout=_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def _commit_that_pip_recorded(distribution: metadata.Distribution) -> str | None:
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    return str(origin.get("vcs_info", {}).get("commit_id", ""))[:_DIGITS] or None
