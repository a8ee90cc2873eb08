"""Servers with static, SLAAC and DHCPv6 addresses pass with the default scenario."""

import contextlib
import json

import pytest
from support.lab import booted
from support.server import Server

from hil.clock import CLOCK
from hil.snapshot import HOST, addresses_of

pytestmark = pytest.mark.slow

# The guest's BusyBox has no DHCPv6 client, so this machine's runs on the guest's NIC.
DHCPV6_CLIENT = """
while sleep 0.2; do
    ip -6 address show eth0 scope link -tentative | grep -q inet6 || continue
    ip -6 address show eth0 scope global | grep -q inet6 && continue
    timeout 4 dhclient -6 -d -q --no-pid -D LL -cf /dev/null -lf "$0.$$.$((n+=1))" -sf "$0" eth0
done
"""
TAKE_LEASE = """#!/bin/sh
[ "$reason" = BOUND6 ] || exit 0
ip address add "$new_ip6_address/64" dev eth0 valid_lft 999 preferred_lft 999
"""


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace", "--nodes", 3) as started:
        yield started


def move_to_ipv6(server, prefix, **modes):
    """Leaves the port one address, in a new subnet whose router is the lab's peer."""
    port = server.first["port"]
    subnet = {"network_id": port["network_id"], "ip_version": 6, "cidr": f"{prefix}::/64", **modes}
    with server.cloud() as cloud:
        made = cloud.ports.create_resource("/subnets", {"subnet": subnet})["subnet"]
        cloud.update_port(port["id"], {"fixed_ips": [{"subnet_id": made["id"]}]})
        [address] = addresses_of(cloud.port(port["id"]))
    peer = ["ip", "address", "add", f"{prefix}::1/64", "dev", "probe", "nodad"]
    server.lab.run(*peer, check=True)
    return address


@contextlib.contextmanager
def running(lab, *argv):
    process = lab.popen(*argv)
    try:
        yield
    finally:
        process.terminate()
        process.wait(60)


def advertising(lab, prefix):
    options = ["--port=0", "--interface=probe", "--bind-interfaces", "--ra-param=probe,4"]
    ranges = [f"--dhcp-range={prefix}::,ra-only", "--leasefile-ro", "--conf-file=/dev/null"]
    return running(lab, "dnsmasq", "--keep-in-foreground", "--pid-file=", *options, *ranges)


def swap(server):
    entry = server.entry()
    entry["ssh"].pop("address", None)
    done = server.run("swap", server.arguments(entry)[0], "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    [record] = json.loads(done.stdout)["swaps"]
    assert server.look()["port"][HOST]
    assert "guest" in record["changes"][0]["witnesses"]
    return record, {check["name"]: check["message"] for check in record["checks"]}


def test_a_static_server(lab, tmp_path):
    server = Server(lab, tmp_path, "node-0")
    [address] = addresses_of(server.first["port"])
    server.restart_with(f"ip address add {address}/24 dev $interface; kill $PPID")
    record, _ = swap(server)
    assert "not get its IPv4 address by DHCP" in record["inapplicable"]["dhcp-lease"]


def test_a_dhcpv6_server(lab, tmp_path):
    server = Server(lab, tmp_path, "node-1")
    address = move_to_ipv6(server, "fd00:6", ipv6_address_mode="dhcpv6-stateful")
    (hook := tmp_path / "hook").write_text(TAKE_LEASE)
    hook.chmod(0o755)
    with running(lab, "ip", "netns", "exec", server.name, "sh", "-c", DHCPV6_CLIENT, hook):
        server.restart_with("kill $PPID")
        record, checks = swap(server)
    assert address in checks["ipv6-addresses"]
    assert record["inapplicable"]["dhcp-lease"] == "the port has no IPv4 address"


def test_a_slaac_server_gets_the_address_of_its_new_mac(lab, tmp_path):
    server = Server(lab, tmp_path, "node-2")
    before = move_to_ipv6(server, "fd00:a", ipv6_address_mode="slaac")
    with advertising(lab, "fd00:a"):
        server.restart_with("kill $PPID")
        CLOCK.wait_for("SLAAC", lambda: not lab.run("ping", "-c1", "-W1", before).returncode, 60)
        _, checks = swap(server)
    [after] = addresses_of(server.look()["port"])
    assert after != before
    assert after in checks["ipv6-addresses"]
