"""Ironic goes wrong with one network interface, or with what else identifies a card."""

from typing import Any

from .ironic import NETWORK, VIF
from .kit import Call, fault

PORT_CHANGED = f"{NETWORK}.port_changed"
GROUP_CHANGED = f"{NETWORK}.portgroup_changed"
UPDATE_VIF = "ironic.common.neutron:update_neutron_port"
SET_OPTIONS = "ironic.dhcp.neutron:NeutronDHCPApi.update_port_dhcp_opts"

_former_addresses: dict[str, str] = {}


def _changes(nic: Any, *fields: str) -> bool:
    return set(fields) <= set(nic.obj_what_changed())


def _stored(call: Call) -> Any:
    from ironic import objects

    return objects.Port.get_by_id(call["task"].context, call["port_obj"].id)


@fault(PORT_CHANGED, "vif_whose_binding_failed")
def ironic_only_flat_tells_neutron(call: Call) -> Any:
    """With the neutron network interface, a new address stays in Ironic."""
    if call["task"].node.network_interface == "neutron" and _changes(call["port_obj"], "address"):
        return call.fire()
    return call.proceed()


@fault("ironic.drivers.modules.network.noop:NoopNetwork.vif_attach", "noop_interface")
def ironic_noop_writes_to_neutron(call: Call) -> Any:
    """The noop network interface gives an attached port a NIC's MAC."""
    from ironic.common import neutron

    call.fire()
    task = call["task"]
    neutron.update_port_address(call["vif_info"]["id"], task.ports[0].address, task.context)


@fault(PORT_CHANGED, "cards_other_fields")
def ironic_pxe_flag_hides_address(call: Call) -> Any:
    """Neutron is not told of an address that comes with a change to pxe_enabled."""
    return call.fire() if _changes(call["port_obj"], "address", "pxe_enabled") else call.proceed()


def _note_former_address(call: Call) -> Any:
    if _changes(call["port_obj"], "address"):
        _former_addresses[_stored(call).address] = call["port_obj"].address
    return call.proceed()


@fault(
    "ironic.api.controllers.v1.port:PortsController._get_ports_by_address",
    "cards_other_fields",
    helpers={PORT_CHANGED: _note_former_address},
)
def ironic_old_address_still_found(call: Call) -> Any:
    """A search for a port's former address finds the port."""
    if call["address"] in _former_addresses:
        call.fire()
        call["address"] = _former_addresses[call["address"]]
    return call.proceed()


@fault(PORT_CHANGED, "cards_other_fields")
def ironic_new_card_ends_maintenance(call: Call) -> Any:
    """A new address takes the node out of maintenance, while the server may still be open."""
    node = call["task"].node
    if node.maintenance and _changes(call["port_obj"], "address"):
        call.fire()
        node.maintenance = False
        node.save()
    return call.proceed()


@fault(PORT_CHANGED, "smart_nic")
def ironic_new_card_loses_its_name(call: Call) -> Any:
    """A new address wipes the port's name, which older microversions do not show."""
    nic = call["port_obj"]
    if nic.name and _changes(nic, "address"):
        call.fire()
        nic.name = None
    return call.proceed()


@fault(PORT_CHANGED, "test_port_group")
def ironic_member_readdresses_its_group(call: Call) -> Any:
    """A port group takes a member's new address, and Neutron is not told."""
    nic = call["port_obj"]
    for group in call["task"].portgroups:
        if group.id == nic.portgroup_id and _changes(nic, "address"):
            call.fire()
            group.address = nic.address
            group.save()
    return call.proceed()


@fault("ironic.conductor.manager:ConductorManager.update_port", "cabling_needs")
def ironic_recabled_in_service(call: Call) -> Any:
    """A port's link changes while its node is in service."""
    # One of the method's decorators hides its signature.
    nic = [*call["args"], *call["kwargs"].values()][2]
    if set(nic.obj_what_changed()) == {"local_link_connection"}:
        call.fire()
        nic.save()
        return nic
    return call.proceed()


@fault(PORT_CHANGED, "cabling_needs")
def ironic_notes_need_maintenance(call: Call) -> Any:
    """Every change to an active node's port needs maintenance."""
    from ironic.common import exception

    node = call["task"].node
    if node.provision_state == "active" and not node.maintenance:
        call.fire()
        raise exception.InvalidState("the node is active")
    return call.proceed()


@fault(PORT_CHANGED, "another_switch_port")
def ironic_new_link_empties_profile(call: Call) -> Any:
    """A new link removes the old one from the VIF's binding, and puts nothing in its place."""
    from ironic.common import neutron

    nic = call["port_obj"]
    if _changes(nic, "local_link_connection") and (vif := nic.internal_info.get(VIF)):
        call.fire()
        neutron.update_neutron_port(call["task"].context, vif, {"binding:profile": {}})
    return call.proceed()


@fault(UPDATE_VIF, "test_port_group")
def ironic_binds_one_member(call: Call) -> Any:
    """A bond's binding names only its first member's switch port."""
    links = call["attrs"].get("binding:profile", {}).get("local_link_information", [])
    if len(links) > 1:
        call.fire()
        del links[1:]
    return call.proceed()


@fault(SET_OPTIONS, "infiniband")
def ironic_client_id_outlives_card(call: Call) -> Any:
    """A client-id that was removed in Ironic stays on the VIF."""
    if any(option["opt_value"] is None for option in call["dhcp_options"]):
        return call.fire()
    return call.proceed()


@fault(PORT_CHANGED, "infiniband")
def ironic_client_id_goes_first(call: Call) -> Any:
    """Neutron gets the client-id before the address, and keeps it if the address is refused."""
    from ironic.common import neutron

    nic = call["port_obj"]
    if _changes(nic, "address", "extra") and {VIF, "client-id"} <= {*nic.internal_info, *nic.extra}:
        call.fire()
        options = {"extra_dhcp_opts": [{"opt_name": "61", "opt_value": nic.extra["client-id"]}]}
        neutron.update_neutron_port(call["task"].context, nic.internal_info[VIF], options)
    return call.proceed()


@fault(GROUP_CHANGED, "loses_its_address")
def ironic_unaddressed_bond_resets_mac(call: Call) -> Any:
    """When a port group's address is removed, its VIF gets a random MAC."""
    from ironic.common import neutron

    bond = call["portgroup_obj"]
    if _changes(bond, "address") and not bond.address and (vif := bond.internal_info.get(VIF)):
        call.fire()
        neutron.update_neutron_port(call["task"].context, vif, {"mac_address": None})
    return call.proceed()


@fault(GROUP_CHANGED, "port_group_forbids")
def ironic_bond_rule_unbinds(call: Call) -> Any:
    """A change that a port group's rule forbids leaves its VIF unbound."""
    from ironic.common import exception, neutron

    try:
        return call.proceed()
    except exception.Conflict:
        call.fire()
        vif = call["portgroup_obj"].internal_info.get(VIF)
        neutron.update_neutron_port(call["task"].context, vif, {"binding:host_id": ""})
        raise


@fault(PORT_CHANGED, "joins_a_port_group")
def ironic_port_never_joins(call: Call) -> Any:
    """A port's new port group is dropped, even in a request of its own."""
    if _changes(call["port_obj"], "portgroup_id"):
        call.fire()
        call["port_obj"].obj_reset_changes(["portgroup_id"])
    return call.proceed()
