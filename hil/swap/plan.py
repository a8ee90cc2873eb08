"""Say what a run would do to a server that has been surveyed, in the steps' own words."""

from hil.model import Mac
from hil.swap import engine
from hil.swap.journal import Card, Ending
from hil.swap.run import Run, Step


def actions(run: Run) -> list[str]:
    """Walk through a swap that goes well, in the journal alone. That is never saved."""
    state = run.state

    def describe(*steps: Step) -> list[str]:
        return [action for step in steps if step.applies(run) for action in step.describe(run)]

    def describe_loop() -> list[str]:
        run.forget_observations()
        run.seen.answered_at = run.clock.wall() if run.address else None
        return describe(*engine.MAKE_AGREE, *engine.SEE_IT_WORK)

    found = describe(*engine.TAKE_NODE, *engine.CHANGE_CARD)
    state.disturbed = state.card_touched = True
    state.unpinned = bool(run.baseline.edits)
    for change in run.changes:
        change.fit(change.spare or Mac.random())
    found += describe_loop()
    run.journal.ending = Ending.SWAPPED
    if run.scenario.swap_back:
        state.wanted_card, run.journal.ending = Card.OLD, Ending.RESTORED
        found += describe(*engine.CHANGE_CARD)
        for change in run.changes:
            change.written.append(change.fitted)
            change.fit(change.old)
        found += describe_loop()
    return found + describe(*engine.HAND_BACK)
