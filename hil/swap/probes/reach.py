"""Whether a peer reaches the server, at each of its addresses."""

from collections.abc import Callable, Iterator

from hil.checks import wire
from hil.swap.probes import capture, dhcp
from hil.swap.run import Run

# A server that got no lease has had its time, and gets only this much more to answer.
LAST_CHANCE = 3
_LAST_PING_TIMEOUT = 5


def note_last_ping(run: Run) -> None:
    """The outage begins here. The ping also fills the peer's ARP cache, as it is in service."""
    pings = (run.rig.ping(run.address) for _ in run.clock.attempts(_LAST_PING_TIMEOUT))
    if run.baseline.answered and not run.journal.last_ping and any(pings):
        run.journal.last_ping = run.clock.wall()
        run.journal.save()


def while_booting(run: Run, at_least: float = 0) -> Iterator[None]:
    """Attempts, each with the capture read anew, for as long as the server may still come."""
    left = max(run.watch.deadline - run.clock.monotonic(), at_least)
    grace_ends = run.clock.monotonic() + at_least
    for _ in run.clock.attempts(left, interval=0.1):
        run.heed_correction()
        capture.read(run)
        dhcp.point_out_strangers(run)
        yield
        if dhcp.asked_in_vain(run) and run.clock.monotonic() >= grace_ends:
            return


def await_answer(run: Run, before_each: Callable[[], None] = lambda: None) -> bool:
    """Ping the server's first address until it answers. A second call gives the same result."""
    seen, address = run.seen, run.address
    if not address or seen.answered_at or address in seen.silent:
        return bool(seen.answered_at)
    if run.scenario.flush_peer_arp:
        seen.flushed = run.rig.flush_peer_arp(address)
    for _ in while_booting(run, LAST_CHANCE):
        before_each()
        if run.rig.ping(address):
            seen.answered_at = run.clock.wall()
            return True
        next(run.watch.old_mac_probes, None)
    waited = run.clock.monotonic() - run.watch.began
    seen.silent[address] = f"waited {waited:.0f} s for {address} to answer ping"
    return False


def await_any_packet(run: Run) -> None:
    """For a server with no known address, only its firmware or its system can show the card."""
    if run.watch.observer and run.seen.restarted:
        for _ in while_booting(run):
            if any(wire.sent_by(run.seen.events or (), change.fitted) for change in run.changes):
                return


def ping_the_rest(run: Run) -> None:
    """Without an announcement, a peer may keep a stale entry for most of a minute."""
    waiting, timeout = run.seen.pinged_addresses()[1:], run.timeouts.baseline
    for address in waiting if run.scenario.flush_peer_arp else ():
        run.rig.flush_peer_arp(address)
    for _ in run.clock.attempts(timeout):
        if not (waiting := [address for address in waiting if not run.rig.ping(address)]):
            return
    run.seen.silent |= {ip: f"waited {timeout:g} s for {ip} to answer ping" for ip in waiting}
