"""Opening one SSH connection: keys, the jump host, and what each failure means."""

import contextlib
import logging
import re
import socket
from collections.abc import Collection
from typing import Any

import paramiko
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

from hil.background import watchdog
from hil.drivers import known_hosts
from hil.drivers.known_hosts import KnownKeys
from hil.errors import HostKeyMismatch, InputError, ShellError, ShellUnavailable
from hil.model import SshAccess

CONNECT_TIMEOUT = 5
LOGIN_TIMEOUT = 30
KEEPALIVE_INTERVAL = 5
# A peer that acknowledges nothing for this long is gone, as a server is once its NIC is out.
SILENT_PEER_TIMEOUT = 20
FIRST_DROPBEAR_WITH_RSA_SHA2 = (2020, 79)
NETWORK_ERRORS = (OSError, EOFError, paramiko.SSHException)

# paramiko logs a traceback for each failed attempt, which Python prints if no handler is set.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def describe(access: SshAccess) -> str:
    return f"{access.address}:{access.port}"


def parse_host_key(text: str) -> str:
    """Reduce a line of a .pub or known_hosts file to "TYPE BASE64"."""
    found = re.search(r"(?:^|\s)((?:ssh|ecdsa)-\S+)\s+(AAAA[A-Za-z0-9+/=]+)", text)
    if not found:
        raise InputError('a pinned host key must read "TYPE BASE64", as ssh-keyscan prints it')
    return " ".join(found.groups())


def shown_key(transport: paramiko.Transport) -> str:
    key = transport.get_remote_server_key()
    return f"{key.get_name()} {key.get_base64()}"


def log_in(
    access: SshAccess, host_key: str | None, jump: paramiko.Transport | None, timeout: float
) -> paramiko.Transport:
    """Connect and log in. The host must show `host_key`, if one is given.

    A password goes only to a host whose key is in `access` or in known_hosts.
    """
    key = _private_key(access)
    password = access.password.reveal() if access.password else None
    known = known_hosts.look_up(access.address or "", access.port) if password else KnownKeys()
    transport = paramiko.Transport(_dial(access, jump, min(timeout, CONNECT_TIMEOUT)))
    limit = min(timeout, LOGIN_TIMEOUT)
    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = LOGIN_TIMEOUT
    with contextlib.ExitStack() as on_failure, watchdog(limit, transport.close) as late:
        on_failure.callback(transport.close)
        try:
            _shake_hands(transport, access, [host_key] if host_key else known.listed)
            if host_key and shown_key(transport) != host_key:
                raise HostKeyMismatch(
                    f"{describe(access)} showed the host key {shown_key(transport)}, "
                    f"not {host_key}: it is another machine, or was reinstalled"
                )
            _authenticate(transport, access, key, password, known)
        except NETWORK_ERRORS as error:
            cause = f"no login within {limit:.3g} s" if late.is_set() else _reason(error)
            raise ShellUnavailable(f"SSH to {describe(access)} failed: {cause}") from None
        on_failure.pop_all()
    transport.set_keepalive(KEEPALIVE_INTERVAL)
    return transport


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "the connection was closed"


def _private_key(access: SshAccess) -> paramiko.PKey | None:
    if not access.key_file:
        return None
    passphrase: Any = access.passphrase.reveal().encode() if access.passphrase else None
    try:
        # By position and as bytes: paramiko 4 and 5 name this argument differently.
        return paramiko.PKey.from_path(access.key_file, passphrase)
    except OSError as error:
        raise InputError(f"cannot read the SSH key {access.key_file}: {error.strerror}") from None
    except Exception:
        # paramiko and cryptography raise many types here, and some quote the file.
        remedy = (
            "check its passphrase"
            if passphrase
            else "if it is encrypted, give a passphrase (for --ssh, in MAC_UPDATE_SSH_PASSPHRASE)"
        )
        raise InputError(
            f"cannot load {access.key_file} as a private ECDSA, Ed25519 or RSA key: {remedy}"
        ) from None


