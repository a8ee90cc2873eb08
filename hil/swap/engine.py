"""The swap's one loop, and what is done when it does not end well.

Learn what is fitted, make the cloud agree, switch on, and see whether it works. A correction, a
witness, a roll-back and a run that is taken up all take the same loop again. The order keeps a
machine safe, so no scenario can change it.
"""

import contextlib
from collections.abc import Iterable

from hil.errors import HilError, Unavailable
from hil.explain import explain
from hil.model import Power
from hil.secret import redact
from hil.swap import judging, learning, technician
from hil.swap.journal import Card, Ending
from hil.swap.probes import reach
from hil.swap.run import Run, Step
from hil.swap.steps import card, cloud, hook, inventory, maintenance, ports, power, unpin, verify
from hil.swap.stopping import (
    Corrected,
    HookFailed,
    Interrupted,
    NeedsPerson,
    NotWorking,
    StoppableClock,
    TakenOver,
    WrongBoard,
)

TAKE_NODE = (maintenance.MAINTENANCE_ON, maintenance.LOCK_INSTANCE)
CHANGE_CARD = (unpin.UNPIN, power.POWER_OFF, card.SWAP_NIC, card.RESTORE_NIC)
MAKE_AGREE = (card.TAKE_CARD, cloud.UPDATE_CLOUD, cloud.RESTORE_CLOUD, hook.HOOK)
SEE_IT_WORK = (
    power.SETTLE_POWER,
    power.POWER_ON,
    verify.AWAIT_ADDRESS,
    verify.ANNOUNCE,
    verify.CHECK_SERVER,
    verify.REBOOT,
    verify.CHECK_CLOUD,
)
HAND_BACK = (
    unpin.RESTORE_PINS,
    unpin.FORGET_BACKUP,
    ports.UPDATE_PORTS,
    power.MATCH_POWER,
    maintenance.UNLOCK_INSTANCE,
    inventory.UPDATE_INVENTORY,
    maintenance.MAINTENANCE_OFF,
)

# They take a moment, or say for themselves what matters. The terminal leaves their names out.
MINOR_STEPS = {
    step.name
    for step in (
        *HAND_BACK,
        *TAKE_NODE,
        card.TAKE_CARD,
        verify.ANNOUNCE,
        verify.CHECK_SERVER,
        verify.CHECK_CLOUD,
    )
    if step is not unpin.RESTORE_PINS
}

# Someone is waiting for a clean-up, and `recover` can take it up again.
CLEAN_UP_TIMEOUT = 60
# In one command. Witnesses that go on contradicting each other need a person.
_MOST_PASSES = 12


def conduct(run: Run, recover: bool = False) -> None:
    """Take the run to its end. The node is then handed back or held, and the record says how."""
    run.record.next_step = None
    try:
        if run.locks:
            run.locks.reserve(run.baseline.node_uuid, run.journal.run_id)
        if recover and run.journal.ending is None:
            run.retrying(lambda: _aim_at_recovery(run))
        _finish(run)
    except BaseException as trouble:
        _make_safe(run, trouble)
        # Even a bug, or a third party's driver, must not cost the other nodes their report.
        if not isinstance(trouble, Exception | Interrupted):
            raise
    finally:
        with contextlib.suppress(HilError):
            run.journal.save()


def _finish(run: Run) -> None:
    if run.journal.ending is None:
        _take(run, TAKE_NODE)
        _loop(run)
        if run.has_new_card and run.scenario.swap_back and _can_go_back(run):
            run.state.wanted_card = Card.OLD
            _loop(run)
        if (fitted := Card.NEW if run.has_new_card else Card.OLD) is not run.state.wanted_card:
            still = f"the server still has the {fitted.value} NIC, {', '.join(run.fitted)}"
            run.record.error = run.record.error or still
        run.journal.ending = Ending.SWAPPED if run.has_new_card else Ending.RESTORED
        run.journal.save()
    _hand_back(run)


