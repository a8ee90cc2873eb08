"""Servers that Nova deployed on a real switch. No swap is made here."""

import contextlib
import dataclasses

import openstack
import pytest
from support.lab import booted

from hil import inventory
from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.lab.rack import host
from hil.lab.rack.node import RackNode

pytestmark = pytest.mark.slow

REAL = ("--deployer", "nova", "--switch", "netmiko", "--card-ports", 2)
PATIENCE = 600


def ports_of(cloud, node):
    """The instance's Neutron ports, in the order of the node's NICs."""
    by_mac = {port.mac_address: port for port in cloud.network.ports(device_id=node.instance)}
    return [by_mac[nic.mac] for nic in node.nics]


def ask(node, port, script):
    access = dataclasses.replace(node.ssh, address=port.fixed_ips[0]["ip_address"])
    with contextlib.closing(open_shell(access)) as shell:
        return CLOCK.wait_for(
            "SSH", lambda: shell.run(["sh", "-c", script], 60), PATIENCE, 1
        ).stdout


def tags(server):
    return {host.run("ovs-vsctl", "get", "port", cable, "tag").strip() for cable in server.cables}


def test_a_tenant_owns_a_server_on_a_vlan_and_can_reboot_and_delete_it():
    with booted("--servers", "namespace", "--nodes", 2, *REAL) as lab, lab.entered():
        tenant = openstack.connect("lab-tenant")
        roles = tenant.session.auth.get_access(tenant.session).role_names
        assert set(roles) == {"member", "reader"}
        nodes = inventory.load(lab.directory / "etc/inventory.yaml").nodes
        assert {each.id for each in tenant.compute.servers()} == {node.instance for node in nodes}
        node, other = nodes
        server = RackNode.load(lab.directory / "rack" / node.name)
        assert tags(server) == {"1100"}
        for port in ports_of(tenant, node):
            assert port.fixed_ips[0]["ip_address"].startswith("10.30.0.")
            assert ask(node, port, "hostname") == f"{node.name}\n"

        starts = len(server.commands("power on"))
        tenant.compute.reboot_server(node.instance, "HARD")
        tenant.compute.wait_for_server(tenant.compute.get_server(node.instance), wait=PATIENCE)
        assert len(server.commands("power on")) == starts + 1

        tenant.compute.delete_server(node.instance)
        CLOCK.wait_for(
            "the switch ports to leave the VLAN", lambda: tags(server) == {"[]"}, PATIENCE
        )
        assert tags(RackNode.load(lab.directory / "rack" / other.name)) == {"1100"}