def _dial(access: SshAccess, jump: paramiko.Transport | None, timeout: float) -> Any:
    target = (access.address or "", access.port)
    try:
        if jump:
            return jump.open_channel("direct-tcpip", target, ("127.0.0.1", 0), timeout=timeout)
        connection = socket.create_connection(target, timeout)
    except (*NETWORK_ERRORS, UnicodeError) as error:
        route = f" from the jump host {describe(access.jump)}" if access.jump else ""
        if getattr(error, "code", None) == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
            raise ShellError(f"forwarding to {describe(access)}{route} is not allowed") from None
        raise ShellUnavailable(
            f"cannot reach {describe(access)}{route}: {_reason(error)}"
        ) from None
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        milliseconds = SILENT_PEER_TIMEOUT * 1000
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return connection


def _shake_hands(
    transport: paramiko.Transport, access: SshAccess, expected_keys: Collection[str]
) -> None:
    # A host has keys of several types, and shows the first that the client lists.
    families = [key.split()[0].replace("ssh-rsa", "rsa") for key in expected_keys]
    options = transport.get_security_options()
    options.key_types = sorted(
        options.key_types, key=lambda name: not any(family in name for family in families)
    )
    try:
        transport.start_client(timeout=LOGIN_TIMEOUT)
    except paramiko.ssh_exception.IncompatiblePeer as error:
        raise ShellError(
            f"{describe(access)} ({transport.remote_version}) has no SSH algorithm in common "
            f"with paramiko {paramiko.__version__}: {error}. The host itself is reachable"
        ) from None


def _authenticate(
    transport: paramiko.Transport,
    access: SshAccess,
    key: paramiko.PKey | None,
    password: str | None,
    known: KnownKeys,
) -> None:
    lacks_sha2 = isinstance(key, paramiko.RSAKey) and _lacks_rsa_sha2(transport.remote_version)
    if key:
        with contextlib.suppress(paramiko.AuthenticationException):
            transport.auth_publickey(access.username, key)
    if password and transport.is_active() and not transport.is_authenticated():
        _require_known_host(access, shown_key(transport), known)
        with contextlib.suppress(paramiko.AuthenticationException):
            transport.auth_password(access.username, password)
    if transport.is_authenticated():
        return
    if lacks_sha2:
        raise ShellError(
            f"{describe(access)} ({transport.remote_version}) lacks the SHA-2 algorithms that an "
            "RSA key needs: use an ECDSA key. The host itself is reachable"
        )
    if not transport.is_active():
        raise EOFError
    offered = [f"the key {access.key_file}"] if key else []
    if password:
        offered.append("the password")
    raise ShellError(f"{describe(access)} refused {' and '.join(offered)} of {access.username}")


def _require_known_host(access: SshAccess, shown: str, known: KnownKeys) -> None:
    """Raise unless the host may have the password. A key that was only learnt proves nothing."""
    unsent = f"the password of {access.username} was not sent to {describe(access)}"
    if access.key_file:
        unsent += f", which refused the key {access.key_file}"
    if shown in known.revoked:
        raise HostKeyMismatch(f"{unsent}: known_hosts revokes its host key {shown}")
    # A pinned key has been compared already.
    if access.host_key or shown in known.listed:
        return
    remedy = (
        "Compare that with /etc/ssh/ssh_host_*_key.pub at the server's console, and then give it "
        "as ssh.host_key in the inventory or add it to ~/.ssh/known_hosts. Or use a key_file"
    )
    if known.listed:
        places = ", ".join(known.listed.values())
        raise HostKeyMismatch(
            f"{unsent}: {places} has another host key for it, so it is another machine, or was "
            f"reinstalled. It showed {shown}. {remedy}"
        )
    raise ShellError(f"{unsent}: its host key is unknown. It showed {shown}. {remedy}")


def _lacks_rsa_sha2(banner: str) -> bool:
    found = re.search(r"dropbear_(\d+)\.(\d+)", banner)
    return found is not None and (int(found[1]), int(found[2])) < FIRST_DROPBEAR_WITH_RSA_SHA2
