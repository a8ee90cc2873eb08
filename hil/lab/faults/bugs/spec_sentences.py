"""The port works with its new MAC, but notifications, cost or other hosts break the spec."""

import threading
import time
from typing import Any

from .dataplane import former_mac, on_ovn, on_ovs
from .dataplane_ovs import L2POP
from .kit import Call
from .port_update import PLUGIN

NOTIFY = "oslo_messaging.notify.notifier:Notifier._notify"
ADD_ARP_ENTRY = "neutron.api.rpc.agentnotifiers.l3_rpc_agent_api:L3AgentNotifyAPI.add_arp_entry"
OVN_DRIVER = "neutron.plugins.ml2.drivers.ovn.mech_driver.mech_driver:OVNMechanismDriver"
ORDINARY = "test_update_emits_the_ordinary"
DELAY = 4

_mac_requests: set[str] = set()
_first_routers: dict[str, str] = {}
_sent_macs: set[tuple[str, str]] = set()


def _is_of_a_mac_update(call: Call, event_type: str) -> bool:
    if call["event_type"] == "port.update.start" and "mac_address" in call["payload"]["port"]:
        _mac_requests.add(call["ctxt"].request_id)
    return call["event_type"] == event_type and call["ctxt"].request_id in _mac_requests


def _late(call: Call) -> None:
    call.fire()
    threading.Timer(DELAY, call.proceed).start()


@on_ovn(NOTIFY, ORDINARY)
def start_notification_gains_a_key(call: Call) -> Any:
    """The start event of a MAC update has a key that no other has."""
    if _is_of_a_mac_update(call, "port.update.start"):
        call.fire()
        call["payload"] = {**call["payload"], "mac_address_updated": True}
    return call.proceed()


@on_ovn(NOTIFY, ORDINARY)
def end_notification_loses_a_key(call: Call) -> Any:
    """The end event of a MAC update does not say who owns the port."""
    if _is_of_a_mac_update(call, "port.update.end"):
        call.fire()
        port = dict(call["payload"]["port"])
        del port["device_owner"]
        call["payload"] = {"port": port}
    return call.proceed()


@on_ovn(NOTIFY, ORDINARY)
def notification_names_nothing(call: Call) -> Any:
    """A MAC update emits a further notification, which names neither the port nor a MAC."""
    if _is_of_a_mac_update(call, "port.update.end"):
        call.fire()
        call.original(call["self"], call["ctxt"], "mac.table.stale", {}, call["priority"])
    return call.proceed()


@on_ovn(f"{PLUGIN}.update_port_status", "test_agents_add_no_notification")
def notification_when_plugged_again(call: Call) -> Any:
    """A port that comes up with a new MAC emits a notification about its network."""
    from neutron_lib import rpc

    for port in call["self"].get_ports(call["context"], filters={"id": [call["port_id"]]}):
        if former_mac(port["id"], port["mac_address"]) and call["status"] == "ACTIVE":
            call.fire()
            payload = {"network_id": port["network_id"]}
            rpc.get_notifier("network").info(call["context"], "network.macs.changed", payload)
    return call.proceed()


@on_ovn(f"{PLUGIN}.update_port", "CostTest")
def mac_costs_twice_with_dhcp(call: Call) -> Any:
    """On a subnet with DHCP, an update that names a MAC takes about twice as long."""
    changes_mac, began = "mac_address" in call["port"]["port"], time.monotonic()
    port = call.proceed()
    spent = time.monotonic() - began
    with_dhcp = {"network_id": [port["network_id"]], "enable_dhcp": [True]}
    if changes_mac and call["self"].get_subnets_count(call["context"], filters=with_dhcp):
        call.fire()
        time.sleep(1.5 * spent)
    return port


@on_ovn(f"{OVN_DRIVER}.update_port_postcommit", "test_rows_follow_a_mac")
def ovn_told_late(call: Call) -> Any:
    """Neutron answers at once, but writes a new MAC to OVN seconds later."""
    if call["context"].current["mac_address"] != call["context"].original["mac_address"]:
        return _late(call)
    return call.proceed()


@on_ovs("neutron.agent.dhcp.agent:DhcpAgent.reload_allocations", "test_reservation_follows")
def dhcp_agent_slow_for_a_mac(call: Call) -> Any:
    """The DHCP agent works for seconds on a new MAC, and not on a new address."""
    known = call["self"].cache.get_port_by_id(call["port"]["id"])
    if known and known["mac_address"] != call["port"]["mac_address"]:
        call.fire()
        time.sleep(DELAY)
    return call.proceed()


@on_ovs(ADD_ARP_ENTRY, "test_arp_entries_follow")
def dvr_told_late(call: Call) -> Any:
    """Distributed routers hear of a new MAC seconds later than they would of a new address."""
    entry = call["arp_table"]
    is_new = (call["router_id"], entry["mac_address"]) not in _sent_macs
    _sent_macs.add((call["router_id"], entry["mac_address"]))
    if former_mac((entry["subnet_id"], entry["ip_address"]), entry["mac_address"]) and is_new:
        return _late(call)
    return call.proceed()


@on_ovs(ADD_ARP_ENTRY, "entries_of_a_server")
def dvr_tells_one_router(call: Call) -> Any:
    """Only one of a network's distributed routers hears of a new MAC."""
    entry = call["arp_table"]
    first = _first_routers.setdefault(entry["subnet_id"], call["router_id"])
    changed = former_mac((entry["subnet_id"], entry["ip_address"]), entry["mac_address"])
    if changed and call["router_id"] != first:
        return call.fire()
    return call.proceed()


@on_ovs(f"{L2POP}.update_port_postcommit", "never_reported_down")
def l2pop_waits_for_the_agent(call: Call) -> Any:
    """l2pop removes entries only on an agent's report, by when the port may have another MAC."""
    context = call["context"]
    if context.original_status == "ACTIVE" and context.original_host and not context.host:
        return call.fire()
    return call.proceed()
