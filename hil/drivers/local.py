"""Commands on this machine."""

import contextlib
import logging
import os
import select
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

from hil.clock import CLOCK
from hil.drivers.lines import EXIT_GRACE, WRITE_TIMEOUT, LineReader, decode
from hil.errors import ShellError
from hil.model import CommandResult

# The statuses that a POSIX shell gives, so that callers see the same here as over SSH.
NOT_EXECUTABLE = 126
NOT_FOUND = 127

_LOG = logging.getLogger(__name__)
_children: "weakref.WeakSet[subprocess.Popen[bytes]]" = weakref.WeakSet()


class LocalShell:
    host_key = None

    def run(self, argv: Sequence[str], timeout: float, stdin: str = "") -> CommandResult:
        return run(argv, timeout, stdin)

    def spawn(self, argv: Sequence[str]) -> "LocalProcess":
        return LocalProcess(argv)

    def close(self) -> None:
        pass


def run(
    argv: Sequence[str],
    timeout: float,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
    heed: Callable[[], None] = lambda: None,
) -> CommandResult:
    """Run a command to its end. It is stopped at the timeout, or if `heed` raises meanwhile."""
    # Files, not pipes: a daemon that the command leaves behind would hold a pipe open for ever.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            child = _start(argv, stdout=out, stderr=err, env=env, pass_fds=pass_fds)
        except OSError as error:
            status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
            return CommandResult(status, "", f"{argv[0]}: {error.strerror}\n")
        try:
            CLOCK.in_background(lambda: child.communicate(stdin.encode(), timeout), heed)
        except subprocess.TimeoutExpired:
            raise ShellError(f"{argv[0]} did not finish within {timeout:g} s") from None
        finally:
            _stop(child)
        out.seek(0)
        err.seek(0)
        return CommandResult(child.returncode, decode(out.read()), decode(err.read()))


def kill_children() -> None:
    """End every command that this process started, when it is about to exit without cleaning up."""
    for child in list(_children):
        if child.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)


class LocalProcess:
    def __init__(self, argv: Sequence[str]) -> None:
        self._program = argv[0]
        try:
            self._child = _start(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except OSError as error:
            raise ShellError(f"cannot start {argv[0]}: {error.strerror}") from None
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._input = self._child.stdin
        os.set_blocking(self._input.fileno(), False)
        self._reader = LineReader(_lines(self._child.stdout), _lines(self._child.stderr))

    def write_line(self, line: str) -> None:
        unsent = f"{line}\n".encode()
        deadline = CLOCK.monotonic() + WRITE_TIMEOUT
        try:
            writable = select.poll()
            writable.register(self._input, select.POLLOUT)
            while unsent:
                if not writable.poll(max(deadline - CLOCK.monotonic(), 0) * 1000):
                    raise ShellError(f"{self._program} took no input for {WRITE_TIMEOUT} s")
                unsent = unsent[os.write(self._input.fileno(), unsent) :]
        except (OSError, ValueError):
            raise self._ended() from None

    def read_line(self, timeout: float) -> str | None:
        try:
            return self._reader.next(timeout)
        except EOFError:
            raise self._ended() from None

    def close(self, grace: float = EXIT_GRACE) -> None:
        """End the command's input, and stop it if that does not."""
        self._input.close()
        _wait(self._child, grace)
        _stop(self._child)

    def _ended(self) -> ShellError:
        return self._reader.ended(self._program, _wait(self._child, EXIT_GRACE))


def _start(argv: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    # In a session of its own, the command is out of reach of Ctrl-C and can be stopped whole.
    try:
        child = subprocess.Popen(argv, stdin=subprocess.PIPE, start_new_session=True, **options)
    except ValueError as error:
        raise ShellError(f"cannot start {argv[0]!r}: {error}") from None
    # A user's arguments may be private.
    _LOG.debug("started %s with %d arguments, as process %d", argv[0], len(argv) - 1, child.pid)
    _children.add(child)
    return child


def _lines(pipe: IO[bytes]) -> Iterator[bytes]:
    with pipe:
        yield from pipe


def _wait(child: "subprocess.Popen[bytes]", timeout: float) -> int | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(timeout)
    return child.returncode


def _stop(child: "subprocess.Popen[bytes]") -> None:
    if child.poll() is not None:
        return
    # SIGTERM comes first because sudo passes it on. SIGKILL is for whatever ignored it.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)
        _wait(child, EXIT_GRACE)
