"""The update changes more than the MAC, or less."""

from typing import Any

from .kit import Call, fault
from .port_update import PLUGIN, Port, Update, on_mac_change

KEEPS = "test_port_keeps_its_addresses_and_attributes"
PAIRS = "allowed_address_pairs"
_remembered: dict[str, Any] = {}


@on_mac_change(KEEPS, when=lambda port: len(port["security_groups"]) > 1)
def security_group_lost(update: Update) -> Port:
    """Only the first of a port's security groups survives."""
    return update.also({"security_groups": update.old["security_groups"][:1]})


@on_mac_change("test_pair_sent_again", when=lambda port: port.get("port_security_enabled"))
def default_group_added(update: Update) -> Port:
    """A port that has no security group gets the default one."""
    if update.old["security_groups"]:
        return dict(update.proceed())
    group = update.plugin._ensure_default_security_group(update.context, update.old["project_id"])
    return update.also({"security_groups": [group]})


@on_mac_change("switched_off", when=lambda port: port.get("port_security_enabled") is False)
def port_security_reset(update: Update) -> Port:
    """Port security comes back on."""
    return update.also({"port_security_enabled": True})


@on_mac_change("switched_off", when=lambda port: not port["admin_state_up"])
def admin_state_reset(update: Update) -> Port:
    """A disabled port is enabled."""
    return update.also({"admin_state_up": True})


@on_mac_change(KEEPS, when=lambda port: port["extra_dhcp_opts"])
def dhcp_options_lost(update: Update) -> Port:
    """The boot options are deleted from the store, though the response still has them."""
    response = dict(update.proceed())
    update.fire()
    update.execute("DELETE FROM extradhcpopts WHERE port_id = :id")
    return response


@on_mac_change(KEEPS, when=lambda port: port.get("qos_policy_id"))
def qos_policy_lost(update: Update) -> Port:
    """The QoS policy is detached."""
    return update.also({"qos_policy_id": None})


@on_mac_change(KEEPS, when=lambda port: port.get("dns_name"))
def dns_name_lost(update: Update) -> Port:
    """The DNS name is cleared."""
    return update.also({"dns_name": ""})


@on_mac_change(KEEPS, when=lambda port: port["tags"])
def tags_lost(update: Update) -> Port:
    """The tags are deleted."""
    update.fire()
    owner = update.old["standard_attr_id"]
    update.execute("DELETE FROM tags WHERE standard_attr_id = :owner", owner=owner)
    return dict(update.proceed())


@on_mac_change("unbound_and_failed", when=lambda port: port["binding:vnic_type"] == "baremetal")
def baremetal_profile_lost(update: Update) -> Port:
    """A bare-metal port forgets which switch port it is cabled to."""
    profile = dict(update.old["binding:profile"])
    if profile.pop("local_link_information", None):
        return update.also({"binding:profile": profile})
    return dict(update.proceed())


@on_mac_change("binding_failed", when=lambda port: port["binding:vif_type"] == "binding_failed")
def failed_host_cleared(update: Update) -> Port:
    """A port whose binding failed loses its host."""
    return update.also({"binding:host_id": ""})


@on_mac_change("pair_with_default", when=lambda port: port[PAIRS])
def default_pair_dropped(update: Update) -> Port:
    """An address pair that has the port's MAC is deleted, which resembles a known deviation."""
    kept = [pair for pair in update.old[PAIRS] if pair["mac_address"] != update.old["mac_address"]]
    return dict(update.proceed()) if kept == update.old[PAIRS] else update.also({PAIRS: kept})


@on_mac_change(KEEPS, when=lambda port: port[PAIRS])
def explicit_pair_moved(update: Update) -> Port:
    """Every address pair takes the new MAC, even one that has a MAC of its own."""
    return update.also({PAIRS: [{"ip_address": pair["ip_address"]} for pair in update.old[PAIRS]]})


@on_mac_change(KEEPS)
def mac_not_stored(update: Update) -> Port:
    """The response shows the new MAC, but the store keeps the old."""
    update.fire()
    mac = update.request.pop("mac_address")
    return {**update.proceed(), "mac_address": mac}


@on_mac_change(KEEPS)
def response_stale(update: Update) -> Port:
    """The store has the new MAC, but the response shows the old."""
    update.fire()
    return {**update.proceed(), "mac_address": update.old["mac_address"]}


