"""What the server itself shows, over SSH."""

import contextlib
from collections.abc import Sequence

from hil import guest
from hil.checks.guest import lost_link
from hil.errors import HostKeyMismatch, ShellError, Unavailable
from hil.model import CommandResult
from hil.protocols import Shell
from hil.record import Blame
from hil.swap import learning
from hil.swap.run import Run

COMMAND_TIMEOUT = 120
# A starting system refuses logins for a while. The pause doubles, so that no account is locked.
_FIRST_PAUSE = 2
_CONSOLE_LINES_AFTER = 300


def lets_in(run: Run) -> bool:
    """Try one login, and note nothing."""
    with contextlib.suppress(ShellError):
        if shell := run.guest():
            return bool(run.rig.drivers.tools.interfaces(shell))
    return False


def try_login(run: Run) -> bool:
    """Try one login, unless the last was refused too recently. True if that settles the matter."""
    seen, watch = run.seen, run.watch
    if watch.shell or seen.ssh_failure:
        return True
    if run.clock.monotonic() < watch.login_due or not (shell := run.guest()):
        return False
    try:
        seen.interfaces = run.rig.drivers.tools.interfaces(shell)
    except ShellError as error:
        shell.close()
        if isinstance(error, HostKeyMismatch):
            seen.ssh_failure = Blame.LAB, str(error)
            return True
        watch.login_trouble = str(error)
        if not isinstance(error, Unavailable):
            watch.login_due = run.clock.monotonic() + _FIRST_PAUSE * 2**watch.refused_logins
            watch.refused_logins += 1
        return False
    seen.host_key, watch.shell = shell.host_key, shell
    learning.keep_learning(run)
    return True


def log_in(run: Run) -> Shell | None:
    """Log in to a server that answers, within the boot timeout. A second call gives the same."""
    if run.seen.has_login:
        for _ in run.clock.attempts(run.timeouts.boot, what="the login to work"):
            if try_login(run):
                break
            learning.keep_learning(run)
        else:
            cause = f"waited {run.timeouts.boot:g} s for SSH: {run.watch.login_trouble}"
            run.seen.ssh_failure = Blame.GUEST, cause
    return run.watch.shell


def has_its_addresses(run: Run) -> bool:
    """Wait for each address to be on its own port. True also where the guest cannot be asked."""
    seen = run.seen
    for _ in run.clock.attempts(run.timeouts.lease, what="the guest to have its addresses"):
        if not (shell := log_in(run)):
            return True
        if any(map(seen.misplaced_addresses, run.changes)):
            return False
        if not any(map(seen.missing_addresses, run.changes)):
            return True
        _read_again(run, shell)
    return False


def await_whole(run: Run, shell: Shell) -> None:
    """Wait for the card's other ports, which a switch or a bond may take a minute to bring up."""
    seen = run.seen
    timeout = run.timeouts.baseline if run.is_due("whole") else 0
    for _ in run.clock.attempts(timeout, what="each port to have its link and its addresses"):
        if not any(seen.missing_addresses(one) or lost_link(seen, one) for one in run.changes):
            return
        _read_again(run, shell)


def announce(run: Run) -> list[str]:
    """Have the guest announce its addresses. It is on every network of the card."""
    shell, announced = run.watch.shell, list[str]()
    assert shell
    await_whole(run, shell)
    run.watch.guest_announced_at = run.clock.wall()
    for interface in run.seen.interfaces or ():
        if set(interface.addresses) & set(run.addresses):
            with contextlib.suppress(ShellError):
                announced += run.rig.drivers.tools.announce(shell, interface)
                run.seen.announced_by = run.seen.announced_by or "through the guest"
    return announced


def examine(run: Run, shell: Shell) -> None:
    """Ask how it got its addresses and whether it is virtual, and run the scenario's commands."""
    seen, tools = run.seen, run.rig.drivers.tools
    await_whole(run, shell)
    if not run.has_new_card:
        return
    for interface in seen.interfaces or ():
        if set(interface.addresses) & set(run.addresses):
            with contextlib.suppress(ShellError):
                seen.addressing |= tools.addressing(shell, interface)
    if not (run.baseline.physical or run.record.virtual_because):
        with contextlib.suppress(ShellError):
            run.record.virtual_because = tools.virtual_platform(shell)
            run.baseline.physical = not run.record.virtual_because
    for name, argv in run.scenario.commands.items():
        seen.commands[name] = argv[0], _run_command(shell, argv)


def offer_console_lines(run: Run) -> None:
    """Say what would free a silent guest whose settings could not be read, or are pinned."""
    baseline, waited = run.baseline, run.clock.monotonic() - run.watch.began
    in_doubt = baseline.deployed and (baseline.pins or not baseline.guest_macs) and run.has_new_card
    late = waited >= min(_CONSOLE_LINES_AFTER, run.timeouts.boot / 3)
    if in_doubt and late and run.is_due("console lines"):
        lines = guest.console_lines({one.old: one.new for one in run.changes if one.new})
        intro = "it does not answer yet. If its settings name the old MAC, type at its console:"
        run.say("\n".join([intro, *(f"  {line}" for line in lines)]))


def _read_again(run: Run, shell: Shell) -> None:
    with contextlib.suppress(ShellError):
        run.seen.interfaces = run.rig.drivers.tools.interfaces(shell)
    learning.keep_learning(run)


def _run_command(shell: Shell, argv: Sequence[str]) -> CommandResult | str:
    try:
        return shell.run(argv, COMMAND_TIMEOUT)
    except ShellError as error:
        return str(error)
