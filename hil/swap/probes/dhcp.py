"""DHCPv4: what the old and the new MAC are offered, and the server's own lease."""

import contextlib
from collections.abc import Generator, Iterator

from hil.change import NicChange
from hil.checks import results, wire
from hil.drivers import technician
from hil.errors import ShellError, WireError
from hil.model import Mac
from hil.record import Sighting
from hil.swap.probes import capture
from hil.swap.run import Run

PROBE_TIMEOUT = 1
# One unanswered probe could be a lost packet.
SILENT_PROBES = 2


def probes_old_macs(run: Run) -> bool:
    served = any(change.vif and change.vif.dhcp and change.leads for change in run.changes)
    skipped = results.OLD_MAC_REFUSED.name in run.scenario.skip_checks
    return served and bool(run.rig.node.wire) and not skipped


def probe_before(run: Run) -> None:
    """Shows which ports the capture host is on the network of. The server is off meanwhile."""
    for change in run.changes if probes_old_macs(run) else ():
        if change.vif and change.vif.dhcp and change.leads and not change.vif.on_wire:
            with contextlib.suppress(WireError, ShellError):
                if offer := _offer_before(run, change.old):
                    change.vif.on_wire = True
                    run.record.before.setdefault("wire", Sighting(change.old, [offer]))


def _offer_before(run: Run, mac: Mac) -> str | None:
    return run.clock.abandonable(lambda: run.rig.observer().probe_dhcp(mac, PROBE_TIMEOUT))


def old_mac_probes(run: Run) -> Iterator[None]:
    """Yields after each probe, so that they fill the boot and do not lengthen the outage."""
    changes = wire.to_probe(run.seen) if probes_old_macs(run) else []
    controls = {}
    # The controls come first, because they borrow the MACs that the server is about to use.
    for change in changes:
        if wire.captured(run.seen, change):
            controls[change.old] = yield from _control(run, change)
    for old, (control, patience) in controls.items():
        offered = None
        # DHCP servers learn of an update one by one, so an early offer is no failure yet.
        for _ in run.clock.attempts(run.timeouts.lease if control else 0):
            for _ in range(SILENT_PROBES):
                yield
                if offered := _offer(run, old, patience):
                    break
            if not offered:
                break
        run.seen.offers[old] = offered, control


def _control(run: Run, change: NicChange) -> Generator[None, None, tuple[str | None, float]]:
    """What the new MAC is offered, and how long an offer to the old one must be waited for."""
    for _ in run.clock.attempts(run.timeouts.lease):
        start = run.clock.monotonic()
        if offer := _offer(run, change.port_mac, PROBE_TIMEOUT):
            return offer, max(PROBE_TIMEOUT, 3 * (run.clock.monotonic() - start))
        if not run.watch.observer:
            break
        yield
    return None, PROBE_TIMEOUT


def _offer(run: Run, mac: Mac, timeout: float) -> str | None:
    return capture.use(run, lambda observer: observer.probe_dhcp(mac, timeout))


def unleased(run: Run) -> list[NicChange]:
    """The NICs whose lease the capture should show, and has not shown yet."""
    seen = run.seen
    return [
        change
        for change in wire.leasing(seen)
        if wire.captured(seen, change) and not wire.leases_to(seen.events or (), change.port_mac)
    ]


def is_awaited(run: Run) -> bool:
    """Whether the server is known to need a lease for its address, and has none yet."""
    return any(
        change.vif.in_use.get(run.address) == "dhcp"
        for change in unleased(run)
        if change.vif and change.vif.in_use
    )


def asked_in_vain(run: Run) -> bool:
    """Whether the NIC with the server's address has had all its time to get a lease."""
    requests = [
        request.time
        for change in unleased(run)
        if run.address in change.addresses.values()
        for request in wire.requests_from(run.seen.events or (), change.port_mac)
    ]
    return bool(requests) and run.clock.wall() - min(requests) > run.timeouts.lease


def point_out_strangers(run: Run) -> None:
    """An unknown MAC that asks for a lease may be the one that a technician mistyped."""
    if not (technician.was_asked(run.journal.directory) and unleased(run)):
        return
    own = {mac for change in run.changes for mac in (change.fitted, change.port_mac)}
    asking = {e.mac for e in run.seen.events or () if e.kind in wire.DHCP_ASKING and not e.probe}
    for mac in sorted(asking - own - run.watch.strangers - {*run.baseline.other_macs}):
        run.watch.strangers.add(mac)
        run.say(
            f"{mac} is asking for a lease. If that is on the new card's label, correct the "
            f"answer with 'mac-update confirm {run.journal.run_id}'"
        )
