"""Replace a file so that a crash leaves the old content or the new, and lock a file."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from hil.errors import InputError


def write_durably(path: Path, content: bytes) -> None:
    """Replace the file with one that its owner alone can read. It is on disk when this returns."""
    try:
        with draft_of(path, content) as draft:
            put_in_place(draft, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def draft_of(path: Path, content: bytes) -> Iterator[Path]:
    """Write the content to disk beside the file, and remove it unless it is put in place."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        yield Path(name)
    finally:
        # On a full disk, a draft that stayed would take the space that the next one needs.
        Path(name).unlink(missing_ok=True)


def put_in_place(draft: Path, path: Path) -> None:
    """Give the draft the file's name, and see that on disk."""
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def try_lock(file: IO[Any] | int, shared: bool = False) -> bool:
    """Lock an open file until it is closed. Return False at once if someone else holds it."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
