"""Turns what a run has observed into its record."""

from dataclasses import replace

from hil import guest
from hil.checks import new_mac, reach, registry, results, wire
from hil.model import Fidelity
from hil.record import ChangeRecord, Outcome, Sighting
from hil.secret import redact
from hil.snapshot import addresses_of, mac_of
from hil.swap.run import Run


def judge(run: Run) -> None:
    record, seen = run.record, run.seen
    checks = registry.with_commands(run.scenario.commands)
    found, record.inapplicable = registry.judge(checks, seen, run.scenario.skip_checks)
    judged = {result.name: replace(result, message=redact(result.message)) for result in found}
    record.checks = list((judged | run.reports).values())
    record.new_mac = run.changes[0].new
    record.changes = [
        ChangeRecord(one.name, one.old, one.new, new_mac.witnesses(seen, one))
        for one in run.changes
    ]
    record.after = _sightings(run)
    record.outage = reach.outage_of(seen)
    _cap_fidelity(run)


def works(run: Run) -> bool:
    """Whether the node may go back into service."""
    vital = {check.name for check in registry.all_checks() if check.vital}
    outcomes = {check.name: check.outcome for check in run.record.checks}
    reached = outcomes.get(results.PING.name, Outcome.PASS) is Outcome.PASS
    return reached and all(outcomes.get(name) is not Outcome.FAIL for name in vital)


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
    """The first NIC, as each witness saw it afterwards."""
    seen, first = run.seen, run.changes[0]
    after = {}
    if listed := next((mac for mac in (first.fitted, first.old) if mac in seen.bmc_macs), None):
        after["bmc"] = Sighting(listed)
    if interface := guest.find_interface(seen.interfaces or (), first.port_mac):
        own = first.fitted if seen.card_port(first.fitted) else interface.mac
        after["guest"] = Sighting(own, list(interface.addresses))
    if first.nic and first.nic.uuid in seen.nics:
        after["ironic"] = Sighting(seen.nics[first.nic.uuid].mac)
    if first.vif and (port := seen.ports.get(first.vif.id)):
        after["neutron"] = Sighting(mac_of(port), addresses_of(port))
    if wire.sent_by(events := seen.events or (), first.port_mac):
        leased = {lease.address for lease in wire.leases_to(events, first.port_mac)}
        after["wire"] = Sighting(first.port_mac, sorted(filter(None, leased)))
    return after
