"""The lab's OVN does not set off the abort in Open vSwitch's userspace connection tracker."""

import contextlib
import shlex
from pathlib import Path

import pytest
from support.rack import daemon, private_network

from hil.clock import CLOCK
from hil.drivers import local
from hil.lab.parts.ovn import NORTH, OVN
from hil.lab.parts.switch import VSCTL, switch_services
from hil.lab.rack import host

NBCTL = f"ovn-nbctl --db={NORTH} --timeout=60"
# An answered ping is tracked for 30 s, and expired entries are swept every 20 s.
JUST_EXPIRED = 31


def run(command):
    return host.run(*shlex.split(command))


def add_port(number):
    name, mac, address = f"port{number}", f"02:00:00:00:00:0{number}", f"192.0.2.{number}"
    run(f"{NBCTL} lsp-add net {name} -- lsp-set-addresses {name} '{mac} {address}'")
    interface = f"set interface {name} type=internal external_ids:iface-id={name}"
    run(f"{VSCTL} add-port br-int {name} -- {interface}")
    run(f"ip netns add {name}")
    run(f"ip link set {name} netns {name}")
    run(f"ip -n {name} link set {name} address {mac} up")
    run(f"ip -n {name} address add {address}/24 dev {name}")
    run(f"{NBCTL} wait-until logical_switch_port {name} up=true")


@pytest.fixture
def two_ports_behind_a_stateful_rule():
    """The lab's switch and OVN, started as the lab defines them, without OpenStack."""
    with private_network(), contextlib.ExitStack() as daemons:
        for folder in ("openvswitch", "ovn"):
            Path("/run", folder).mkdir()
        for service in (*switch_services(), *(each for each in OVN.services if each.command)):
            for step in service.prepare:
                run(step)
            daemons.enter_context(daemon(shlex.split(service.command)))
            if service.ready:
                CLOCK.wait_for(service.name, lambda ready=service.ready: ready(None), 60)
            for step in service.finish:
                run(step)
        run(f"{NBCTL} ls-add net -- acl-add net to-lport 1 ip allow-related")
        add_port(1)
        add_port(2)
        run(f"{NBCTL} --wait=hv sync")
        yield


def test_connections_are_committed_without_an_empty_nat(two_ports_behind_a_stateful_rule):
    flows = run("ovs-ofctl dump-flows br-int")

    assert "ct(commit" in flows
    assert "nat(src)" not in flows


@pytest.mark.slow
def test_a_connection_may_come_back_just_after_it_expired(two_ports_behind_a_stateful_rule):
    # One sweep can fall between an expiry and the next ping, but not two in a row.
    ping = f"ping -c 3 -i {JUST_EXPIRED} -W 10 192.0.2.2"

    done = local.run(f"ip netns exec port1 {ping}".split(), 120)

    assert " 3 received" in done.stdout
