"""Write a file so that a crash leaves either the old content or the new."""

import os
import tempfile
from pathlib import Path

from hil.errors import InputError


def write_durably(path: Path, content: bytes) -> None:
    """The file is readable by its owner alone, and is on disk when this returns."""
    try:
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            Path(draft).replace(path)
        finally:
            # On a full disk, a draft that stayed would take the space that the next one needs.
            Path(draft).unlink(missing_ok=True)
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
