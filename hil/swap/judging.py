"""Turn what a pass through the loop has observed into the record, and into the server's state."""

from dataclasses import replace

from hil import guest
from hil.checks import new_mac, reach, registry, wire
from hil.checks.results import Check
from hil.model import Doubt, Fidelity
from hil.record import ChangeRecord, CheckResult, Outcome, Sighting
from hil.secret import redact
from hil.snapshot import addresses_of, mac_of
from hil.swap import witnesses
from hil.swap.journal import Card
from hil.swap.run import Run
from hil.swap.stopping import NeedsPerson, NotWorking


def judge(run: Run) -> None:
    """Give the record the checks of this pass. One for the old card leaves them as they are."""
    record, seen = run.record, run.seen
    if (run.has_new_card and run.state.wanted_card is Card.NEW) or not record.checks:
        found, record.inapplicable = _results(run, registry.with_commands(run.scenario.commands))
        record.checks = [replace(result, message=redact(result.message)) for result in found]
        record.changes = [
            ChangeRecord(
                one.name, one.old, one.new, new_mac.witnesses(seen, one) if one.new else []
            )
            for one in run.changes
        ]
        record.new_mac = record.changes[0].new_mac
        record.after, record.outage = _sightings(run), reach.outage_of(seen)
        _cap_fidelity(run)
    fitted = {change.name: change.fitted for change in run.changes}
    record.changes = [replace(one, fitted_mac=fitted.get(one.nic)) for one in record.changes]


def require_working(run: Run) -> None:
    """Raise unless the node may go back into service. What the cloud did decides only a verdict."""
    seen, card = run.seen, "new" if run.has_new_card else "old"
    if not run.is_watched:
        return
    if seen.lost_after_reboot or (seen.silent and not (seen.answered_at or seen.unseen_accepted)):
        run.state.silent_with, run.state.started_with = run.fitted, []
        raise NotWorking(f"the server does not work with the {card} NIC")
    run.state.silent_with = []
    # Another package's check is about the new card, and may well fail the old one.
    checks = registry.all_checks() if run.has_new_card else registry.BUILT_IN
    vital = [check for check in checks if check.vital]
    if failed := [one for one in _results(run, vital)[0] if one.outcome is Outcome.FAIL]:
        causes = "; ".join(f"{one.name}: {one.message}" for one in failed)
        missing = seen.interfaces is not None and any(map(seen.missing_addresses, run.changes))
        unleased = missing or bool(seen.silent)
        hint = ". A guest that has given up asking for a lease needs a restart" if unleased else ""
        raise NeedsPerson(f"with the {card} NIC, {causes}{hint}")
    if _order_is_unseen(run):
        run.warn("nothing showed which of the card's MACs is on which cable: check their order")
    # An idle node has no system that could show its card, and none that a wrong MAC cuts off.
    if run.typed and run.baseline.deployed and not run.accepts(Doubt.UNSEEN) and _unseen(run):
        raise NeedsPerson(
            f"nothing has shown that {', '.join(_unseen(run))} is in the server. If it is, "
            "resume with --accept unseen"
        )


def _order_is_unseen(run: Run) -> bool:
    if not (run.typed and run.has_new_card and run.changes[1:]):
        return False
    if run.seen.interfaces is None:
        return True
    told_apart = witnesses.without_a_baseline(run.changes, run.seen.interfaces)
    return not (run.baseline.guest_macs or told_apart)


def _unseen(run: Run) -> list[str]:
    """The new MACs that no witness has shown in this pass."""
    return [one.fitted for one in run.changes if one.new and not new_mac.witnesses(run.seen, one)]


def _results(run: Run, checks: list[Check]) -> tuple[list[CheckResult], dict[str, str]]:
    return registry.judge(checks, run.seen, run.scenario.skip_checks)


def _cap_fidelity(run: Run) -> None:
    """A swapper's word can make a swap less than physical, but not more."""
    record = run.record
    record.fidelity = record.declared_fidelity = record.declared_fidelity or record.fidelity
    if run.seen.answered_at or any(change.witnesses for change in record.changes):
        unknown = None if run.baseline.physical else "no guest showed that it is a physical server"
        record.virtual_because = record.virtual_because or unknown
    if record.virtual_because:
        record.fidelity = Fidelity.VIRTUAL


def _sightings(run: Run) -> dict[str, Sighting]:
    """The first NIC, which is the record's `new_mac`, as each witness saw it afterwards."""
    seen, first = run.seen, run.changes[0]
    after = {}
    if listed := next((mac for mac in (first.fitted, first.old) if mac in seen.bmc_macs), None):
        after["bmc"] = Sighting(listed)
    if interface := guest.find_interface(seen.interfaces or (), first.port_mac):
        own = first.fitted if seen.card_port(first.fitted) else interface.mac
        after["guest"] = Sighting(own, list(interface.addresses))
    if first.ironic_port and first.ironic_port.uuid in seen.ironic_ports:
        after["ironic"] = Sighting(seen.ironic_ports[first.ironic_port.uuid].mac)
    if first.vif and (port := seen.ports.get(first.vif.id)):
        after["neutron"] = Sighting(mac_of(port), addresses_of(port))
    if wire.sent_by(events := seen.events or (), first.port_mac):
        leased = wire.leases_to(events, first.port_mac, firmware=True)
        after["wire"] = Sighting(first.port_mac, sorted(leased))
    return after
