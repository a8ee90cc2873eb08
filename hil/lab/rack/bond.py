"""A Debian server's LACP bond and the VLAN on it, as the switch and the guest see them.

Nova's config drive describes the bond of a port group, but no VLAN, so that comes from the tenant's
user data. It is no Neutron trunk: networking-generic-switch's fake switch refuses one on a bond.
"""

import yaml

from hil.lab.rack import host
from hil.lab.rack.node import RackNode

MODE = "802.3ad"
# The bonding driver's options. The hash spreads one peer's connections over both members.
PROPERTIES = {"miimon": 100, "lacp_rate": "fast", "xmit_hash_policy": "layer3+4"}
VLAN = 1200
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


def user_data(number: int) -> bytes:
    """What has cloud-init put the VLAN on the bond, at the first start."""
    vlan = {"id": VLAN, "link": "bond0", "addresses": [f"{vlan_address(number)}/24"]}
    settings = yaml.safe_dump({"network": {"version": 2, "vlans": {f"bond0.{VLAN}": vlan}}})
    # The restart takes the bond down for a moment. SSH starts only after it.
    apply = "netplan generate && systemctl restart systemd-networkd"
    config = {
        "cloud_init_modules": ["set_hostname", "write_files", "bootcmd"],
        "write_files": [
            {"path": "/etc/netplan/60-vlan.yaml", "permissions": "0600", "content": settings}
        ],
        "bootcmd": [["cloud-init-per", "once", "vlan", "sh", "-c", apply]],
    }
    return f"#cloud-config\n{yaml.safe_dump(config)}".encode()