@on_mac_change("repeated_updates")
def update_back_ignored(update: Update) -> Port:
    """A MAC that the port has had before is silently ignored."""
    earlier = _remembered.setdefault(f"macs of {update.old['id']}", set())
    earlier.add(update.old["mac_address"])
    if update.request["mac_address"] in earlier:
        update.fire()
        del update.request["mac_address"]
    return dict(update.proceed())


@on_mac_change("other_attributes_in_the_same_request")
def rest_of_request_ignored(update: Update) -> Port:
    """A name that is sent with the MAC is ignored."""
    if update.request.pop("name", None):
        update.fire()
    return dict(update.proceed())


@fault(f"{PLUGIN}.update_port", "member_something_else")
def later_update_reverts(call: Call) -> Any:
    """The next update of anything else brings the old MAC back."""
    request, key = call["port"]["port"], f"last of {call['id']}"
    if "mac_address" in request:
        _remembered[key] = Update(call).old["mac_address"]
    elif "name" in request and key in _remembered:
        call.fire()
        request["mac_address"] = _remembered.pop(key)
    return call.proceed()


@fault(f"{PLUGIN}.get_ports", KEEPS)
def list_stale(call: Call) -> Any:
    """Lists keep showing the MAC that they showed first."""
    ports = call.proceed()
    for port in ports:
        if {"id", "mac_address"} <= port.keys():
            first = _remembered.setdefault(f"listed {port['id']}", port["mac_address"])
            if first != port["mac_address"]:
                call.fire()
                port["mac_address"] = first
    return ports


@fault("neutron.api.api_common:get_filters_from_dict", "old_is_free")
def filter_case_sensitive(call: Call) -> Any:
    """A search for an upper-case MAC finds nothing (Neutron bug 1843428)."""
    filters = call.proceed()
    if any(mac != mac.lower() for mac in call["data"].get("mac_address", [])):
        call.fire()
        return {**filters, "id": ["no-such-port"]}
    return filters


def _restore_version(update: Update, column: str, value: object) -> Port:
    update.proceed()
    update.fire()
    statement = f"UPDATE standardattributes SET {column} = :value WHERE id = :owner"
    update.execute(statement, value=value, owner=update.old["standard_attr_id"])
    return dict(update.plugin.get_port(update.context, update.old["id"]))


@on_mac_change(KEEPS)
def revision_not_raised(update: Update) -> Port:
    """revision_number stays as it was, so agents take the update for old news."""
    return _restore_version(update, "revision_number", update.old["revision_number"])


@on_mac_change("is_dated")
def updated_at_not_advanced(update: Update) -> Port:
    """updated_at stays as it was."""
    stamp = update.old["updated_at"].replace("T", " ").removesuffix("Z")
    return _restore_version(update, "updated_at", stamp)


@fault(f"{PLUGIN}.update_port", "test_if_match")
def if_match_ignored(call: Call) -> Any:
    """A stale If-Match does not stop a MAC update."""
    if "mac_address" in call["port"]["port"] and call["context"].get_transaction_constraint():
        call.fire()
        call["context"].clear_transaction_constraint()
    return call.proceed()


@on_mac_change(KEEPS, when=lambda port: port["device_id"])
def sibling_port_disabled(update: Update) -> Port:
    """The same device's other ports are disabled."""
    for other in update.others(device_id=update.old["device_id"]):
        update.fire()
        update.write({"admin_state_up": False}, other)
    return dict(update.proceed())


@on_mac_change("same_mac_on_another_network")
def twin_follows(update: Update) -> Port:
    """A port of another network that has the same MAC changes too."""
    response = dict(update.proceed())
    for twin in update.others(mac_address=update.old["mac_address"]):
        update.fire()
        update.write({"mac_address": response["mac_address"]}, twin)
    return response


@on_mac_change("floating_ip_stays")
def floating_ip_dropped(update: Update) -> Port:
    """The port's floating IP is disassociated."""
    from neutron_lib.plugins import constants, directory

    routers = directory.get_plugin(constants.L3)
    if routers.get_floatingips(update.context, {"port_id": [update.old["id"]]}):
        update.fire()
        routers.disassociate_floatingips(update.context, update.old["id"])
    return dict(update.proceed())


@on_mac_change("test_trunk", when=lambda port: port.get("trunk_details"))
def subports_dropped(update: Update) -> Port:
    """A trunk loses its subports when its parent's MAC changes."""
    update.fire()
    trunk = update.old["trunk_details"]["trunk_id"]
    update.execute("DELETE FROM subports WHERE trunk_id = :trunk", trunk=trunk)
    return dict(update.proceed())