def _loop(run: Run) -> None:
    """Return once the server may go back into service, with the cloud true to its card."""
    for _ in range(_MOST_PASSES):
        learning.take_answer(run)
        run.forget_observations()
        try:
            _take(run, (*CHANGE_CARD, *MAKE_AGREE))
            if run.state.refuted:
                raise NeedsPerson(run.state.refuted)
            run.forget_observations()
            _take(run, SEE_IT_WORK)
            learning.keep_learning(run)
        except Corrected:
            continue
        finally:
            run.close_console()
            judging.judge(run)
        judging.require_working(run)
        return
    raise NeedsPerson("the witnesses do not agree on which card is in")


def _take(run: Run, steps: Iterable[Step]) -> None:
    for step in steps:
        if step.applies(run):
            run.step(step.name, step.do)


def _can_go_back(run: Run) -> bool:
    """Whether the old card is in, or software can put it back."""
    if run.adopting:
        return not run.state.disturbed
    if run.typed:
        return not technician.was_asked(run.journal.directory)
    if not run.state.card_touched or run.rig.swapper.reverts:
        return True
    seen = ((run.swapper.observe(run.job(change)), change) for change in run.changes)
    return all(fitted and fitted.mac == change.old for fitted, change in seen)


def _want_old_card(run: Run) -> None:
    run.state.wanted_card = Card.OLD
    if run.typed and not technician.was_asked(run.journal.directory):
        run.state.card_touched = False


def _aim_at_recovery(run: Run) -> None:
    """Undo what software can. A card that only a person could take out stays if it works."""
    if _can_go_back(run):
        _want_old_card(run)
    elif not run.typed:
        card.observe(run)
        run.state.card_done = Card.NEW
    elif technician.pending_request(run.journal.directory):
        raise NeedsPerson("only the technician can say which card is in")
    elif not learning.take_answer(run) and _has_failed(run):
        run.state.wanted_card = Card.OLD
        # With the old card said to be in, there is nothing for a technician to put back.
        run.state.card_done = Card.NEW if run.has_new_card or run.adopting else Card.OLD


def _has_failed(run: Run) -> bool:
    if run.adopting and any(change.witnesses for change in run.record.changes):
        return False  # The old MAC would cut the server off.
    failed = run.state.silent_with == run.fitted or (run.adopting and run.state.refuted)
    return bool(failed) and not reach.answers_now(run)


def _hand_back(run: Run) -> None:
    journal, locks = run.journal, run.locks
    _take(run, HAND_BACK)
    if locks:
        run.retrying(lambda: locks.release(journal.run_id))
    if run.state.in_maintenance or run.state.disturbed:
        run.record.node_state = _state_in_words(run)
    else:
        run.record.node_state = "untouched"
    if journal.card_is_out:
        run.record.next_step = (
            "Once it has a card again, run 'mac-update adopt' with --take-maintenance"
        )
    elif run.baseline.taken_maintenance and not run.record.next_step:
        run.record.next_step = (
            "Whoever began its maintenance ends it, with "
            f"'openstack baremetal node maintenance unset {run.baseline.node_uuid}'"
        )
    run.record.held, journal.closed = False, True
    journal.save()


def _state_in_words(run: Run) -> str:
    if run.journal.card_is_out:
        return f"in maintenance, without its card. The cloud has {', '.join(run.fitted)} instead"
    where = "out of maintenance"
    if run.baseline.taken_maintenance:
        where = "still in the maintenance that it was found in"
    changed = [one for one in run.record.changes if one.new_mac and not one.added]
    card = f"the {'new' if run.has_new_card else 'old'} NIC {', '.join(run.fitted)}"
    if run.has_new_card and not all(one.witnesses for one in changed):
        return f"{where}. The cloud has {card}, which nothing has shown to be in the server"
    if not run.has_new_card and run.adopting and not run.seen.answered_at:
        return f"{where}. The cloud has {card} again"
    return f"{where}, with {card}"


