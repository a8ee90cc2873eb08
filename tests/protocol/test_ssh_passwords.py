"""Which hosts get an SSH password, seen from the server's side."""

import contextlib
import socket
import subprocess
import threading

import paramiko
import pytest

from hil.drivers import known_hosts, open_shell
from hil.errors import HostKeyMismatch, ShellError
from hil.model import SshAccess
from hil.secret import Secret

PASSWORD = "planted-password"
KEYS = {"ecdsa": paramiko.ECDSAKey.generate(), "rsa": paramiko.RSAKey.generate(2048)}
TEXTS = {
    name: f"{key.get_name()} {key.get_base64()}"
    for name, key in {**KEYS, "other": paramiko.ECDSAKey.generate()}.items()
}


class Host(paramiko.ServerInterface):
    """Lets anyone in, and then allows no session."""

    def __init__(self, listener, folder):
        self.passwords, self.takes_keys = [], False
        self.listener, self.folder, self.port = listener, folder, listener.getsockname()[1]

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                transport = paramiko.Transport(self.listener.accept()[0])
                for key in KEYS.values():
                    transport.add_server_key(key)
                transport.start_server(threading.Event(), self)

    def check_auth_publickey(self, username, key):
        return paramiko.AUTH_SUCCESSFUL if self.takes_keys else paramiko.AUTH_FAILED

    def check_auth_password(self, username, password):
        self.passwords.append(password)
        return paramiko.AUTH_SUCCESSFUL

    def know(self, lines, file="user"):
        name = f"[127.0.0.1]:{self.port}"
        (self.folder / file).write_text(lines.format(name=name, port=self.port, **TEXTS))

    def shell(self, **more):
        password = Secret(file=self.folder / "password")
        return open_shell(SshAccess("me", "127.0.0.1", self.port, password=password, **more))


@pytest.fixture
def host(tmp_path, monkeypatch):
    (tmp_path / "password").write_text(PASSWORD)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(known_hosts, "FILES", ("~/user", str(tmp_path / "system")))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = Host(listener, tmp_path)
        threading.Thread(target=host.serve, daemon=True).start()
        yield host
        listener.shutdown(socket.SHUT_RDWR)


def failure(shell, words):
    with contextlib.closing(shell), pytest.raises(ShellError, match=words) as caught:
        shell.run(["true"], 30)
    return caught.type


@pytest.mark.parametrize("file", ["user", "system"])
@pytest.mark.parametrize(
    "lines",
    [
        "{name} {ecdsa} a comment",
        "{name} {rsa}",
        "@cert-authority * {other}\n|1|x|y {other}\nnonsense\n\nelse,{name}\t{ecdsa}\r\n",
        "[127.0.0.?]:* {ecdsa}",
        "{name} {other}\n{name} {ecdsa}",
    ],
)
def test_a_host_in_known_hosts_gets_the_password(host, lines, file):
    host.know(lines, file)
    assert failure(host.shell(), "refused a session") is ShellError
    assert host.passwords == [PASSWORD]


def test_an_entry_that_openssh_hashed(host):
    host.know("{name} {ecdsa}\n")
    subprocess.run(["ssh-keygen", "-Hf", host.folder / "user"], check=True, capture_output=True)
    assert "127.0.0.1" not in (host.folder / "user").read_text()
    failure(host.shell(), "refused a session")
    assert host.passwords == [PASSWORD]


def test_the_inventorys_key_counts_before_a_stale_entry(host):
    host.know("{name} {other}")
    failure(host.shell(host_key=TEXTS["rsa"]), "refused a session")
    assert host.passwords == [PASSWORD]


@pytest.mark.parametrize(
    ("lines", "kind", "words"),
    [
        ("", ShellError, "host key is unknown.*ssh.host_key.*known_hosts"),
        ("127.0.0.1 {ecdsa}", ShellError, "unknown"),
        ("# {name} {ecdsa}\n#x,{name} {ecdsa}", ShellError, "unknown"),
        ("*,!{name} {ecdsa}", ShellError, "unknown"),
        ("@cert-authority {name} {ecdsa}", ShellError, "unknown"),
        ("\n{name} {other}", HostKeyMismatch, "user:2 has another host key"),
        ("{name} {ecdsa}\n@revoked * {ecdsa}", HostKeyMismatch, "revokes"),
    ],
)
def test_any_other_host_gets_none(host, lines, kind, words):
    host.know(lines)
    assert failure(host.shell(), f"was not sent.*{words}") is kind
    assert host.passwords == []


def test_a_key_login_learns_the_host_key_but_does_not_vouch_for_it(host):
    paramiko.ECDSAKey.generate().write_private_key_file(host.folder / "key")
    shell, host.takes_keys = host.shell(key_file=host.folder / "key"), True
    failure(shell, "refused a session")
    assert shell.host_key == TEXTS["ecdsa"]
    host.takes_keys = False
    failure(shell, "was not sent .* which refused the key")
    assert host.passwords == []
