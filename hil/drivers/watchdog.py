"""A limit for library calls that have none, or one for each read only."""

import contextlib
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def watchdog(timeout: float, abort: Callable[[], object]) -> Iterator[threading.Event]:
    """Call `abort` if the block overruns. The event says whether it did."""
    fired = threading.Event()

    def fire() -> None:
        fired.set()
        abort()

    timer = threading.Timer(max(timeout, 0), fire)
    timer.daemon = True
    timer.start()
    try:
        yield fired
    finally:
        timer.cancel()
