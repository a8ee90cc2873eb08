"""ML2/OVN on one chassis. It needs no agents, and so no message broker."""

from functools import partial

from hil.lab.definition import HOST, Part, Service, accepts
from hil.lab.parts.core import PHYSNET, agent_alive
from hil.lab.parts.switch import OVSDB, PHYSICAL_BRIDGE, VSCTL

NORTH = "unix:/run/ovn/nb.sock"
SOUTH = "unix:/run/ovn/sb.sock"
CHASSIS = {
    "system-id": "6c616200-0000-4000-8000-000000000001",
    "hostname": HOST,
    "ovn-remote": SOUTH,
    "ovn-encap-type": "geneve",
    "ovn-encap-ip": "127.0.0.1",
    "ovn-bridge-datapath-type": "netdev",
    "ovn-bridge-mappings": f"{PHYSNET}:{PHYSICAL_BRIDGE}",
    # Only a gateway chassis answers DHCP for bare-metal ports.
    "ovn-cms-options": "enable-chassis-as-gw",
}
# Where the datapath offers it, OVN commits each connection with a NAT that changes nothing. The
# userspace datapath of Open vSwitch 3.1.0 aborts when a packet matches such an entry just after
# it expired. The switch fills a new record's capabilities in, so the change is a second command.
_WITHOUT_EMPTY_NAT = (
    f"{VSCTL} -- --id=@new create datapath datapath_version=0 -- set open . datapaths:netdev=@new",
    f"{VSCTL} set datapath . capabilities:ct_zero_snat=false",
)


def _database(name: str) -> Service:
    stem = f"/run/ovn/{name}"
    return Service(
        f"ovn-{name}",
        f"ovsdb-server {stem}.db --remote=punix:{stem}.sock --unixctl={stem}.ctl",
        prepare=(f"ovsdb-tool create {stem}.db /usr/share/ovn/ovn-{name}.ovsschema",),
        ready=accepts(f"{stem}.sock"),
        finish=(f"ovn-{name}ctl --db=unix:{stem}.sock init",),
    )


OVN = Part(
    services=(
        _database("nb"),
        _database("sb"),
        Service(
            "ovn-northd",
            f"ovn-northd --ovnnb-db={NORTH} --ovnsb-db={SOUTH}",
            after=("ovn-nb", "ovn-sb"),
        ),
        Service(
            "ovn-controller",
            f"ovn-controller --pidfile {OVSDB}",
            after=("vswitchd", "ovn-sb"),
            prepare=(
                *_WITHOUT_EMPTY_NAT,
                f"{VSCTL} --no-wait set open . "
                + " ".join(f"external_ids:{key}={value}" for key, value in CHASSIS.items()),
            ),
        ),
        Service(
            "backend",
            after=("provider-network", "ovn-northd", "ovn-controller"),
            ready=partial(agent_alive, host=HOST, binary="ovn-controller"),
            interval=0.3,
        ),
    ),
    settings={
        "neutron": {
            "DEFAULT": {
                "service_plugins": ("ovn-router", "port_forwarding", "log"),
                "transport_url": "fake:/",
                "rpc_workers": 0,
                "dhcp_agent_notification": False,
            },
            "ml2": {
                "mechanism_drivers": ("ovn",),
                "type_drivers": ("geneve",),
                # The option was renamed; each release ignores the name that it does not know.
                "tenant_network_types": "geneve",
                "project_network_types": "geneve",
            },
            "ml2_type_geneve": {"vni_ranges": "1:2000", "max_header_size": 38},
            "ovn": {
                "ovn_nb_connection": NORTH,
                "ovn_sb_connection": SOUTH,
                "ovn_metadata_enabled": False,
                "dns_servers": "127.0.0.1",
            },
        }
    },
    hosts={HOST: {"ovn_northbound": NORTH, "ovn_southbound": SOUTH}},
    tools={"ovn-northd": "ovn-central", "ovn-controller": "ovn-host", "ovn-nbctl": "ovn-common"},
    programs={"ovn": "ovn-nbctl"},
)
