"""DHCPv4: what the old and the new MAC are offered, and who else asks for a lease.

A forged probe moves its MAC to the capture host's switch port. So one is sent only where the
inventory allows it, and never from a MAC that a running server has.
"""

import contextlib
import functools
from collections.abc import Callable

from hil.change import NicChange
from hil.checks import new_mac, wire
from hil.errors import ShellError, WireError
from hil.model import Mac, Power, WireEvent
from hil.protocols import Observer
from hil.record import Sighting
from hil.swap import learning, technician
from hil.swap.guard.wire import PROBE_TIMEOUT, SILENT_PROBES, is_probed, try_control
from hil.swap.probes import capture
from hil.swap.run import Run

# Sends one probe from a MAC, and returns the address that it was offered.
Probe = Callable[[Mac], str | None]


class _ServerIsOn(Exception):
    """Someone has switched the server on, so none of its MACs may be forged."""


def _stop_if_switched_on(run: Run) -> None:
    if run.claims.power() is not Power.OFF:
        raise _ServerIsOn


def control(run: Run) -> None:
    """See that a forged probe gets an offer while the cloud has the old MAC. The server is off."""
    for change, vif in run.seen.vifs if run.seen.forges else ():
        if is_probed(run.scenario, change) and not vif.dhcp_server:
            with contextlib.suppress(WireError, ShellError, _ServerIsOn):
                if offer := _control(run, change, run.clock.abandonable(run.rig.observer)):
                    run.record.before.setdefault("wire", Sighting(change.old, [offer]))


def _control(run: Run, change: NicChange, observer: Observer) -> str | None:
    for _ in range(SILENT_PROBES):
        _stop_if_switched_on(run)
        if offer := run.clock.abandonable(lambda: try_control(observer, change, forge=True)):
            return offer
    return None


def probe(run: Run, server_off: bool) -> None:
    """Send the probes that are safe now, and that an earlier call has not sent."""
    with contextlib.suppress(_ServerIsOn):
        _probe(run, server_off)


def _probe(run: Run, server_off: bool) -> None:
    seen = run.seen
    for change in wire.to_probe(seen):
        if not (change.vif and change.vif.dhcp_server and is_probed(run.scenario, change)):
            continue
        send = functools.partial(_offer, run, change, server_off)
        # A server that takes a lease shows by itself that DHCP still answers.
        # A MAC that was only typed may be another server's.
        may_probe_new = server_off and not run.typed if seen.forges else not server_off
        if may_probe_new and change not in wire.leasing(seen):
            seen.new_offers[change.old] = _await_offer(run, change, send)
        if change.old not in seen.old_offers and _may_probe_old(run, change, server_off):
            offer = _await_silence(run, change, send)
            if run.watch.observer:
                seen.old_offers[change.old] = offer


def _may_probe_old(run: Run, change: NicChange, server_off: bool) -> bool:
    seen = run.seen
    if server_off:
        # A standby NIC leaves the old one in the server. For any other, the outage need not wait.
        return seen.forges and bool(change.link)
    still_there = seen.card_port(change.old) or wire.sent_by(seen.events or (), change.old)
    return not seen.forges or (bool(new_mac.witnesses(seen, change)) and not still_there)


def _await_offer(run: Run, change: NicChange, send: Probe) -> str | None:
    for _ in run.clock.attempts(run.timeouts.lease, what=f"DHCP to answer {change.port_mac}"):
        if (offer := send(change.port_mac)) or not run.watch.observer:
            return offer
    return None


def _await_silence(run: Run, change: NicChange, send: Probe) -> str | None:
    """DHCP servers learn of an update one by one, so an early offer is no failure yet."""
    for _ in run.clock.attempts(run.timeouts.lease, what=f"DHCP to forget {change.old}"):
        offers = (send(change.old) for _ in range(SILENT_PROBES))
        if not (offer := next(filter(None, offers), None)):
            break
        learning.keep_learning(run)
    return offer


def _offer(run: Run, change: NicChange, server_off: bool, mac: Mac) -> str | None:
    vif = change.vif
    assert vif
    if server_off and run.seen.forges:
        _stop_if_switched_on(run)

    def counts(offer: WireEvent) -> bool:
        # Ironic's inspection offers an address of its own pool to any MAC that it does not know.
        return offer.address in change.addresses or offer.server == vif.dhcp_server

    timeout = max(PROBE_TIMEOUT, 3 * vif.dhcp_delay)
    found = capture.use(run, lambda one: one.probe_dhcp(mac, timeout, run.seen.forges, counts))
    return found.address if found else None


def point_out_strangers(run: Run) -> None:
    """Name each unknown MAC that asks for a lease: it may be the one that was mistyped."""
    events = run.seen.events or ()
    if not run.typed or all(wire.sent_by(events, change.port_mac) for change in run.changes):
        return
    nics = (*run.changes, *run.journal.others)
    own = {mac for nic in nics for mac in (nic.fitted, nic.port_mac)}
    asking = {e.mac for e in events if e.kind in wire.DHCP_ASKING and not e.probe}
    for mac in sorted(asking - own - run.watch.strangers):
        run.watch.strangers.add(mac)
        run.say(
            f"{mac} is asking for a lease. If that is on the card's label, correct the answer "
            f"with '{technician.confirm_command(run.journal)}'"
        )
