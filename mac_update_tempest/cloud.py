"""The harness's view of Ironic, Neutron and Nova, on tempest.lib's clients."""

import contextlib
import copy
import http.client
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import urllib3
from tempest.lib import exceptions
from tempest.lib.common import rest_client
from tempest.lib.services.network import PortsClient

from hil import bmc_address
from hil.clock import CLOCK
from hil.errors import CloudError, CloudUnavailable, HilError, InputError, PortChanged
from hil.model import Mac, Power
from hil.snapshot import Instance, IronicNode, IronicPort, Port, PortGroup, Rights
from mac_update_tempest import release
from mac_update_tempest.services.ironic import IronicClient, Resource, fault_string, is_node_locked

GATEWAY_ERRORS = (502, 503, 504)
# With those, a request timeout and a rate limit.
PASSING_STATUSES = (408, 429, *GATEWAY_ERRORS)
# Ironic's words for a node that it will be able to work on shortly.
PASSING_TROUBLES = ("No conductor service", "free conductor workers")
# The first to show both disable_power_off (1.95) and dynamic port groups.
_IRONIC_MICROVERSION = "1.111"
# The first with a reason for a lock.
_NOVA_HEADERS = {"X-OpenStack-Nova-API-Version": "2.73", "Content-Type": "application/json"}
# A longer wait is the run's, which can be stopped and looks at its claims again before it writes.
_NODE_LOCK_TIMEOUT = 2
_GONE_AFTER = 10
_VALUES_IN_A_URL = 150  # so many UUIDs stay below the usual limit of 8 KB
_MARK = "mac_update"  # the key in a node's `extra`
_POWER = {"power on": Power.ON, "power off": Power.OFF}


