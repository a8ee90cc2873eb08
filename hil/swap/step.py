"""What a step is, and what a procedure is. The engine knows no more of either."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hil.swap.run import Run


@dataclass(frozen=True)
class Step:
    name: str  # for the journal and the record
    # Safe to repeat from its start, for a run that is taken up replays it. Returns a note.
    do: Callable[[Run], str | None]
    # What `plan` prints. It is called before anything has been done.
    describe: Callable[[Run], Iterable[str]] = lambda run: ()
    applies: Callable[[Run], object] = lambda run: True
    # Once it has begun, a roll-back takes these, after those of all later steps.
    undo: tuple["Step", ...] = ()
    # Why `undo` cannot work. Then no roll-back is begun, and the server stays as it is.
    cannot_undo: Callable[[Run], str | None] = lambda run: None
    # Once it has begun, this is done before the node is left to a person.
    make_safe: Callable[[Run], None] | None = None


@dataclass(frozen=True)
class Procedure:
    name: str
    steps: tuple[Step, ...]
    closing: tuple[Step, ...]  # they hand the node back, whichever card it ends with
    round_trip: Callable[[Run], object] = lambda run: False  # whether a success is undone too
