"""Telling Ironic and Neutron about the rack."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hil.clock import CLOCK
from hil.drivers import open_bmc
from hil.errors import CloudError, CloudUnavailable
from hil.lab.rack.keys import CERTIFICATE
from hil.lab.rack.node import BMC_ADDRESS, BMC_USER, RackNode
from hil.model import BmcAccess, Power
from hil.secret import Secret, redact

IRONIC_VERSION = "1.80"
PHYSICAL_NETWORK = "physnet1"
AT_ONCE = 8
TIMEOUT = 180
# Ironic insists on a deploy agent's images, though nothing here ever boots one.
UNUSED_IMAGE = f"http://{BMC_ADDRESS}/unused"


class Enrolment:
    def __init__(self, session: Any, network_id: str, bonded: bool) -> None:
        self._session = session
        self._network_id = network_id
        self._bonded = bonded

    def enrol(self, nodes: list[RackNode]) -> None:
        group = self._security_group()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(lambda node: self._enrol(node, group), nodes))

    def _enrol(self, node: RackNode, security_group: str) -> None:
        if node.machine == "netboot":
            uuid = self._register(node, deploy_interface="ramdisk")
            self._provision(uuid, "manage", "manageable")
            self._provision(uuid, "provide", "available")
            return
        # It boots while it is enrolled, and Ironic adopts it as the running server that it is.
        _switch_on(node)
        uuid = self._register(node, deploy_interface="direct")
        self._provision(uuid, "manage", "manageable")
        vif = self._create_vif(node, security_group)
        self._provision(uuid, "adopt", "active")
        # Attached any earlier, the VIF would not be bound.
        self._ironic("POST", f"nodes/{uuid}/vifs", {"id": vif})

    def _register(self, node: RackNode, deploy_interface: str) -> str:
        images = {"deploy_kernel": UNUSED_IMAGE, "deploy_ramdisk": UNUSED_IMAGE}
        fields = {
            "name": node.name,
            "uuid": node.uuid,
            "driver": node.bmc,
            "driver_info": {**images, **_driver_info(node)},
            "boot_interface": "ipxe",
            "deploy_interface": deploy_interface,
            "network_interface": "flat",
            "properties": {"cpu_arch": "x86_64", "capabilities": "boot_mode:bios"},
        }
        uuid = self._ironic("POST", "nodes", fields)["uuid"]
        port = {"node_uuid": uuid, "physical_network": PHYSICAL_NETWORK}
        in_use = node.macs[:1]
        if self._bonded and node.machine != "netboot":
            # Like a Linux bond, the group has the MAC of its first member.
            group = {"node_uuid": uuid, "name": f"{node.name}-bond0", "address": node.macs[0]}
            group["mode"] = "active-backup"
            port["portgroup_uuid"] = self._ironic("POST", "portgroups", group)["uuid"]
            in_use = node.macs
        for slot, mac in enumerate(in_use):
            cabled = {"address": mac, "local_link_connection": node.link(slot)}
            self._ironic("POST", "ports", {**port, **cabled})
        return uuid

    def _provision(self, uuid: str, verb: str, wanted: str) -> None:
        def arrived() -> bool:
            node = self._ironic("GET", f"nodes/{uuid}")
            if node["last_error"]:
                raise CloudError(f"Ironic could not {verb} {node['name']}: {node['last_error']}")
            return node["provision_state"] == wanted and not node["reservation"]

        self._ironic("PUT", f"nodes/{uuid}/states/provision", {"target": verb})
        CLOCK.wait_for(f"Ironic to {verb} node {uuid}", arrived, TIMEOUT, interval=0.3)

    def _security_group(self) -> str:
        group = self._neutron("security-group", name="rack", description="Ping and SSH")
        ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
        for rule in ({"protocol": "icmp"}, ssh):
            self._neutron(
                "security-group-rule", security_group_id=group, direction="ingress", **rule
            )
        return group

    def _create_vif(self, node: RackNode, security_group: str) -> str:
        return self._neutron(
            "port",
            name=node.name,
            network_id=self._network_id,
            mac_address=node.macs[0],
            security_groups=[security_group],
            # Given without a MAC, the pair takes the port's, and a swap must carry it over.
            allowed_address_pairs=[{"ip_address": f"192.0.2.{100 + node.number}"}],
            **{"binding:vnic_type": "baremetal"},
        )

    def _neutron(self, kind: str, **fields: Any) -> str:
        key = kind.replace("-", "_")
        return self._request("network", "POST", f"/v2.0/{kind}s", {key: fields})[key]["id"]

    def _ironic(self, method: str, path: str, body: Any = None) -> Any:
        # A node is locked for a moment whenever Ironic looks at its power.
        return CLOCK.wait_for(
            f"Ironic to take {method} {path}",
            lambda: [self._request("baremetal", method, f"/v1/{path}", body)],
            TIMEOUT,
        )[0]

    def _request(self, service: str, method: str, path: str, body: Any) -> Any:
        response = self._session.request(
            path,
            method,
            json=body,
            endpoint_filter={"service_type": service, "interface": "public"},
            headers={"X-OpenStack-Ironic-API-Version": IRONIC_VERSION},
            raise_exc=False,
            log=False,
            timeout=TIMEOUT,
        )
        if not response.ok:
            busy = response.status_code == 503 or "is locked" in response.text
            raise (CloudUnavailable if busy else CloudError)(
                f"enrolling the rack: {method} {path} got {response.status_code}: "
                + redact(response.text),
                response.status_code,
            )
        return response.json() if response.content else None


def bmc_access(node: RackNode) -> BmcAccess:
    ca_file = node.directory.parent / CERTIFICATE if node.bmc == "redfish" else None
    password = Secret(file=node.password_file)
    return BmcAccess(node.bmc, BMC_ADDRESS, BMC_USER, password, node.bmc_port, ca_file=ca_file)


def _switch_on(node: RackNode) -> None:
    with contextlib.closing(open_bmc(bmc_access(node))) as bmc:
        CLOCK.wait_for(f"the BMC of {node.name}", bmc.power, TIMEOUT)
        bmc.set_power(Power.ON)


def _driver_info(node: RackNode) -> dict[str, Any]:
    access = bmc_access(node)
    info: dict[str, Any] = {"username": access.username, "password": access.password.reveal()}
    if node.bmc == "redfish":
        info["address"] = f"https://{access.address}:{access.port}"
        info["system_id"] = f"/redfish/v1/Systems/{node.uuid}"
        info |= {"verify_ca": str(access.ca_file), "auth_type": "basic"}
    else:
        info |= {"address": access.address, "port": access.port, "cipher_suite": "3"}
        info["disable_boot_timeout"] = False  # one command less, at a second each
    return {f"{node.bmc}_{name}": value for name, value in info.items()}
