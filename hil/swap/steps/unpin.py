"""Edit the guest's settings while it can still be reached, so that they fit the new card."""

from hil.errors import DeadlineExceeded, Refused, ShellError
from hil.protocols import Shell
from hil.swap.journal import Card, Ending
from hil.swap.run import Run, Step
from hil.swap.steps import power


def _unpin(run: Run) -> str:
    macs = {change.old: change.spare for change in run.changes}
    edits = run.write.unpin(_log_in(run, run.timeouts.baseline), macs)
    return f"edited {', '.join(edit.path for edit in edits)}"


def _restore(run: Run) -> str:
    power.switch_on(run)
    restored = run.write.restore_pins(_log_in(run, run.timeouts.boot), run.warn)
    return f"restored {', '.join(restored) or 'nothing: no file had been edited yet'}"


def _forget_backup(run: Run) -> None:
    try:
        run.write.forget_backup(_log_in(run, 0))
    except (DeadlineExceeded, ShellError) as error:
        run.warn(f"the backup of the guest's settings is still in the guest: {error}")


def _log_in(run: Run, timeout: float) -> Shell:
    if not (shell := run.guest()):
        raise Refused("the inventory no longer has an ssh login for the server")
    run.clock.wait_for("SSH", lambda: run.rig.drivers.tools.interfaces(shell), timeout)
    return shell


UNPIN = Step(
    "unpin",
    _unpin,
    lambda run: (f"in the guest, back up and write {edit}" for edit in run.baseline.edits),
    lambda run: run.baseline.edits and run.card_is_due(Card.NEW) and not run.state.disturbed,
)
RESTORE_PINS = Step(
    "restore-pins",
    _restore,
    lambda run: ["put the guest's files back from the backup"],
    lambda run: run.state.unpinned and run.journal.ending is Ending.RESTORED,
)
FORGET_BACKUP = Step(
    "forget-backup",
    _forget_backup,
    lambda run: ["remove the backup from the guest"],
    lambda run: run.state.unpinned and run.journal.ending is Ending.SWAPPED,
)
