"""What the server itself shows, over SSH."""

import contextlib
from collections.abc import Sequence

from hil.errors import DeadlineExceeded, HostKeyMismatch, ShellError, Unavailable
from hil.model import CommandResult
from hil.protocols import Shell
from hil.record import Blame
from hil.swap.run import Run

COMMAND_TIMEOUT = 120


def log_in(run: Run) -> Shell | None:
    """Once the server answers. A second call gives the same result."""
    seen, watch = run.seen, run.watch
    if watch.shell or seen.ssh_failure or not (shell := run.guest()):
        return watch.shell
    tools = run.rig.drivers.tools
    try:
        seen.interfaces = run.clock.wait_for(
            "SSH", lambda: tools.interfaces(shell), run.timeouts.boot
        )
        # A card's other ports, and IPv6, may get their addresses a little later.
        for _ in run.clock.attempts(run.timeouts.lease):
            if _has_all(run):
                break
            with contextlib.suppress(Unavailable):
                seen.interfaces = tools.interfaces(shell)
    except (DeadlineExceeded, ShellError) as error:
        blame = Blame.LAB if isinstance(error, HostKeyMismatch) else Blame.GUEST
        seen.ssh_failure = blame, str(error)
        return None
    seen.host_key, watch.shell = shell.host_key, shell
    return shell


def _has_all(run: Run) -> bool:
    seen = run.seen
    return all(set(seen.needed_addresses(one)) <= seen.guest_addresses for one in run.changes)


def examine(run: Run, shell: Shell) -> None:
    seen, tools = run.seen, run.rig.drivers.tools
    # With a capture, the wire shows the lease. How the addresses came was asked beforehand.
    unknown = any(vif.in_use is None or not vif.on_wire for _, vif in seen.vifs)
    if unknown or seen.events is None or any(":" in address for address in run.addresses):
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


def _run_command(shell: Shell, argv: Sequence[str]) -> CommandResult | str:
    try:
        return shell.run(argv, COMMAND_TIMEOUT)
    except ShellError as error:
        return str(error)
