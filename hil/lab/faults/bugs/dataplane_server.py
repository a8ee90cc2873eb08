"""The update is right, but Neutron's server tells the wrong story of it, or takes too long."""

import time
from typing import Any

from .dataplane import former_mac, on_ovn
from .kit import Call
from .port_update import PLUGIN

SLOWDOWN = 6

_left_active: set[str] = set()


@on_ovn(f"{PLUGIN}.update_port", "NotificationTest")
def new_kind_of_notification(call: Call) -> Any:
    """A change of MAC emits a notification that no consumer knows."""
    from neutron_lib import rpc

    port = call.proceed()
    if former_mac(port["id"], port["mac_address"]) and "mac_address" in call["port"]["port"]:
        call.fire()
        rpc.get_notifier("network").info(call["context"], "port.mac.changed", {"id": port["id"]})
    return port


@on_ovn(f"{PLUGIN}.update_port", r"\.DhcpTest.*same_client_id")
def unbound_port_left_active(call: Call) -> Any:
    """A port that was once bound is refused a new MAC as ACTIVE, until it is given a host."""
    from neutron_lib import exceptions

    port_id, changes = call["id"], call["port"]["port"]
    if "mac_address" in changes and port_id in _left_active:
        call.fire()
        refusal = f"unable to modify mac_address of ACTIVE port {port_id}"
        raise exceptions.InvalidInput(error_message=refusal)
    if "binding:host_id" in changes:
        _left_active.discard(port_id)
        bound = call["self"].get_port(call["context"], port_id)["binding:vif_type"] == "ovs"
        if bound and not changes["binding:host_id"]:
            _left_active.add(port_id)
    return call.proceed()


@on_ovn(f"{PLUGIN}.update_port", "CostTest")
def mac_costs_more_than_ip(call: Call) -> Any:
    """An update that names a MAC takes several times as long as any other."""
    changes_mac, began = "mac_address" in call["port"]["port"], time.monotonic()
    port = call.proceed()
    if changes_mac:
        call.fire()
        time.sleep((SLOWDOWN - 1) * (time.monotonic() - began))
    return port
