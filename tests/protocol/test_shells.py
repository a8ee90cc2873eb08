"""The local shell, and the SSH shell against Dropbear: directly and through a jump host."""

import contextlib
import dataclasses
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import paramiko
import pytest
from support.rack import PATIENCE, address_of, running_rack, visible_to_others

from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.errors import HostKeyMismatch, InputError, ShellError, ShellUnavailable
from hil.lab.rack import host
from hil.model import CommandResult, Power, SshAccess
from hil.secret import Secret

PASSWORD = "planted-password"


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    options = {"nodes": 2, "servers": "namespace", "jump_host": True}
    with running_rack(tmp_path_factory.mktemp("rack"), **options) as benches:
        for bench in benches:
            bench.boot()
        yield benches


@pytest.fixture(params=["local", "direct", "jump"])
def shell(request, rack):
    if request.param == "local":
        return open_shell(None)
    return rack[0].shell() if request.param == "jump" else rack[0].shell(jump=None)


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text(PASSWORD)
    return Secret(file=tmp_path / "secret")


def test_arguments_stay_text(shell):
    words = ["", "two words", "$(id); `id` *", 'it\'s "x"', "a\nb", "-n", "größe"]
    done = shell.run(["printf", "%s|", *words], 30)
    assert done == CommandResult(0, "".join(f"{word}|" for word in words), "")


def test_a_failure_and_a_missing_program_are_results(shell):
    assert shell.run(["sh", "-c", "echo no >&2; exit 3"], 30) == CommandResult(3, "", "no\n")
    assert shell.run(["no-such-program"], 30).status == 127


def test_more_than_a_window_of_input_and_of_both_outputs(shell):
    text = "0123456789abcde\n" * 200_000
    script = "head -c 3000000 /dev/zero >&2; cat"
    done = shell.run(["sh", "-c", script], PATIENCE, stdin=text)
    assert (done.status, done.stdout == text, len(done.stderr)) == (0, True, 3_000_000)


def test_the_deadline_holds_for_a_command_that_keeps_talking(shell):
    shell.run(["true"], 30)
    start = time.monotonic()
    with pytest.raises(ShellError, match="did not finish within 1 s"):
        shell.run(["sh", "-c", "while echo .; do sleep 0.1; done"], 1)
    assert time.monotonic() - start < 10
    assert shell.run(["true"], 30).status == 0


def test_a_spawned_command_is_spoken_to_in_lines(shell):
    script = 'read -r line; echo "got $line"; echo last words >&2; exit 4'
    with contextlib.closing(shell.spawn(["sh", "-c", script])) as process:
        assert process.read_line(0.1) is None
        process.write_line("größe")
        assert process.read_line(30) == "got größe"
        for _ in range(2):
            with pytest.raises(ShellError, match="status 4: last words"):
                process.read_line(30)


def test_a_local_deadline_ends_the_commands_children_too():
    with pytest.raises(ShellError):
        open_shell(None).run(["sh", "-c", "trap '' TERM; sleep 987.654 & wait"], 0.3)
    CLOCK.wait_for("sleep to end", lambda: "sleep\x00987.654" not in visible_to_others(), 10)


def sleeping(seconds):
    return f"sleep\0{seconds}\0" in visible_to_others()


def test_a_deadline_ends_the_remote_command(rack):
    shell = rack[0].shell()
    shell.run(["true"], 30)
    with pytest.raises(ShellError, match="did not finish"):
        shell.run(["sleep", "871"], 1)
    CLOCK.wait_for("sleep to end", lambda: not sleeping(871), 10)


