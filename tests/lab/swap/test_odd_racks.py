"""What real racks and clouds have and a plain lab has not. No good swap may fail for it."""

import contextlib
import json
import os
import shutil
import socket

import openstack
import pytest
from support.lab import booted
from support.server import Server, outcomes, record_of

from hil.lab.parts.core import PROVIDER_GATEWAY
from hil.lab.parts.switch import PHYSICAL_BRIDGE
from hil.snapshot import VIF_TYPE, addresses_of

pytestmark = pytest.mark.slow

# Neutron hands out none of its addresses below 10, or from 240 on.
NETWORK = PROVIDER_GATEWAY.rpartition(".")[0]
NETPLAN = "network:\n  version: 2\n  ethernets:\n    eth0:\n      match: {macaddress: '%s'}\n"


@pytest.fixture(scope="module")
def lab():
    with booted("--servers", "namespace", "--nodes", 3) as started:
        yield started


@pytest.fixture
def server(lab, tmp_path):
    """Each test leaves it in service. One that spoils a server for good takes another."""
    return Server(lab, tmp_path)


def swap(server, entry=None, *flags, status=0, **scenario):
    arguments = server.arguments(entry or server.entry(), scenario=scenario)
    return record_of(server.run("swap", *arguments, "--json", *flags), status)


def store_binding(server, column, value):
    """Neutron's API cannot change a binding without making it anew."""
    update = f"update ml2_port_bindings set {column} = '{json.dumps(value)}'"
    where = f"where port_id = '{server.first['port']['id']}'"
    client = ["mariadb", "--no-defaults", "--socket=/run/mariadb-core.sock", "neutron"]
    server.lab.run(*client, input=f"{update} {where}", check=True)


@contextlib.contextmanager
def node_with(server, **fields):
    """Ironic lets a deployed node's interfaces change only in maintenance."""

    def update(changes):
        with server.cloud() as cloud:
            cloud.set_maintenance(server.name, "to change a setting")
            cloud.ironic.update_resource("nodes", server.name, **changes)
            cloud.set_maintenance(server.name, None)

    update(fields)
    try:
        yield
    finally:
        update({name: server.first["node"].get(name) for name in fields})


@contextlib.contextmanager
def out_of_reach(lab, address):
    lab.run("ip", "route", "add", "unreachable", address, check=True)
    try:
        yield
    finally:
        lab.run("ip", "route", "delete", "unreachable", address, check=True)


def test_details_that_an_older_release_bound_the_port_with_may_change(server):
    store_binding(server, "vif_details", {"connectivity": "legacy"})
    assert server.look()["port"]["binding:vif_details"]["connectivity"] == "legacy"
    record = swap(server)
    assert "vif_details" in json.dumps([record["checks"], record["warnings"]])
    server.assert_in_service(record["new_mac"])


def test_a_port_that_cannot_be_bound_again_fails_the_cloud_and_the_server_stays_on(lab, tmp_path):
    server = Server(lab, tmp_path, "node-1")
    profile = server.first["port"]["binding:profile"]
    profile["local_link_information"][0]["switch_info"] = "since-renamed"
    store_binding(server, "profile", profile)
    entry = server.entry()
    record = swap(server, entry, status=1, timeouts={"boot": 30, "cloud": 10})
    assert outcomes(record)["binding-kept"] == "fail"
    seen = server.look()
    assert seen["port"][VIF_TYPE] == "binding_failed"
    assert seen["ironic_macs"] == [seen["port"]["mac_address"]] == [server.mac]
    assert server.real_power() == "power on"
    server.assert_answers(server.mac)


def test_an_offer_from_a_second_dhcp_server_is_not_the_clouds(server):
    """Ironic's inspection has a DHCP server of its own, which may serve the old MAC."""
    port, own, offered = "inspection", f"{NETWORK}.3", f"{NETWORK}.245"
    script = f"""
        ovs-vsctl add-port {PHYSICAL_BRIDGE} {port} -- set interface {port} type=internal
        ip address add {own}/24 dev {port} noprefixroute; ip link set {port} up
    """
    server.lab.run("sh", "-ec", script, check=True)
    dnsmasq = server.lab.popen(
        *("dnsmasq", "--no-daemon", f"--conf-file={os.devnull}", "--port=0", "--no-ping"),
        *(f"--interface={port}", "--leasefile-ro", f"--dhcp-range={NETWORK}.0,static"),
        f"--dhcp-host={server.mac},{offered}",
    )
    try:
        record = swap(server, None, "--out", server.folder / "report")
    finally:
        dnsmasq.terminate()
        dnsmasq.wait(60)
        server.lab.run("ovs-vsctl", "del-port", port, check=True)
    [capture] = (server.folder / "report/captures").iterdir()
    assert socket.inet_aton(offered) in capture.read_bytes(), "the second server made no offer"
    assert outcomes(record)["old-mac-refused"] == "pass"
    server.assert_in_service(record["new_mac"])


