"""What the BMC shows: the server's MACs, and its serial console."""

import contextlib

from hil import guest
from hil.errors import BmcError, InputError
from hil.files import write_durably
from hil.secret import redact
from hil.swap.run import Run

CONSOLE_FILE = "console.txt"


def list_macs(run: Run) -> None:
    """Read the BMC's list of the server's MACs, if it answers."""
    with contextlib.suppress(BmcError):
        run.seen.bmc_macs = run.rig.ask_bmc(lambda bmc: bmc.host_macs())


def open_console(run: Run) -> None:
    if not run.watch.console:
        try:
            run.watch.console = run.rig.ask_bmc(lambda bmc: bmc.console())
        except BmcError as error:
            run.watch.no_console = str(error)


def keep_console(run: Run) -> None:
    """Store the console of a server that stayed silent. No other's is kept: it may be private."""
    if not (console := run.watch.console):
        run.warn(f"its console could not be recorded: {run.watch.no_console}")
        return
    text = redact(console.text)
    run.seen.console_blame = guest.console_blame(text)
    run.rig.console_log = text.encode(errors="replace")
    with contextlib.suppress(InputError):
        write_durably(run.journal.directory / CONSOLE_FILE, run.rig.console_log)
