"""Start, resume, recover or give up a run."""

import contextlib
import dataclasses
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hil.catalog import Tolerance
from hil.clock import CLOCK, Clock
from hil.errors import HilError, InputError, Refused
from hil.explain import explain
from hil.files import write_durably
from hil.model import Doubt, Fidelity, FittedNic, Mac, Power
from hil.protocols import SwapJob
from hil.record import ChangeRecord, Outcome, StepRecord, SwapRecord
from hil.secret import redact
from hil.swap import engine, guard, judging, learning, plan, technician
from hil.swap.journal import Card, Ending, Journal, RunState, owning
from hil.swap.label import Shape
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.run import Run
from hil.swap.run_folder import JOURNAL_FILE, NODE_FILE, run_directory
from hil.swap.scenario import Scenario
from hil.swap.stopping import Interrupted, StoppableClock


@dataclass
class SwapRunner:
    """Runs swaps. It knows where journals are kept, how the user is told, and how they say stop."""

    state_dir: Path
    locks: Locks
    origin: dict[str, str | None] = field(default_factory=dict)  # see `Journal.origin`
    say: Callable[[str], None] = lambda message: None
    stop: threading.Event = field(default_factory=threading.Event)
    clock: Clock = CLOCK
    cloud: dict[str, str] = field(default_factory=dict)  # see `SwapRecord.cloud`

    def survey(
        self,
        rig: Rig,
        scenario: Scenario,
        run_id: str = "RUN",
        adopting: Sequence[Mac] = (),
        shape: Shape | None = None,
    ) -> guard.Survey:
        """Prepare the guard's look at a node. Nothing is asked until its findings are read."""

        def job() -> SwapJob:
            return SwapJob(
                run_id,
                rig.node,
                rig.nic,
                rig.bmc,
                directory,
                scenario.timeouts.swap,
                clock,
                self.say,
            )

        directory = run_directory(self.state_dir, run_id)
        clock = rig.clock = StoppableClock(self.clock, self.stop, self.say)
        return guard.Survey(rig, scenario, directory, job, adopting, shape or Shape())

    def plan(self, survey: guard.Survey) -> list[str]:
        """List what a swap would do to a node that the survey has found ready."""
        record = _new_record(survey)
        journal = _new_journal(survey, record, self.origin, Tolerance())
        return plan.actions(Run(survey.rig, journal, self.clock, self.say, retry_timeout=0))

    def swap(self, rig: Rig, scenario: Scenario, tolerance: Tolerance) -> SwapRecord:
        """Have the card changed. Every failure ends up in the record, a refusal too."""
        return self._start(rig, scenario, tolerance, ())

    def adopt(
        self,
        rig: Rig,
        scenario: Scenario,
        tolerance: Tolerance,
        macs: Sequence[Mac],
        shape: Shape | None = None,
    ) -> SwapRecord:
        """Like `swap`, for a card that is in already. `macs` are in the order of `rig.card`."""
        if not macs:
            raise InputError("give the MACs of the card that is in the server")
        return self._start(rig, scenario, tolerance, macs, shape)

    def resume(self, rig: Rig, directory: Path, accept: Sequence[Doubt] = ()) -> Journal:
        """Go on from what can be seen now, towards the card that the run wanted."""
        with self._reopened(directory, accept) as journal:
            going_on = journal.state.wanted_card is Card.NEW or technician.was_asked(directory)
            checks_passed = all(one.outcome is not Outcome.FAIL for one in journal.record.checks)
            if going_on or (journal.scenario.swap_back and checks_passed and journal.record.outage):
                _begin_anew(journal.record)
            self._conduct(rig, journal)
        return journal

    def recover(self, rig: Rig, directory: Path, accept: Sequence[Doubt] = ()) -> Journal:
        """Undo the swap as far as software can, and bring the node back into service."""
        with self._reopened(directory, accept) as journal:
            journal.record.interrupted |= journal.ending is None
            self._conduct(rig, journal, recover=True)
        return journal

    def give_up(self, directory: Path) -> Journal:
        """Close the run and free the node's lock. The server and its ports stay as they are."""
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
        self,
        rig: Rig,
        scenario: Scenario,
        tolerance: Tolerance,
        adopting: Sequence[Mac],
        shape: Shape | None = None,
    ) -> SwapRecord:
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
        survey = self.survey(rig, scenario, run_id, adopting, shape)
        record = _new_record(survey)
        try:
            rig.clock.sleep(0)
            guard.opted_in(rig.node)
            declared = Fidelity.PHYSICAL if adopting else rig.swapper.fidelity
            record.fidelity = record.declared_fidelity = declared
            with self.locks.hold(self._idle_node(rig, scenario), run_id):
                self._look(survey, record)
                record.cloud = {**rig.cloud.describe(), "release": tolerance.release, **self.cloud}
                journal = _new_journal(survey, record, self.origin, tolerance)
                with owning(journal.directory):
                    write_durably(journal.directory / NODE_FILE, survey.baseline.node_uuid.encode())
                    journal.save()
                    self._conduct(rig, journal)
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
        """Find the node's UUID, and give Ironic the time to finish a power change."""
        name = rig.node.ironic_node or rig.node.name
        return rig.clock.settle(
            lambda: rig.clock.abandonable(lambda: rig.cloud.node(name)),
            lambda node: not (node.busy_with or "").startswith("power"),
            scenario.timeouts.cloud,
            what="Ironic to finish switching it",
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
    def _reopened(self, directory: Path, accept: Sequence[Doubt]) -> Iterator[Journal]:
        with owning(directory):
            journal = Journal.load(directory)
            if journal.closed:
                raise Refused(f"run {journal.run_id} is over: {journal.record.node_state}")
            accepted = (*journal.scenario.accept, *accept)
            journal.origin |= {key: value for key, value in self.origin.items() if value}
            journal.scenario = dataclasses.replace(journal.scenario, accept=accepted)
            node, clock = (
                journal.baseline.node_uuid,
                StoppableClock(self.clock, self.stop, self.say),
            )
            with self.locks.hold(node, journal.run_id, resuming=True, clock=clock):
                yield journal

    def _conduct(self, rig: Rig, journal: Journal, recover: bool = False) -> None:
        clock = StoppableClock(self.clock, self.stop, self.say)
        journal.record.held = True
        run = Run(rig, journal, clock, self.say, journal.scenario.timeouts.outage, self.locks)
        try:
            # What the witnesses could not place may have been put right, so they are asked again.
            for change in run.changes if run.state.refuted and not recover else ():
                learning.take_statement(run, change, FittedNic(change.stated or change.old))
            engine.conduct(run, recover)
        finally:
            rig.clock = self.clock


def _begin_anew(record: SwapRecord) -> None:
    """A run that goes on is judged by how it ends, but says that it had failed."""
    if record.error:
        failed = [f"{c.name}: {c.message}" for c in record.checks if c.outcome is Outcome.FAIL]
        record.warnings.append("; ".join([f"an earlier attempt failed: {record.error}", *failed]))
        record.rerun = True
    record.error, record.interrupted = None, False


def _new_record(survey: guard.Survey) -> SwapRecord:
    node, adopting = survey.rig.node, bool(survey.adopting)
    return SwapRecord(
        survey.directory.name,
        node.name,
        survey.scenario.name,
        "none" if adopting else node.swapper.driver,
        Fidelity.VIRTUAL,
        survey.rig.nic.mac,
        changes=[ChangeRecord(nic.name, nic.mac, fitted_mac=nic.mac) for nic in survey.rig.card],
        procedure="adopt" if adopting else "replace",
    )


def _new_journal(
    survey: guard.Survey, record: SwapRecord, origin: dict[str, str | None], tolerance: Tolerance
) -> Journal:
    baseline, node, changes = survey.baseline, survey.node, survey.changes
    assert node
    record.old_mac, record.virtual_because = changes[0].old, survey.virtual
    record.ironic_node, record.instance = node.uuid, node.instance
    record.firmware, record.before = survey.firmware, survey.sightings
    # A server whose card has been changed was switched off for that, and is wanted back.
    on = baseline.was_on or node.power is Power.ON or (survey.adopting and node.deployed)
    state = RunState(Power.ON if on else Power.OFF, node.power)
    journal = Journal(
        survey.directory,
        dict(origin),
        survey.scenario,
        tolerance,
        baseline,
        record,
        changes,
        state,
        survey.others,
    )
    # An adopted MAC is not the cloud's until the run has written it.
    record.changes = [
        dataclasses.replace(one, new_mac=None, fitted_mac=one.old_mac, removed=False)
        for one in judging.changes_of(journal)
    ]
    journal.reshape(survey.shape)
    return journal
