"""The update is right, but Neutron's server tells the wrong story of it, or takes too long."""

import time
from typing import Any

from .dataplane import former_mac, on_ovn
from .kit import Call
from .port_update import PLUGIN

SLOWDOWN = 6


@on_ovn(f"{PLUGIN}.update_port", "NotificationTest")
def new_kind_of_notification(call: Call) -> Any:
    """A change of MAC emits a notification that no consumer knows."""
    from neutron_lib import rpc

    port = call.proceed()
    if former_mac(port["id"], port["mac_address"]) and "mac_address" in call["port"]["port"]:
        call.fire()
        rpc.get_notifier("network").info(call["context"], "port.mac.changed", {"id": port["id"]})
    return port


@on_ovn(f"{PLUGIN}.update_port", "CostTest")
def mac_costs_more_than_ip(call: Call) -> Any:
    """An update that names a MAC takes several times as long as any other."""
    changes_mac, began = "mac_address" in call["port"]["port"], time.monotonic()
    port = call.proceed()
    if changes_mac:
        call.fire()
        time.sleep((SLOWDOWN - 1) * (time.monotonic() - began))
    return port
