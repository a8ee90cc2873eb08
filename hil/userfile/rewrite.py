"""Replace a file that is somebody's own: one writer at a time, and only its content changed."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from hil import files
from hil.clock import CLOCK
from hil.errors import InputError
from hil.userfile.text import read_bytes

LOCK_TIMEOUT = 60


def replace(path: Path, change: Callable[[bytes], bytes], rehearse: bool = False) -> None:
    """Give the file the content that `change` makes of it. A crash leaves the old or the new.

    A rehearsal does all but the last rename.
    """
    try:
        target = Path(os.path.realpath(path, strict=True))
        if cause := _obstacle(target):
            raise InputError(f"cannot update {path}: {cause}")
        with _locked(target):
            old = read_bytes(target)
            if (new := change(old)) != old or rehearse:
                with files.draft_of(target, new) as draft:
                    _copy_owner_and_mode(target, draft)
                    if not rehearse:
                        files.put_in_place(draft, target)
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
            if not files.try_lock(file):
                continue
            # The last holder may have put another file in this one's place.
            if os.path.samestat(os.fstat(file.fileno()), target.stat()):
                yield
                return
    raise InputError(f"cannot update {target}: it has been locked for {LOCK_TIMEOUT} s")


def _copy_owner_and_mode(target: Path, draft: Path) -> None:
    status = target.stat()
    try:
        os.chown(draft, status.st_uid, status.st_gid)
    except PermissionError:
        raise InputError(f"cannot update {target} and keep its owner and group") from None
    # This brings the access lists along, but also the old time.
    shutil.copystat(target, draft)
    os.utime(draft)
