"""Watch the server while a technician is at work on it."""

import contextlib

from hil.clock import Clock
from hil.drivers import technician
from hil.errors import HilError
from hil.model import Power
from hil.swap._stopping import TakenOver
from hil.swap.run import Run

ALARM = (
    "ALARM: the server is switched on, and the technician has not said that it is closed. "
    "Tell them to keep clear of it"
)
_POWER_INTERVAL = 2
_CLAIMS_INTERVAL = 20


class TechnicianWatch(Clock):
    """The run's clock, for a swapper. Waiting on it keeps an eye on the power and the claims."""

    def __init__(self, run: Run) -> None:
        self._run, self._clock = run, run.clock
        self._power_due = self.monotonic() + _POWER_INTERVAL
        self._claims_due = self.monotonic() + _CLAIMS_INTERVAL

    def monotonic(self) -> float:
        return self._clock.monotonic()

    def wall(self) -> float:
        return self._clock.wall()

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
        if self.monotonic() < self._power_due:
            return
        # With the cords pulled the BMC is silent, and no outage may end the wait.
        if technician.pending_request(self._run.journal.directory):
            with contextlib.suppress(HilError):
                self._watch_power()
            with contextlib.suppress(HilError):
                self._watch_claims()
        self._power_due = self.monotonic() + _POWER_INTERVAL

    def _watch_power(self) -> None:
        run = self._run
        alarm = ALARM if run.claims.power() is Power.ON else None
        if alarm == run.state.alarm:
            return
        run.say(alarm or "the server is off again")
        run.state.alarm = alarm
        if alarm:
            run.warn("someone switched the server on while the technician's request was open")
        run.journal.save()

    def _watch_claims(self) -> None:
        if self.monotonic() >= self._claims_due:
            self._claims_due = self.monotonic() + _CLAIMS_INTERVAL
            try:
                self._run.claims.look()
            except TakenOver as change:
                self._run.warn(f"the run cannot go on once the technician has answered: {change}")
