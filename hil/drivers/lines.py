"""The half of `Process` that is the same on this machine and over SSH."""

import collections
import contextlib
import queue
from collections.abc import Iterable
from concurrent import futures

from hil import background
from hil.errors import ShellError
from hil.secret import redact

KEPT_ERROR_LINES = 8
# How long a command gets to take a line, or to finish once its input has ended.
WRITE_TIMEOUT = 30
EXIT_GRACE = 3


def decode(output: bytes) -> str:
    return output.decode(errors="replace")


class LineReader:
    """Drains both outputs of a command in threads, so that neither can block it."""

    def __init__(self, stdout: Iterable[bytes], stderr: Iterable[bytes]) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._errors: collections.deque[str] = collections.deque(maxlen=KEPT_ERROR_LINES)
        self._reading_errors = background.start(lambda: self._keep_errors(stderr))
        background.start(lambda: self._keep_lines(stdout))

    def next(self, timeout: float) -> str | None:
        """The next line, or None if none came in time. `EOFError` follows the last one."""
        try:
            line = self._lines.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None
        if line is None:
            self._lines.put(None)
            raise EOFError
        return line

    def ended(self, program: str, status: int | None) -> ShellError:
        """The error for a command that is gone, with its last words."""
        futures.wait([self._reading_errors], EXIT_GRACE)
        how = "closed its output" if status is None else f"ended with status {status}"
        said = redact("\n".join(self._errors.copy()))
        return ShellError(f"{program} {how}: {said}" if said else f"{program} {how}")

    def _keep_lines(self, stream: Iterable[bytes]) -> None:
        with contextlib.suppress(OSError, EOFError):
            for line in stream:
                self._lines.put(decode(line).rstrip("\r\n"))
        self._lines.put(None)

    def _keep_errors(self, stream: Iterable[bytes]) -> None:
        with contextlib.suppress(OSError, EOFError):
            for line in stream:
                self._errors.append(decode(line).rstrip())
