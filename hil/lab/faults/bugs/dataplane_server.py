"""The update is right, but Neutron's server tells the wrong story of it, or takes too long."""

import time
from typing import Any

from .dataplane import former_mac, on_ovn
from .kit import Call
from .port_update import PLUGIN

SLOWDOWN = 6
_SET_STATUS = f"{PLUGIN}.update_port_status"
_ONE_REPLACEMENT = r"\.DhcpTest.*same_client_id"

_left_active: set[str] = set()
_held_down: set[str] = set()


@on_ovn(f"{PLUGIN}.update_port", "NotificationTest")
def new_kind_of_notification(call: Call) -> Any:
    """A change of MAC emits a notification that no consumer knows."""
    from neutron_lib import rpc

    port = call.proceed()
    if former_mac(port["id"], port["mac_address"]) and "mac_address" in call["port"]["port"]:
        call.fire()
        rpc.get_notifier("network").info(call["context"], "port.mac.changed", {"id": port["id"]})
    return port


@on_ovn(f"{PLUGIN}.update_port", _ONE_REPLACEMENT)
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


def _note_change(call: Call) -> Any:
    if "mac_address" in call["port"]["port"]:
        _held_down.add(call["id"])
    return call.proceed()


def _release_on_rename(call: Call) -> Any:
    if "name" in call["port"]["port"] and call["id"] in _held_down:
        _held_down.remove(call["id"])
        call["self"].update_port_status(call["context"], call["id"], "ACTIVE")
    return _note_change(call)


def _hold_down(call: Call) -> Any:
    if call["status"] == "ACTIVE" and call["port_id"] in _held_down:
        return call.fire()
    return call.proceed()


@on_ovn(_SET_STATUS, _ONE_REPLACEMENT, helpers={f"{PLUGIN}.update_port": _release_on_rename})
def port_down_until_renamed(call: Call) -> Any:
    """A changed port carries traffic, but is not ACTIVE until its next update."""
    return _hold_down(call)


@on_ovn(_SET_STATUS, _ONE_REPLACEMENT, helpers={f"{PLUGIN}.update_port": _note_change})
def port_down_for_good(call: Call) -> Any:
    """A changed port carries traffic, but is never ACTIVE again."""
    return _hold_down(call)


@on_ovn(f"{PLUGIN}.update_port", "CostTest")
def mac_costs_more_than_ip(call: Call) -> Any:
    """An update that names a MAC takes several times as long as any other."""
    changes_mac, began = "mac_address" in call["port"]["port"], time.monotonic()
    port = call.proceed()
    if changes_mac:
        call.fire()
        time.sleep((SLOWDOWN - 1) * (time.monotonic() - began))
    return port
