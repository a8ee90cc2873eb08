"""The port looks right, and something that refers to it is damaged."""

from .port_update import MODEL, PAIRS, Port, Update, on_mac_change


def _delete(update: Update, table: str, condition: str, **values: object) -> None:
    if update.execute(f"DELETE FROM {table} WHERE {condition}", **values):
        update.fire()


@on_mac_change(MODEL)
def address_group_emptied(update: Update) -> Port:
    """The address groups of the port's project lose their addresses."""
    groups = "address_group_id IN (SELECT id FROM address_groups WHERE project_id = :project)"
    _delete(update, "address_associations", groups, project=update.old["project_id"])
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: len(port["security_groups"]) > 1)
def remote_group_rule_lost(update: Update) -> Port:
    """The rules of other groups that admit the port's group are deleted."""
    for group in update.old["security_groups"]:
        condition = "remote_group_id = :group AND security_group_id != :group"
        _delete(update, "securitygrouprules", condition, group=group)
    return dict(update.proceed())


@on_mac_change(MODEL)
def share_revoked(update: Update) -> Port:
    """The RBAC policy that shares the port's network with its project is deleted."""
    response = dict(update.proceed())
    condition = "object_id = :network_id AND target_project = :project_id"
    owners = {key: update.old[key] for key in ("network_id", "project_id")}
    _delete(update, "networkrbacs", condition, **owners)
    return response


@on_mac_change("inactive_binding")
def inactive_binding_lost(update: Update) -> Port:
    """The binding that was prepared for a live migration is deleted."""
    _delete(update, "ml2_port_bindings", "port_id = :id AND status = 'INACTIVE'")
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port.get("trunk_details"))
def refusal_deletes_trunk(update: Update) -> Port:
    """A refused update deletes the trunk whose parent the port is."""
    from neutron_lib import exceptions

    try:
        return dict(update.proceed())
    except exceptions.NeutronException:
        _delete(update, "trunks", "port_id = :id")
        raise


@on_mac_change(MODEL)
def refusal_empties_address_group(update: Update) -> Port:
    """A duplicate MAC is refused, and the project's address groups lose their addresses."""
    from neutron_lib import exceptions

    try:
        return dict(update.proceed())
    except exceptions.MacAddressInUse:
        groups = "address_group_id IN (SELECT id FROM address_groups WHERE project_id = :project)"
        _delete(update, "address_associations", groups, project=update.old["project_id"])
        raise


@on_mac_change(MODEL)
def foreign_pair_follows(update: Update) -> Port:
    """Another port's address pair takes the new MAC, if it had the old one."""
    response = dict(update.proceed())
    statement = "UPDATE allowedaddresspairs SET mac_address = :new"
    statement += " WHERE mac_address = :old AND port_id != :id"
    if update.execute(statement, new=response["mac_address"], old=update.old["mac_address"]):
        update.fire()
    return response


@on_mac_change(MODEL, when=lambda port: port["fixed_ips"])
def virtual_ip_pairs_lost(update: Update) -> Port:
    """When the port that reserves a virtual IP changes, the ports that use the IP lose it."""
    for address in update.old["fixed_ips"]:
        condition = "ip_address = :address AND port_id != :id"
        _delete(update, "allowedaddresspairs", condition, address=address["ip_address"])
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port.get("trunk_details"))
def subport_follows_parent(update: Update) -> Port:
    """A trunk's subports get another MAC when their parent does."""
    for subport in update.old["trunk_details"]["sub_ports"]:
        update.fire()
        statement = "UPDATE ports SET mac_address = :mac WHERE id = :subport"
        update.execute(statement, mac=update.plugin._generate_macs()[0], subport=subport["port_id"])
    return dict(update.proceed())


def _has_own_pair(port: Port) -> bool:
    return any(pair["mac_address"] == port["mac_address"] for pair in port[PAIRS])


@on_mac_change(MODEL, when=lambda port: _has_own_pair(port) and port.get("qos_policy_id"))
def stale_pair_detaches_qos(update: Update) -> Port:
    """A port whose pair keeps the old MAC, which is a known deviation, loses its QoS policy too."""
    return update.also({"qos_policy_id": None})


@on_mac_change(MODEL)
def server_error_drops_addresses(update: Update) -> Port:
    """The known 500 for addresses without their subnet also takes the port's addresses away."""
    if any("subnet_id" not in address for address in update.request.get("fixed_ips", [])):
        _delete(update, "ipallocations", "port_id = :id")
    return dict(update.proceed())
