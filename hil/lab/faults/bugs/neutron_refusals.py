"""Neutron accepts what it must refuse, refuses what it must accept, or refuses wrongly."""

from collections.abc import Callable
from typing import Any

from .kit import Call, fault
from .port_update import MODEL, PLUGIN, Port, Update, on_mac_change

BOUND_CHECK = f"{PLUGIN}._check_mac_update_allowed"
OWNER_CHECK = "neutron.db.db_base_plugin_v2:NeutronDbPluginV2._check_mac_addr_update"
REQUEST_CHECK = "neutron.api.v2.base:Controller.prepare_request_body"
BOUND = r"test_bound_port_is_refused\b"
DUPLICATE = "test_duplicate_on_the_network"
_given_up: set[str] = set()


def _overlook_binding(call: Call, when: Callable[[], object]) -> Any:
    from neutron_lib import exceptions

    try:
        return call.proceed()
    except exceptions.PortBound:
        if not when():
            raise
        call.fire()
        return True


@fault(BOUND_CHECK, BOUND)
def bound_port_accepted(call: Call) -> Any:
    """A bound port takes a new MAC (Neutron bug 1429672)."""
    return _overlook_binding(call, lambda: True)


@fault(BOUND_CHECK, "test_bound_baremetal")
def bound_baremetal_accepted(call: Call) -> Any:
    """A bound port takes a new MAC if it is a bare-metal port."""
    return _overlook_binding(call, lambda: call["binding"].vnic_type == "baremetal")


@fault(BOUND_CHECK, "bind_in_one_request")
def bound_disabled_accepted(call: Call) -> Any:
    """A bound port takes a new MAC if it is disabled."""
    return _overlook_binding(call, lambda: not call["orig_port"]["admin_state_up"])


@fault(BOUND_CHECK, BOUND)
def bound_accepted_with_host(call: Call) -> Any:
    """A bound port takes a new MAC if the request also names a host."""
    return _overlook_binding(call, lambda: "binding:host_id" in call["port"])


def _refuse_as_bound(call: Call) -> None:
    from neutron_lib import exceptions

    call.fire()
    port = call["orig_port"]
    raise exceptions.PortBound(
        port_id=port["id"],
        vif_type=call["binding"].vif_type,
        old_mac=port["mac_address"],
        new_mac=call["port"]["mac_address"],
    )


@fault(BOUND_CHECK, "binding_failed")
def failed_binding_refused(call: Call) -> Any:
    """A port whose binding failed counts as bound."""
    if call.proceed() and call["binding"].vif_type == "binding_failed":
        _refuse_as_bound(call)
    return call.proceed()


@fault(BOUND_CHECK, "accepts_the_mac_that_it_has")
def unchanged_mac_refused(call: Call) -> Any:
    """A bound port refuses even the MAC that it has."""
    if "mac_address" in call["port"] and call["binding"].vif_type == "ovs":
        _refuse_as_bound(call)
    return call.proceed()


@on_mac_change(BOUND)
def refusal_keeps_the_name(update: Update) -> Port:
    """The name in a refused request is stored all the same."""
    if "name" in update.request:
        update.fire()
        update.write({"name": update.request["name"]})
    return dict(update.proceed())


@fault(OWNER_CHECK, "networks_own_port")
def dhcp_port_accepted(call: Call) -> Any:
    """Of the network's own ports, only a router's are protected."""
    if call["device_owner"] == "network:dhcp":
        return call.fire()
    return call.proceed()


@fault(OWNER_CHECK, "floating_ip_stays")
def floating_ip_port_accepted(call: Call) -> Any:
    """The port that holds a floating IP takes a new MAC."""
    if call["port"]["device_owner"] == "network:floatingip":
        return call.fire()
    return call.proceed()


@fault(OWNER_CHECK, "unbound_and_failed")
def baremetal_owner_refused(call: Call) -> Any:
    """Only owners that begin with compute: pass, as the blueprint's words suggest."""
    if call["device_owner"] and not call["device_owner"].startswith(("compute:", "network:")):
        call.fire()
        call["device_owner"] = "network:" + call["device_owner"]
    return call.proceed()


@fault(f"{PLUGIN}._reset_mac_for_direct_physical", "direct_physical_port")
def card_mac_not_returned(call: Call) -> Any:
    """A released direct-physical port keeps the card's MAC (Neutron bug 1830383)."""
    if call.proceed():
        call.fire()
        del call["port"]["mac_address"]
    return False


@fault(f"{PLUGIN}._commit_port_binding", "direct_physical_port")
def card_mac_not_taken(call: Call) -> Any:
    """Binding a direct-physical port does not give it the card's MAC (Neutron bug 1942329)."""
    port = call["orig_context"].current
    result = call.proceed()
    if port["binding:profile"].get("device_mac_address") not in (None, port["mac_address"]):
        from neutron.db.db_base_plugin_v2 import NeutronDbPluginV2

        call.fire()
        context = call["orig_context"].plugin_context
        request = {"port": {"mac_address": port["mac_address"]}}
        NeutronDbPluginV2.update_port(call["self"], context, port["id"], request)
    return result


def _refuse_as_duplicate(update: Update) -> Port:
    from neutron_lib import exceptions

    update.fire()
    mac = update.request["mac_address"]
    raise exceptions.MacAddressInUse(net_id=update.old["network_id"], mac=mac)


