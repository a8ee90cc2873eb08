"""Take the operator's word for a card that is in already."""

from hil.swap.run import Run
from hil.swap.step import Step
from hil.swap.steps.update_cloud import RESTORE_CLOUD


def _take(run: Run) -> str:
    for change in run.changes:
        change.new = change.spare
    run.record.new_mac = run.changes[0].new
    return ", ".join(f"{change.old} is now {change.new}" for change in run.changes)


def _disown(run: Run) -> None:
    for change in run.changes:
        change.new = None


def _cannot_undo(run: Run) -> str | None:
    if any(change.witnesses for change in run.record.changes):
        return "the new card has been seen in the server, so the old MAC would cut it off"
    return None


TAKE_CARD = Step(
    "take-card",
    _take,
    undo=(Step("disown-card", _disown), RESTORE_CLOUD),
    cannot_undo=_cannot_undo,
)
