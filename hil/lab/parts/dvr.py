"""A second host for ML2/OVS, with VXLAN, l2pop and distributed routers.

It has network, mount and UTS namespaces of its own inside the lab's. One veth pair carries the
agents' messages, and another the tunnels.
"""

from pathlib import Path

from hil.lab.definition import Part, Service
from hil.lab.parts.broker import transport_url
from hil.lab.parts.ovs import agent
from hil.lab.parts.switch import VSCTL, add_bridge, switch_services
from hil.lab.paths import ETC, FILES, LAB

SECOND_HOST = "lab2"
ON_SECOND = f"{LAB}/bin/on-{SECOND_HOST}"
PID_FILE = Path(f"/run/{SECOND_HOST}.pid")
MANAGEMENT = ("198.51.100.1", "198.51.100.2")
TUNNEL = ("192.0.2.1", "192.0.2.2")


def _underlay(index: int, suffix: str = "", on: str = "") -> Service:
    """The job that puts a host's tunnel address on a bridge.

    The userspace datapath sends tunnels only from an address that is on one of its bridges.
    """
    return Service(
        f"underlay{suffix}",
        after=(SECOND_HOST, f"vswitchd{suffix}"),
        prepare=(
            f"{on} ip address add {MANAGEMENT[index]}/24 dev mgmt",
            f"{on} ip link set mgmt up",
            f"{on} sysctl -qew net.ipv6.conf.under.disable_ipv6=1",
            f"{on} ip link set under up",
            f"{on} {VSCTL} {add_bridge('br-under')} -- add-port br-under under",
            f"{on} ip address add {TUNNEL[index]}/24 dev br-under",
            f"{on} ip link set br-under up",
        ),
    )


DVR = Part(
    services=(
        Service(
            SECOND_HOST,
            f"unshare --net --mount --uts sh {FILES}/second_host.sh {SECOND_HOST} {PID_FILE}",
            ready=lambda _: PID_FILE.exists(),
        ),
        *switch_services("-2", ON_SECOND, after=(SECOND_HOST,)),
        _underlay(0),
        _underlay(1, "-2", ON_SECOND),
        *(
            agent(kind, SECOND_HOST, "-2", ON_SECOND, f"--config-file {ETC}/{SECOND_HOST}.conf")
            for kind in ("openvswitch", "l3")
        ),
    ),
    settings={
        "neutron": {
            "DEFAULT": {"agent_mode": "dvr_snat", "router_distributed": True},
            "ml2": {
                "mechanism_drivers": ("l2population",),
                "type_drivers": ("vxlan",),
                "tenant_network_types": "vxlan",
                "project_network_types": "vxlan",
            },
            "ml2_type_vxlan": {"vni_ranges": "1:2000"},
            "agent": {
                "tunnel_types": "vxlan",
                "l2_population": True,
                "arp_responder": True,
                "enable_distributed_routing": True,
            },
            "ovs": {"local_ip": TUNNEL[0]},
        },
        SECOND_HOST: {
            "DEFAULT": {
                "host": SECOND_HOST,
                "agent_mode": "dvr",
                "state_path": LAB / f"neutron-{SECOND_HOST}",
                "transport_url": transport_url(MANAGEMENT[0]),
            },
            "oslo_concurrency": {"lock_path": LAB / f"tmp/{SECOND_HOST}"},
            "ovs": {"local_ip": TUNNEL[1]},
        },
    },
    files={
        Path(ON_SECOND): "#!/bin/sh\n"
        f'exec nsenter --target "$(cat {PID_FILE})" --net --mount --uts "$@"\n'
    },
    hosts={SECOND_HOST: {"prefix": [ON_SECOND]}},
    features=("l2pop", "distributed-routers"),
    tools={"nsenter": "util-linux"},
)