@pytest.mark.parametrize("changes", [{}, {"jump": None}], ids=["jump", "direct"])
def test_closing_from_another_thread_ends_the_commands_and_the_wait(rack, changes):
    shell = rack[0].shell(**changes)
    shell.spawn(["sleep", "872"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(shell.run, ["sleep", "873"], 60)
        CLOCK.wait_for("both commands", lambda: sleeping(872) and sleeping(873), 30)
        shell.close()
        with pytest.raises(ShellError, match="abandoned"):
            waiting.result(5)
    CLOCK.wait_for("both to end", lambda: not sleeping(872) and not sleeping(873), 10)
    assert shell.run(["true"], 30).status == 0


def test_closing_from_another_thread_ends_a_login(rack):
    with socket.create_server(("127.0.0.1", 0)) as mute, ThreadPoolExecutor() as pool:
        shell = rack[0].shell(jump=None, address="127.0.0.1", port=mute.getsockname()[1])
        waiting = pool.submit(shell.run, ["true"], 60)
        with mute.accept()[0]:
            shell.close()
            with pytest.raises(ShellError, match="abandoned"):
                waiting.result(5)


def test_each_command_is_logged_without_its_secrets_input_or_output(rack, secret, caplog):
    caplog.set_level(logging.DEBUG, "hil")
    rack[0].shell().run(["sh", "-c", "cat\nexit 3", secret.reveal(), "word"], 30, stdin="private")
    assert "sh -c '<2 lines>' '***' word" in caplog.text
    assert "ended with status 3" in caplog.text
    assert "private" not in caplog.text


def test_the_jump_host_really_is_on_the_way(rack):
    jump = dataclasses.replace(rack[0].node.ssh.jump, port=9)
    with pytest.raises(ShellUnavailable, match=r"cannot reach 127\.0\.0\.1:9"):
        rack[0].shell(jump=jump).run(["true"], 30)
    with pytest.raises(ShellUnavailable, match="from the jump host"):
        rack[0].shell(port=9).run(["true"], 30)


def test_another_key_than_the_pinned_one_is_refused(rack):
    other = rack[1].node.ssh.host_key
    for changes in (
        {"host_key": other},
        {"jump": dataclasses.replace(rack[0].node.ssh.jump, host_key=other)},
    ):
        with pytest.raises(HostKeyMismatch, match="another machine"):
            rack[0].shell(**changes).run(["true"], 30)


def test_an_unpinned_key_is_learnt_and_then_demanded(rack):
    shell = rack[0].shell(host_key=None, address="192.0.2.99")
    assert shell.host_key is None

    def give_address(bench, verb):
        bench.shell().run(["ip", "address", verb, "192.0.2.99/24", "dev", "eth0"], 30)
        host.run("ip", "neighbour", "flush", "to", "192.0.2.99")

    give_address(rack[0], "add")
    assert shell.run(["hostname"], 30).stdout == "node-0\n"
    assert shell.host_key == rack[0].node.ssh.host_key
    shell.close()
    give_address(rack[0], "del")
    give_address(rack[1], "add")
    with pytest.raises(HostKeyMismatch):
        shell.run(["hostname"], 30)


@pytest.mark.parametrize("changes", [{}, {"jump": None}], ids=["jump", "direct"])
def test_it_connects_again_after_the_server_vanished_without_a_word(rack, changes):
    bench = rack[1]
    shell = bench.shell(**changes)
    assert shell.run(["true"], 30).status == 0
    host.run("ip", "link", "set", bench.real.cables[0], "down")
    bench.switch(Power.OFF)
    with pytest.raises(ShellUnavailable, match=address_of(bench.real)):
        shell.run(["true"], 1)
    host.run("ip", "link", "set", bench.real.cables[0], "up")
    bench.boot()
    assert shell.run(["hostname"], 30).stdout == "node-1\n"


def test_a_refused_login_is_final_and_shows_no_secret(rack, tmp_path, secret, caplog):
    caplog.set_level(logging.DEBUG)
    paramiko.ECDSAKey.generate().write_private_key_file(tmp_path / "key", PASSWORD)
    with pytest.raises(InputError, match="give a passphrase"):
        rack[0].shell(key_file=tmp_path / "key").run(["true"], 30)
    stranger = rack[0].shell(key_file=tmp_path / "key", passphrase=secret, password=secret)
    with pytest.raises(ShellError, match=r"refused the key .* and the password of root") as caught:
        stranger.run(["true"], 30)
    assert caught.type is ShellError
    assert "paramiko" in caplog.text
    assert PASSWORD not in caplog.text + repr(caught.value)


def test_a_host_that_accepts_and_says_nothing_runs_into_the_deadline(rack):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        shell = rack[0].shell(jump=None, address="127.0.0.1", port=mute.getsockname()[1])
        start = time.monotonic()
        with pytest.raises(ShellUnavailable, match="no login within"):
            shell.run(["true"], 1)
        assert time.monotonic() - start < 10


class OldServer(paramiko.ServerInterface):
    """paramiko's server, standing in for a Dropbear that is too old to be packaged."""

    def get_allowed_auths(self, username):
        return "publickey"

    def check_auth_publickey(self, username, key):
        return paramiko.AUTH_SUCCESSFUL


@contextlib.contextmanager
def old_dropbear(**disabled):
    def serve():
        transport = paramiko.Transport(
            listener.accept()[0], disabled_algorithms=disabled, server_sig_algs=False
        )
        transport.local_version = "SSH-2.0-dropbear_2018.76"
        transport.add_server_key(paramiko.ECDSAKey.generate())
        transport.start_server(threading.Event(), OldServer())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield SshAccess("root", *listener.getsockname())


def run_true(access, **changes):
    with contextlib.closing(open_shell(dataclasses.replace(access, **changes))) as shell:
        shell.run(["true"], 30)


def test_field_case_10_an_algorithm_problem_is_not_lost_connectivity(rack, tmp_path):
    paramiko.RSAKey.generate(2048).write_private_key_file(tmp_path / "rsa")
    for disabled, words in (
        ({"pubkeys": ["rsa-sha2-256", "rsa-sha2-512"]}, "use an ECDSA key"),
        ({"kex": paramiko.Transport._preferred_kex}, "no SSH algorithm in common"),
    ):
        with old_dropbear(**disabled) as access, pytest.raises(ShellError, match=words) as caught:
            run_true(access, key_file=tmp_path / "rsa")
        assert caught.type is ShellError
