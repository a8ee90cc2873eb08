"""Ironic and Neutron come to disagree about a NIC."""

import contextlib
from typing import Any

from .kit import Call, fault

NETWORK = "ironic.drivers.modules.network.common:NeutronVIFPortIDMixin"
SET_ADDRESS = "ironic.common.neutron:update_port_address"
VIF = "tenant_vif_port_id"
MODEL = "IronicModelTest"


def _new_address(nic: Any) -> bool:
    return "address" in nic.obj_what_changed()


def _tell_neutron(call: Call, vif: str, address: str) -> None:
    from ironic.common import neutron

    call.fire()
    neutron.update_port_address(vif, address, context=call["task"].context)


@fault(SET_ADDRESS, "vif_whose_binding_failed")
def ironic_never_tells_neutron(call: Call) -> Any:
    """A new address stays in Ironic (Ironic bug 1236714)."""
    call.fire()


@fault(SET_ADDRESS, "invalid_address_and_duplicate")
def ironic_ignores_refusal(call: Call) -> Any:
    """Ironic stores an address that Neutron refused."""
    from ironic.common import exception

    try:
        call.proceed()
    except exception.FailedToUpdateMacOnPort:
        call.fire()


@fault(SET_ADDRESS, "test_bound_vif")
def ironic_never_rebinds(call: Call) -> Any:
    """Ironic unbinds the port for the update, and leaves it so (compare Ironic bug 1611744)."""
    from ironic.common import neutron

    call.fire()
    neutron.update_neutron_port(call["context"], call["port_id"], {"binding:host_id": ""})
    return call.proceed()


@fault(SET_ADDRESS, "leaves_the_vif_bound")
def ironic_refusal_unbinds(call: Call) -> Any:
    """When Neutron refuses the address, the port is left unbound."""
    from ironic.common import exception, neutron

    try:
        return call.proceed()
    except exception.FailedToUpdateMacOnPort:
        call.fire()
        neutron.update_neutron_port(call["context"], call["port_id"], {"binding:host_id": ""})
        raise


@fault("ironic.conductor.manager:ConductorManager.update_port", "active_node_needs")
def ironic_maintenance_not_needed(call: Call) -> Any:
    """An active node's address changes outside maintenance (Ironic bug 1611744)."""
    from ironic import objects

    # One of the method's decorators hides its signature.
    _, context, nic = [*call["args"], *call["kwargs"].values()][:3]
    node = objects.Node.get(context, nic.node_id)
    if node.maintenance or node.provision_state != "active":
        return call.proceed()
    call.fire()
    with contextlib.ExitStack() as stack:
        stack.callback(_set_maintenance, node, False)
        _set_maintenance(node, True)
        return call.proceed()


def _set_maintenance(node: Any, value: bool) -> None:
    node.maintenance = value
    node.save()


@fault(f"{NETWORK}.port_changed", "each_nic_changes")
def ironic_changes_first_vif(call: Call) -> Any:
    """Whichever NIC changes, the node's first VIF gets the address (compare Nova bug 1549068)."""
    nic = call["port_obj"]
    vifs = [port.internal_info[VIF] for port in call["task"].ports if VIF in port.internal_info]
    if _new_address(nic) and vifs and nic.internal_info.get(VIF) != vifs[0]:
        return _tell_neutron(call, vifs[0], nic.address)
    return call.proceed()


@fault(f"{NETWORK}.port_changed", "test_port_group")
def ironic_member_changes_bond(call: Call) -> Any:
    """A bond's VIF takes the new address of one of its members."""
    nic = call["port_obj"]
    for group in call["task"].portgroups:
        if _new_address(nic) and group.id == nic.portgroup_id and VIF in group.internal_info:
            _tell_neutron(call, group.internal_info[VIF], nic.address)
    return call.proceed()


@fault(f"{NETWORK}.portgroup_changed", "test_port_group")
def ironic_bond_not_passed_on(call: Call) -> Any:
    """A port group's new address stays in Ironic."""
    return call.fire() if _new_address(call["portgroup_obj"]) else call.proceed()


@fault(f"{NETWORK}.vif_attach", "group_without_an_address")
def ironic_bond_mac_regenerated(call: Call) -> Any:
    """The VIF of a bond without an address gets a random MAC (compare Ironic story 2008300)."""
    from ironic.common import neutron

    task, vif = call["task"], call["vif_info"]
    if any(not bond.address and bond.uuid == vif.get("portgroup_uuid") for bond in task.portgroups):
        call.fire()
        neutron.unbind_neutron_port(vif["id"], context=task.context)
    return call.proceed()


@fault("ironic.common.neutron:unbind_neutron_port", "detached_vif")
def ironic_detach_keeps_mac(call: Call) -> Any:
    """A detached VIF keeps the card's MAC (Ironic story 2004428)."""
    if call["reset_mac"]:
        call.fire()
        call["reset_mac"] = False
    return call.proceed()


@fault(f"{NETWORK}.port_changed", MODEL)
def ironic_extra_hides_address(call: Call) -> Any:
    """Neutron is not told of an address that comes with a change to the port's extra."""
    nic = call["port_obj"]
    if _new_address(nic) and "extra" in nic.obj_what_changed() and VIF in nic.internal_info:
        return call.fire()
    return call.proceed()


@fault(f"{NETWORK}.port_changed", MODEL)
def ironic_split_never_heals(call: Call) -> Any:
    """After a duplicate has split the services, which is a known deviation, the NIC is stuck."""
    from ironic import objects
    from ironic.common import exception, neutron

    nic, context = call["port_obj"], call["task"].context
    if _new_address(nic) and (vif := nic.internal_info.get(VIF)):
        stored = objects.Port.get_by_id(context, nic.id).address
        if neutron.get_client(context=context).get_port(vif).mac_address != stored:
            call.fire()
            raise exception.FailedToUpdateMacOnPort(port_id=vif)
    return call.proceed()


@fault(f"{NETWORK}.portgroup_changed", MODEL)
def ironic_members_address_not_passed_on(call: Call) -> Any:
    """A port group's new address stays in Ironic if one of its members has it too."""
    bond = call["portgroup_obj"]
    if _new_address(bond) and any(nic.address == bond.address for nic in call["task"].ports):
        return call.fire()
    return call.proceed()
