"""Commands over SSH, through paramiko."""

import contextlib
import logging
import shlex
import threading
from collections.abc import Sequence
from concurrent import futures
from typing import Any

import paramiko
from paramiko.common import cMSG_CHANNEL_REQUEST

from hil import background
from hil.background import watchdog
from hil.clock import CLOCK
from hil.drivers import ssh_login
from hil.drivers.lines import EXIT_GRACE, WRITE_TIMEOUT, LineReader, decode
from hil.drivers.ssh_login import LOGIN_TIMEOUT, NETWORK_ERRORS, describe
from hil.errors import InputError, ShellError, ShellUnavailable
from hil.model import CommandResult, SshAccess
from hil.secret import redact

_LOG = logging.getLogger(__name__)

# A live connection opens a channel in one round trip. One that does not is taken for dead.
REUSE_TIMEOUT = 3
NO_STATUS = -1
_SIGNAL_GRACE = 0.5


class SshShell:
    """Runs commands on one host. A host key that is not pinned is learnt, and then demanded.

    `close`, from any thread, ends every command and every wait. The next command logs in anew.
    """

    def __init__(self, access: SshAccess) -> None:
        if not access.address:
            raise InputError(f"the SSH login of {access.username} has no address")
        if not (access.key_file or access.password):
            raise InputError(f"SSH to {describe(access)} needs a key_file or a password")
        if access.jump and not access.jump.host_key:
            raise InputError(f"the jump host {describe(access.jump)} needs a pinned host_key")
        self._access = access
        self._pinned = ssh_login.parse_host_key(access.host_key) if access.host_key else None
        self._jump = SshShell(access.jump) if access.jump else None
        self._transport: paramiko.Transport | None = None
        self._spawned: list[paramiko.Channel] = []
        self._channels: list[paramiko.Channel] = []
        self._closed: futures.Future[None] = futures.Future()  # replaced by each `close`
        self._state = threading.Lock()
        self._connecting = threading.Lock()
        self.host_key: str | None = None

    def run(self, argv: Sequence[str], timeout: float, stdin: str = "") -> CommandResult:
        deadline, closed = CLOCK.monotonic() + timeout, self._closed
        channel = self._execute(argv, deadline)
        # Input and both outputs move at once, or a full window would block the command.
        with (
            watchdog(deadline - CLOCK.monotonic(), lambda: _end(channel)) as late,
            futures.ThreadPoolExecutor(2) as pool,
            contextlib.ExitStack() as at_end,
        ):
            at_end.callback(_end, channel)
            pool.submit(_feed, channel, stdin.encode())
            errors = pool.submit(channel.makefile_stderr("rb").read)
            stdout, stderr = channel.makefile("rb").read(), errors.result()
            status = channel.recv_exit_status()
        where = f"{argv[0]} on {describe(self._access)}"
        _LOG.debug("%s ended with status %d", where, status)
        if closed.done() and status:
            raise ShellError(f"{where} was abandoned")
        if late.is_set():
            raise ShellError(f"{where} did not finish within {timeout:g} s")
        if status == NO_STATUS and not channel.get_transport().is_active():
            raise ShellUnavailable(f"the connection dropped while running {where}")
        return CommandResult(status, decode(stdout), decode(stderr))

    def spawn(self, argv: Sequence[str]) -> "SshProcess":
        channel = self._execute(argv, CLOCK.monotonic() + LOGIN_TIMEOUT)
        self._spawned = [*(each for each in self._spawned if not each.closed), channel]
        return SshProcess(f"{argv[0]} on {describe(self._access)}", channel)

    def close(self) -> None:
        with self._state:
            closed, self._closed = self._closed, futures.Future()
            closed.set_result(None)
            channels, self._channels = self._channels, []
        # A dead connection may take no more bytes, and only closing it ends that wait.
        with watchdog(2 * _SIGNAL_GRACE, self._disconnect):
            for channel in [one for one in channels if _terminate(one)]:
                channel.status_event.wait(_SIGNAL_GRACE)
        self._disconnect()

    def _disconnect(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            with contextlib.suppress(*NETWORK_ERRORS):
                transport.close()
        if self._jump:
            self._jump._disconnect()

    def _execute(self, argv: Sequence[str], deadline: float) -> paramiko.Channel:
        if any("\0" in word for word in argv):
            raise ShellError(f"cannot start {argv[0]!r}: embedded null byte")
        _LOG.debug("on %s: %s", describe(self._access), _shown(argv))
        closed = self._closed
        try:
            channel = self._open_channel(deadline, closed)
            with self._state:
                self._heed(closed)
                self._channels = [*(one for one in self._channels if not one.closed), channel]
            with watchdog(deadline - CLOCK.monotonic(), self._disconnect):
                channel.exec_command(shlex.join(argv))
        except paramiko.ChannelException as error:
            raise ShellError(f"{describe(self._access)} refused a session: {error.text}") from None
        except NETWORK_ERRORS as error:
            _LOG.debug("the connection to %s failed: %r", describe(self._access), error)
            self._heed(closed)
            self._disconnect()
            raise ShellUnavailable(
                f"{describe(self._access)} went silent or hung up before {argv[0]} started"
            ) from None
        return channel

    def _heed(self, closed: futures.Future[None]) -> None:
        if closed.done():
            raise ShellError(f"SSH to {describe(self._access)} was abandoned")

    def _open_channel(self, deadline: float, closed: futures.Future[None]) -> paramiko.Channel:
        if not self._connecting.acquire(timeout=_left(deadline)):
            raise ShellUnavailable(f"SSH to {describe(self._access)} is still connecting")
        try:
            if transport := self._transport:
                # Starting over would end the spawned commands, so they buy the connection time.
                in_use = any(not channel.closed for channel in self._spawned)
                limit = _left(deadline) if in_use else min(_left(deadline), REUSE_TIMEOUT)
                try:
                    return transport.open_session(timeout=limit)
                except NETWORK_ERRORS as error:
                    if isinstance(error, paramiko.ChannelException) or CLOCK.monotonic() > deadline:
                        raise
                # No command has been sent yet, so this cannot run it twice.
                self._disconnect()
            return self._connect(deadline, closed).open_session(timeout=_left(deadline))
        finally:
            self._connecting.release()

    def _connect(self, deadline: float, closed: futures.Future[None]) -> paramiko.Transport:
        self._heed(closed)
        try:
            jump = self._jump._connect(deadline, closed) if self._jump else None
            transport = self._log_in(jump, deadline, closed)
            self._transport = transport
            self._heed(closed)
        except BaseException:
            self._disconnect()
            raise
        self.host_key = ssh_login.shown_key(transport)
        return transport

    def _log_in(
        self, jump: paramiko.Transport | None, deadline: float, closed: futures.Future[None]
    ) -> paramiko.Transport:
        """Log in from a thread, since neither a name's look-up nor a connect can be broken off."""
        expected, limit = self._pinned or self.host_key, _left(deadline)
        _LOG.debug("logging in to %s as %s", describe(self._access), self._access.username)
        login = background.start(lambda: ssh_login.log_in(self._access, expected, jump, limit))
        either: list[futures.Future[Any]] = [login, closed]
        try:
            # The login's own limit comes first, since its error says more.
            futures.wait(either, limit + 1, futures.FIRST_COMPLETED)
            self._heed(closed)
            if not login.done():
                where = describe(self._access)
                raise ShellUnavailable(f"SSH to {where} failed: no login within {limit:.3g} s")
        except BaseException:
            login.add_done_callback(_close_unwanted)
            raise
        return login.result()


class SshProcess:
    def __init__(self, name: str, channel: paramiko.Channel) -> None:
        self._name = name
        self._channel = channel
        self._reader = LineReader(
            iter(channel.makefile("rb").readline, b""),
            iter(channel.makefile_stderr("rb").readline, b""),
        )

    def write_line(self, line: str) -> None:
        with watchdog(WRITE_TIMEOUT, self._channel.close):
            try:
                self._channel.sendall(f"{line}\n".encode())
            except NETWORK_ERRORS:
                raise self._ended() from None

    def read_line(self, timeout: float) -> str | None:
        try:
            return self._reader.next(timeout)
        except EOFError:
            raise self._ended() from None

    def close(self) -> None:
        with contextlib.suppress(*NETWORK_ERRORS):
            self._channel.shutdown_write()
            self._channel.status_event.wait(EXIT_GRACE)
        _end(self._channel)

    def _ended(self) -> ShellError:
        self._channel.status_event.wait(EXIT_GRACE)
        status = self._channel.exit_status
        if status == NO_STATUS and not self._channel.get_transport().is_active():
            return ShellUnavailable(f"the connection dropped while running {self._name}")
        return self._reader.ended(self._name, None if status == NO_STATUS else status)


def _close_unwanted(login: futures.Future[paramiko.Transport]) -> None:
    if not login.exception():
        login.result().close()


def _shown(argv: Sequence[str]) -> str:
    """The command for a log, on one line. Its input and output stay out: they may hold secrets."""
    words = [f"<{len(word.splitlines())} lines>" if "\n" in word else redact(word) for word in argv]
    return shlex.join(words)


def _terminate(channel: paramiko.Channel) -> bool:
    """Send SIGTERM to a command that still runs (RFC 4254, 6.9). paramiko has no call for it."""
    if channel.exit_status_ready():
        return False
    request = paramiko.Message()
    request.add_byte(cMSG_CHANNEL_REQUEST)
    request.add_int(channel.remote_chanid)
    request.add_string("signal")
    request.add_boolean(False)
    request.add_string("TERM")
    transport: Any = channel.get_transport()
    with contextlib.suppress(*NETWORK_ERRORS):
        transport._send_user_message(request)
    return True


def _end(channel: paramiko.Channel) -> None:
    """End the command and close its channel, which alone would leave it running."""
    # Closing the connection is the only way out of a write that it does not take.
    with watchdog(EXIT_GRACE, channel.get_transport().close), contextlib.suppress(*NETWORK_ERRORS):
        # Dropbear closes a channel that is being opened just as the command of another ends.
        if _terminate(channel):
            channel.status_event.wait(_SIGNAL_GRACE)
        channel.close()


def _left(deadline: float) -> float:
    # Never zero, which a socket would take for "do not block".
    return max(deadline - CLOCK.monotonic(), 0.01)


def _feed(channel: paramiko.Channel, data: bytes) -> None:
    # A command may end without reading its input.
    with contextlib.suppress(*NETWORK_ERRORS):
        channel.sendall(data)
        channel.shutdown_write()
