"""The Open vSwitch firewall, l2pop and distributed routers do not follow the update."""

from typing import Any

from .dataplane import former_mac, on_ovs
from .kit import Call

FIREWALL = "neutron.agent.linux.openvswitch_firewall.firewall"
OVS_AGENT = "neutron.plugins.ml2.drivers.openvswitch.agent.ovs_neutron_agent:OVSNeutronAgent"
L2POP = "neutron.plugins.ml2.drivers.l2pop.mech_driver:L2populationMechanismDriver"


@on_ovs(f"{FIREWALL}:OFPort.__init__", "test_firewall_flows")
def firewall_keeps_old_mac(call: Call) -> None:
    """The firewall's flows for a replugged port still name the old MAC."""
    call.proceed()
    port = call["self"]
    if old := former_mac(port.id, port.mac):
        call.fire()
        port.mac = old


@on_ovs(f"{FIREWALL}:OVSFirewallDriver.initialize_port_flows", "test_old_mac_and_foreign")
def firewall_allows_old_mac_too(call: Call) -> Any:
    """The firewall lets in the new MAC, but does not stop the old one."""
    port = call["port"]
    if old := former_mac(port.id, port.mac):
        call.fire()
        port.allowed_pairs_v4 |= {(old, address) for address in port.ipv4_addresses}
    return call.proceed()


@on_ovs("neutron.agent.firewall:port_sec_enabled", "SecurityGroupTest.*test_rules")
def firewall_left_open(call: Call) -> Any:
    """A port with a new MAC is not filtered at all."""
    if former_mac(call["port"]["device"], call["port"]["mac_address"]):
        call.fire()
        return False
    return call.proceed()


@on_ovs(f"{L2POP}._get_port_fdb_entries", "test_forwarding_entries")
def l2pop_announces_old_mac(call: Call) -> Any:
    """Other hosts are given forwarding entries for the old MAC."""
    port = call["port"]
    if port and (old := former_mac(port["id"], port["mac_address"])):
        call.fire()
        call["port"] = {**port, "mac_address": old}
    return call.proceed()


@on_ovs(f"{OVS_AGENT}.del_fdb_flow", "test_forwarding_entries")
def l2pop_keeps_old_entry(call: Call) -> Any:
    """Other hosts keep the old MAC's forwarding entry beside the new one."""
    from neutron_lib import constants

    if call["port_info"] == constants.FLOODING_ENTRY:
        return call.proceed()
    call.fire()
    return None


@on_ovs("neutron.db.l3_dvrscheduler_db:_notify_l3_agent_port_update", "entries_of_a_server")
def dvr_not_told(call: Call) -> Any:
    """A change of MAC is not sent to distributed routers (Neutron bug 1916761)."""
    if call["payload"].metadata.get("mac_address_updated"):
        call.fire()
        return None
    return call.proceed()


@on_ovs("neutron.agent.l3.dvr_local_router:DvrLocalRouter._update_arp_entry", "entries_of_a_vm")
def dvr_keeps_old_entry(call: Call) -> Any:
    """A distributed router does not replace an ARP entry that it already has."""
    if old := former_mac((call["subnet_id"], call["ip"]), call["mac"]):
        call.fire()
        call["mac"] = old
    return call.proceed()
