"""Start, resume or recover a run, and see that however it ends the node is safe."""

import contextlib
import secrets
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hil.catalog import Tolerance
from hil.clock import CLOCK, Clock
from hil.errors import HilError, Refused, Unavailable
from hil.model import Fidelity
from hil.protocols import SwapJob
from hil.record import StepRecord, SwapRecord
from hil.secret import redact
from hil.swap import guard, steps, update, verify
from hil.swap.journal import Ending, Journal, owning, run_directory
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.run import Interrupted, Run, StoppableClock, TakenOver
from hil.swap.scenario import Scenario

# Someone is waiting for a clean-up, and `recover` can take it up again.
CLEAN_UP_PATIENCE = 60
NOT_REACHED = "the swap did not get that far"


@dataclass
class Operator:
    """Whoever runs swaps: where they keep journals, how they are told, and how they say stop."""

    state_dir: Path
    locks: Locks
    origin: dict[str, str | None] = field(default_factory=dict)  # see `Journal.origin`
    say: Callable[[str], None] = lambda message: None
    stop: threading.Event = field(default_factory=threading.Event)
    clock: Clock = CLOCK

    def survey(self, rig: Rig, scenario: Scenario, run_id: str = "RUN") -> guard.Survey:
        def job() -> SwapJob:
            return SwapJob(
                run_id,
                rig.node,
                rig.nic,
                rig.bmc,
                run_directory(self.state_dir, run_id),
                scenario.timeouts.swap,
                clock,
                self.say,
            )

        clock = StoppableClock(self.clock, self.stop)
        return guard.Survey(rig, scenario, job)

    def swap(self, rig: Rig, scenario: Scenario, tolerance: Tolerance) -> SwapRecord:
        """Every failure ends up in the record, a refusal too."""
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
        driver = rig.node.swapper.driver if rig.node.swapper else "none"
        record = SwapRecord(
            run_id, rig.node.name, scenario.name, driver, Fidelity.VIRTUAL, rig.nic.mac
        )
        try:
            if self.stop.is_set():
                raise Interrupted
            guard.opted_in(rig.node)
            with self.locks.hold(self._idle_node(rig, scenario), run_id):
                journal = self._look(rig, scenario, tolerance, record)
                with owning(journal.directory):
                    journal.save()
                    self._conduct(rig, journal, steps.go_forward)
        except HilError as error:
            record.error = redact(f"refused: {error}")
        except Exception as error:
            record.error = _explain(error)
        except Interrupted:
            self.say("interrupted before anything was changed")
        return record

    def resume(self, rig: Rig, directory: Path) -> Journal:
        """Go on in the direction that the run was going."""
        with self._reopened(directory) as journal:
            if journal.ending is None and not journal.rolling_back:
                journal.record.error = None
            self._conduct(rig, journal, steps.go_back if journal.rolling_back else steps.go_forward)
        return journal

    def recover(self, rig: Rig, directory: Path) -> Journal:
        with self._reopened(directory) as journal:
            self._conduct(rig, journal, steps.go_back)
        return journal

    def give_up(self, directory: Path) -> Journal:
        """Close the run and free the node's lock. The server and the cloud stay as they are."""
        with owning(directory):
            journal = Journal.load(directory)
            self.locks.release(journal.run_id)
            if not journal.closed:
                journal.ending, journal.closed = Ending.GIVEN_UP, True
                journal.record.node_state = "left to the operator"
                journal.save()
        return journal

    def _idle_node(self, rig: Rig, scenario: Scenario) -> str:
        """The node's UUID, once Ironic has had the time to finish a power change."""
        name = rig.node.ironic_node or rig.node.name
        return (
            StoppableClock(self.clock, self.stop)
            .settle(
                lambda: rig.cloud.node(name),
                lambda node: not (node.busy_with or "").startswith("power"),
                scenario.timeouts.cloud,
            )
            .uuid
        )

    def _look(
        self, rig: Rig, scenario: Scenario, tolerance: Tolerance, record: SwapRecord
    ) -> Journal:
        start = self.clock.wall()
        self.say("guard")
        survey, warnings = self.survey(rig, scenario, record.run_id), []
        for finding in survey.findings():
            if finding.level is guard.Level.REFUSAL:
                raise Refused(finding.message)
            if finding.level is guard.Level.WARNING:
                warnings.append(finding.message)
                self.say(f"warning: {finding.message}")
        assert survey.baseline
        record.fidelity = rig.swapper.fidelity
        record.firmware, record.before = survey.firmware, survey.sightings
        record.steps.append(StepRecord("guard", start, self.clock.wall(), "; ".join(warnings)))
        return Journal(
            run_directory(self.state_dir, record.run_id),
            self.origin,
            rig.nic.name,
            rig.nic.spare_mac,
            scenario,
            tolerance,
            survey.baseline,
            record,
        )

    @contextlib.contextmanager
    def _reopened(self, directory: Path) -> Iterator[Journal]:
        with owning(directory):
            journal = Journal.load(directory)
            if journal.closed:
                raise Refused(f"run {journal.run_id} is over: {journal.record.node_state}")
            with self.locks.hold(journal.baseline.node_uuid, journal.run_id, resuming=True):
                yield journal

    def _conduct(self, rig: Rig, journal: Journal, direction: Callable[[Run], None]) -> None:
        clock = StoppableClock(self.clock, self.stop)
        run = Run(rig, journal, clock, self.say, journal.scenario.timeouts.outage)
        run.record.checks = [check for check in run.record.checks if check.message != NOT_REACHED]
        try:
            self.locks.claim(journal.baseline.node_uuid, journal.run_id)
            if journal.ending is None:
                direction(run)
            self._hand_back(run)
        except BaseException as trouble:
            self._make_safe(run, trouble)
            # Even a bug, or a third party's driver, must not cost the other nodes their report.
            if not isinstance(trouble, Exception | Interrupted):
                raise
        finally:
            _account_for_all_checks(run)

    def _hand_back(self, run: Run) -> None:
        journal = run.journal
        run.step("maintenance-off", steps.leave_maintenance)
        nic = "new" if journal.ending is Ending.SWAPPED else "old"
        run.record.node_state = f"out of maintenance, with the {nic} NIC {run.fitted_mac}"
        run.patiently(lambda: self.locks.release(journal.run_id))
        journal.closed = True
        journal.save()

    def _make_safe(self, run: Run, trouble: BaseException) -> None:
        """Put the node back if that can work, and otherwise leave it in maintenance."""
        journal = run.journal
        cause = "interrupted"
        if isinstance(trouble, Exception):
            cause = _explain(trouble)
            run.record.error = run.record.error or cause
        self.say(cause)
        run.clock, run.patience = self.clock, min(run.patience, CLEAN_UP_PATIENCE)
        hold = isinstance(trouble, TakenOver | Unavailable) or (
            isinstance(trouble, HilError) and (run.scenario.hold_on_failure or journal.rolling_back)
        )
        if not hold or "power-off" not in journal.begun:
            try:
                if journal.ending is None:
                    steps.go_back(run)
                self._hand_back(run)
                return
            except Exception as error:
                cause = f"{cause}, and it could not be put back: {_explain(error)}"
        _hold(run, cause)


