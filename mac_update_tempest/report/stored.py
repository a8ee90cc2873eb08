"""Read back the record of a bundle, which is trusted only if it matches its manifest."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hil.errors import InputError
from mac_update_tempest.report import bundle, model, scrub


@contextlib.contextmanager
def record_of(
    folder: Path, use: str, allowed_signers: Path | None = None
) -> Iterator[dict[str, Any]]:
    """Verify a bundle, and give its record to the block.

    `use` ends the sentence "cannot be ...". A field that the block misses means damage.
    """
    if problems := bundle.verify(folder, allowed_signers).problems:
        raise InputError(f"the bundle in {folder} cannot be {use}: {problems[0]}")
    try:
        record = json.loads((folder / bundle.RECORD).read_bytes(), parse_constant=int)
        if record["version"] != model.FORMAT_VERSION:
            raise InputError(f"the record in {folder} needs a newer mac-update")
        yield scrub.data(record)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"the record in {folder} is damaged: {error!r}") from None