@dataclass(frozen=True)
class OpenStack:
    """Implements `hil.protocols.Cloud`."""

    ironic: IronicClient
    ports: PortsClient
    compute: rest_client.RestClient | None = None
    token: Callable[[], Rights | None] = lambda: None  # the one that Ironic is given
    identity: Callable[[], Mapping[str, str]] = dict  # the cloud's endpoint and region

    @cached_property
    def _ironic(self) -> IronicClient:
        client = copy.copy(self.ironic)
        client.microversion, client.node_lock_timeout = _IRONIC_MICROVERSION, _NODE_LOCK_TIMEOUT
        return client

    def describe(self) -> Mapping[str, str]:
        return self.identity()

    def release(self, configured: str | None, option: str) -> release.Release:
        if configured:
            return release.learn(configured, option=option)
        aliases = []
        with contextlib.suppress(HilError), asking("Neutron", "list its extensions"):
            listed = self.ports.list_resources("/extensions").get("extensions", ())
            aliases = [extension["alias"] for extension in listed]
        return release.learn(ironic=release.version_document(self.ironic), extensions=aliases)

    def rights(self) -> Rights | None:
        rights = self.token()
        if not (rights and rights.project):
            return rights
        try:
            # By default only the system may. A project that may has a policy that trusts it.
            with asking("Ironic", "list its conductors"):
                self._ironic.list_resources("conductors")
        except CloudError as error:
            if error.status != 403:
                raise
            return rights
        return replace(rights, project=None)

    def node(self, name_or_uuid: str) -> IronicNode:
        try:
            with asking("Ironic", f"show node {name_or_uuid}"):
                node = self._ironic.show_resource("nodes", name_or_uuid)
        except CloudError as error:
            if error.status not in (403, 404):
                raise
            raise CloudError(
                f"{str(error).rstrip('.')}. If the node exists, the token's scope hides it: Ironic "
                "shows a project only the nodes that it owns or leases. Name a system-scoped "
                "entry of clouds.yaml with --os-ironic-cloud",
                error.status,
            ) from None
        return self._node(node)

    def _node(self, node: Resource) -> IronicNode:
        bmcs, system = bmc_address.from_driver_info(node.get("driver", ""), node["driver_info"])
        state = node["provision_state"]
        # A failed state keeps its target, although nothing is moving.
        target = None if state.endswith(("failed", "error")) else node["target_provision_state"]
        return IronicNode(
            uuid=node["uuid"],
            provision_state=state,
            busy_with=target or node["target_power_state"],
            instance=node["instance_uuid"],
            protected=node.get("protected", False),
            maintenance=node["maintenance"],
            maintenance_reason=node["maintenance_reason"],
            bmcs=bmcs,
            bmc_system=system,
            power=_POWER.get(node.get("power_state") or ""),
            fault=node.get("fault"),
            always_on=bool(node.get("disable_power_off")),
            owner=node.get("owner"),
            lessee=node.get("lessee"),
            name=node.get("name"),
            mark=mark if isinstance(mark := (node.get("extra") or {}).get(_MARK), dict) else None,
            netboots=_netboots(node),
            sets_boot_device=_sets_boot_device(node),
            power_interface=node.get("power_interface"),
            switched_at=(node.get("driver_internal_info") or {}).get("last_power_state_change"),
            last_error=node.get("last_error"),
        )

    def ironic_ports(self, node: str) -> list[IronicPort]:
        with asking("Ironic", f"list the ports of node {node}"):
            return [
                self._ironic_port(port) for port in self._ironic.list_resources("ports", node=node)
            ]

    def _ironic_port(self, port: Resource) -> IronicPort:
        group_id = port["portgroup_uuid"]
        group = self._ironic.show_resource("portgroups", group_id) if group_id else None
        # A member of a group may still be used on its own.
        if group and not _vif(group):
            group = None
        return IronicPort(
            uuid=port["uuid"],
            mac=Mac(port["address"]),
            link=port["local_link_connection"] or {},
            vif=_vif(group or port),
            group=group["uuid"] if group else None,
            group_mac=Mac(group["address"]) if group and group["address"] else None,
            dynamic_group=bool(group and group.get("dynamic_portgroup")),
            smart=bool(port.get("is_smartnic")),
            infiniband="client-id" in (port.get("extra") or {}),
        )

    def subnet(self, subnet_id: str) -> Mapping[str, Any]:
        with asking("Neutron", f"show subnet {subnet_id}"):
            return dict(self.ports.show_resource(f"/subnets/{subnet_id}")["subnet"])

    def port(self, port_id: str) -> Port:
        with asking("Neutron", f"show port {port_id}"):
            port = self._show_port(port_id)
        if "binding:vif_type" not in port:
            raise CloudError(f"Neutron hides the binding of port {port_id}: use an administrator")
        return port

    def _show_port(self, port_id: str) -> dict[str, Any]:
        # A Neutron that is just starting can answer 404 for a port that exists.
        for _ in CLOCK.attempts(_GONE_AFTER, interval=1):
            try:
                return dict(self.ports.show_port(port_id)["port"])
            except exceptions.NotFound as error:
                missing = error
        raise missing

    def holders(self, mac: Mac, network_id: str) -> dict[str, str]:
        with asking("Ironic", f"look up {mac}"):
            found = {
                holder["uuid"]: f"Ironic {label} {holder['uuid']} of node {holder['node_uuid']}"
                for kind, label in (("ports", "port"), ("portgroups", "port group"))
                for holder in self._ironic.list_resources(kind, address=mac)
            }
        if not network_id:
            return found
        with asking("Neutron", f"look up {mac}"):
            ports = self.ports.list_ports(mac_address=mac, network_id=network_id, fields="id")
        return found | {port["id"]: f"Neutron port {port['id']}" for port in ports["ports"]}

    def node_with(self, mac: Mac) -> str | None:
        with asking("Ironic", f"look up {mac}"):
            ports = self._ironic.list_resources("ports", address=mac)
        nodes = (self.node(port["node_uuid"]) for port in ports)
        return next((node.name or node.uuid for node in nodes), None)

    def inspection(self, node: str) -> Mapping[str, Any]:
        try:
            with asking("Ironic", f"show the inventory of node {node}"):
                return self._ironic.show_inventory(node)
        except CloudError as error:
            if error.status in (403, 404, 406):
                return {}
            raise

    def set_maintenance(self, node: str, reason: str | None) -> None:
        with asking("Ironic", f"change the maintenance of node {node}"):
            if reason is None:
                self._ironic.clear_maintenance(node)
            else:
                self._ironic.set_maintenance(node, reason)

    def set_mark(self, node: str, mark: Mapping[str, Any] | None) -> None:
        with asking("Ironic", f"change extra/{_MARK} of node {node}"):
            self._ironic.update_resource("nodes", node, **{f"extra/{_MARK}": mark})

    def dead_agents(self, host: str) -> list[str]:
        with asking("Neutron", f"list the agents of {host}"):
            agents = self.ports.list_resources("/agents", host=host).get("agents", ())
        return [agent["binary"] for agent in agents if not agent["alive"]]

    def set_nic_mac(self, nic: str, mac: Mac) -> None:
        with asking("Ironic", f"give port {nic} the address {mac}"):
            self._ironic.update_resource("ports", nic, address=mac)

    def create_nic(self, node: str, mac: Mac) -> str:
        with asking("Ironic", f"enrol a port with the address {mac}"):
            fields = {"node_uuid": node, "address": mac, "pxe_enabled": False}
            return str(self._ironic.create_resource("ports", **fields)["uuid"])

    def delete_nic(self, nic: str) -> None:
        with asking("Ironic", f"delete port {nic}"):
            self._ironic.delete_resource("ports", nic)

    def set_group_mac(self, group: str, mac: Mac) -> None:
        with asking("Ironic", f"give port group {group} the address {mac}"):
            self._ironic.update_resource("portgroups", group, address=mac)

    def set_nic_link(self, nic: str, link: Mapping[str, str]) -> None:
        with asking("Ironic", f"change the switch port of port {nic}"):
            self._ironic.update_resource("ports", nic, local_link_connection=dict(link))

    def attach_vif(self, node: str, vif: str, nic: IronicPort) -> None:
        placement = {"portgroup_uuid": nic.group} if nic.group else {"port_uuid": nic.uuid}
        with asking("Ironic", f"attach VIF {vif}"):
            self._ironic.attach_vif(node, vif, **placement)

    def detach_vif(self, node: str, vif: str) -> None:
        with asking("Ironic", f"detach VIF {vif}"):
            self._ironic.detach_vif(node, vif)

    def set_power(self, node: str, state: Power) -> None:
        with asking("Ironic", f"set the power of node {node}"):
            self._ironic.set_power_state(node, f"power {state.value}")

    def shut_down(self, node: str, timeout: int) -> None:
        with asking("Ironic", f"shut node {node} down"):
            self._ironic.set_power_state(node, "soft power off", timeout=timeout)

    def update_port(self, port_id: str, changes: Port, revision: int | None = None) -> None:
        url, body = f"{self.ports.uri_prefix}/ports/{port_id}", json.dumps({"port": changes})
        condition = {} if revision is None else {"If-Match": f"revision_number={revision}"}
        with asking("Neutron", f"update {', '.join(changes)} of port {port_id}"):
            self.ports.put(url, body, headers=condition, extra_headers=True)

    def instance(self, instance_id: str) -> Instance | None:
        try:
            server = self._ask_nova("show", instance_id, "GET").get("server")
        except InputError:
            return None  # The catalog has no Nova.
        except CloudError as error:
            if error.status != 404:
                raise
            return None
        return (
            Instance(server["status"], server["locked"], server["locked_reason"])
            if server
            else None
        )

    def set_instance_lock(self, instance_id: str, reason: str | None) -> None:
        action = "lock" if reason else "unlock"
        body = json.dumps({action: {"locked_reason": reason} if reason else None})
        self._ask_nova(action, instance_id, "POST", "/action", body)

    def start_instance(self, instance_id: str) -> None:
        self._ask_nova("start", instance_id, "POST", "/action", json.dumps({"os-start": None}))

    def reboot_instance(self, instance_id: str) -> None:
        body = json.dumps({"reboot": {"type": "SOFT"}})
        self._ask_nova("reboot", instance_id, "POST", "/action", body)

    def _ask_nova(
        self, verb: str, instance_id: str, method: str, path: str = "", body: str | None = None
    ) -> Resource:
        if not self.compute:
            return {}
        with asking("Nova", f"{verb} the instance {instance_id}"):
            url = f"servers/{instance_id}{path}"
            _, answer = self.compute.request(method, url, headers=dict(_NOVA_HEADERS), body=body)
        return dict(json.loads(answer or "{}"))

    def list_nodes(self) -> list[IronicNode]:
        with asking("Ironic", "list its nodes"):
            return [self._node(node) for node in self._ironic.list_resources("nodes")]

    def list_ironic_ports(self) -> list[tuple[str, IronicPort]]:
        """List each port with its node's UUID. A port has its own VIF here, not its group's."""
        with asking("Ironic", "list its ports"):
            ports = self._ironic.list_resources("ports")
        alone = (self._ironic_port(port | {"portgroup_uuid": None}) for port in ports)
        return [
            (port["node_uuid"], replace(nic, group=port["portgroup_uuid"]))
            for port, nic in zip(ports, alone, strict=True)
        ]

    def list_port_groups(self) -> list[tuple[str, PortGroup]]:
        """List each port group with its node's UUID."""
        with asking("Ironic", "list its port groups"):
            groups = self._ironic.list_resources("portgroups")
        return [
            (
                group["node_uuid"],
                PortGroup(group["uuid"], group["address"] and Mac(group["address"]), _vif(group)),
            )
            for group in groups
        ]

    def list_ports(self, key: str, values: Sequence[str]) -> list[Port]:
        """List Neutron's ports whose `key` has one of the values, or raise if some are hidden."""
        found: list[Port] = []
        with asking("Neutron", "list its ports"):
            for start in range(0, len(values), _VALUES_IN_A_URL):
                query: dict[str, Any] = {key: values[start : start + _VALUES_IN_A_URL]}
                while True:
                    page = self.ports.list_ports(**query)
                    found += page["ports"]
                    if not any(link["rel"] == "next" for link in page.get("ports_links", ())):
                        break
                    query["marker"] = found[-1]["id"]
            # Only an administrator sees bindings, and only for one is a port that is absent gone.
            sample = found or self.ports.list_ports(limit=1)["ports"]
        if not (sample and all("binding:vif_type" in port for port in sample)):
            raise CloudError("Neutron hides ports or their bindings: use an administrator")
        return found