def _explain(error: Exception) -> str:
    if isinstance(error, HilError):
        return redact(str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return redact(f"unexpected {error!r} at {Path(place.filename).name}:{place.lineno}")


def _hold(run: Run, cause: str) -> None:
    """Leave the node to a person, with the cloud as true to the fitted NIC as it can be made."""
    journal, run_id = run.journal, run.journal.run_id
    # With a new NIC that software cannot take out, the way on is forward again.
    journal.rolling_back = journal.rolling_back and journal.finished("restore-nic")
    commands = f"'mac-update resume {run_id}' or 'mac-update recover {run_id}'"
    advice = f"{cause}. Mend that, then run {commands}"
    state = "in maintenance"
    if "update-cloud" in journal.begun or "restore-nic" in journal.begun:
        try:
            update.reconcile_cloud(run)
        except HilError as error:
            run.say(f"Ironic and Neutron could not be brought up to date: {error}")
    try:
        if run.require_node().maintenance:
            run.set_maintenance(advice)
        else:
            state = "not in maintenance"
    except TakenOver:
        state = "in someone else's hands"
        advice = f"{cause}. Once it is put right, run 'mac-update recover {run_id} --give-up'"
    except HilError:
        state = "in maintenance" if journal.finished("maintenance-on") else "in an unknown state"
    run.record.node_state = redact(f"{state}: {advice}")
    run.say(run.record.node_state)


def _account_for_all_checks(run: Run) -> None:
    run.record.checks = [
        run.reported(check.name) or check.not_run(NOT_REACHED)
        for check in verify.expected_checks(run)
    ]
    with contextlib.suppress(HilError):
        run.journal.save()
