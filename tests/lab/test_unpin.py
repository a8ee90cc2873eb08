"""`mac-update unpin`, and the two ways in which a guest survives a card that dies."""

import contextlib
import dataclasses
import json
import re
import secrets
import socket
import subprocess
from pathlib import Path

import pytest
from support.lab import booted
from support.pinned_files import FILES, NETPLAN, OLD
from support.server import Server, read_until

from hil import inventory
from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.snapshot import addresses_of

DEBIAN = ("--guest", "debian", "--deployer", "nova")
BOOT_TIMEOUT = 480


def unpin(server, *flags, entry=None):
    """The command's exit status, and what it says of the one node."""
    rack, *_ = server.arguments(entry or server.entry())
    done = server.run("unpin", rack, server.name, "--json", *flags)
    assert done.stdout, done.stderr
    [result] = json.loads(done.stdout)["nodes"]
    return done.returncode, result


@pytest.fixture(scope="class")
def small_lab():
    with booted("--servers", "namespace", "--nodes", 1) as lab:
        yield lab


class TestTheCommand:
    @pytest.fixture
    def server(self, small_lab, tmp_path):
        server = Server(small_lab, tmp_path)
        server.assert_in_service(server.mac)
        return server

    @pytest.fixture
    def netplan(self, server):
        path = server.rack.directory / "root" / NETPLAN.lstrip("/")
        path.parent.mkdir(exist_ok=True)
        path.write_text(FILES[NETPLAN].replace(OLD, server.mac).replace("lan0", "eth0"))
        yield path
        path.unlink()

    def test_it_readies_a_guest_once_and_can_be_undone(self, server, netplan):
        def doctor():
            return server.run("doctor", *server.arguments()).returncode

        pinned, before = netplan.read_text(), server.footprint()
        assert doctor() == 1
        status, plan = unpin(server, "--dry-run")
        assert (status, plan["outcome"], netplan.read_text()) == (0, "would be readied", pinned)
        assert unpin(server) == (0, plan | {"outcome": "readied"})
        assert [edit["path"] for edit in plan["edits"]] == [NETPLAN]
        assert doctor() == 0
        assert unpin(server)[1]["outcome"] == "already ready"

        netplan.write_text(netplan.read_text() + "# the owner's\n")
        undone = server.run("unpin", server.arguments()[0], server.name, "--undo")
        assert (undone.returncode, netplan.read_text()) == (0, pinned)
        aside = re.search(r"Their version is /(\S+)", undone.stdout)[1]
        assert "the owner's" in (server.rack.directory / "root" / aside).read_text()
        assert unpin(server, "--undo")[1]["outcome"] == "nothing to undo"
        assert server.footprint() == before

    @pytest.mark.parametrize(
        ("change", "said"),
        [
            ({"allow_swap": False}, "has not opted in"),
            ({"ssh": None}, "no ssh login"),
            ({"nics": [{"name": "data", "mac": str(OLD)}]}, OLD),
        ],
    )
    def test_a_node_that_is_refused_keeps_its_files(self, server, netplan, change, said):
        pinned = netplan.read_text()
        entry = {key: one for key, one in (server.entry() | change).items() if one is not None}
        status, result = unpin(server, entry=entry)
        assert (status, result["outcome"], netplan.read_text()) == (1, "refused", pinned)
        assert said in result["error"]


def ask(server, script, stdin=""):
    [node] = inventory.load(server.lab.directory / "etc/inventory.yaml").nodes
    access = dataclasses.replace(node.ssh, address=addresses_of(server.first["port"])[0])
    argv = ["sudo", "sh", "-ec", script]
    with server.lab.entered(), contextlib.closing(open_shell(access)) as shell:
        done = CLOCK.wait_for("SSH", lambda: shell.run(argv, 120, stdin), BOOT_TIMEOUT)
    assert done.status == 0, done.stderr
    return done.stdout


def kill_and_replace_card(server, *fit_options):
    """Returns the arguments that adopt the new card, which nobody has named before."""
    entry = server.entry_by_hand()
    arguments = server.arguments(entry, scenario={"timeouts": {"boot": BOOT_TIMEOUT}})
    rack = ["python", "-m", "hil.lab.rack"]
    server.lab.run(*rack, "kill-card", server.name, check=True)
    address = addresses_of(server.first["port"])[0]
    CLOCK.wait_for("silence", lambda: server.lab.run("ping", "-c1", "-W1", address).returncode, 60)
    server.lab.run(*rack, "replace-card", server.name, "--leave-off", *fit_options, check=True)
    assert server.mac != entry["nics"][0]["mac"]
    return ["adopt", arguments[0], server.name, *arguments[1:], "--mac", server.mac]


def finish(command):
    out, err = command.communicate(timeout=3 * BOOT_TIMEOUT)
    print(err, out)
    return command.returncode


@contextlib.contextmanager
def serial_console(server):
    """A function that types a line once the console shows a prompt.

    The lab's console is only a file, so QEMU's monitor is asked to put a socket in its place.
    """
    [qemu] = (
        Path("/proc", pid)
        for pid in subprocess.check_output(["pgrep", "-f", server.rack.uuid], text=True).split()
        if Path("/proc", pid, "comm").read_text().startswith("qemu")
    )
    device = "socket,path=console.sock,server=on,wait=off,logfile=console.log,logappend=on"
    (qemu / "fd/0").write_text(f"chardev-change console {device}\n")
    CLOCK.wait_for("the console's socket", (qemu / "cwd/console.sock").exists, 60)
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(BOOT_TIMEOUT)
        link.connect(str(qemu / "cwd/console.sock"))
        link.sendall(b"\r")

        def await_text(text):
            shown = b""
            while text.encode() not in shown:
                shown += link.recv(4096) or pytest.fail(f"the console ended after {shown}")

        def answer(prompt, line):
            await_text(prompt)
            link.sendall(f"{line}\r".encode())

        yield answer
        # The echo of the last line's end. What QEMU has not read is lost with the connection.
        await_text("\n")


@pytest.mark.slow
@pytest.mark.debian
@pytest.mark.timeout(3600)
class TestACardThatDies:
    @pytest.fixture
    def server(self, tmp_path):
        with booted(*DEBIAN) as lab:
            server = Server(lab, tmp_path)
            assert server.mac in ask(server, f"cat {NETPLAN}")
            yield server

    def test_a_readied_guest_comes_back_with_another_model_in_another_slot(self, server):
        state = "cat /proc/sys/kernel/random/boot_id; ls /sys/class/net"
        boot, *names = ask(server, state).split()
        status, result = unpin(server)
        assert (status, result["outcome"]) == (0, "readied"), result
        assert ask(server, state).split() == [boot, *names]

        adopt = kill_and_replace_card(server, "--model", "vmxnet3", "--pci-slot", "16")
        assert finish(server.start(*adopt)) == 0
        server.assert_in_service(server.mac)
        assert ask(server, state).split()[1:] == names
        status, result = unpin(server, "--undo")
        assert status == 1
        assert "cards have changed" in result["error"]

    def test_one_that_was_not_readied_comes_back_by_the_printed_lines(self, server):
        password = secrets.token_hex(8)
        ask(server, "chpasswd; sync", stdin=f"root:{password}\n")
        adopting = server.start(*kill_and_replace_card(server))
        print(read_until(adopting.stderr, "at its console"))
        print(lines := read_until(adopting.stderr, "  reboot\n"))
        with serial_console(server) as answer:
            answer("login: ", "root")
            answer("Password: ", password)
            for line in lines.splitlines():
                answer(":~# ", line.strip())
        assert finish(adopting) == 0
        server.assert_in_service(server.mac)
