"""The harness's view of Ironic and Neutron, on tempest.lib's clients."""

import contextlib
import http.client
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import urllib3
from tempest.lib import exceptions
from tempest.lib.services.network import PortsClient

from hil.errors import CloudError, CloudUnavailable
from hil.model import Mac
from hil.snapshot import IronicNic, IronicNode, Port
from mac_update_tempest.services.ironic import IronicClient, Resource, fault_string

IPMI_PORT = 623
HTTPS_PORT = 443
GATEWAY_ERRORS = (502, 503, 504)
# Ironic's words for a node that it will be able to work on shortly.
PASSING_TROUBLES = ("is locked by host", "No conductor service", "free conductor workers")


@dataclass(frozen=True)
class OpenStack:
    """Implements `hil.protocols.Cloud`."""

    ironic: IronicClient
    ports: PortsClient

    def node(self, name_or_uuid: str) -> IronicNode:
        with asking("Ironic", f"show node {name_or_uuid}"):
            node = self.ironic.show_resource("nodes", name_or_uuid)
        return IronicNode(
            uuid=node["uuid"],
            provision_state=node["provision_state"],
            busy_with=node["target_provision_state"] or node["target_power_state"],
            instance=node["instance_uuid"],
            protected=node["protected"],
            maintenance=node["maintenance"],
            maintenance_reason=node["maintenance_reason"],
            bmcs=_bmcs(node["driver_info"]),
        )

    def nics(self, node: str) -> list[IronicNic]:
        with asking("Ironic", f"list the ports of node {node}"):
            return [self._nic(port) for port in self.ironic.list_resources("ports", node=node)]

    def _nic(self, port: Resource) -> IronicNic:
        group_id = port["portgroup_uuid"]
        group = self.ironic.show_resource("portgroups", group_id) if group_id else None
        # A member of a group may still be used on its own.
        if group and not _vif(group):
            group = None
        return IronicNic(
            uuid=port["uuid"],
            mac=Mac(port["address"]),
            link=port["local_link_connection"] or {},
            vif=_vif(group or port),
            group=group["uuid"] if group else None,
            group_mac=Mac(group["address"]) if group and group["address"] else None,
        )

    def port(self, port_id: str) -> Port:
        with asking("Neutron", f"show port {port_id}"):
            port = dict(self.ports.show_port(port_id)["port"])
        if "binding:vif_type" not in port:
            raise CloudError(f"Neutron hides the binding of port {port_id}: use an administrator")
        return port

    def holders(self, mac: Mac, network_id: str) -> dict[str, str]:
        with asking("Ironic", f"look up {mac}"):
            found = {
                holder["uuid"]: f"Ironic {label} {holder['uuid']} of node {holder['node_uuid']}"
                for kind, label in (("ports", "port"), ("portgroups", "port group"))
                for holder in self.ironic.list_resources(kind, address=mac)
            }
        with asking("Neutron", f"look up {mac}"):
            ports = self.ports.list_ports(mac_address=mac, network_id=network_id, fields="id")
        return found | {port["id"]: f"Neutron port {port['id']}" for port in ports["ports"]}

    def set_maintenance(self, node: str, reason: str | None) -> None:
        with asking("Ironic", f"change the maintenance of node {node}"):
            if reason is None:
                self.ironic.clear_maintenance(node)
            else:
                self.ironic.set_maintenance(node, reason)

    def set_nic_mac(self, nic: str, mac: Mac) -> None:
        with asking("Ironic", f"give port {nic} the address {mac}"):
            self.ironic.update_resource("ports", nic, address=mac)

    def set_group_mac(self, group: str, mac: Mac) -> None:
        with asking("Ironic", f"give port group {group} the address {mac}"):
            self.ironic.update_resource("portgroups", group, address=mac)

    def set_nic_link(self, nic: str, link: Mapping[str, str]) -> None:
        with asking("Ironic", f"change the switch port of port {nic}"):
            self.ironic.update_resource("ports", nic, local_link_connection=dict(link))

    def attach_vif(self, node: str, vif: str, nic: IronicNic) -> None:
        placement = {"portgroup_uuid": nic.group} if nic.group else {"port_uuid": nic.uuid}
        with asking("Ironic", f"attach VIF {vif}"):
            self.ironic.attach_vif(node, vif, **placement)

    def detach_vif(self, node: str, vif: str) -> None:
        with asking("Ironic", f"detach VIF {vif}"):
            self.ironic.detach_vif(node, vif)

    def update_port(self, port_id: str, changes: Port) -> None:
        with asking("Neutron", f"update {', '.join(changes)} of port {port_id}"):
            self.ports.update_port(port_id, **changes)


def _vif(holder: Resource) -> str | None:
    vif = holder["internal_info"].get("tenant_vif_port_id")
    return str(vif) if vif else None


def _bmcs(driver_info: Resource) -> dict[str, tuple[str, int]]:
    found = {}
    if host := driver_info.get("ipmi_address"):
        found["ipmi"] = (host, int(driver_info.get("ipmi_port") or IPMI_PORT))
    if address := driver_info.get("redfish_address"):
        url = urllib.parse.urlsplit(address if "//" in address else f"//{address}")
        found["redfish"] = (url.hostname or address, url.port or HTTPS_PORT)
    return found


@contextlib.contextmanager
def asking(service: str, request: str) -> Iterator[None]:
    """Turn the clients' errors into the harness's."""
    try:
        yield
    except exceptions.RestClientException as error:
        response = getattr(error, "resp", None)
        status = int(response.status) if response else None
        words = _words(error)
        passing = status in GATEWAY_ERRORS or any(text in words for text in PASSING_TROUBLES)
        kind = CloudUnavailable if passing else CloudError
        raise kind(f"{service} would not {request}: {status} {words}", status) from None
    except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
        raise CloudUnavailable(
            f"{service} did not answer a request to {request}: {error}"
        ) from None
    except exceptions.TempestException as error:
        raise CloudError(f"{service} cannot be asked to {request}: {error}") from None


def _words(error: exceptions.RestClientException) -> str:
    body = getattr(error, "resp_body", None)
    if isinstance(body, Mapping) and "message" in body:
        return str(body["message"])
    return fault_string(error) if body else str(error)
