"""Put any error into one line, since no node's trouble may end the command in a traceback."""

import logging
import traceback
from pathlib import Path

from hil.errors import HilError
from hil.secret import redact

_LOG = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    if isinstance(error, HilError):
        return redact(str(error))
    _LOG.debug("unexpected error", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        return redact(": ".join(map(str, filter(None, [error.filename, error.strerror]))))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return redact(f"unexpected {error!r} at {Path(place.filename).name}:{place.lineno}")
