"""Start, resume, recover or give up a run."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hil.catalog import Tolerance
from hil.checks.registry import NOT_REACHED
from hil.clock import CLOCK, Clock
from hil.errors import HilError, InputError, Refused
from hil.explain import explain
from hil.model import Mac
from hil.protocols import SwapJob
from hil.record import StepRecord, SwapRecord
from hil.secret import redact
from hil.swap import _beginning, _requests, engine, guard, procedures
from hil.swap.engine import CLEAN_UP_PATIENCE
from hil.swap.journal import JOURNAL_FILE, Ending, Journal, owning, run_directory
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.run import Interrupted, Run, StoppableClock
from hil.swap.scenario import Scenario

__all__ = ["CLEAN_UP_PATIENCE", "NOT_REACHED", "Operator"]


@dataclass
class Operator:
    """Whoever runs swaps: where they keep journals, how they are told, and how they say stop."""

    state_dir: Path
    locks: Locks
    origin: dict[str, str | None] = field(default_factory=dict)  # see `Journal.origin`
    say: Callable[[str], None] = lambda message: None
    stop: threading.Event = field(default_factory=threading.Event)
    clock: Clock = CLOCK
    cloud: dict[str, str] = field(default_factory=dict)  # see `SwapRecord.cloud`

    def survey(
        self, rig: Rig, scenario: Scenario, run_id: str = "RUN", adopting: Sequence[Mac] = ()
    ) -> guard.Survey:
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

        clock = rig.clock = StoppableClock(self.clock, self.stop)
        return guard.Survey(rig, scenario, job, adopting=adopting)

    def swap(self, rig: Rig, scenario: Scenario, tolerance: Tolerance) -> SwapRecord:
        """Every failure ends up in the record, a refusal too."""
        return self._start(rig, scenario, tolerance, ())

    def adopt(
        self, rig: Rig, scenario: Scenario, tolerance: Tolerance, macs: Sequence[Mac]
    ) -> SwapRecord:
        """Like `swap`, for a card that is in already. `macs` are in the order of `rig.card`."""
        if not macs:
            raise InputError("give the MACs of the card that is in the server")
        return self._start(rig, scenario, tolerance, macs)

    def resume(self, rig: Rig, directory: Path) -> Journal:
        """Go on in the direction that the run was going."""
        with self._reopened(directory) as journal:
            record, failed = journal.record, journal.rolling_back and not journal.state.round_trip
            # A run that goes on towards a pass is judged by how it ends.
            if not failed:
                record.error, record.interrupted = None, False
            self._conduct(
                rig, journal, engine.go_back if journal.rolling_back else engine.go_forward
            )
        return journal

    def recover(self, rig: Rig, directory: Path) -> Journal:
        with self._reopened(directory) as journal:
            journal.record.interrupted |= journal.ending is None
            self._conduct(rig, journal, engine.go_back)
        return journal

    def give_up(self, directory: Path) -> Journal:
        """Close the run and free the node's lock. The server and the cloud stay as they are."""
        with owning(directory):
            journal = Journal.load(directory)
            self.locks.release(journal.run_id)
            if not journal.closed:
                journal.ending, journal.closed = Ending.GIVEN_UP, True
                journal.record.node_state, journal.record.held = "left to the operator", True
                journal.save()
        return journal

    def give_up_damaged(self, directory: Path) -> None:
        """Like `give_up`, for a run whose journal cannot be read. The file is kept aside."""
        with owning(directory):
            self.locks.release(directory.name)
            (directory / JOURNAL_FILE).replace(directory / f"{JOURNAL_FILE}.damaged")

    def _start(
        self, rig: Rig, scenario: Scenario, tolerance: Tolerance, adopting: Sequence[Mac]
    ) -> SwapRecord:
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
        survey = self.survey(rig, scenario, run_id, adopting)
        record = _beginning.new_record(survey, run_id)
        directory = run_directory(self.state_dir, run_id)
        try:
            rig.clock.sleep(0)
            guard.opted_in(rig.node)
            _beginning.declare_fidelity(survey, record)
            with self.locks.hold(self._idle_node(rig, scenario), run_id):
                self._look(survey, record)
                record.cloud = {**rig.whole_cloud.describe(), "release": tolerance.release}
                record.cloud |= self.cloud
                journal = _beginning.new_journal(survey, record, directory, self.origin, tolerance)
                with owning(directory):
                    _requests.note_node(directory, journal.baseline.node_uuid)
                    journal.save()
                    self._conduct(rig, journal, engine.go_forward)
        except HilError as error:
            record.error = redact(f"refused: {error}")
        except Exception as error:
            record.error = explain(error)
        except Interrupted:
            record.interrupted = True
            self.say("interrupted before anything was changed")
        finally:
            rig.clock = self.clock
        return record

    def _idle_node(self, rig: Rig, scenario: Scenario) -> str:
        """The node's UUID, once Ironic has had the time to finish a power change."""
        name = rig.node.ironic_node or rig.node.name
        return rig.clock.settle(
            lambda: rig.clock.abandonable(lambda: rig.cloud.node(name)),
            lambda node: not (node.busy_with or "").startswith("power"),
            scenario.timeouts.cloud,
        ).uuid

    def _look(self, survey: guard.Survey, record: SwapRecord) -> None:
        start = self.clock.wall()
        self.say("guard")
        with contextlib.closing(survey.findings()) as findings:
            for finding in findings:
                if finding.level is guard.Level.REFUSAL:
                    raise Refused(finding.message)
                if finding.level is guard.Level.WARNING:
                    record.warnings.append(redact(finding.message))
                    self.say(f"warning: {finding.message}")
        record.steps.append(StepRecord("guard", start, self.clock.wall()))

    @contextlib.contextmanager
    def _reopened(self, directory: Path) -> Iterator[Journal]:
        with owning(directory):
            journal = Journal.load(directory)
            if journal.closed:
                raise Refused(f"run {journal.run_id} is over: {journal.record.node_state}")
            node, clock = journal.baseline.node_uuid, StoppableClock(self.clock, self.stop)
            with self.locks.hold(node, journal.run_id, resuming=True, clock=clock):
                yield journal

    def _conduct(self, rig: Rig, journal: Journal, direction: engine.Direction) -> None:
        procedure = procedures.named(journal.record.procedure)
        clock = StoppableClock(self.clock, self.stop)
        journal.record.held = True
        run = Run(rig, journal, clock, self.say, journal.scenario.timeouts.outage, self.locks)
        try:
            engine.conduct(run, procedure, direction)
        finally:
            rig.clock = self.clock
