"""Building a rack, in the steps by which the lab brings it up."""

import json
import secrets
import shutil
import socket
import sys
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import yaml

from hil.clock import CLOCK
from hil.files import write_durably
from hil.lab.image import GuestImage
from hil.lab.image.debian import DebianImage
from hil.lab.rack import bond, capture, config_drive, host, inventory, keys, libvirt, machines
from hil.lab.rack.api import Api
from hil.lab.rack.enrolment import Enrolment
from hil.lab.rack.node import (
    BMC_ADDRESS,
    FAKE_SWITCH,
    REAL_SWITCH,
    VLAN_PROBE,
    RackNode,
    card_with,
    load_nodes,
)
from hil.lab.rack.options import RackOptions
from hil.model import Mac

FIRST_BMC_PORT = {"ipmi": 6230, "redfish": 8230}
JUMP_PORT = 2222
HTTP_PORT = 8080
FIRST_BOOT_TIMEOUT = 1500
# Linux speaks in ARP for any of its addresses on any NIC, which would hide a port that is dead.
STRICT_ARP = "sysctl.net.ipv4.conf.all.arp_ignore=1 sysctl.net.ipv4.conf.all.arp_announce=2"


class Rack:
    """The servers of one lab."""

    def __init__(
        self,
        directory: Path,
        image: GuestImage,
        options: RackOptions,
        accel: str = "tcg",
        debian: DebianImage | None = None,
    ) -> None:
        self._directory = directory.absolute()
        self._image = image
        self._debian = debian
        self._options = options
        self._accel = accel
        self._interface = "probe"
        self._network_id = ""

    @cached_property
    def nodes(self) -> list[RackNode]:
        """The servers. They are built on first use, unless the directory holds them already."""
        return load_nodes(self._directory) or self._build()

    def cable(self, bridge: str, interface: str = "probe") -> None:
        """Plug every NIC into the bridge, on which the harness has `interface`."""
        self._interface = interface
        additions = []
        for node in self.nodes:
            machines.make_cables(node)
            if node.lacp:
                additions += bond.switch_arguments(bridge, node)
            for cable in node.cables[2:] if node.lacp else node.cables:
                additions += ["--", "add-port", bridge, cable]
        if additions:
            host.run("ovs-vsctl", *additions)
            capture.plug_in(self._options.capture, bridge, self._servers_interface)
        if self._options.lacp:
            bond.join_vlan(bridge)

    @property
    def _servers_interface(self) -> str:
        """The harness's port on the servers' network."""
        return VLAN_PROBE if self._options.switch == "netmiko" else self._interface

    def daemons(self) -> dict[str, list[str]]:
        """The commands that must run while the rack is in use, by name."""
        if not self.nodes:
            return {}
        daemons = {"rack": host.rack_command(self._directory, "serve")}
        if self._options.swapper == "libvirt":
            daemons["rack-libvirtd"] = libvirt.daemon_command(self._accel)
        if self._options.jump_host:
            root = self._directory / "jump" / "root"
            daemons["jump-host"] = machines.guest_command(root, f"{BMC_ADDRESS}:{JUMP_PORT}")
        if self._options.capture == "host":
            daemons[capture.HOST] = capture.host_command(self._directory)
        if self._options.netboot:
            served = ["--bind", self._address(), "--directory", str(self._directory / "http")]
            daemons["netboot-http"] = [sys.executable, "-m", "http.server", *served, str(HTTP_PORT)]
        return daemons

    def enrol(self, session: Any, network_id: str, servers_network: str = "") -> None:
        """Enrol the servers in Ironic.

        `session` is keystoneauth's, with the admin and service roles.

        The servers are put on `servers_network` if it is given. Netboot never uses it.
        """
        self._network_id = network_id
        if self.nodes:
            Enrolment(session, servers_network or network_id, self._options.bonded).enrol(
                self.nodes
            )

    def instances(self, session: Any) -> dict[str, str]:
        """Nova's instances, by the name of their node."""
        nodes = Api(session).ironic("GET", "nodes?associated=true")["nodes"]
        return {node["name"]: node["instance_uuid"] for node in nodes}

    def await_first_boot(self, session: Any) -> None:
        """Wait for the servers that start slowly. A swap expects a running one to answer."""
        for node in self.nodes:
            if node.guest == "debian" or node.firmware == "pxe" or node.firmware_delay:
                [port] = Api(session).ports(f"mac_address={node.macs[0]}")
                answers = partial(_has_ssh, port["fixed_ips"][0]["ip_address"])
                timeout = FIRST_BOOT_TIMEOUT + node.firmware_delay
                CLOCK.wait_for(f"{node.name} to start", answers, timeout, 1)

    def write_inventory(self, path: Path, instances: Mapping[str, str] | None = None) -> None:
        """Write the inventory. `instances` are those of Nova, by the name of their node."""
        jump = None
        if self._options.jump_host and self.nodes:
            key = (self._directory / "jump" / "host-key.pub").read_text()
            jump = {"address": BMC_ADDRESS, "port": JUMP_PORT, "host_key": key}
        instance_on = (instances or {}).get
        interface = self._servers_interface
        nodes = [
            inventory.describe(node, self._options, interface, jump, instance_on(node.name))
            for node in self.nodes
        ]
        text = yaml.safe_dump({"version": 1, "nodes": nodes}, sort_keys=False, width=200)
        write_durably(path, text.encode())

    def tempest_options(self) -> dict[str, dict[str, str]]:
        """What tempest.conf must say about this rack, once it is enrolled."""
        # Every node opts in, and the tests swap only one.
        swapped = {"node": self.nodes[0].name} if self.nodes[1:] else {}
        if not self._options.netboot:
            return {"mac_update_hil": swapped} if swapped else {}
        site = f"http://{self._address()}:{HTTP_PORT}"
        return {
            "mac_update_hil": {
                **swapped,
                "netboot_node": self.nodes[-1].name,
                "netboot_network_id": self._network_id,
                "netboot_kernel": f"{site}/guest.kernel",
                "netboot_ramdisk": f"{site}/guest.initrd",
                "netboot_kernel_arguments": self._image.cmdline,
            }
        }

    def _address(self) -> str:
        shown = host.run("ip", "-json", "-4", "address", "show", "dev", self._interface)
        return json.loads(shown)[0]["addr_info"][0]["local"]

    def _build(self) -> list[RackNode]:
        options = self._options
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        login_key = keys.write_login_key(self._directory / keys.LOGIN_KEY)
        if options.bmc == "redfish":
            keys.write_certificate(self._directory)
        if options.capture == "host":
            capture.install_host(self._directory, login_key)
        if options.jump_host:
            jump = self._directory / "jump"
            initrd, host_key = self._image.personalise(jump, "jump", login_key, login=options.login)
            machines.unpack_guest(initrd, jump / "root")
            (jump / "host-key.pub").write_text(host_key)
        # IPMI allows 20 characters.
        password = secrets.token_hex(10)
        with ThreadPoolExecutor(4) as pool:
            numbers = range(options.nodes + 1 if options.netboot else options.nodes)
            return list(pool.map(lambda each: self._build_node(each, login_key, password), numbers))

    def _build_node(self, number: int, login_key: str, password: str) -> RackNode:
        options = self._options
        name = f"node-{number}"
        machine = "libvirt" if options.swapper == "libvirt" else options.servers
        if number == options.nodes:
            name = machine = "netboot"
            # Of the options, only those of the BMC and the login apply to this server.
            options = RackOptions(
                bmc=options.bmc, power_on_delay=options.power_on_delay, login=options.login
            )
        directory = self._directory / name
        macs = [str(mac) for mac in card_with(Mac.random("52:54:00"), 0, options.card_ports)]
        spare_mac = str(Mac.random("52:54:00"))
        if options.bonded and len(macs) == 1:
            macs.append(str(Mac.random("52:54:00")))
        if options.swapper == "standby":
            macs.append(spare_mac)
        debian = self._debian if options.guest == "debian" else None
        if debian:
            initrd, host_key = debian.personalise(directory, login_key, options.login)
        else:
            initrd, host_key = self._image.personalise(
                directory, name, login_key, login=options.login
            )
        node = RackNode(
            directory=directory,
            number=number,
            uuid=str(uuid.uuid4()),
            machine=machine,
            bmc=options.bmc,
            bmc_port=FIRST_BMC_PORT[options.bmc] + number,
            macs=macs,
            spare_mac=spare_mac,
            kernel=str((debian or self._image).kernel),
            initrd=str(initrd),
            cmdline=f"{(debian or self._image).cmdline} {STRICT_ARP}",
            host_key=host_key,
            accel=self._accel,
            power_on_delay=options.power_on_delay,
            card_ports=options.card_ports,
            guest=options.guest,
            deployer=options.deployer,
            switch=REAL_SWITCH if options.switch == "netmiko" else FAKE_SWITCH,
            firmware=options.firmware,
            firmware_delay=options.firmware_delay,
            lacp=options.lacp,
        )
        if debian:
            machines.make_disk(node, debian.disk)
            if options.deployer != "nova":
                config_drive.write(node)
        if machine == "namespace":
            machines.unpack_guest(initrd, node.directory / "root")
        if machine == "netboot":
            site = self._directory / "http"
            site.mkdir(exist_ok=True)
            shutil.copy(self._image.kernel, site / "guest.kernel")
            shutil.copy(initrd, site / "guest.initrd")
        write_durably(node.password_file, password.encode())
        node.save()
        return node


def _has_ssh(address: str) -> bool:
    with socket.socket() as client:
        client.settimeout(2)
        return client.connect_ex((address, 22)) == 0
