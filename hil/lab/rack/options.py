"""What kind of rack to build, and the tools that it needs."""

import argparse
from dataclasses import dataclass, fields

from hil.errors import InputError

MOST_NODES = 100
SWAPPERS = ("command", "standby", "redfish", "libvirt", "technician")


@dataclass(frozen=True)
class RackOptions:
    nodes: int = 1
    bmc: str = "ipmi"
    swapper: str = "command"
    servers: str = "qemu"
    power_on_delay: float = 0
    bonded: bool = False
    jump_host: bool = False
    netboot: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.nodes <= MOST_NODES:
            raise InputError(f"--nodes must be from 0 to {MOST_NODES}, not {self.nodes}")
        if not 0 <= self.power_on_delay <= 3600:
            raise InputError("--power-on-delay must be from 0 to 3600 seconds")
        if self.swapper == "redfish" and self.bmc != "redfish":
            raise InputError("--swapper redfish needs --bmc redfish")
        if self.swapper == "libvirt" and self.servers != "qemu":
            raise InputError("--swapper libvirt needs --servers qemu")
        if self.swapper == "standby" and self.bonded:
            raise InputError("--swapper standby and --bonded both need the second NIC: choose one")

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> "RackOptions":
        given = {field.name: getattr(args, field.name) for field in fields(cls)}
        given["bmc"] = args.bmc or ("redfish" if args.swapper == "redfish" else "ipmi")
        return cls(**given)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("virtual rack").add_argument
    add("--nodes", type=int, default=1, metavar="N", help="how many servers (default: 1)")
    add("--bmc", choices=("ipmi", "redfish"), help="the BMCs' protocol (default: ipmi)")
    add(
        "--swapper",
        choices=SWAPPERS,
        default="command",
        help="how NICs are changed (default: command)",
    )
    add(
        "--servers",
        choices=("qemu", "namespace"),
        default="qemu",
        help="virtual machines, or much lighter network namespaces (default: qemu)",
    )
    add(
        "--power-on-delay",
        type=float,
        default=0,
        metavar="SECONDS",
        help="how long a server stays off after its BMC accepts a power-on",
    )
    add("--bonded", action="store_true", help="give each server two NICs in a port group")
    add("--jump-host", action="store_true", help="reach the servers' SSH through a jump host")
    add("--netboot", action="store_true", help="add an undeployed server that boots over iPXE")


def required_tools(options: RackOptions) -> dict[str, str]:
    """Each program that this rack runs, with its Debian package."""
    if not (options.nodes or options.netboot):
        return {}
    tools = {"ip": "iproute2", "ovs-vsctl": "openvswitch-switch"}
    if options.bmc == "ipmi":
        tools["ipmitool"] = "ipmitool"  # for Ironic
    if options.servers == "qemu" or options.netboot:
        tools["qemu-system-x86_64"] = "qemu-system-x86"
    if options.servers == "namespace":
        tools["ethtool"] = "ethtool"
    if options.swapper == "libvirt":
        tools |= {"libvirtd": "libvirt-daemon-driver-qemu", "virsh": "libvirt-clients"}
    return tools
