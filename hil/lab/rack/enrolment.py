"""Telling Ironic and Neutron about the rack."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hil.clock import CLOCK
from hil.drivers import open_bmc
from hil.errors import CloudError
from hil.lab.rack import bond
from hil.lab.rack.api import TIMEOUT, Api, address_pairs
from hil.lab.rack.keys import CERTIFICATE
from hil.lab.rack.node import BMC_ADDRESS, BMC_USER, PHYSICAL_NETWORK, REAL_SWITCH, RackNode
from hil.model import BmcAccess, Power
from hil.secret import Secret

AT_ONCE = 8
# How Nova finds the nodes that are its to deploy, and what Placement calls one.
SHARD = "rack"
RESOURCE_CLASS = "CUSTOM_METAL"
# Ironic insists on a deploy agent's images, though nothing here ever boots one.
UNUSED_IMAGE = f"http://{BMC_ADDRESS}/unused"


class Enrolment:
    """Registers servers in Ironic and, unless Nova is to deploy them, gives them ports."""

    def __init__(self, session: Any, network_id: str, bonded: bool) -> None:
        self._api = Api(session)
        self._network_id = network_id
        self._bonded = bonded

    def enrol(self, nodes: list[RackNode]) -> None:
        group = self._api.security_group()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(lambda node: self._enrol(node, group), nodes))

    def _enrol(self, node: RackNode, security_group: str) -> None:
        if node.machine == "netboot" or node.deployer == "nova":
            self._register(node, deploy_interface="ramdisk")
            self._provision(node.uuid, "manage", "manageable")
            self._provision(node.uuid, "provide", "available")
            return
        # It boots while it is enrolled, and Ironic adopts it as the running server that it is.
        _switch_on(node)
        carriers = self._register(node, deploy_interface="direct")
        self._provision(node.uuid, "manage", "manageable")
        self._provision(node.uuid, "adopt", "active")
        # Attached any earlier, a VIF would not be bound.
        for slot, carrier in carriers.items():
            vif = self._create_vif(node, slot, security_group)
            self._api.ironic("POST", f"nodes/{node.uuid}/vifs", {"id": vif, **carrier})

    def _register(self, node: RackNode, deploy_interface: str) -> dict[int, dict[str, str]]:
        """Register the node, and return what can hold a VIF, by the slot whose MAC that has."""
        images = {"deploy_kernel": UNUSED_IMAGE, "deploy_ramdisk": UNUSED_IMAGE}
        by_nova = node.deployer == "nova"
        fields = {
            "name": node.name,
            "uuid": node.uuid,
            "driver": node.bmc,
            "driver_info": {**images, **_driver_info(node)},
            "boot_interface": "ipxe",
            "deploy_interface": deploy_interface,
            # A deploy with the flat interface names no switch port, and so its binding fails.
            "network_interface": "neutron" if by_nova or node.switch == REAL_SWITCH else "flat",
            "properties": {"cpu_arch": "x86_64", "capabilities": "boot_mode:bios"},
        }
        if by_nova:
            fields |= {"shard": SHARD, "resource_class": RESOURCE_CLASS.removeprefix("CUSTOM_")}
        self._api.ironic("POST", "nodes", fields)
        carriers = {}
        members = [0, 1] if self._bonded and node.machine != "netboot" else []
        if members:
            # Like a Linux bond, the group has the MAC of its first member.
            group = {"node_uuid": node.uuid, "name": f"{node.name}-bond0", "address": node.macs[0]}
            lacp = {"mode": bond.MODE, "properties": bond.PROPERTIES}
            mode = lacp if node.lacp else {"mode": "active-backup"}
            created = self._api.ironic("POST", "portgroups", {**group, **mode})
            carriers[0] = {"portgroup_uuid": created["uuid"]}
        for slot in range(max(node.card_ports, len(members))):
            port = {
                "node_uuid": node.uuid,
                "physical_network": PHYSICAL_NETWORK,
                "address": node.macs[slot],
                "local_link_connection": node.link(slot),
            }
            if slot in members:
                self._api.ironic("POST", "ports", {**port, **carriers[0]})
            else:
                carriers[slot] = {"port_uuid": self._api.ironic("POST", "ports", port)["uuid"]}
        return carriers

    def _provision(self, uuid: str, verb: str, wanted: str) -> None:
        def arrived() -> bool:
            node = self._api.ironic("GET", f"nodes/{uuid}")
            if node["last_error"]:
                raise CloudError(f"Ironic could not {verb} {node['name']}: {node['last_error']}")
            return node["provision_state"] == wanted and not node["reservation"]

        self._api.ironic("PUT", f"nodes/{uuid}/states/provision", {"target": verb})
        CLOCK.wait_for(f"Ironic to {verb} node {uuid}", arrived, TIMEOUT, interval=0.3)

    def _create_vif(self, node: RackNode, slot: int, security_group: str) -> str:
        return self._api.create(
            "port",
            name=f"{node.name}-nic{slot}" if slot else node.name,
            network_id=self._network_id,
            mac_address=node.macs[slot],
            security_groups=[security_group],
            allowed_address_pairs=address_pairs(node.number),
            **{"binding:vnic_type": "baremetal"},
        )


def bmc_access(node: RackNode) -> BmcAccess:
    """How to log in to a server's BMC."""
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
