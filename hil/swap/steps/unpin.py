"""Edit the guest's settings while it can still be reached, so that they fit the new card."""

from hil.errors import DeadlineExceeded, Refused, ShellError
from hil.protocols import Shell
from hil.swap import power
from hil.swap.guard._server import wanted_macs
from hil.swap.journal import Ending
from hil.swap.run import Run
from hil.swap.step import Step


def _unpin(run: Run) -> str:
    if run.state.disturbed:
        return "it was done before the shutdown"
    edits = run.claims.unpin(_log_in(run, run.timeouts.baseline), wanted_macs(run.changes))
    return f"edited {', '.join(edit.path for edit in edits)}"


def _restore(run: Run) -> str:
    power.switch_on(run)
    restored = run.claims.restore_pins(_log_in(run, run.timeouts.boot))
    return f"restored {', '.join(restored) or 'nothing: no file had been edited yet'}"


def _forget_backup(run: Run) -> None:
    if run.journal.ending is Ending.SWAPPED and run.state.unpinned:
        try:
            run.claims.forget_backup(_log_in(run, 0))
        except (DeadlineExceeded, ShellError) as error:
            run.warn(f"the backup of the guest's settings is still in the guest: {error}")


def _log_in(run: Run, timeout: float) -> Shell:
    if not (shell := run.guest()):
        raise Refused("the inventory no longer has an ssh login for the server")
    run.clock.wait_for("SSH", lambda: run.rig.drivers.tools.interfaces(shell), timeout)
    return shell


_RESTORE_PINS = Step(
    "restore-pins",
    _restore,
    lambda run: ["put the guest's files back from the backup"],
    applies=lambda run: run.state.unpinned,
)
UNPIN = Step(
    "unpin",
    _unpin,
    lambda run: (f"in the guest, back up and write {edit}" for edit in run.baseline.edits),
    applies=lambda run: run.baseline.edits,
    undo=(_RESTORE_PINS,),
)
FORGET_BACKUP = Step(
    "forget-backup",
    _forget_backup,
    lambda run: ["if the new card stays, remove the backup from the guest"],
    UNPIN.applies,
)
