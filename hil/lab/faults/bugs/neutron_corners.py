"""The update fails only for one form of a value, at a limit, or beside another writer."""

import threading
import time
from typing import Any

from .kit import Call, fault
from .neutron_refusals import BOUND_CHECK, OWNER_CHECK
from .port_update import MODEL, PAIRS, Port, Update, on_mac_change

WINDOW_SECONDS = 2
_being_updated: dict[str, threading.Lock] = {}


def _as_sent() -> Port:
    """The request before Neutron converted its values."""
    import pecan

    return dict(pecan.request.json["port"])


def _refuse(update: Update, reason: str) -> Port:
    from neutron_lib import exceptions

    update.fire()
    raise exceptions.BadRequest(resource="port", msg=reason)


@on_mac_change(MODEL, when=lambda port: port[PAIRS])
def null_pairs_ignored(update: Update) -> Port:
    """Address pairs that are cleared with null, not with [], stay."""
    if _as_sent().get(PAIRS, []) is None:
        update.fire()
        del update.request[PAIRS]
    return dict(update.proceed())


@on_mac_change(MODEL)
def textual_boolean_misread(update: Update) -> Port:
    """An admin_state_up of "False", as text, counts as true."""
    if _as_sent().get("admin_state_up") == "False":
        update.fire()
        update.request["admin_state_up"] = True
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port["fixed_ips"])
def subnet_alone_replaces_address(update: Update) -> Port:
    """Addresses that are named by their subnet alone are allocated anew."""
    wanted = update.request.get("fixed_ips")
    if wanted and all("ip_address" not in address for address in wanted):
        update.fire()
        update.write({"fixed_ips": []})
    return dict(update.proceed())


@on_mac_change(MODEL)
def full_quota_refused(update: Update) -> Port:
    """The update needs room for one more port in the project's quota."""
    from neutron import quota
    from neutron_lib import exceptions

    project = update.old["project_id"]
    count = update.plugin.get_ports_count(update.context, {"project_id": [project]})
    try:
        quota.QUOTAS.limit_check(update.context, project, port=count + 1)
    except exceptions.OverQuota:
        update.fire()
        raise
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port["fixed_ips"])
def full_subnet_refused(update: Update) -> Port:
    """The update needs a free address, so it fails in a pool that has only the port's."""
    for address in update.old["fixed_ips"]:
        pools = update.plugin.get_subnet(update.context, address["subnet_id"])["allocation_pools"]
        if pools == [{"start": address["ip_address"], "end": address["ip_address"]}]:
            return _refuse(update, "no more IP addresses")
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port["binding:vnic_type"] == "macvtap")
def macvtap_refused(update: Update) -> Port:
    """A port of one VNIC type, macvtap, is refused."""
    return _refuse(update, "the VNIC type has a fixed MAC")


@fault(OWNER_CHECK, MODEL)
def ha_router_port_accepted(call: Call) -> Any:
    """Of the network's own ports, that of an HA router's heartbeat takes a new MAC."""
    if call["device_owner"] == "network:router_ha_interface":
        return call.fire()
    return call.proceed()


@fault(BOUND_CHECK, MODEL)
def own_mac_in_upper_case_refused(call: Call) -> Any:
    """A bound port takes its own MAC for a new one if it is sent in upper case."""
    if call["binding"].vif_type == "ovs" and "mac_address" in call["port"]:
        sent = _as_sent()["mac_address"]
        if sent != call["port"]["mac_address"] == call["orig_port"]["mac_address"]:
            call.fire()
            call["port"] = {"mac_address": sent}
    return call.proceed()


@fault("neutron.db.ipam_pluggable_backend:IpamPluggableBackend.update_port_with_ips", MODEL)
def generated_mac_leaves_slaac(call: Call) -> Any:
    """A SLAAC address keeps the old MAC if the new one was asked for with null."""
    derived = any("ff:fe" in str(address.ip_address) for address in call["db_port"].fixed_ips)
    if derived and call["new_mac"] and _as_sent().get("mac_address", "") is None:
        call.fire()
        call["new_mac"] = None
    return call.proceed()


@on_mac_change("another_writer")
def concurrent_write_lost(update: Update) -> Port:
    """The update writes back the name that it read, over one that was stored meanwhile."""
    time.sleep(WINDOW_SECONDS)
    if update.plugin.get_port(update.context, update.old["id"])["name"] != update.old["name"]:
        return update.also({"name": update.old["name"]})
    return dict(update.proceed())


@on_mac_change("two_macs_at_once")
def second_writer_refused(update: Update) -> Port:
    """An update is refused while another of the same port is under way."""
    lock = _being_updated.setdefault(update.old["id"], threading.Lock())
    if not lock.acquire(blocking=False):
        return _refuse(update, "the port is being updated")
    try:
        time.sleep(WINDOW_SECONDS)
        return dict(update.proceed())
    finally:
        lock.release()
