"""Work that runs beside its caller: a call in a thread, and a watchdog for one without a limit."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start(call: Callable[[], T]) -> Future[T]:
    """Make the call in a thread that never keeps the program from ending.

    An executor's threads would be awaited at exit, even one whose service hangs.
    """
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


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
