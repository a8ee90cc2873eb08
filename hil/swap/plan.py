"""Say what a run would do to a server that has been surveyed, in the steps' own words."""

from hil.catalog import Tolerance
from hil.swap import _beginning, procedures
from hil.swap.guard import Survey
from hil.swap.run import Run


def actions(survey: Survey) -> list[str]:
    job = survey.job()
    record = _beginning.new_record(survey, job.run_id)
    _beginning.declare_fidelity(survey, record)
    journal = _beginning.new_journal(survey, record, job.directory, {}, Tolerance())
    run = Run(survey.rig, journal, job.clock, job.say, patience=0)
    procedure = procedures.named(record.procedure)
    steps = [step for step in procedure.steps if step.applies(run)]
    if procedure.round_trip(run):
        steps += [undoing for step in reversed(steps) for undoing in step.undo]
    steps += [step for step in procedure.closing if step.applies(run)]
    return [action for step in steps for action in step.describe(run)]
