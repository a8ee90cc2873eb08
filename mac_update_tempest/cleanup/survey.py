"""Read from the cloud all that a test run may have made, and all that may depend on it."""

from collections.abc import Collection, Iterator, Sequence

from hil.errors import CloudError, InputError
from mac_update_tempest.cleanup.ledger import run_of
from mac_update_tempest.cleanup.ownership import Kind, Resource
from mac_update_tempest.cleanup.services import Json, Service, Services

NEUTRON_PATHS = {
    Kind.FLOATING_IP: "floatingips",
    Kind.TRUNK: "trunks",
    Kind.LOCAL_IP: "local_ips",
    Kind.NDP_PROXY: "ndp_proxies",
    Kind.ROUTER: "routers",
    Kind.PORT: "ports",
    Kind.SUBNET: "subnets",
    Kind.NETWORK: "networks",
    Kind.SUBNET_POOL: "subnetpools",
    Kind.ADDRESS_SCOPE: "address-scopes",
    Kind.METERING_LABEL: "metering/metering-labels",
    Kind.SECURITY_GROUP: "security-groups",
    Kind.ADDRESS_GROUP: "address-groups",
    Kind.QOS_POLICY: "qos/policies",
    Kind.QUOTA: "quotas",
}
ROUTER_INTERFACES = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
# The attributes that name another resource, and the lists whose entries have them too.
REFERENCES = (
    "network_id",
    "floating_network_id",
    "port_id",
    "internal_port_id",
    "local_port_id",
    "subnetpool_id",
    "address_scope_id",
    "qos_policy_id",
    "remote_group_id",
    "remote_address_group_id",
)
PARTS = ("sub_ports", "security_group_rules", "port_forwardings")
PORT_FIELDS = ("id", "name", "description", "project_id", "device_owner", "device_id")


def survey(services: Services, known_users: Collection[str]) -> list[Resource]:
    """List the cloud's resources.

    `known_users` are those that the ledgers name, whose key pairs are looked at too.
    """
    try:
        found = list(_keystone(services.keystone))
    except CloudError as error:
        if error.status == 403:
            raise InputError(f"{error}. Use an administrator's credentials") from None
        raise
    fields = [*PORT_FIELDS, "network_id", "qos_policy_id", "security_groups"]
    ports = list(services.neutron.listed("ports", fields=fields))
    found += _neutron(services.neutron, ports)
    if services.ironic:
        found += _ironic(services.ironic)
    if services.nova:
        users = [u for u in found if u.kind is Kind.USER and (u.stamp or u.id in known_users)]
        found += [*_servers(services.nova, ports), *_key_pairs(services.nova, users)]
    return found


def _keystone(keystone: Service) -> Iterator[Resource]:
    for project in keystone.listed("projects"):
        yield Resource(Kind.PROJECT, project["id"], project["name"], run_of(*project["tags"]))
    users = {
        user["id"]: Resource(Kind.USER, user["id"], user["name"], run_of(user.get("description")))
        for user in keystone.listed("users")
    }
    yield from users.values()
    for role in keystone.listed("roles"):
        if run := run_of(role.get("description")):
            grants = keystone.listed("role_assignments", False, **{"role.id": role["id"]})
            holders = [users.get(grant.get("user", {}).get("id")) for grant in grants]
            # Once somebody else holds the role, it is the cloud's.
            if all(holder and holder.stamp == run for holder in holders):
                yield Resource(Kind.ROLE, role["id"], role["name"], run)


def _neutron(neutron: Service, ports: Sequence[Json]) -> list[Resource]:
    found = [
        _neutron_resource(kind, one)
        for kind, path in NEUTRON_PATHS.items()
        if kind is not Kind.PORT
        for one in neutron.listed(path, optional=kind not in (Kind.NETWORK, Kind.SUBNET))
    ]
    routers = {one.id: one for one in found if one.kind is Kind.ROUTER}
    for port in ports:
        resource = _neutron_resource(Kind.PORT, port)
        # Neutron's own ports come and go with their network, router or floating IP.
        if resource.stamp or not port["device_owner"].startswith("network:"):
            resource.network = port["network_id"]
            found.append(resource)
        elif router := routers.get(port["device_id"]):
            router.uses.add(port["network_id"])
            if port["device_owner"] in ROUTER_INTERFACES:
                router.serves.add(port["network_id"])
    return found


def _neutron_resource(kind: Kind, one: Json) -> Resource:
    project = one.get("project_id") or one.get("tenant_id") or ""
    if kind is Kind.QUOTA:
        return Resource(kind, project, project=project)
    parts = [one, *(part for name in PARTS for part in one.get(name) or [])]
    uses = {part[name] for part in parts for name in REFERENCES if part.get(name)}
    uses.update(one.get("security_groups") or [])
    stamp = run_of(one.get("name"), one.get("description"))
    return Resource(kind, one["id"], one.get("name") or "", stamp, project, uses=uses)


def _ironic(ironic: Service) -> list[Resource]:
    nodes = {}
    for node in ironic.listed("nodes", fields="uuid,name,driver"):
        # Whatever its name, a node with a real driver is somebody's server.
        stamp = run_of(node["name"]) if node["driver"] == "fake-hardware" else None
        nodes[node["uuid"]] = Resource(Kind.NODE, node["uuid"], node["name"] or "", stamp)
    for kind in ("ports", "portgroups"):
        for nic in ironic.listed(kind, fields="uuid,node_uuid,internal_info"):
            vif = nic["internal_info"].get("tenant_vif_port_id")
            if vif and (holder := nodes.get(nic["node_uuid"])):
                holder.uses.add(vif)
                holder.serves.add(vif)
    return list(nodes.values())


def _servers(nova: Service, ports: Sequence[Json]) -> list[Resource]:
    servers = {
        one["id"]: Resource(
            Kind.SERVER, one["id"], one["name"], run_of(one["name"]), one["tenant_id"]
        )
        for one in nova.listed("servers/detail", all_tenants=True)
    }
    for port in ports:
        if server := servers.get(port["device_id"]):
            server.uses.add(port["id"])
    return list(servers.values())


def _key_pairs(nova: Service, users: Sequence[Resource]) -> Iterator[Resource]:
    """The users' key pairs. Those of a user who was made for a run are that run's."""
    for user in users:
        for entry in nova.listed("os-keypairs", user_id=user.id):
            name = entry["keypair"]["name"]
            yield Resource(Kind.KEY_PAIR, name, name, user.stamp or run_of(name), user=user.id)
