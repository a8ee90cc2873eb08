"""Have the card changed or changed back, and learn which one is in."""

import contextlib

from hil.errors import BmcError, HilError, SwapperError, Unavailable
from hil.model import FittedNic, Power
from hil.swap import learning, technician
from hil.swap.journal import Card
from hil.swap.label import Shape
from hil.swap.probes import bmc, dhcp
from hil.swap.run import Run, Step
from hil.swap.steps import power
from hil.swap.stopping import NeedsPerson, TakenOver

_POWER_INTERVAL = 2
_CLAIMS_INTERVAL = 20


def _swap(run: Run) -> str:
    if not run.state.card_touched:
        dhcp.control(run)
    if run.typed:
        _send_technician(run)
        _await_technician(run)
        learning.take_answer(run)
    else:
        _apply(run)
    run.state.card_done = Card.NEW
    return _in_words(run)


def _apply(run: Run) -> None:
    for change in run.changes:
        power.switch_off(run)
        learning.take_statement(run, change, run.write.apply(run.swapper, run.job(change)))
        if not change.new:
            raise SwapperError(f"the server still has the old NIC, {change.old}")
    if len(set(run.fitted)) < len(run.fitted):
        raise SwapperError(f"the swapper gave two NICs one MAC: {', '.join(run.fitted)}")


def _send_technician(run: Run, put_back: bool = False) -> None:
    if not (request := technician.pending_request(run.journal.directory)):
        power.switch_off(run)
        request = technician.request_text(run.journal, run.rig.node, _light(run, True), put_back)
        run.write.send_technician(request)
    run.say(request)


def _await_technician(run: Run) -> None:
    """Wait for the answer, with an eye on the power and the claims."""
    watches_power = True
    for _ in run.clock.attempts(run.timeouts.swap):
        if not technician.pending_request(run.journal.directory):
            return
        if watches_power and run.is_due("power", _POWER_INTERVAL):
            watches_power = _watch_power(run)
        if run.is_due("claims", _CLAIMS_INTERVAL):
            _watch_claims(run)
    raise NeedsPerson(f"no technician confirmed within {run.timeouts.swap:g} s")


def _watch_power(run: Run) -> bool:
    """Raise the alarm if the server is on. False once the BMC has refused, and is left alone."""
    try:
        alarm = technician.ALARM if run.claims.power() is Power.ON else None
    except Unavailable:
        return True  # With the cords pulled, the BMC is silent.
    except HilError as error:
        run.warn(f"the power is no longer watched: {error}")
        return False
    if alarm != run.state.alarm:
        run.say(alarm or "the server is off again")
        run.state.alarm = alarm
        if alarm:
            run.warn("someone switched the server on while the technician's request was open")
        run.journal.save()
    return True


def _watch_claims(run: Run) -> None:
    try:
        run.claims.look()
    except TakenOver as change:
        run.warn(f"the run cannot go on once the technician has answered: {change}")
    except HilError:
        return  # No outage may end the wait.


def _light(run: Run, lit: bool) -> bool:
    try:
        return run.rig.ask_bmc(lambda bmc: bmc.set_locator(lit))
    except BmcError:
        return False  # The light is only an aid.


def _restore(run: Run) -> None:
    if run.adopting:
        # The mainboard stays, whatever the cloud is told.
        run.journal.reshape(Shape(serial=run.state.shape.serial))
        for change in run.changes:
            learning.take_statement(run, change, FittedNic(change.old))
    elif run.typed:
        _send_technician(run, put_back=True)
        raise NeedsPerson("a technician has been asked to put the old card back")
    else:
        _revert(run)
    run.state.card_done = Card.OLD


def _revert(run: Run) -> None:
    power.switch_off(run)
    try:
        for change in run.changes:
            job = run.job(change, run.timeouts.revert)
            if run.rig.swapper.reverts:
                run.write.revert(run.swapper, job)
            if (fitted := run.swapper.observe(job)) and fitted.mac != change.old:
                raise SwapperError(f"the server still has {fitted.mac} after it was swapped back")
            learning.take_statement(run, change, FittedNic(change.old))
    except SwapperError:
        with contextlib.suppress(HilError):
            observe(run)
        raise


def observe(run: Run) -> None:
    """Ask the swapper what is in. The run may have died before it could note that."""
    for change in run.changes:
        if (fitted := run.swapper.observe(run.job(change))) and fitted.mac != change.stated:
            learning.take_statement(run, change, fitted)


def _learn(run: Run) -> str:
    if run.typed:
        learning.take_answer(run)
    # With another BMC this may be another server, whose MACs must not reach the cloud.
    run.claims.require_bmc()
    if run.journal.card_is_out:
        return "the card is out"
    if run.typed:
        if technician.was_asked(run.journal.directory):
            run.state.alarm = None
            _light(run, False)
        bmc.list_macs(run)
        learning.take_witnesses(run)
    else:
        observe(run)
    if run.adopting and not run.state.disturbed and run.claims.power() is Power.OFF:
        dhcp.control(run)
    return _in_words(run)


def _has_to_learn(run: Run) -> bool:
    """A swapper that has just been at work has said what is in."""
    return (run.adopting or run.state.card_touched) and (run.typed or run.taken_up)


def _in_words(run: Run) -> str:
    return ", ".join(
        f"{one.old} is now {one.new}" if one.new else f"{one.old} is in" for one in run.changes
    )


def _describe(run: Run) -> list[str]:
    probe = ["send a DHCP probe from the old MAC, to see that it gets an offer"]
    return [*(probe if run.seen.forges else []), *run.baseline.swapper_plan]


SWAP_NIC = Step("swap-nic", _swap, _describe, lambda run: run.card_is_due(Card.NEW))
RESTORE_NIC = Step(
    "restore-nic",
    _restore,
    lambda run: ["shut the server down, and put the old NIC back"],
    lambda run: run.card_is_due(Card.OLD),
)
TAKE_CARD = Step("take-card", _learn, applies=_has_to_learn)
