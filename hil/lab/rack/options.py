"""What kind of rack to build, and the tools that it needs."""

import argparse
from dataclasses import dataclass, fields

from hil.errors import InputError

MOST_NODES = 100
MOST_CARD_PORTS = 8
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
    card_ports: int = 1
    guest: str = "busybox"
    deployer: str = "ironic"
    switch: str = "fake"
    capture: str = "runner"
    firmware: str = "disk"
    firmware_delay: float = 0
    login: str = "root"

    def __post_init__(self) -> None:
        if not 0 <= self.nodes <= MOST_NODES:
            raise InputError(f"--nodes must be from 0 to {MOST_NODES}, not {self.nodes}")
        if not 0 <= self.power_on_delay <= 3600:
            raise InputError("--power-on-delay must be from 0 to 3600 seconds")
        if not 0 <= self.firmware_delay <= 3600:
            raise InputError("--firmware-delay must be from 0 to 3600 seconds")
        if not 1 <= self.card_ports <= MOST_CARD_PORTS:
            raise InputError(
                f"--card-ports must be from 1 to {MOST_CARD_PORTS}, not {self.card_ports}"
            )
        for message, applies in self._conflicts().items():
            if applies:
                raise InputError(message)

    def _conflicts(self) -> dict[str, bool]:
        standby, libvirt = self.swapper == "standby", self.swapper == "libvirt"
        debian, qemu = self.guest == "debian", self.servers == "qemu"
        real = debian or self.deployer == "nova" or self.switch == "netmiko" or self.card_ports > 1
        harder = (self.capture, self.firmware, self.firmware_delay, self.login)
        return {
            "--swapper redfish needs --bmc redfish": (
                self.swapper == "redfish" and self.bmc != "redfish"
            ),
            "--swapper libvirt needs --servers qemu": libvirt and not qemu,
            "--swapper standby and --bonded both need the second NIC: choose one": (
                standby and self.bonded
            ),
            "--swapper standby has one spare NIC, and no card: leave out --card-ports": (
                standby and self.card_ports > 1
            ),
            "--guest debian needs --servers qemu": debian and not qemu,
            "--switch netmiko cannot configure the link aggregation of --guest debian --bonded": (
                self.lacp and self.switch == "netmiko"
            ),
            "--guest debian does not run under libvirt: choose another --swapper": (
                debian and libvirt
            ),
            "--guest, --deployer, --switch and --card-ports need a server: leave out --nodes 0": (
                real and not self.nodes
            ),
            "--capture, --firmware and --login need a server: leave out --nodes 0": (
                harder != ("runner", "disk", 0, "root") and not self.nodes
            ),
        }

    @property
    def lacp(self) -> bool:
        """Whether the servers really bond their NICs. The small guest's are only a port group."""
        return self.bonded and self.guest == "debian"

    @property
    def vif_slots(self) -> list[int]:
        """The NICs that have an address. The second member of a bond has none of its own."""
        return [slot for slot in range(self.card_ports) if not (self.bonded and slot == 1)]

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
    add(
        "--bonded",
        action="store_true",
        help="give each server two NICs in a port group; Debian adds LACP and a VLAN",
    )
    add("--jump-host", action="store_true", help="reach the servers' SSH through a jump host")
    add("--netboot", action="store_true", help="add an undeployed server that boots over iPXE")
    add(
        "--card-ports",
        type=int,
        default=1,
        metavar="N",
        help="how many ports a server's card has; their MACs change together (default: 1)",
    )
    add(
        "--guest",
        choices=("busybox", "debian"),
        default="busybox",
        help="what the servers run; debian has cloud-init and a config drive (default: busybox)",
    )
    add(
        "--deployer",
        choices=("ironic", "nova"),
        default="ironic",
        help="Ironic adopts the servers, or Nova deploys them for a tenant (default: ironic)",
    )
    add(
        "--switch",
        choices=("fake", "netmiko"),
        default="fake",
        help="netmiko really puts the servers' switch ports on a VLAN (default: fake)",
    )
    add(
        "--capture",
        choices=("runner", "host", "mirror"),
        default="runner",
        help="where the harness listens: on its own switch port, on another host's, or on a "
        "mirror port, which hears everything and takes no probes (default: runner)",
    )
    add(
        "--firmware",
        choices=("disk", "pxe"),
        default="disk",
        help="pxe tries to boot from each NIC before the system starts (default: disk)",
    )
    add(
        "--firmware-delay",
        type=float,
        default=0,
        metavar="SECONDS",
        help="how long a server is on before its system starts",
    )
    add(
        "--login",
        choices=("root", "sudo"),
        default="root",
        help="log in to the servers as root, or as a user who may use sudo (default: root)",
    )


def required_tools(options: RackOptions) -> dict[str, str]:
    """Each program that this rack runs, with its Debian package."""
    if not (options.nodes or options.netboot):
        return {}
    tools = {"ip": "iproute2", "ovs-vsctl": "openvswitch-switch"}
    if options.bmc == "ipmi":
        tools["ipmitool"] = "ipmitool"  # for Ironic
    if options.servers == "qemu" or options.netboot:
        tools["qemu-system-x86_64"] = "qemu-system-x86"
    if options.servers == "namespace" or options.capture == "host":
        tools["ethtool"] = "ethtool"
    if options.login == "sudo" or options.capture == "host":
        tools["sudo"] = "sudo"
    if options.guest == "debian":
        tools |= {"qemu-img": "qemu-utils", "genisoimage": "genisoimage"}
    if options.swapper == "libvirt":
        tools |= {"libvirtd": "libvirt-daemon-driver-qemu", "virsh": "libvirt-clients"}
    return tools
