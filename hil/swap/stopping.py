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


class HookFailed(NeedsPerson):
    """Other systems may not know the server's MACs, so no card is sure to work."""


class WrongBoard(NeedsPerson):
    """The BMC lacks the serial that was confirmed, so the MACs may be another server's too."""


class TakenOver(Refused):
    """The node is no longer ours, or not the one we began with. Even cleaning up is unsafe."""


class StoppableClock(Clock):
    """A run's clock. It tells of long waits, which end in `Interrupted` once `stop` is set."""

    def __init__(
        self, clock: Clock, stop: threading.Event, say: Callable[[str], None] = lambda text: None
    ) -> None:
        self._clock, self._stop, self._say = clock, stop, say

    def unstoppable(self) -> "StoppableClock":
        return StoppableClock(self._clock, threading.Event(), self._say)

    def mention(self, what: str, waited: float, timeout: float) -> None:
        self._say(f"waiting for {what}: {waited:.0f} s so far, of at most {timeout:.0f} s")

    def monotonic(self) -> float:
        return self._clock.monotonic()

    def wall(self) -> float:
        return self._clock.wall()

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
        self._raise_if_stopped()

    def abandonable(self, call: Callable[[], T]) -> T:
        return self._clock.in_background(call, self._raise_if_stopped)

    def _raise_if_stopped(self) -> None:
        if self._stop.is_set():
            raise Interrupted
