"""Replace a file that is somebody's own: one writer at a time, and only its content changed."""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hil.clock import CLOCK
from hil.errors import InputError
from hil.userfile.text import read_bytes

LOCK_TIMEOUT = 60


def replace(path: Path, change: Callable[[bytes], bytes], rehearse: bool = False) -> None:
    """A crash leaves the old content or the new. A rehearsal does all but the last rename."""
    try:
        target = Path(os.path.realpath(path, strict=True))
        if cause := _obstacle(target):
            raise InputError(f"cannot update {path}: {cause}")
        with _locked(target):
            old = read_bytes(target)
            if (new := change(old)) != old or rehearse:
                with _draft(target, new) as draft:
                    if not rehearse:
                        draft.replace(target)
                        _sync(target.parent)
    except OSError as error:
        raise InputError(f"cannot update {path}: {error.strerror}") from None


def _obstacle(target: Path) -> str | None:
    status = target.stat()
    if not stat.S_ISREG(status.st_mode):
        return "it is not a regular file"
    # The mode says what its owner wants, though root could write all the same.
    if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
        return "it is read-only"
    if not os.access(target.parent, os.W_OK):
        return f"its folder, {target.parent}, is read-only"
    if status.st_nlink > 1:
        return "it has another hard link, which would keep the old content"
    if os.path.ismount(target):
        return "it is mounted on its own, so it cannot be replaced: mount its folder"
    return None


@contextlib.contextmanager
def _locked(target: Path) -> Iterator[None]:
    for _ in CLOCK.attempts(LOCK_TIMEOUT, interval=0.05):
        with target.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            # The last holder may have put another file in this one's place.
            if os.path.samestat(os.fstat(file.fileno()), target.stat()):
                yield
                return
    raise InputError(f"cannot update {target}: it has been locked for {LOCK_TIMEOUT} s")


@contextlib.contextmanager
def _draft(target: Path, content: bytes) -> Iterator[Path]:
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            status = target.stat()
            try:
                os.fchown(handle, status.st_uid, status.st_gid)
            except PermissionError:
                raise InputError(f"cannot update {target} and keep its owner and group") from None
            shutil.copystat(target, name)
            file.write(content)
            file.flush()
            os.fsync(handle)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
