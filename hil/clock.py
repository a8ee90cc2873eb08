"""Time, and waiting with a deadline. Unit tests pass a clock that never sleeps."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from hil.errors import DeadlineExceeded, Unavailable

T = TypeVar("T")


class Clock:
    def monotonic(self) -> float:
        return time.monotonic()

    def wall(self) -> float:
        """Seconds since the epoch, for records. Deadlines use `monotonic`."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def attempts(self, timeout: float, interval: float = 0.2) -> Iterator[None]:
        """Yield at once, then after each interval, and a last time at the deadline."""
        deadline = self.monotonic() + timeout
        yield
        while (left := deadline - self.monotonic()) > 0:
            self.sleep(min(interval, left))
            yield

    def wait_for(
        self, what: str, probe: Callable[[], T | None], timeout: float, interval: float = 0.2
    ) -> T:
        """Return the probe's first true result. `Unavailable` counts as "not yet"."""
        cause = ""
        for _ in self.attempts(timeout, interval):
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
    ) -> T:
        """Return the first reading that is `done`, or else the last, for the caller to judge."""
        for _ in self.attempts(timeout, interval):
            if done(reading := read()):
                break
        return reading


CLOCK = Clock()
