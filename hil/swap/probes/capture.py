"""The packets on the server's network. A capture that breaks is noted, and ends no run."""

import functools
from collections.abc import Callable
from typing import TypeVar

from hil.checks import wire
from hil.errors import ShellError, WireError
from hil.model import Mac, WireEvent
from hil.protocols import Observer
from hil.swap.run import Run

T = TypeVar("T")

_REPEAT_AFTER = 3
_ASK_AFTER = 1


def begin(run: Run) -> None:
    """Listen from now on. Call it before the power-on, so that no packet is missed."""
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


def hear_the_rest(run: Run) -> None:
    """Ask for the addresses of each port that has had no reason to speak to the capture."""
    for _ in run.clock.attempts(_ASK_AFTER * 2, interval=0.05):
        read(run)
        heard = [one for one in run.changes if wire.sent_by(run.seen.events or (), one.port_mac)]
        quiet = [one for one in run.changes if wire.captured(run.seen, one) and one not in heard]
        if not quiet:
            return
        for address in (address for change in quiet for address in change.addresses.values()):
            _ask_for(run, address)


def _ask_for(run: Run, address: str) -> None:
    if run.is_due(f"ask {address}", _ASK_AFTER):
        use(run, lambda observer: observer.ask_for(address))


def announce(run: Run, address: str) -> None:
    """Tell the network where the address is now, once the card has been heard there.

    Before that its MAC is only a statement, and a wrong one would cut a working server off.
    """
    for change in run.changes:
        # An address that follows the MAC is new, so no peer has an entry for it.
        if not (change.leads and change.addresses.get(address) and run.watch.observer):
            continue
        if wire.sent_by(run.seen.events or (), change.port_mac):
            if run.is_due(f"announce {address}", _REPEAT_AFTER):
                use(run, functools.partial(_announce, change.port_mac, address))
                run.seen.announced_by = run.seen.announced_by or "from the capture host"
        else:
            # With a static address, the server may have no reason to speak first.
            _ask_for(run, address)


def _announce(mac: Mac, address: str, observer: Observer) -> None:
    observer.announce(mac, [address])


def _is_announcement(event: WireEvent) -> bool:
    return event.kind == "nd-advert" or (
        event.kind in ("arp-request", "arp-reply") and event.address == event.target
    )
