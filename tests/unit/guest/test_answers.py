"""Answers that the real guests of the protocol tests do not give."""

import pytest
from support.pinned_files import OLD

from hil import guest
from hil.drivers.local import LocalShell
from hil.guest import GuestError
from hil.guest.dhcp_client import client_of
from hil.guest.script import run_script
from hil.model import CommandResult


class Canned:
    def __init__(self, stdout):
        self.stdout = stdout

    def run(self, argv, timeout, stdin=""):
        return CommandResult(0, self.stdout, "")


@pytest.mark.parametrize(
    "stdout", ["", 'Please login as the user "debian".\n', "mac-update-begin\nkind netplan\n"]
)
def test_a_script_that_did_not_run_to_its_end_is_not_a_clean_result(stdout):
    with pytest.raises(GuestError, match="could not search"):
        guest.find_pins(Canned(stdout), "02:00:5e:10:00:01")


class Windows:
    def run(self, argv, timeout, stdin=""):
        return CommandResult(
            1, "", "'sh' is not recognized as an internal or external command,\r\n"
        )


@pytest.mark.parametrize(
    "ask",
    [
        guest.interfaces,
        guest.virtual_platform,
        lambda shell: guest.find_pins(shell, OLD),
        lambda shell: guest.card_demand(shell, OLD),
        lambda shell: guest.unpin(shell, {OLD: None}, "run"),
        lambda shell: guest.restore_pins(shell, "run"),
    ],
)
def test_windows_gets_a_plain_answer_and_a_way_on(ask):
    with pytest.raises(GuestError, match=r"as on Windows.*`ssh: null`.*--pins ignore"):
        ask(Windows())


def test_a_login_banner_is_not_output():
    shell = Canned("1: hello\r\nmac-update-begin\r\nours\r\nmac-update-end\r\nbye\r\n")
    assert run_script(shell, "greet", "") == "ours\n"


def test_a_script_may_stop_at_its_first_failure():
    with pytest.raises(GuestError, match="status 1"):
        run_script(LocalShell(), "copy", "set -e; false; true")


def test_arguments_stay_text():
    assert run_script(LocalShell(), "echo", 'echo "$1"', "$(id); *") == "$(id); *\n"


@pytest.mark.parametrize(
    ("commands", "client"),
    [
        (["udhcpc -p /var/run/udhcpc.eth0.pid -R -n"], "udhcpc"),
        (["udhcpc -fi eth1", "busybox udhcpc --interface=eth0"], "udhcpc"),
        (["/sbin/dhcpcd -q -w"], "dhcpcd"),
        (["dhcpcd: [master] [ip4] [ip6]"], "dhcpcd"),
        (["dhcpcd -q", "dhclient eth0"], "dhclient"),
        (["dhclient -6 eth0"], None),
        (["dhclient eth1", "udhcpc -fi eth1", "dhcpcd: eth1 [ip4]", "busybox sh", "busybox"], None),
    ],
)
def test_the_client_that_serves_the_interface_is_named(commands, client):
    survey = "".join("process " + "\t".join(one.split()) + "\t\n" for one in commands)
    assert client_of(survey, "eth0") == client
    assert client_of(survey + "NetworkManager\n", "eth0") == "NetworkManager"
