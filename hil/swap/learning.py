"""Learn which card is fitted: from what a swapper or a person states, and from the witnesses."""

from collections.abc import Mapping

from hil.change import NicChange
from hil.model import FittedNic, Mac
from hil.swap import technician, witnesses
from hil.swap.guard import card
from hil.swap.journal import Card
from hil.swap.run import Run
from hil.swap.stopping import Corrected


def take_statement(run: Run, change: NicChange, fitted: FittedNic) -> None:
    """Take a swapper's or a person's word for one NIC, until a witness contradicts it."""
    change.stated, change.link = fitted.mac, dict(fitted.link)
    change.fit(fitted.mac)
    run.state.overruled_by = run.state.refuted = None
    run.journal.save()


def take_answer(run: Run) -> bool:
    """Take in the answer of `confirm`, if it is one that the run has not had."""
    answer = technician.answer(run.journal)
    if not answer or answer.id == run.state.answer_id:
        return False
    run.journal.reshape(answer.shape)
    run.rig.expect_board(answer.shape.serial)
    _widen_card(run, answer.macs)
    for change in run.changes:
        take_statement(run, change, FittedNic(answer.macs.get(change.name, change.old)))
    run.state.answer_id = answer.id
    run.state.wanted_card = run.state.card_done = Card.NEW
    run.journal.save()
    return True


def take_witnesses(run: Run) -> bool:
    """Let a witness that contradicts the run's picture put it right, and say so at once."""
    found = witnesses.contradiction(run.seen, run.state.overruled_by)
    if not found or run.state.refuted:
        return False
    _widen_card(run, found.macs)
    for change in (one for one in run.changes if one.name in found.macs):
        if mac := found.macs[change.name]:
            run.warn(f"{found.witness} shows {mac} as {change.name}, and not {change.fitted}")
        else:
            others = f"; it shows {', '.join(found.shows)}" if found.shows else ""
            run.state.refuted = f"{found.witness} does not show {change.fitted}{others}"
            run.warn(run.state.refuted)
        change.fit(mac or change.old)
    run.state.overruled_by = found.witness
    run.journal.save()
    return True


def keep_learning(run: Run) -> None:
    """End this pass through the loop if a person or a witness has corrected the run."""
    before = run.fitted
    if take_answer(run):
        if run.fitted != before:
            run.warn(f"the answer has been corrected to {', '.join(run.fitted)}")
        raise Corrected
    if take_witnesses(run):
        raise Corrected


def _widen_card(run: Run, macs: Mapping[str, Mac | None]) -> None:
    """Count those of the node's other NICs as the card's that have changed with it."""
    journal = run.journal
    joining = [one for one in journal.others if macs.get(one.name, one.old) != one.old]
    if joining:
        card.find_ports(run.cloud, journal.baseline.node_uuid, joining, run.changes)
        journal.others[:] = [one for one in journal.others if one not in joining]
        run.changes += joining
        run.warn(f"the card also has {', '.join(one.name for one in joining)}")
