"""A switch that networking-generic-switch really configures, over SSH, and a VLAN on it."""

from pathlib import Path

from hil.lab.context import Context, Given, Value
from hil.lab.definition import Part, Service, accepts
from hil.lab.parts.core import PHYSNET
from hil.lab.parts.switch import PHYSICAL_BRIDGE, VSCTL
from hil.lab.rack import keys
from hil.lab.rack.node import REAL_SWITCH, VLAN_PROBE

PORT = 2223
HOME = Path("/run/switch")
VLAN = 1100
VLAN_NETWORK = "rack"
VLAN_NETWORK_ID = Value[str]("the id of the servers' VLAN network")
VLAN_CIDR = "10.30.0.0/24"
VLAN_GATEWAY = "10.30.0.1"
VLAN_POOL = {"start": "10.30.0.10", "end": "10.30.0.254"}

# Netmiko takes any user but root for one who must leave sudo, and logs it out. So the SSH server
# gets a root of its own, with none of the host's keys and start-up files.
SERVER = f"""#!/bin/sh -e
mount --bind {HOME}/passwd /etc/passwd
mount --bind {HOME}/profile /etc/profile
exec dropbear -F -E -s -r {HOME}/host-key -P {HOME}/pid -p 127.0.0.1:{PORT}
"""


def _allow_login(context: Context) -> None:
    context.write(HOME / ".ssh/authorized_keys", keys.write_login_key(HOME / "login") + "\n")


def _create_network(context: Context) -> Given:
    segment = {"network_type": "vlan", "physical_network": PHYSNET, "segmentation_id": VLAN}
    fields = {"name": VLAN_NETWORK, **{f"provider:{key}": value for key, value in segment.items()}}
    network = context.create("network", "/v2.0/networks", "network", fields)["id"]
    subnet = {"network_id": network, "ip_version": 4, "cidr": VLAN_CIDR, "gateway_ip": VLAN_GATEWAY}
    subnet |= {"name": VLAN_NETWORK, "allocation_pools": [VLAN_POOL]}
    context.create("network", "/v2.0/subnets", "subnet", subnet)
    return {VLAN_NETWORK_ID: network}


NETMIKO = Part(
    services=(
        Service(
            "switch-ssh",
            f"unshare --mount sh -e {HOME}/serve",
            prepare=(_allow_login, f"dropbearkey -t ed25519 -f {HOME}/host-key"),
            ready=accepts(PORT),
        ),
        Service(
            "vlan",
            after=("switch-ssh", "probe", "provider-network"),
            prepare=(
                f"{VSCTL} add-port {PHYSICAL_BRIDGE} {VLAN_PROBE} tag={VLAN} "
                f"-- set interface {VLAN_PROBE} type=internal",
                f"ip address add {VLAN_GATEWAY}/24 dev {VLAN_PROBE}",
                f"ip link set {VLAN_PROBE} up",
                _create_network,
            ),
            gives=(VLAN_NETWORK_ID,),
        ),
    ),
    settings={
        "neutron": {
            f"genericswitch:{REAL_SWITCH}": {
                "device_type": "netmiko_ovs_linux",
                "ip": "127.0.0.1",
                "port": PORT,
                "username": "root",
                "use_keys": True,
                "key_file": HOME / "login",
            }
        }
    },
    files={
        HOME / "serve": SERVER,
        HOME / "passwd": f"root:x:0:0::{HOME}:/bin/sh\n",
        HOME / "profile": "PS1='switch# '\n",
    },
    tools={"dropbear": "dropbear-bin"},
)
