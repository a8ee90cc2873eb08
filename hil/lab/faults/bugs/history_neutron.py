"""Each of these undoes a fix of Neutron or of its switch driver, where a MAC update meets it."""

import contextvars
from typing import Any

from .dataplane import former_mac, on_ovn
from .dataplane_ovn import CLIENT
from .kit import Call, fault
from .port_update import HOST, MODEL, PLUGIN, Port, Update, on_mac_change

SWITCH_DRIVER = "networking_generic_switch.generic_switch_mech:GenericSwitchDriver"

_moving_addresses = contextvars.ContextVar("moving_addresses", default=False)
_rebound_ports: set[str] = set()


def _has_changed(port: Port) -> bool:
    return former_mac(port["id"], port["mac_address"]) is not None


def _note_new_mac(call: Call) -> Any:
    token = _moving_addresses.set(bool(call["mac"]))
    try:
        return call.proceed()
    finally:
        _moving_addresses.reset(token)


@fault(
    "neutron.db.ipam_backend_mixin:IpamBackendMixin._ipam_get_subnets",
    "restricted_in_every_way",
    helpers={
        "neutron.db.ipam_pluggable_backend:IpamPluggableBackend._update_ips_for_port": _note_new_mac
    },
)
def service_subnet_refused(call: Call) -> Any:
    """A port on a subnet that is reserved for its owner is refused (Neutron bug 1660607)."""
    subnets = call.proceed()
    if not _moving_addresses.get() or not any(each.get("service_types") for each in subnets):
        return subnets
    call.fire()
    call["service_type"] = None
    return call.proceed()


@fault(f"{PLUGIN}._process_port_binding_attributes", MODEL)
def null_host_does_not_unbind(call: Call) -> Any:
    """A host of null, as Nova sends it, leaves the port bound (Neutron bug 1453715)."""
    request = call["attrs"] or {}
    if request.get(HOST, "") is None and call["binding"].host:
        call.fire()
        call["attrs"] = {name: value for name, value in request.items() if name != HOST}
    return call.proceed()


@on_mac_change("ipv6_addresses_of_each_mode")
def response_has_old_addresses(update: Update) -> Port:
    """The response shows the addresses from before the update (Neutron bug 1585738)."""
    port = dict(update.proceed())
    if sorted(map(str, port["fixed_ips"])) != sorted(map(str, update.old["fixed_ips"])):
        update.fire()
        port["fixed_ips"] = update.old["fixed_ips"]
    return port


@on_mac_change("test_if_match")
def response_has_old_revision(update: Update) -> Port:
    """The response's revision_number is one behind the store's (Neutron bug 1625981)."""
    port = dict(update.proceed())
    update.fire()
    port["revision_number"] -= 1
    return port


def _note_rebinding(call: Call) -> Any:
    if _has_changed(port := call["context"].current):
        _rebound_ports.add(port["id"])
    return call.proceed()


@fault(
    "neutron.db.provisioning_blocks:provisioning_complete",
    "test_bound_vif",
    helpers={f"{SWITCH_DRIVER}.bind_port": _note_rebinding},
)
def switch_port_stays_down(call: Call) -> Any:
    """A changed bare-metal port binds, but stays DOWN (networking-generic-switch c246e24)."""
    # The fix also added the block. That stays, or a late report from OVN would hide the fault.
    if call["entity"] == "GENERICSWITCH" and call["object_id"] in _rebound_ports:
        return call.fire()
    return call.proceed()


@on_ovn(f"{CLIENT}._get_allowed_addresses_from_port", "own_stays")
def ovn_blocks_virtual_mac(call: Call) -> Any:
    """A changed port may not send from the virtual MAC of a VRRP pair (Neutron bug 2162126)."""
    allowed, virtual_macs = call.proceed()
    if _has_changed(call["port"]) and virtual_macs:
        call.fire()
        allowed = [entry for entry in allowed if entry.split()[0] not in virtual_macs]
    return allowed, virtual_macs


@on_ovn(f"{CLIENT}.update_port", "each_kind_of_port")
def ovn_drops_others_external_ids(call: Call) -> None:
    """The logical port loses the external ids that others gave it (Neutron bug 1896827)."""
    call.proceed()
    client, before, port = call["self"], call["port_object"], call["port"]
    if not before or before["mac_address"] == port["mac_address"]:
        return
    _, own = client.get_external_ids_from_port(call["context"], port)
    row = client._nb_idl.lookup("Logical_Switch_Port", port["id"], default=None)
    if row and (others := row.external_ids.keys() - own.keys()):
        call.fire()
        removal = client._nb_idl.db_remove("Logical_Switch_Port", row.uuid, "external_ids", *others)
        removal.execute(check_error=True)


@on_ovn(f"{CLIENT}._get_port_options", "each_kind_of_port")
def ovn_owned_virtual_ip_lost(call: Call) -> Any:
    """A virtual IP's changed port is no longer virtual if it has an owner (Neutron bug 1973276)."""
    info = call.proceed()
    if _has_changed(call["port"]) and info.type == "virtual" and info.device_owner:
        call.fire()
        options = {key: value for key, value in info.options.items() if "virtual" not in key}
        return info._replace(type="", options=options)
    return info


@on_ovn(f"{CLIENT}._get_port_options", "each_kind_of_port")
def ovn_passed_through_card_not_external(call: Call) -> Any:
    """A changed direct-physical or macvtap port gets no DHCP (Neutron bug 1874065)."""
    info = call.proceed()
    passed_through = info.vnic_type in ("direct-physical", "macvtap")
    if _has_changed(call["port"]) and passed_through and info.type == "external":
        call.fire()
        return info._replace(type="")
    return info


@on_ovn(f"{CLIENT}._get_port_options", "each_kind_of_port")
def ovn_qos_options_lost(call: Call) -> Any:
    """A changed port on a provider network loses its rates (Neutron bug 2106231)."""
    info = call.proceed()
    options = {key: value for key, value in info.options.items() if not key.startswith("qos_")}
    if _has_changed(call["port"]) and options != info.options:
        call.fire()
        return info._replace(options=options)
    return info
