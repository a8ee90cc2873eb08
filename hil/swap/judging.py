"""Turn what a pass through the loop has observed into the record, and into the server's state."""

from dataclasses import replace

from hil import guest
from hil.change import NicChange
from hil.checks import cloud, new_mac, reach, registry, subports, wire
from hil.checks.results import Check
from hil.model import Doubt, Fidelity
from hil.record import ChangeRecord, CheckResult, Outcome, Sighting
from hil.secret import redact
from hil.snapshot import addresses_of, mac_of
from hil.swap import witnesses
from hil.swap.journal import Card, Journal
from hil.swap.run import Run
from hil.swap.stopping import NeedsPerson, NotWorking


def judge(run: Run) -> None:
    """Give the record the checks of this pass. One for the old card leaves them as they are."""
    record, seen = run.record, run.seen
    if (run.has_new_card and run.state.wanted_card is Card.NEW) or not record.checks:
        checks = registry.with_commands(run.scenario.commands)
        if run.journal.card_is_out:
            checks = [*cloud.CHECKS, *subports.CHECKS]
        found, record.inapplicable = _results(run, checks)
        record.checks = [replace(result, message=redact(result.message)) for result in found]
        record.changes = changes_of(run.journal)
        for change in (one for one in run.changes if one.new):
            record.amend(change.name, witnesses=new_mac.witnesses(seen, change))
        record.new_mac = record.changes[0].new_mac
        record.after, record.outage = _sightings(run), reach.outage_of(seen)
        _cap_fidelity(run)
    judged = {one.nic: one for one in record.changes}
    record.changes = changes_of(run.journal)
    for name, one in judged.items():
        record.amend(name, new_mac=one.new_mac, witnesses=one.witnesses)


def changes_of(journal: Journal) -> list[ChangeRecord]:
    """Describe each port of the card as the run has it now, for the record and the hook."""
    kept = [_describe(one, gone=journal.card_is_out) for one in journal.changes]
    added = journal.added.items()
    return [
        *kept,
        *(_describe(one, gone=True) for one in journal.lost),
        *(ChangeRecord(name, None, mac, fitted_mac=mac, added=True) for name, mac in added),
    ]


def _describe(change: NicChange, gone: bool) -> ChangeRecord:
    port = change.ironic_port
    return ChangeRecord(
        change.name,
        change.old,
        new_mac=None if gone else change.new,
        fitted_mac=None if gone else change.fitted,
        ironic_port=port.uuid if port else None,
        port_group=port.group if port else None,
        vif=port.vif if port else None,
        switch_port=dict(change.link or (port.link if port else {})),
        addresses=list(change.addresses.values()),
        removed=gone,
    )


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
    if run.journal.card_is_out:
        record.virtual_because = "no card was fitted"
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