def _make_safe(run: Run, trouble: BaseException) -> None:
    """Bring the node back into service if that can work, and otherwise hold it."""
    if isinstance(trouble, Exception):
        cause = explain(trouble)
        run.record.error = run.record.error or cause
    else:
        cause, run.record.interrupted = "interrupted", True
    run.say(cause)
    if isinstance(run.clock, StoppableClock):
        run.clock = run.rig.clock = run.clock.unstoppable()
    run.retry_timeout = min(run.retry_timeout, CLEAN_UP_TIMEOUT)
    try:
        if _has_way_on(run, trouble):
            _finish(run)
            return
    except Exception as error:
        if explain(error) != cause:
            cause = f"{cause}, and it could not be put back: {explain(error)}"
            run.say(f"it could not be put back: {explain(error)}")
        trouble = error
    _hold(run, cause, trouble)


def _has_way_on(run: Run, trouble: BaseException) -> bool:
    """Choose the card with which to go on. False if it takes a person."""
    state, expected = run.state, isinstance(trouble, HilError)
    if not state.disturbed:
        _want_old_card(run)
        return True
    if isinstance(trouble, TakenOver | Unavailable | HookFailed):
        return False
    if run.journal.ending or state.wanted_card is Card.OLD:
        return not expected
    if expected and run.scenario.hold_on_failure:
        return False
    # A server that works stays on, unless the scenario would have swapped it back anyway.
    if not run.scenario.swap_back:
        if isinstance(trouble, NeedsPerson):
            return False
        if _may_be_working(run, trouble):
            return isinstance(trouble, Interrupted)  # An abort lets the checks come to their end.
    if not _can_go_back(run):
        return False
    _want_old_card(run)
    return True


def _may_be_working(run: Run, trouble: BaseException) -> bool:
    if isinstance(trouble, NotWorking) or not run.state.card_touched:
        return False
    if run.retrying(run.claims.power) is Power.OFF:
        return False
    return not isinstance(trouble, Interrupted) or reach.answers_now(run)


def _hold(run: Run, cause: str, trouble: BaseException) -> None:
    """Leave the node to a person, with the cloud as true to the fitted card as it can be made."""
    state, taken_over = run.state, isinstance(trouble, TakenOver)
    # With a new card that software did not take out, the way on is forward again.
    if run.has_new_card and not run.typed:
        state.wanted_card = Card.NEW
    behind = any(one.written or one.link_moved or one.new for one in run.changes)
    may_write = run.scenario.update_cloud and not isinstance(trouble, TakenOver | WrongBoard)
    if behind and state.disturbed and may_write:
        try:
            cloud.leave_true(run)
        except Exception as error:
            if explain(error) not in cause:
                run.say(f"Ironic and Neutron could not be brought up to date: {explain(error)}")
    run.record.next_step = _way_out(run, taken_over)
    advice = f"{cause.rstrip('.')}. {run.record.next_step}"
    try:
        node = run.write.explain_maintenance(advice, claims_hold=not taken_over)
        where = "in maintenance" if node.maintenance else "not in maintenance"
    except Exception:
        where = "in a state that could not be read"
    where = "in other hands" if taken_over else where
    run.record.node_state = redact(f"{where}: {advice}")
    run.say(f"{where}. {run.record.next_step}")


def _way_out(run: Run, taken_over: bool) -> str:
    run_id, confirm = run.journal.run_id, technician.confirm_command(run.journal)
    resume, recover = (f"'mac-update {command} {run_id}'" for command in ("resume", "recover"))
    give_up = f"To leave it to others, run 'mac-update recover {run_id} --give-up'"
    if taken_over:
        macs = " ".join(run.fitted)
        adopt = f"; 'mac-update adopt' with --mac {macs} then tells the cloud of the new card"
        return (
            f"To go on, run {resume} or {recover} once the node is this run's again. "
            f"{give_up}{adopt if run.has_new_card else ''}"
        )
    if technician.pending_request(run.journal.directory):
        return f"Keep it off. Once it is closed, run '{confirm}' and then {resume}. {give_up}"
    correct = f" If a MAC is wrong, first run '{confirm}'." if run.typed else ""
    return f"Put that right, then run {resume}, or {recover} to undo the swap.{correct} {give_up}"
