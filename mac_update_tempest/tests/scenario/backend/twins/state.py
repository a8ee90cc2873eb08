"""Read all that the cloud's hosts hold for a twin: databases, flows, DHCP files and routers.

Everything is dumped. What mentions the twin or its site is kept, since others use the cloud too.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mac_update_tempest.tests.api.twins.comparison import Harmless
from mac_update_tempest.tests.api.twins.topology import Twin
from mac_update_tempest.tests.scenario.backend import flows
from mac_update_tempest.tests.scenario.backend.hosts import Host
from mac_update_tempest.tests.scenario.backend.twins import ovsdb
from mac_update_tempest.tests.tempest_internals import Json

_LEARNT_TABLES = ("MAC_Binding", "FDB")
HARMLESS = (
    Harmless(r"(?<=neutron:revision_number)(?: =|:) \d+", "One twin has had more updates."),
    Harmless(
        rf"^southbound (?:{'|'.join(_LEARNT_TABLES)}) .*|^flows .*learnt: true.*",
        "Learnt from traffic, and not written by Neutron. The probes on the wire show the effect.",
    ),
    Harmless(
        r"^southbound Port_Binding \S+ tunnel_key = .*"
        r"|^southbound Load_Balancer \S+ external_ids lb_id = .*"
        r"|^switch .* Interface \S+ (?:ifindex|ofport|mac_in_use) = .*"
        r"|cookie=\w+, |(?<=conj_id=)\d+|(?<=conjunction\()\d+|(?<=group:)\d+"
        # The priority of a floating IP's rule in a distributed router.
        r"|\d+(?=:\tfrom \S+ lookup 16\b)"
        # Connection tracking zones, and the firewall's copy of a conjunction's id.
        r"|(?:set_field|load):\w+->(?:reg|NXM_NX_REG)(?:7|1[123])\b(?:\[[\d.]*\])?",
        "Numbers that are handed out in turn or at random.",
    ),
    Harmless(
        r"^switch .* Interface \S+ (?:statistics|link_resets|external_ids ovn-installed-ts) .*"
        r"|(?<=/leases:)\d+|\[\d+:\d+\]",
        "Counters and times.",
    ),
    Harmless(
        r"^(?:north|south)bound .* neutron:host_id = <node>",
        "A note that Neutron adds when a server's port comes up, and loses if an update races it.",
    ),
    Harmless(
        r"^dhcp .*/leases:(?!.*(?:old MAC|<MAC of (?:vm|open)>)).*| (?:\*|01:<MAC of \w+>)$"
        r"|^dhcp .*/addn_hosts:[\da-f:]+\t.*",
        "When the agent restarts dnsmasq, it gives every port a lease without a client id, and "
        "only then names the SLAAC address of a port that is older than its subnet.",
    ),
    Harmless(r"(?<=\d)(?:-again)+", "The test renamed the port, and recorded that as a nudge."),
)

# Logical flows are read by their datapath, and a bridge's row lists everybody's ports.
_SKIPPED_TABLES = ("Logical_Flow", "Logical_DP_Group", "Bridge")
_NAMESPACE = """
ip -brief address; ip rule; ip route show table all; ip neigh show nud permanent
ip neigh show proxy; iptables-save | grep -v '^#'; ip6tables-save | grep -v '^#'; true
"""


@dataclass
class _Numbers:
    """What the numbers in a host's flows stand for, by the field that holds them."""

    anywhere: dict[str, dict[int, str]]
    on_the_network: dict[str, dict[int, str]] = field(default_factory=dict)
    router: int | None = None  # its datapath
    learnt: set[int] = field(default_factory=set)  # cookies


