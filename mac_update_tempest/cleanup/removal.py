"""Remove one resource, with whatever holds it in place. One that is gone already is no error."""

import urllib.parse

from hil.clock import CLOCK
from hil.errors import CloudError
from hil.snapshot import HOST
from mac_update_tempest.cleanup.ledger import run_of
from mac_update_tempest.cleanup.ownership import Kind, Resource
from mac_update_tempest.cleanup.services import Json, Service, Services
from mac_update_tempest.cleanup.survey import NEUTRON_PATHS, ROUTER_INTERFACES
from mac_update_tempest.services.ironic import NODE_LOCK_TIMEOUT, is_node_locked

SERVER_TIMEOUT = 300


def remove(services: Services, resource: Resource) -> None:
    kind, identifier = resource.kind, urllib.parse.quote(resource.id, safe="")
    if kind is Kind.ROUTER:
        _disconnect_router(services.neutron, identifier)
    elif kind is Kind.TRUNK:
        _unbind_parent(services.neutron, identifier)
    elif kind is Kind.LOCAL_IP:
        _release_local_ip(services.neutron, identifier)
    if kind in NEUTRON_PATHS:
        services.neutron.call("DELETE", f"{NEUTRON_PATHS[kind]}/{identifier}")
    elif kind is Kind.NODE and services.ironic:
        _remove_node(services.ironic, resource)
    elif kind is Kind.SERVER and services.nova:
        _remove_server(services.nova, resource)
    elif kind is Kind.KEY_PAIR and services.nova:
        services.nova.call("DELETE", f"os-keypairs/{identifier}?user_id={resource.user}")
    else:
        services.keystone.call("DELETE", f"{kind.value}s/{identifier}")


def _disconnect_router(neutron: Service, router: str) -> None:
    for port in list(neutron.listed("ports", device_id=router, device_owner=ROUTER_INTERFACES)):
        neutron.call("PUT", f"routers/{router}/remove_router_interface", {"port_id": port["id"]})


def _unbind_parent(neutron: Service, trunk: str) -> None:
    """With Open vSwitch, the trunk of a bound port cannot be deleted."""
    if found := neutron.call("GET", f"trunks/{trunk}"):
        path = f"ports/{found['trunk']['port_id']}"
        parent = (neutron.call("GET", path) or {}).get("port", {})
        if parent.get(HOST) and run_of(parent["name"]):
            neutron.call("PUT", path, {"port": {HOST: ""}})


def _release_local_ip(neutron: Service, local_ip: str) -> None:
    path = f"local_ips/{local_ip}/port_associations"
    for association in list(neutron.listed(path, optional=True)):
        neutron.call("DELETE", f"{path}/{association['fixed_port_id']}")


def _remove_server(nova: Service, server: Resource) -> None:
    path = f"servers/{server.id}"
    nova.call("DELETE", path)
    CLOCK.wait_for(f"{server} to go", lambda: nova.call("GET", path) is None, SERVER_TIMEOUT, 1)


def _remove_node(ironic: Service, node: Resource) -> None:
    """Delete a node.

    In maintenance a node may be deleted from any state. Its ports and groups go with it.
    """
    path = f"nodes/{node.id}"
    _once_unlocked(ironic, "PUT", f"{path}/maintenance", {"reason": "about to be deleted"})
    for vif in sorted(node.serves):
        _once_unlocked(ironic, "DELETE", f"{path}/vifs/{vif}")
    _once_unlocked(ironic, "DELETE", path)


def _once_unlocked(ironic: Service, method: str, path: str, body: Json | None = None) -> None:
    """Send the request again for as long as one of Ironic's tasks has the node locked."""
    for _ in CLOCK.attempts(NODE_LOCK_TIMEOUT, interval=0.5):
        try:
            ironic.call(method, path, body)
            return
        except CloudError as error:
            if not is_node_locked(str(error)):
                raise
            locked = error
    raise locked
