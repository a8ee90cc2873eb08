"""Each of these undoes a fix of Ironic, on the path that a card's address takes to Neutron."""

from typing import Any

from .ironic import NETWORK, VIF
from .kit import Call, fault

UPDATE_VIF = "ironic.common.neutron:update_neutron_port"
CLIENT_ID_OPTION = "61"


def _plug_without(call: Call, key: str) -> Any:
    """Bind the VIF with a profile that lacks the key."""
    if call["attrs"].get("binding:profile", {}).pop(key, None):
        call.fire()
    return call.proceed()


@fault(UPDATE_VIF, "its_own_rights")
def ironic_writes_with_callers_rights(call: Call) -> Any:
    """A project's user must have the right to set the MAC in Neutron too (Ironic story 2006506)."""
    from ironic.common import neutron

    context = call["context"]
    if "mac_address" in call["attrs"] and context and context.auth_token and context.project_id:
        call.fire()
        call["client"] = neutron.get_client(context=context)
    return call.proceed()


@fault("ironic.dhcp.neutron:NeutronDHCPApi.update_port_dhcp_opts", "infiniband")
def ironic_client_id_not_passed_on(call: Call) -> Any:
    """A new InfiniBand card's client id stays in Ironic (Ironic commit 8f251134e)."""
    if [option["opt_name"] for option in call["dhcp_options"]] == [CLIENT_ID_OPTION]:
        return call.fire()
    return call.proceed()


@fault("ironic.common.neutron:validate_port_info", "infiniband")
def ironic_infiniband_needs_link(call: Call) -> Any:
    """A VIF cannot take the MAC of an InfiniBand card with no switch port (Ironic bug 1753222)."""
    nic = call["port"]
    needs_link = call["node"].network_interface == "neutron"
    if needs_link and nic.extra.get("client-id") and not nic.local_link_connection:
        call.fire()
        return False
    return call.proceed()


@fault(f"{NETWORK}.vif_detach", "vif_to_part")
def ironic_available_node_keeps_mac(call: Call) -> Any:
    """A VIF that is detached from an available node keeps the card's MAC (Ironic bug 2109300)."""
    interface, task = call["self"], call["task"]
    if task.node.provision_state != "available":
        return call.proceed()
    nic = interface._get_port_like_obj_by_vif_id(task, call["vif_id"])
    call.fire()
    return interface._clear_vif_from_port_like_obj(nic)


@fault("ironic.drivers.modules.network.common:plug_port_to_tenant_network", "detached_vif")
def ironic_takes_vif_from_nova(call: Call) -> Any:
    """A VIF that gets a card's MAC loses its device and its owner (Ironic bug 1656010)."""
    from ironic.common import neutron

    call.proceed()
    task = call["task"]
    device = {
        "device_owner": "baremetal:none",
        "device_id": task.node.instance_uuid or task.node.uuid,
    }
    call.fire()
    neutron.update_neutron_port(task.context, call["port_like_obj"].internal_info[VIF], device)


@fault(UPDATE_VIF, "vif_whose_binding_failed")
def ironic_physical_network_not_passed_on(call: Call) -> Any:
    """A VIF gets a card's MAC, but not its physical network (Ironic bug 2105855)."""
    return _plug_without(call, "physical_network")


@fault(UPDATE_VIF, "test_port_group$")
def ironic_bond_mode_not_passed_on(call: Call) -> Any:
    """A VIF gets a bond's MAC, but not its mode and properties (Ironic bug 1652630)."""
    return _plug_without(call, "local_group_information")


@fault("ironic.conductor.manager:ConductorManager.destroy_port", "vif_to_part")
def ironic_attached_nic_deleted(call: Call) -> Any:
    """An idle node's old NIC can be deleted while a VIF has its MAC (Ironic story 2006710)."""
    from ironic import objects

    # One of the method's decorators hides its signature.
    _, context, nic = [*call["args"], *call["kwargs"].values()][:3]
    node = objects.Node.get(context, nic.node_id)
    in_use = node.provision_state == "active" or node.instance_uuid
    if in_use or node.maintenance or VIF not in nic.internal_info:
        return call.proceed()
    call.fire()
    return nic.destroy()


@fault("ironic.db.sqlalchemy.api:Connection.update_port", "duplicate_in_ironic")
def ironic_duplicate_is_server_error(call: Call) -> Any:
    """Another NIC's address is answered with 500 (Ironic bug 1257673)."""
    from ironic.common import exception
    from oslo_db.exception import DBDuplicateEntry

    try:
        return call.proceed()
    except exception.MACAlreadyExists:
        call.fire()
        raise DBDuplicateEntry(["address"]) from None


@fault("ironic.common.utils:normalize_mac", "idle_node_needs")
def ironic_upper_case_stored(call: Call) -> Any:
    """An address in upper case is stored as sent (Ironic bug 1259269)."""
    if call.proceed() != call["address"]:
        call.fire()
    return call["address"]


@fault(UPDATE_VIF, "vif_to_part")
def ironic_deleted_vif_fails_detach(call: Call) -> Any:
    """Taking the card's MAC back from a deleted VIF is an error (Ironic commit 940c87d6c)."""
    from ironic.common import exception
    from openstack.exceptions import NotFoundException

    try:
        return call.proceed()
    except NotFoundException as error:
        if call["attrs"].get("binding:host_id") != "":
            raise
        call.fire()
        raise exception.NetworkError(str(error)) from None


@fault(UPDATE_VIF, "detached_vif")
def ironic_enables_disabled_vif(call: Call) -> Any:
    """A disabled VIF is enabled when it gets a card's MAC (Ironic commit d7eb416a9)."""
    from ironic.common import neutron

    if "local_link_information" in call["attrs"].get("binding:profile", {}):
        vif = neutron.get_client(context=call["context"]).get_port(call["port_id"])
        if not vif.is_admin_state_up:
            call.fire()
            call["attrs"]["admin_state_up"] = True
    return call.proceed()
