"""Takes a procedure's steps, and sees that however they end the node is safe."""

import contextlib
from collections.abc import Callable, Iterable

from hil.errors import HilError, Refused, Unavailable
from hil.explain import explain
from hil.secret import redact
from hil.swap import _judging
from hil.swap._stopping import Interrupted, StartAgain, StoppableClock, TakenOver
from hil.swap.journal import Ending
from hil.swap.run import Run
from hil.swap.step import Procedure, Step

# Someone is waiting for a clean-up, and `recover` can take it up again.
CLEAN_UP_PATIENCE = 60

Direction = Callable[[Run, Procedure], None]


class NotWorking(HilError):
    """The swap is done, but the checks say that the server cannot go back into service."""


def conduct(run: Run, procedure: Procedure, direction: Direction) -> None:
    """Whatever happens ends up in the record, and the node is either handed back or held."""
    try:
        if run.locks:
            run.locks.claim(run.baseline.node_uuid, run.journal.run_id)
        if run.journal.ending is None:
            direction(run, procedure)
        _hand_back(run, procedure)
    except BaseException as trouble:
        _make_safe(run, procedure, trouble)
        # Even a bug, or a third party's driver, must not cost the other nodes their report.
        if not isinstance(trouble, Exception | Interrupted):
            raise
    finally:
        with contextlib.suppress(HilError):
            run.journal.save()


def go_forward(run: Run, procedure: Procedure) -> None:
    run.state.round_trip = False
    while not _pass_through(run, procedure):
        pass
    if not _judging.works(run):
        raise NotWorking("the server does not work with the new NIC")
    if procedure.round_trip(run):
        run.state.round_trip = True
        go_back(run, procedure)
    else:
        _decide(run, Ending.SWAPPED)


def go_back(run: Run, procedure: Procedure) -> None:
    """Undo what was begun, and see the server work. Raises where software cannot."""
    begun = [step for step in reversed(procedure.steps) if step.name in run.journal.begun]
    for step in begun:
        if obstacle := step.cannot_undo(run):
            raise Refused(obstacle)
    run.journal.rolling_back = True
    _take(run, (undoing for step in begun for undoing in step.undo))
    _decide(run, Ending.RESTORED)


def _pass_through(run: Run, procedure: Procedure) -> bool:
    """False if the steps must be taken again."""
    run.forget_observations()
    _judging.judge(run)
    try:
        _take(run, procedure.steps)
        run.heed_correction()
    except StartAgain as correction:
        run.warn(str(correction))
        return False
    finally:
        if run.watch.console:
            run.watch.console.close()
        _judging.judge(run)
    return True


def _take(run: Run, steps: Iterable[Step]) -> None:
    for step in steps:
        if step.applies(run):
            run.step(step.name, step.do)


def _decide(run: Run, ending: Ending) -> None:
    run.journal.ending = ending
    run.journal.save()


def _hand_back(run: Run, procedure: Procedure) -> None:
    journal, locks = run.journal, run.locks
    _take(run, procedure.closing)
    if locks:
        run.patiently(lambda: locks.release(journal.run_id))
    nic = "new" if journal.ending is Ending.SWAPPED else "old"
    macs = ", ".join(change.fitted for change in run.changes)
    where = "out of maintenance"
    if run.baseline.taken_maintenance:
        where = "still in the maintenance that it was found in"
    run.record.node_state = f"{where}, with the {nic} NIC {macs}"
    if not (run.state.in_maintenance or run.state.leaving):
        run.record.node_state = "untouched"
    run.record.held, journal.closed = False, True
    journal.save()


def _make_safe(run: Run, procedure: Procedure, trouble: BaseException) -> None:
    """Put the node back if that can work, and otherwise leave it in maintenance."""
    journal = run.journal
    if isinstance(trouble, Exception):
        cause = explain(trouble)
        run.record.error = run.record.error or cause
    else:
        cause, run.record.interrupted = "interrupted", True
    run.say(cause)
    if isinstance(run.clock, StoppableClock):
        run.clock = run.rig.clock = run.clock.unstoppable
    run.patience = min(run.patience, CLEAN_UP_PATIENCE)
    hold = isinstance(trouble, TakenOver | Unavailable) or (
        isinstance(trouble, HilError) and (run.scenario.hold_on_failure or journal.rolling_back)
    )
    if not (hold and run.state.disturbed):
        try:
            if journal.ending is None:
                go_back(run, procedure)
            _hand_back(run, procedure)
            return
        except Exception as error:
            if explain(error) != cause:
                cause = f"{cause}, and it could not be put back: {explain(error)}"
            trouble = error
    _hold(run, procedure, cause, isinstance(trouble, TakenOver))


def _hold(run: Run, procedure: Procedure, cause: str, taken_over: bool) -> None:
    """Leave the node to a person, with the cloud as true to the fitted NIC as it can be made."""
    journal = run.journal
    # With a new NIC that software did not take out, the way on is forward again.
    journal.rolling_back = journal.rolling_back and not any(one.new for one in run.changes)
    steps = [one for step in procedure.steps for one in (step, *step.undo)]
    begun = [step.make_safe for step in steps if step.make_safe and step.name in journal.begun]
    for make_safe in dict.fromkeys(() if taken_over else begun):
        try:
            make_safe(run)
        except Exception as error:
            run.say(f"Ironic and Neutron could not be brought up to date: {explain(error)}")
    advice = f"{cause}. {_way_out(run, taken_over)}"
    try:
        node = run.claims.explain_maintenance(advice)
        state = "in maintenance" if node.maintenance else "not in maintenance"
    except Exception:
        state = "in maintenance" if run.state.in_maintenance else "in an unknown state"
    if taken_over:
        state = "in someone else's hands"
    run.record.node_state = redact(f"{state}: {advice}")
    run.say(run.record.node_state)


def _way_out(run: Run, taken_over: bool) -> str:
    run_id = run.journal.run_id
    commands = f"'mac-update resume {run_id}' or 'mac-update recover {run_id}'"
    if not taken_over:
        return f"Put that right, then run {commands}"
    advice = (
        f"To go on, run {commands} once the node is this run's again. "
        f"To leave it to others, run 'mac-update recover {run_id} --give-up'"
    )
    if macs := " ".join(change.new for change in run.changes if change.new):
        advice += f"; 'mac-update adopt' with --mac {macs} then tells the cloud of the new card"
    return advice
