"""What ends a pass through the loop before its time."""

import threading
from collections.abc import Callable
from typing import TypeVar

from hil.clock import Clock
from hil.errors import HilError, Refused

T = TypeVar("T")


class Interrupted(BaseException):
    """The user asked the run to stop. Like KeyboardInterrupt, no driver may swallow it."""


class Corrected(BaseException):
    """The run has learnt that another card is fitted, so it takes the loop once more."""


class NotWorking(HilError):
    """The server has stayed silent for the whole boot timeout."""


class NeedsPerson(HilError):
    """Software can do no more. The server stays as it is, and the node is held."""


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
        self._raise_if_stopped()

    def abandonable(self, call: Callable[[], T]) -> T:
        return self.unstoppable.in_background(call, self._raise_if_stopped)

    def _raise_if_stopped(self) -> None:
        if self._stop.is_set():
            raise Interrupted