def read(twin: Twin, hosts: Sequence[Host], switches: Sequence[Host]) -> Json:
    """`switches` are the hosts with Open vSwitch."""
    reading: Json = {}
    names, ovns_numbers = twin.names(), None
    if central := next((host for host in hosts if host.ovn_northbound), None):
        north = dump(central, str(central.ovn_northbound), "OVN_Northbound")
        south = dump(central, str(central.ovn_southbound), "OVN_Southbound")
        southbound = ovsdb.parse(south, _SKIPPED_TABLES)
        reading["northbound"] = ovsdb.rows_of(ovsdb.parse(north), names)
        reading["southbound"] = ovsdb.rows_of(southbound, names)
        reading["logical-flows"] = dict(_logical_flows(central, twin))
        ovns_numbers = _ovns_numbers(twin, southbound, ovsdb.cookies(south, _LEARNT_TABLES))
    for host in switches:
        local = ovsdb.rows_of(ovsdb.parse(dump(host, "Open_vSwitch"), _SKIPPED_TABLES), names)
        numbers = ovns_numbers or _agents_numbers(twin, local)
        reading[f"switch {host.name}"] = local
        reading[f"flows {host.name}"] = {
            bridge: found
            for bridge in host.run("ovs-vsctl", "--timeout=30", "list-br").split()
            if (found := list(_flows(flows.dump(host, bridge, "--names"), twin, numbers)))
        }
        reading[f"namespaces {host.name}"] = {
            name: host.run("ip", "netns", "exec", name, "sh", "-c", _NAMESPACE).splitlines()
            for name in re.findall(r"^(?!mut-)\S+", host.run("ip", "netns"), re.MULTILINE)
            if names.are_in(name)
        }
    for host in hosts:
        if host.dhcp_dir:
            folder = f"{host.dhcp_dir}/{twin.site.id('network')}"
            # Not every agent serves every network.
            lines = host.run("grep", "-r", "--exclude=pid", "", folder, accept=(0, 1, 2))
            reading[f"dhcp {host.name}"] = lines.replace(host.dhcp_dir, "").splitlines()
    return reading


def dump(host: Host, *database: str) -> str:
    """A whole database, for `ovsdb.parse`."""
    options = ("--timeout=30", "--no-leader-only", "--format=json")
    return host.run("ovsdb-client", *options, "dump", *database)


def _has_an_address(flow: str, twin: Twin) -> bool:
    """For a router's flows, which also name everybody's ports on its external network."""
    return any(address in flow for address in twin.site.addresses.values())


def _logical_flows(host: Host, twin: Twin) -> Iterator[tuple[str, list[str]]]:
    options = (f"--db={host.ovn_southbound}", "--timeout=30", "--no-leader-only")
    names = twin.names()
    for section in host.run("ovn-sbctl", *options, "lflow-list").split("Datapath: ")[1:]:
        title, *lines = section.splitlines()
        network, router = (twin.site.id(name) in title for name in ("network", "router"))
        kept = [
            " ".join(line.split())
            for line in lines
            if network or names.are_in(line) or (router and _has_an_address(line, twin))
        ]
        if kept:
            yield " ".join(re.findall(r"neutron-[\w-]+|ingress$|egress$", title)), kept


def _ovns_numbers(twin: Twin, southbound: ovsdb.Tables, learnt: set[int]) -> _Numbers:
    network, router = twin.site.id("network"), twin.site.id("router")
    ports = {twin.id(role) for role in twin.site.roles}
    datapaths = {
        row["external_ids"].get("name"): row["tunnel_key"] for row in southbound["Datapath_Binding"]
    }
    keys = {
        row["tunnel_key"]: row["logical_port"]
        for row in southbound["Port_Binding"]
        if row["logical_port"] in ports
    }
    # The router has a port for each subnet, and OVN sends some ARP requests to any one of them.
    for row in southbound["Port_Binding"]:
        if (row["type"], row["datapath"]) == ("patch", f"neutron-{network}"):
            keys[row["tunnel_key"]] = "router-port"
    return _Numbers(
        {"metadata": {datapaths[f"neutron-{network}"]: network}},
        dict.fromkeys(("reg14", "reg15", "tun_metadata0"), keys),
        datapaths[f"neutron-{router}"],
        learnt,
    )


def _agents_numbers(twin: Twin, rows: ovsdb.Tables) -> _Numbers:
    """The Open vSwitch agent's firewall knows a port by its number, and a network by its tag."""
    network = twin.site.id("network")
    ports = {
        row["ofport"]: row["name"]
        for row in rows.get("Interface", [])
        # A server's NIC is on another bridge, which has numbers of its own.
        if row["ofport"] and "iface-id" in row["external_ids"]
    }
    tags = {
        row["tag"]: network
        for row in rows.get("Port", [])
        if row["tag"] and row["other_config"].get("net_uuid") == network
    }
    return _Numbers({"reg5": ports, "reg6": tags})


def _flows(listing: str, twin: Twin, numbers: _Numbers) -> Iterator[Json]:
    names, network = twin.names(), twin.site.id("network")
    for dumped in listing.splitlines():
        flow = flows.with_names(dumped, numbers.anywhere)
        if network in flow:
            flow = flows.with_names(flow, numbers.on_the_network)
        cookie, datapath = (flows.number(dumped, name) for name in ("cookie", "metadata"))
        routers = datapath is not None and datapath == numbers.router
        if names.are_in(flow) or (routers and _has_an_address(flow, twin)):
            match, actions = flows.split(flow)
            learnt = cookie in numbers.learnt or "hard_timeout=" in match
            yield {"if": match, "then": actions, **({"learnt": True} if learnt else {})}
