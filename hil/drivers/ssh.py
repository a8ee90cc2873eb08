"""Commands over SSH, through paramiko."""

import contextlib
import shlex
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import paramiko

from hil.clock import CLOCK
from hil.drivers import ssh_login
from hil.drivers.lines import EXIT_GRACE, WRITE_TIMEOUT, LineReader, decode
from hil.drivers.ssh_login import LOGIN_TIMEOUT, NETWORK_ERRORS, describe
from hil.drivers.watchdog import watchdog
from hil.errors import InputError, ShellError, ShellUnavailable
from hil.model import CommandResult, SshAccess

# A live connection opens a channel in one round trip. One that does not is taken for dead.
REUSE_TIMEOUT = 3
NO_STATUS = -1


class SshShell:
    """A host key that is not pinned is learnt at the first login, and demanded from then on."""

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
        self._connecting = threading.Lock()
        self.host_key: str | None = None

    def run(self, argv: Sequence[str], timeout: float, stdin: str = "") -> CommandResult:
        deadline = CLOCK.monotonic() + timeout
        channel = self._execute(argv, deadline)
        # Input and both outputs move at once, or a full window would block the command.
        with (
            watchdog(deadline - CLOCK.monotonic(), channel.close) as late,
            ThreadPoolExecutor(2) as pool,
            contextlib.closing(channel),
        ):
            pool.submit(_feed, channel, stdin.encode())
            errors = pool.submit(channel.makefile_stderr("rb").read)
            stdout, stderr = channel.makefile("rb").read(), errors.result()
            status = channel.recv_exit_status()
        where = f"{argv[0]} on {describe(self._access)}"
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
        transport, self._transport = self._transport, None
        if transport:
            with contextlib.suppress(*NETWORK_ERRORS):
                transport.close()
        if self._jump:
            self._jump.close()

    def _execute(self, argv: Sequence[str], deadline: float) -> paramiko.Channel:
        if any("\0" in word for word in argv):
            raise ShellError(f"cannot start {argv[0]!r}: embedded null byte")
        try:
            channel = self._open_channel(deadline)
            with watchdog(deadline - CLOCK.monotonic(), self.close):
                channel.exec_command(shlex.join(argv))
        except paramiko.ChannelException as error:
            raise ShellError(f"{describe(self._access)} refused a session: {error.text}") from None
        except NETWORK_ERRORS:
            self.close()
            raise ShellUnavailable(
                f"{describe(self._access)} went silent or hung up before {argv[0]} started"
            ) from None
        return channel

    def _open_channel(self, deadline: float) -> paramiko.Channel:
        with self._connecting:
            if self._transport:
                # Starting over would end the spawned commands, so they buy the connection time.
                in_use = any(not channel.closed for channel in self._spawned)
                patience = _left(deadline) if in_use else min(_left(deadline), REUSE_TIMEOUT)
                try:
                    return self._transport.open_session(timeout=patience)
                except NETWORK_ERRORS as error:
                    if isinstance(error, paramiko.ChannelException) or CLOCK.monotonic() > deadline:
                        raise
                # No command has been sent yet, so this cannot run it twice.
                self.close()
            return self._connect(deadline).open_session(timeout=_left(deadline))

    def _connect(self, deadline: float) -> paramiko.Transport:
        try:
            jump = self._jump._connect(deadline) if self._jump else None
            expected = self._pinned or self.host_key
            self._transport = ssh_login.log_in(self._access, expected, jump, _left(deadline))
        except BaseException:
            self.close()
            raise
        self.host_key = ssh_login.shown_key(self._transport)
        return self._transport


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
            self._channel.close()

    def _ended(self) -> ShellError:
        self._channel.status_event.wait(EXIT_GRACE)
        status = self._channel.exit_status
        if status == NO_STATUS and not self._channel.get_transport().is_active():
            return ShellUnavailable(f"the connection dropped while running {self._name}")
        return self._reader.ended(self._name, None if status == NO_STATUS else status)


def _left(deadline: float) -> float:
    # Never zero, which a socket would take for "do not block".
    return max(deadline - CLOCK.monotonic(), 0.01)


def _feed(channel: paramiko.Channel, data: bytes) -> None:
    # A command may end without reading its input.
    with contextlib.suppress(*NETWORK_ERRORS):
        channel.sendall(data)
        channel.shutdown_write()
