"""Open vSwitch, with the userspace datapath: it needs no kernel module and no state on the host."""

from hil.lab.definition import HOST, Part, Service
from hil.lab.parts.core import PHYSNET, PROVIDER_GATEWAY

PHYSICAL_BRIDGE = "br-phys"
# The test runner's own port on the provider network.
PROBE = "probe"
OVSDB = "unix:/run/openvswitch/db.sock"
VSCTL = "ovs-vsctl --timeout=120 --retry"


def add_bridge(name: str) -> str:
    return f"-- add-br {name} -- set bridge {name} datapath_type=netdev"


def switch_services(suffix: str = "", on: str = "", after: tuple[str, ...] = ()) -> list[Service]:
    """One host's switch. `on` is what to put before a command to run it on that host."""
    database = "/run/openvswitch/conf.db"
    return [
        Service(
            f"ovsdb{suffix}",
            f"{on} ovsdb-server {database} --remote=p{OVSDB} --pidfile",
            after=after,
            prepare=(
                f"{on} ovsdb-tool create {database} /usr/share/openvswitch/vswitch.ovsschema",
            ),
            finish=(f"{on} {VSCTL} --no-wait init",),
        ),
        Service(
            f"vswitchd{suffix}",
            f"{on} ovs-vswitchd --pidfile --disable-system",
            after=(f"ovsdb{suffix}",),
            finish=(
                f"{on} {VSCTL} {add_bridge('br-int')} fail_mode=secure "
                + add_bridge(PHYSICAL_BRIDGE),
            ),
        ),
    ]


SWITCH = Part(
    services=(
        *switch_services(),
        Service(
            "probe",
            after=("vswitchd",),
            prepare=(
                f"{VSCTL} add-port {PHYSICAL_BRIDGE} {PROBE} "
                f"-- set interface {PROBE} type=internal",
                f"ip address add {PROVIDER_GATEWAY}/24 dev {PROBE}",
                f"ip link set {PROBE} up",
            ),
        ),
    ),
    hosts={HOST: {"provider_bridge": PHYSICAL_BRIDGE, "physical_network": PHYSNET}},
    tools={
        "ovs-vswitchd": "openvswitch-switch",
        "ovs-vsctl": "openvswitch-switch",
        "ovsdb-server": "openvswitch-switch",
    },
    programs={"openvswitch": "ovs-vsctl"},
)
