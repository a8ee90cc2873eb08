"""The per-user cache. Several commands may share it at once."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from hil.clock import CLOCK
from hil.errors import InputError
from hil.files import try_lock

BUILD_TIMEOUT = 1800
SEAL = ".complete"


def cache_root() -> Path:
    """The folder in which labs keep what they download and build."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "mac-update"


def cache_folder(name: str) -> Path:
    """A folder of the cache, made if need be. Only its owner may enter: it holds passwords."""
    folder = cache_root() / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make {folder}: {error.strerror}; set XDG_CACHE_HOME to a writable folder"
        ) from None
    return folder.resolve()


def digest(*ingredients: str) -> str:
    """A short name that changes when any ingredient does."""
    return hashlib.sha256("\0".join(ingredients).encode()).hexdigest()[:16]


def ensure(entry: Path, build: Callable[[Path], None], describe: Callable[[Path], str]) -> Path:
    """Build the folder `entry` unless it is there, finished and as `describe` last found it.

    It is built in place, because a virtual environment cannot be moved. The seal is written last.
    """
    seal = entry / SEAL
    with entry.with_name(f"{entry.name}.lock").open("w") as lock:
        CLOCK.wait_for(f"another command to build {entry}", lambda: try_lock(lock), BUILD_TIMEOUT)
        if not (seal.exists() and seal.read_text() == digest(describe(entry))):
            shutil.rmtree(entry, ignore_errors=True)
            entry.mkdir()
            build(entry)
            seal.write_text(digest(describe(entry)))
    return entry
