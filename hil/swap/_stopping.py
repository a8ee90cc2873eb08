"""What ends a run before its time."""

import threading
from collections.abc import Callable
from typing import TypeVar

from hil.clock import Clock
from hil.errors import Refused

T = TypeVar("T")


class Interrupted(BaseException):
    """The user asked the run to stop. Like KeyboardInterrupt, no driver may swallow it."""


class StartAgain(BaseException):
    """What the run was told has been corrected, so it goes through its steps once more."""


class TakenOver(Refused):
    """The node is no longer ours, or not the one we began with. Even cleaning up is unsafe."""


class StoppableClock(Clock):
    """Waiting on it ends in `Interrupted` once `stop` is set."""

    def __init__(self, clock: Clock, stop: threading.Event) -> None:
        self.unstoppable = clock
        self._stop = stop

    def monotonic(self) -> float:
        return self.unstoppable.monotonic()

    def wall(self) -> float:
        return self.unstoppable.wall()

    def sleep(self, seconds: float) -> None:
        self.unstoppable.sleep(seconds)
        self._heed()

    def abandonable(self, call: Callable[[], T]) -> T:
        return self.unstoppable.beside(call, self._heed)

    def _heed(self) -> None:
        if self._stop.is_set():
            raise Interrupted