def test_a_server_whose_boot_device_ironic_forces_is_switched_on_through_ironic(server):
    with node_with(server, **{"driver_info/ipmi_force_boot_device": True}):
        with server.lab.entered():
            openstack.connect().baremetal.set_node_boot_device(server.name, "disk", persistent=True)
        earlier = len(server.rack.commands())
        record = swap(server)
        sent = [one for one in server.rack.commands()[earlier:] if not one.startswith("read")]
    assert sent[-2:] == ["boot hd", "power on"]
    assert server.node()["power_state"] == "power on"
    server.assert_in_service(record["new_mac"])


def test_a_netbooted_node_is_refused(server):
    with node_with(server, deploy_interface="ramdisk"):
        before = server.footprint()
        assert "--accept netboot" in swap(server, status=1)["error"]
        assert server.footprint() == before


def test_a_new_address_during_the_swap_is_followed(lab, tmp_path):
    server = Server(lab, tmp_path, "node-2")
    visit, port = server.send_technician(), server.first["port"]
    moved = [{**port["fixed_ips"][0], "ip_address": f"{NETWORK}.246"}]
    with server.cloud() as cloud:
        cloud.update_port(port["id"], {"fixed_ips": moved})
    server.first = server.look()
    card = server.fit_and_confirm()
    record_of(visit)
    server.assert_in_service(card)


def test_a_server_that_only_its_ssh_address_reaches_is_ready(server):
    [fixed], floating = addresses_of(server.first["port"]), f"{NETWORK}.247"
    entry, inside = server.entry(), ["ip", "-netns", server.name, "address"]
    entry["ssh"]["address"] = floating
    server.lab.run(*inside, "add", f"{floating}/24", "dev", "eth0", check=True)
    with out_of_reach(server.lab, fixed):
        done = server.run("doctor", *server.arguments(entry))
    server.lab.run(*inside, "delete", f"{floating}/24", "dev", "eth0", check=True)
    assert done.returncode == 0, done.stdout
    assert f"reach {floating}" in done.stdout


def test_a_server_on_a_network_that_nothing_here_reaches_is_refused_beforehand(server):
    entry = server.entry_by_hand()
    del entry["ssh"], entry["wire"]
    before = server.footprint()
    with out_of_reach(server.lab, addresses_of(server.first["port"])[0]):
        record = swap(server, entry, status=1, baseline=False)
    assert "--accept unseen" in record["error"]
    assert server.footprint() == before


def test_a_repair_passes_with_no_host_key_and_no_answer_beforehand(server):
    entry = server.entry()
    del entry["ssh"]["host_key"]
    server.lab.run("ip", "-netns", server.name, "link", "set", "eth0", "down", check=True)
    done = server.run("swap", server.arguments(entry)[0], "--scenario", "failed-nic", "--json")
    record = record_of(done)
    assert "did not answer beforehand" in record["inapplicable"]["same-machine"]
    server.assert_in_service(record["new_mac"])


@pytest.fixture
def pin(server):
    """As cloud-init writes it, for root alone."""
    path = server.rack.directory / "root/etc/netplan/50-cloud-init.yaml"
    path.parent.mkdir()
    path.write_text(NETPLAN % server.mac)
    path.chmod(0o600)
    yield path
    shutil.rmtree(path.parent)


def test_a_failing_card_that_still_answers_is_unpinned_as_asked(server, pin):
    record = swap(server, None, "--pins", "unpin", baseline=False)
    assert record["new_mac"] in pin.read_text() or "macaddress" not in pin.read_text()
    server.assert_in_service(record["new_mac"])


def test_settings_that_the_login_cannot_read_are_a_refusal(server, pin):
    root, entry = server.rack.directory / "root", server.entry()
    with (root / "etc/passwd").open("a") as passwd:
        passwd.write("visitor:x:1000:1000::/visitor:/bin/sh\n")
    shutil.copytree(root / "root/.ssh", root / "visitor/.ssh")
    server.lab.run("chown", "-R", "1000:1000", root / "visitor", check=True)
    entry["ssh"]["username"] = "visitor"
    before = server.footprint()
    error = swap(server, entry, status=1)["error"]
    assert all(words in error for words in ("cannot tell whether", "--pins ignore"))
    assert server.footprint() == before
