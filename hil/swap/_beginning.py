"""A new run's record and journal, from what the guard has found."""

from pathlib import Path

from hil.catalog import Tolerance
from hil.model import Fidelity, Power
from hil.record import ChangeRecord, SwapRecord
from hil.swap.guard import Survey
from hil.swap.journal import Journal, RunState


def new_record(survey: Survey, run_id: str) -> SwapRecord:
    node, adopting = survey.rig.node, bool(survey.adopting)
    driver = node.swapper.driver if node.swapper and not adopting else "none"
    record = SwapRecord(
        run_id, node.name, survey.scenario.name, driver, Fidelity.VIRTUAL, survey.rig.nic.mac
    )
    record.procedure = "adopt" if adopting else "replace"
    return record


def declare_fidelity(survey: Survey, record: SwapRecord) -> None:
    """Until something is observed, a record has the swapper's word."""
    declared = Fidelity.PHYSICAL if survey.adopting else survey.rig.swapper.fidelity
    record.fidelity = record.declared_fidelity = declared


def new_journal(
    survey: Survey,
    record: SwapRecord,
    directory: Path,
    origin: dict[str, str | None],
    tolerance: Tolerance,
) -> Journal:
    baseline, node, first = survey.baseline, survey.node, survey.changes[0]
    assert baseline and node
    record.old_mac, record.virtual_because = first.old, survey.virtual
    record.changes = [ChangeRecord(change.name, change.old) for change in survey.changes]
    record.firmware, record.before = survey.firmware, survey.sightings
    # A server whose card has been changed was switched off for that, and is wanted back.
    brought_back = bool(survey.adopting) and node.provision_state == "active"
    on = baseline.was_on or node.power is Power.ON or brought_back
    return Journal(
        directory,
        origin,
        first.name,
        first.spare,
        survey.scenario,
        tolerance,
        baseline,
        record,
        changes=survey.changes,
        state=RunState(Power.ON if on else Power.OFF, node.power),
    )