def _holders(update: Update) -> list[Port]:
    return update.others(
        mac_address=update.request["mac_address"], network_id=update.old["network_id"]
    )


@on_mac_change(DUPLICATE)
def duplicate_ignored(update: Update) -> Port:
    """A duplicate MAC gets 200, and is not stored."""
    if _holders(update):
        update.fire()
        del update.request["mac_address"]
    return dict(update.proceed())


@on_mac_change(DUPLICATE)
def duplicate_wrong_error(update: Update) -> Port:
    """A duplicate MAC is reported as a port in use (compare Neutron bug 1590602)."""
    from neutron_lib import exceptions

    for holder in _holders(update):
        update.fire()
        raise exceptions.PortInUse(port_id=holder["id"], net_id=holder["network_id"], device_id="")
    return dict(update.proceed())


@on_mac_change("another_projects_port")
def foreign_mac_stolen(update: Update) -> Port:
    """A port takes the MAC of another project's port, which is given a random one."""
    for holder in _holders(update):
        if holder["project_id"] != update.old["project_id"]:
            update.fire()
            update.write({"mac_address": update.plugin._generate_macs()[0]}, holder)
    return dict(update.proceed())


@on_mac_change("same_mac_on_another_network")
def unique_across_networks(update: Update) -> Port:
    """A MAC that is in use on another network is refused."""
    if update.others(mac_address=update.request["mac_address"]):
        return _refuse_as_duplicate(update)
    return dict(update.proceed())


@on_mac_change("old_is_free")
def old_mac_reserved(update: Update) -> Port:
    """A MAC that a port gave up cannot be used again."""
    if update.request["mac_address"] in _given_up:
        return _refuse_as_duplicate(update)
    response = dict(update.proceed())
    _given_up.add(update.old["mac_address"])
    return response


@fault(f"{PLUGIN}.update_port", "test_race")
def race_loser_told_yes(call: Call) -> Any:
    """The loser of a race for one MAC gets 200 too (compare Neutron bug 1194565)."""
    from neutron_lib import exceptions

    update = Update(call)
    was_free = "mac_address" in update.request and not _holders(update)
    try:
        return call.proceed()
    except exceptions.MacAddressInUse:
        if not was_free:
            raise
        call.fire()
        return {**update.old, **update.request}


def _mac_in_request(call: Call) -> tuple[bool, Any]:
    port = call["body"].get("port") if isinstance(call["body"], dict) else None
    if call["is_create"] or not port or "mac_address" not in port:
        return False, None
    return True, port["mac_address"]


def _pass_unchecked(call: Call, mac: str) -> Any:
    call.fire()
    del call["body"]["port"]["mac_address"]
    body = call.proceed()
    body["port"]["mac_address"] = mac
    return body


def _reject(call: Call, message: str) -> None:
    import webob.exc

    call.fire()
    raise webob.exc.HTTPBadRequest(message)


@fault(REQUEST_CHECK, "test_port_keeps_its_addresses_and_attributes")
def mac_read_only(call: Call) -> Any:
    """The MAC cannot be updated at all (Neutron bug 1341268)."""
    if _mac_in_request(call)[0]:
        _reject(call, "Cannot update read-only attribute mac_address")
    return call.proceed()


@fault(REQUEST_CHECK, "test_null")
def null_refused(call: Call) -> Any:
    """null does not generate a MAC (Neutron bug 1768690)."""
    if _mac_in_request(call) == (True, None):
        _reject(call, "Invalid input for mac_address")
    return call.proceed()


@fault("neutron.api.extensions:ExtensionController.index", "test_null")
def regeneration_not_listed(call: Call) -> Any:
    """The extension that generates a MAC is missing from the list (Neutron bug 1929676)."""
    call.fire()
    listed = call.proceed()["extensions"]
    return {"extensions": [e for e in listed if e["alias"] != "port-mac-address-regenerate"]}


@fault(REQUEST_CHECK, "test_invalid_macs")
def broadcast_accepted(call: Call) -> Any:
    """The broadcast address passes for a MAC (Neutron bug 1472243)."""
    mac = _mac_in_request(call)[1]
    return _pass_unchecked(call, mac) if mac == "ff:ff:ff:ff:ff:ff" else call.proceed()


@fault(REQUEST_CHECK, "test_spellings")
def spelling_stored(call: Call) -> Any:
    """A MAC with dashes is stored as sent (neutron-lib bug 1926273)."""
    mac = _mac_in_request(call)[1]
    dashed = isinstance(mac, str) and mac.count("-") == 5 and not mac.startswith("00-")
    return _pass_unchecked(call, mac) if dashed else call.proceed()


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
            return update.refuse("no more IP addresses")
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port["binding:vnic_type"] == "macvtap")
def macvtap_refused(update: Update) -> Port:
    """A port of one VNIC type, macvtap, is refused."""
    return update.refuse("the VNIC type has a fixed MAC")


@fault(OWNER_CHECK, MODEL)
def ha_router_port_accepted(call: Call) -> Any:
    """Of the network's own ports, that of an HA router's heartbeat takes a new MAC."""
    if call["device_owner"] == "network:router_ha_interface":
        return call.fire()
    return call.proceed()
