"""A Debian server's LACP bond and the VLAN on it, as the switch, the cloud and the guest see them.

Nova's config drive describes the bond of a port group, but no VLAN of a trunk. So the VLAN comes
from the tenant's user data, as it does in real clouds.
"""

import yaml

from hil.lab.rack import host
from hil.lab.rack.api import Api
from hil.lab.rack.node import PHYSICAL_NETWORK, RackNode

MODE = "802.3ad"
# The bonding driver's options. The hash spreads one peer's connections over both members.
PROPERTIES = {"miimon": 100, "lacp_rate": "fast", "xmit_hash_policy": "layer3+4"}
VLAN = 1200
VLAN_NETWORK = "tagged"
# The harness's port on the VLAN, and the first three bytes of the addresses there.
VLAN_PORT, VLAN_PREFIX = "probe-tagged", "10.50.0"


def switch_port(node: RackNode) -> str:
    """The switch's name for the link aggregation of a server's first two cables."""
    return f"rack{node.number}-bond"


def switch_arguments(bridge: str, node: RackNode) -> list[str]:
    """The arguments of ovs-vsctl that plug the first two cables in as one link aggregation."""
    settings = ["lacp=active", "bond_mode=balance-tcp", "other_config:lacp-time=fast"]
    # A connection stays on its member, whatever the load.
    settings.append("other_config:bond-rebalance-interval=0")
    # Firmware speaks no LACP, and must get through all the same.
    settings.append("other_config:lacp-fallback-ab=true")
    return ["--", "add-bond", bridge, switch_port(node), *node.cables[:2], *settings]


def join_vlan(bridge: str) -> None:
    """Give the harness a port on the VLAN."""
    internal = ["--", "set", "interface", VLAN_PORT, "type=internal"]
    host.run("ovs-vsctl", "add-port", bridge, VLAN_PORT, f"tag={VLAN}", *internal)
    host.ip([f"address add {VLAN_PREFIX}.1/24 dev {VLAN_PORT}", f"link set {VLAN_PORT} up"])


def vlan_address(number: int) -> str:
    """The address on the VLAN of the server or instance with that number."""
    return f"{VLAN_PREFIX}.{10 + number}"


def create_network(api: Api) -> None:
    """Create the VLAN's network in Neutron."""
    segment = {"network_type": "vlan", "physical_network": PHYSICAL_NETWORK}
    provider = {f"provider:{key}": value for key, value in segment.items()}
    provider["provider:segmentation_id"] = str(VLAN)
    network = api.create("network", name=VLAN_NETWORK, **provider)
    cidr = f"{VLAN_PREFIX}.0/24"
    api.create("subnet", network_id=network, ip_version=4, cidr=cidr, enable_dhcp=False)


def add_trunk(api: Api, port_id: str, number: int) -> None:
    """Make the bond's port the parent of a trunk. As in Linux, the VLAN has the bond's MAC."""
    parent = api.request("network", "GET", f"/v2.0/ports/{port_id}")["port"]
    [network] = api.request("network", "GET", f"/v2.0/networks?name={VLAN_NETWORK}")["networks"]
    owner = {"project_id": parent["project_id"]}
    subport = api.create(
        "port",
        name=VLAN_NETWORK,
        network_id=network["id"],
        mac_address=parent["mac_address"],
        fixed_ips=[{"ip_address": vlan_address(number)}],
        **owner,
    )
    tagged = {"port_id": subport, "segmentation_type": "vlan", "segmentation_id": VLAN}
    api.create("trunk", port_id=port_id, sub_ports=[tagged], **owner)


def user_data(number: int) -> bytes:
    """What has cloud-init put the VLAN on the bond, at the first start."""
    vlan = {"id": VLAN, "link": "bond0", "addresses": [f"{vlan_address(number)}/24"]}
    settings = yaml.safe_dump({"network": {"version": 2, "vlans": {f"bond0.{VLAN}": vlan}}})
    apply = "netplan generate && systemctl --no-block restart systemd-networkd"
    config = {
        "cloud_init_modules": ["set_hostname", "write_files", "bootcmd"],
        "write_files": [
            {"path": "/etc/netplan/60-vlan.yaml", "permissions": "0600", "content": settings}
        ],
        "bootcmd": [["cloud-init-per", "once", "vlan", "sh", "-c", apply]],
    }
    return f"#cloud-config\n{yaml.safe_dump(config)}".encode()
