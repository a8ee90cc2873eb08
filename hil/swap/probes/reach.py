"""Whether the server answers, by ping or by SSH, and at each of its addresses."""

from collections.abc import Iterator

from hil.checks import wire
from hil.errors import DeadlineExceeded, Refused
from hil.swap import learning
from hil.swap.probes import bmc, capture, dhcp, guest
from hil.swap.run import Run

_LAST_PING_TIMEOUT = 5
_BMC_INTERVAL = 20
# A try at a silent host takes seconds, in which ping would miss the server's first answer.
_LOGIN_INTERVAL = 15


def note_last_ping(run: Run) -> None:
    """Note where the outage begins. The ping also fills the peer's ARP cache, as in service."""
    if run.baseline.answered and not run.journal.last_ping:
        tries = (answers_now(run) for _ in run.clock.attempts(_LAST_PING_TIMEOUT))
        if any(tries):
            run.journal.last_ping = run.clock.wall()
            run.journal.save()


def require_silence(run: Run) -> None:
    """Stop believing an address that answers while the server is off: another machine has it."""
    baseline, address = run.baseline, run.address
    unproven = baseline.answered and not (run.seen.has_login or baseline.neighbour)
    if unproven and address and run.rig.ping(address):
        run.warn(f"{address} answers although the server is off, so it is another machine's")
        baseline.address, baseline.answered = None, False
        for _, vif in run.seen.vifs:
            vif.answering = []
    elif run.rig.through_ironic and baseline.answered and address and run.rig.ping(address):
        # No BMC's identity was compared, so only this keeps a technician out of a live server.
        raise Refused(
            f"Ironic says that it is off, but {address} still answers: its driver_info may name "
            "another server's BMC"
        )


def answers_now(run: Run) -> bool:
    """Try once whether the server answers, and note nothing."""
    for address in run.candidates if run.state.card_touched else ():
        run.rig.flush_peer_arp(address)
    if not run.baseline.drops_ping and any(map(run.rig.ping, run.candidates)):
        return True
    return guest.lets_in(run)


def await_return(run: Run) -> None:
    """Wait for a server that was seen working to answer again."""
    if run.baseline.answered or run.seen.answered_at:
        try:
            run.clock.wait_for("the server to answer", lambda: answers_now(run), run.timeouts.boot)
        except DeadlineExceeded as error:
            raise DeadlineExceeded(f"the server was switched on again, but {error}") from None


def flushes_first(run: Run) -> bool:
    """Whether the peer's entry is dropped before the wait for the server.

    Where only the guest can announce its MAC, a stale entry here would delay that for every peer.
    """
    node, scenario = run.rig.node, run.scenario
    return scenario.flush_peer_arp or bool(scenario.announce and node.ssh and not node.wire)


def await_answer(run: Run) -> bool:
    """Wait until the deadline for the server's first answer. A second call gives the same."""
    seen = run.seen
    if seen.answered_at or seen.silent or not seen.address:
        return bool(seen.answered_at)
    # After a roll-back, how long an entry stays stale is not what is measured.
    if flushes_first(run) or not run.has_new_card:
        seen.flushed = run.rig.flush_peer_arp(seen.address)
    for _ in _while_booting(run):
        if run.scenario.announce:
            capture.announce(run, seen.address)
        if _pings(run) or (_login_is_due(run) and guest.try_login(run)):
            break
    else:
        if not (guest.try_login(run) or run.watch.refused_logins):
            waited = run.clock.monotonic() - run.watch.began
            seen.silent[seen.address] = f"waited {waited:.0f} s for {seen.address} to answer"
            return False
    seen.answered_at, run.state.boot_ends = run.clock.wall(), None
    return True


def await_any_packet(run: Run) -> None:
    """Wait for the card to be heard. With no address, only its firmware or system can show it."""
    if run.watch.observer and run.seen.restarted:
        for _ in _while_booting(run):
            if any(wire.sent_by(run.seen.events or (), mac) for mac in run.fitted):
                return


def ping_the_rest(run: Run) -> None:
    """Ping every address that answered before. A peer may keep a stale entry for a minute."""
    seen, timeout = run.seen, run.timeouts.baseline
    waiting = [address for address in seen.expected_pings() if address not in seen.pinged]
    for address in waiting if run.scenario.flush_peer_arp or not run.has_new_card else ():
        run.rig.flush_peer_arp(address)
    # With no login and no look beforehand, only a ping can show the card's other ports.
    for address in () if seen.has_login or run.baseline.answered else run.addresses:
        if address not in seen.pinged:
            _ping(run, address)
    for _ in run.clock.attempts(timeout, what="its other addresses to answer"):
        if not (waiting := [address for address in waiting if not _ping(run, address)]):
            return
        capture.read(run)
        for address in waiting if run.scenario.announce else ():
            capture.announce(run, address)
        learning.keep_learning(run)
    seen.silent |= {ip: f"waited {timeout:g} s for {ip} to answer ping" for ip in waiting}


def _while_booting(run: Run) -> Iterator[None]:
    """Yield until the deadline, each time with all that there is to learn taken in."""
    what = f"{run.address} to answer" if run.address else "the card to be heard"
    for _ in run.clock.attempts(run.watch.deadline - run.clock.monotonic(), 0.1, what):
        capture.read(run)
        if run.typed and run.is_due("bmc", _BMC_INTERVAL):
            bmc.list_macs(run)
        if any(wire.requests_from(run.seen.events or (), mac) for mac in run.fitted):
            run.state.boot_ends = None
        learning.keep_learning(run)
        dhcp.point_out_strangers(run)
        guest.offer_console_lines(run)
        yield


def _pings(run: Run) -> bool:
    for address in () if run.baseline.drops_ping else run.candidates:
        if _ping(run, address):
            run.seen.address = address
            return True
    return False


def _ping(run: Run, address: str) -> bool:
    if answered := run.rig.ping(address):
        run.seen.pinged.append(address)
        # With a login the guest is the better witness, and is asked next.
        if not run.seen.has_login and (mac := run.rig.neighbour(address)):
            run.seen.neighbours[address] = mac
    return answered


def _login_is_due(run: Run) -> bool:
    """Where ping is known to reach the server, SSH at the same address would show no more."""
    baseline, login = run.baseline, run.rig.node.ssh
    if not login or baseline.drops_ping:
        return bool(login)
    elsewhere = login.address not in (None, *baseline.addresses, baseline.address)
    waited = run.clock.monotonic() - run.watch.began >= _LOGIN_INTERVAL
    return (elsewhere or not baseline.answered) and waited and run.is_due("ssh", _LOGIN_INTERVAL)
