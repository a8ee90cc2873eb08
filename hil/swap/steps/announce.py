"""Tell the server's peers its new MAC. Until then they go on sending to the old one."""

from collections.abc import Callable

from hil.checks import wire
from hil.errors import ShellError
from hil.protocols import Shell
from hil.swap.probes import capture, guest, reach
from hil.swap.run import Run
from hil.swap.step import Step

_REPEAT_AFTER = 3


def repeatedly(run: Run) -> Callable[[], None]:
    """For a wait on the first address: with a static one, nothing shows when the server has it."""
    due = 0.0

    def when_due() -> None:
        nonlocal due
        if run.scenario.announce and run.clock.monotonic() >= due:
            _from_capture_host(run, run.address)
            due = run.clock.monotonic() + _REPEAT_AFTER

    return when_due


def _announce(run: Run) -> str:
    if not reach.await_answer(run, repeatedly(run)):
        return "the server does not answer"
    shell = guest.log_in(run)
    announced = _through_guest(run, shell) if shell else []
    for address in run.seen.pinged_addresses()[1:]:
        if address not in announced:
            _from_capture_host(run, address)
    # A bond that keeps its MAC has nothing to tell its peers.
    if not run.seen.announced_by and any(change.leads for change in run.changes):
        run.warn("the new MAC could not be announced, so peers keep the old one for a while")
    return run.seen.announced_by or ""


def _from_capture_host(run: Run, address: str) -> None:
    for change in run.changes:
        # An address that follows the MAC is new, so no peer has an entry for it.
        if not (change.leads and change.addresses.get(address) and wire.captured(run.seen, change)):
            continue
        # If the old card is still in, announcing the new MAC would cut a working server off.
        events = run.seen.events or ()
        if wire.sent_by(events, change.port_mac) or not wire.sent_by(events, change.old):
            _send(run, change.port_mac, address)


def _send(run: Run, mac: str, address: str) -> None:
    if send := getattr(run.watch.observer, "announce", None):
        capture.use(run, lambda _: send(mac, [address]))
        run.seen.announced_by = run.seen.announced_by or "from the capture host"


def _through_guest(run: Run, shell: Shell) -> list[str]:
    """It reaches every network of the card, and the capture host only one."""
    announced: list[str] = []
    run.watch.guest_announced_at = run.clock.wall()
    for interface in run.seen.interfaces or ():
        if set(interface.addresses) & set(run.addresses):
            try:
                announced += run.rig.drivers.tools.announce(shell, interface)
            except ShellError:
                continue
            run.seen.announced_by = run.seen.announced_by or "through the guest"
    return announced


def _describe(run: Run) -> list[str]:
    return ["announce the new MAC to its peers, by gratuitous ARP and neighbour advertisement"]


ANNOUNCE = Step(
    "announce",
    _announce,
    _describe,
    applies=lambda run: run.scenario.announce and run.addresses and run.address,
)
