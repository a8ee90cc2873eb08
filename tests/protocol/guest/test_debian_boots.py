"""The lab's Debian server, with a config drive and two ports, really started with a new card."""

import contextlib

import pytest
from support.rack import address_of, running_rack

from hil import guest
from hil.clock import CLOCK
from hil.lab.rack import host
from hil.model import Power

pytestmark = [pytest.mark.slow, pytest.mark.debian, pytest.mark.timeout(3600)]
BOOT_TIMEOUT = 900


@pytest.fixture
def server(tmp_path):
    with running_rack(tmp_path, guest="debian", card_ports=2) as (bench,):
        yield bench


@contextlib.contextmanager
def started(server, card):
    """Yield a shell once both ports have their addresses, then cut the power."""
    server.real.fit_card(card)
    server.switch(Power.ON)
    host.run("ip", "neighbour", "flush", "all")
    shell = server.shell()
    wanted = {address_of(server.real, slot) for slot in range(2)}

    def addressed():
        return wanted <= {one for link in guest.interfaces(shell) for one in link.addresses}

    CLOCK.wait_for("both ports", addressed, BOOT_TIMEOUT, 1)
    yield shell
    server.switch(Power.OFF)


def sh(shell, script):
    return shell.run(["sh", "-c", script], 120).stdout


def names(shell, card):
    present = guest.interfaces(shell)
    return [guest.find_card_port(present, mac).name for mac in card]


def assert_cloud_init_is_content(shell):
    assert "Traceback" not in sh(shell, "cat /var/log/cloud-init.log")
    assert '"errors": []' in sh(shell, "cat /run/cloud-init/status.json")


def test_unpinning_needs_no_new_mac_for_a_card_in_the_same_slot(server):
    old, new = server.real.fitted(), server.real.spare_card
    with started(server, old) as shell:
        # As MAAS does, give the ports names that no slot would.
        sh(shell, "sed -i 's/set-name: ens/set-name: lan/' /etc/netplan/*; netplan generate")
        sh(shell, "sync")
    with started(server, old) as shell:
        known_as = names(shell, old)
        assert all(name.startswith("lan") for name in known_as)
        guest.unpin(shell, dict.fromkeys(old), "run-1")
    with started(server, new) as shell:
        assert names(shell, new) == known_as
        assert_cloud_init_is_content(shell)
        port = guest.find_interface(guest.interfaces(shell), new[0])
        assert guest.addressing(shell, port)[address_of(server.real)] == "dhcp"
        assert address_of(server.real) in guest.announce(shell, port)
        assert "QEMU" in guest.virtual_platform(shell)
        assert guest.console_blame(server.real.console_file.read_text(errors="replace")) is None


def test_a_pinned_server_stays_silent_and_its_console_says_why(server):
    with started(server, server.real.fitted()) as shell:
        sh(shell, "sync")
    server.real.fit_card(server.real.spare_card)
    server.real.console_file.write_text("")
    server.switch(Power.ON)

    def blame():
        return guest.console_blame(server.real.console_file.read_text(errors="replace"))

    assert "cloud-init looks for a MAC" in CLOCK.wait_for("the console", blame, BOOT_TIMEOUT, 1)
