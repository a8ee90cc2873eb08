"""The packets on the server's network. A capture that breaks is noted, and ends no run."""

from collections.abc import Callable
from typing import TypeVar

from hil.errors import ShellError, WireError
from hil.model import WireEvent
from hil.protocols import Observer
from hil.swap.run import Run

T = TypeVar("T")


def begin(run: Run) -> None:
    """Just before power-on, so that no packet is missed and no earlier one counts."""
    watch, seen = run.watch, run.seen
    watch.observer = seen.events = seen.wire_error = None
    if run.rig.node.wire:
        try:
            watch.observer = run.clock.abandonable(run.rig.observer)
        except (WireError, ShellError) as error:
            seen.wire_error = str(error)
    if (events := use(run, lambda observer: observer.events())) is not None:
        watch.earlier, seen.events = len(events), []


def use(run: Run, call: Callable[[Observer], T]) -> T | None:
    if not (observer := run.watch.observer):
        return None
    try:
        return run.clock.abandonable(lambda: call(observer))
    except WireError as error:
        run.watch.observer, run.seen.events, run.seen.wire_error = None, None, str(error)
        return None


def read(run: Run) -> None:
    if (events := use(run, lambda observer: observer.events())) is not None:
        since = run.watch.guest_announced_at
        run.seen.events = [
            event
            for event in events[run.watch.earlier :]
            if not (since and event.time >= since and _is_announcement(event))
        ]


def _is_announcement(event: WireEvent) -> bool:
    return event.kind == "nd-advert" or (
        event.kind in ("arp-request", "arp-reply") and event.address == event.target
    )
