"""ML2/OVS, with the Open vSwitch, DHCP and L3 agents."""

from functools import partial

from hil.lab.definition import HOST, Part, Service
from hil.lab.parts.broker import await_queues, transport_url
from hil.lab.parts.core import PHYSNET, agent_alive, configured
from hil.lab.parts.switch import OVSDB, PHYSICAL_BRIDGE
from hil.lab.paths import LAB

# These agents report themselves alive, and read their networks or routers, before they listen.
# They would never hear of one that is made in between.
_TOPICS = {"dhcp": "dhcp_agent", "l3": "l3_agent"}
# Their resources refer to a port or its address. The agents do not load their extensions.
_API_ONLY_PLUGINS = ("port_forwarding", "log", "local_ip", "ndp_proxy", "metering")


def agent(
    kind: str,
    host: str = HOST,
    suffix: str = "",
    on: str = "",
    extra: str = "",
    after: tuple[str, ...] = (),
) -> Service:
    """The service that runs one of Neutron's agents on a host."""
    binary = f"neutron-{kind}-agent"
    queue = f"{_TOPICS[kind]}.{host}" if kind in _TOPICS else None
    return Service(
        f"{kind}-agent{suffix}",
        f"{on} {configured(binary, 'neutron')} {extra}",
        after=("neutron-rpc", "provider-network", f"vswitchd{suffix}", f"underlay{suffix}", *after),
        ready=partial(agent_alive, host=host, binary=binary),
        interval=1,
        finish=(await_queues("neutron", queue),) if queue else (),
        venv="core",
    )


OVS = Part(
    services=(
        Service(
            "neutron-rpc",
            configured("neutron-rpc-server", "neutron"),
            # Both it and the API fill the segment tables when they start, and would collide.
            after=("neutron", "rabbitmq"),
            finish=(await_queues("neutron", "q-plugin q-reports-plugin q-l3-plugin"),),
            venv="core",
        ),
        agent("openvswitch"),
        # It makes its port at once. With no switch agent yet, that binding fails for good.
        agent("dhcp", after=("openvswitch-agent",)),
        agent("l3"),
        Service("backend", after=("openvswitch-agent", "dhcp-agent", "l3-agent")),
    ),
    settings={
        "neutron": {
            "DEFAULT": {
                "service_plugins": ("router", *_API_ONLY_PLUGINS),
                "transport_url": transport_url(),
                "rpc_workers": 1,
                "rpc_state_report_workers": 0,
                "interface_driver": "openvswitch",
                "enable_isolated_metadata": False,
                "enable_metadata_proxy": False,
                "radvd_user": "root",
            },
            "ml2": {
                "mechanism_drivers": ("openvswitch",),
                "type_drivers": ("local",),
                "tenant_network_types": "local",
                "project_network_types": "local",
            },
            # The agents are root already, and need neither sudo nor rootwrap.
            "agent": {"root_helper": "env", "polling_interval": 1},
            "securitygroup": {"firewall_driver": "openvswitch"},
            "ovs": {
                "datapath_type": "netdev",
                "bridge_mappings": f"{PHYSNET}:{PHYSICAL_BRIDGE}",
                "ovsdb_connection": OVSDB,
            },
        }
    },
    hosts={HOST: {"dhcp_dir": f"{LAB}/neutron/dhcp"}},
    features=("hosts", "ovs", "firewall", "dnsmasq"),
    tools={
        "dnsmasq": "dnsmasq-base",
        "dhcp_release": "dnsmasq-utils",
        "radvd": "radvd",
        "iptables": "iptables",
        "ipset": "ipset",
        "conntrack": "conntrack",
        "arping": "iputils-arping",
        "sysctl": "procps",
    },
)
