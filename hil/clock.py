"""Time, and waiting with a deadline. Unit tests pass a clock that never sleeps."""

import time
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import TypeVar

from hil import background
from hil.errors import DeadlineExceeded, Unavailable

T = TypeVar("T")

_CHECK_INTERVAL = 0.2
_MENTION_AFTER, _MENTION_EVERY = 4, 300
_EPOCH = time.time() - time.monotonic()


class Clock:
    def monotonic(self) -> float:
        return time.monotonic()

    def wall(self) -> float:
        """Seconds since the epoch, for records. Setting the system's clock does not move it."""
        return _EPOCH + time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def abandonable(self, call: Callable[[], T]) -> T:
        """Make a call that changes nothing. A clock that can be stopped does not wait for it."""
        return call()

    def in_background(self, call: Callable[[], T], check: Callable[[], None]) -> T:
        """Make the call in a thread. If `check` raises meanwhile, the call is left to end alone."""
        outcome = background.start(call)
        while not futures.wait([outcome], _CHECK_INTERVAL).done:
            check()
        return outcome.result()

    def mention(self, what: str, waited: float, timeout: float) -> None:
        """Let the user know of a wait. Only a run's clock has someone to tell."""

    def attempts(self, timeout: float, interval: float = 0.2, what: str = "") -> Iterator[None]:
        """Yield at once, then after each interval, and a last time at the deadline.

        A wait that says `what` it is for is mentioned once it has lasted a few seconds.
        """
        began = self.monotonic()
        deadline, mention_at = began + timeout, began + _MENTION_AFTER
        yield
        while (now := self.monotonic()) < deadline:
            if what and now >= mention_at:
                self.mention(what, now - began, timeout)
                mention_at = now + _MENTION_EVERY
            self.sleep(min(interval, deadline - now))
            yield

    def wait_for(
        self, what: str, probe: Callable[[], T | None], timeout: float, interval: float = 0.2
    ) -> T:
        """Return the probe's first true result. `Unavailable` counts as "not yet"."""
        cause = ""
        for _ in self.attempts(timeout, interval, what):
            try:
                if result := probe():
                    return result
                cause = ""
            except Unavailable as error:
                cause = f": {error}"
        raise DeadlineExceeded(f"waited {timeout:g} s for {what}{cause}")

    def settle(
        self,
        read: Callable[[], T],
        done: Callable[[T], object],
        timeout: float,
        interval: float = 0.2,
        what: str = "",
    ) -> T:
        """Return the first reading that is `done`, or else the last, for the caller to judge."""
        for _ in self.attempts(timeout, interval, what):
            if done(reading := read()):
                break
        return reading


CLOCK = Clock()