def _netboots(node: Resource) -> bool:
    from_volume = node.get("storage_interface", "noop") != "noop" and not (
        node.get("instance_info") or {}
    ).get("image_source")
    return node.get("deploy_interface") == "ramdisk" or from_volume


def _sets_boot_device(node: Resource) -> bool:
    forced = str(node["driver_info"].get("ipmi_force_boot_device")).lower() == "true"
    return forced or "redfish_boot_device" in (node.get("driver_internal_info") or {})


def _vif(holder: Resource) -> str | None:
    vif = holder["internal_info"].get("tenant_vif_port_id")
    return str(vif) if vif else None


@contextlib.contextmanager
def asking(service: str, request: str) -> Iterator[None]:
    """Turn the clients' errors into the harness's."""
    try:
        yield
    except exceptions.RestClientException as error:
        response = getattr(error, "resp", None)
        status = int(response.status) if response else None
        words = _words(error)
        busy = is_node_locked(words) or any(text in words for text in PASSING_TROUBLES)
        passing = busy or status in PASSING_STATUSES
        kind = PortChanged if status == 412 else CloudUnavailable if passing else CloudError
        raise kind(f"{service} would not {request}: {status} {words}", status) from None
    except json.JSONDecodeError:
        raise CloudUnavailable(f"{service} gave no JSON when asked to {request}") from None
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
