"""The DHCP agent and its dnsmasq do not follow the update."""

from pathlib import Path
from typing import Any

from .dataplane import former_mac, on_ovs
from .kit import Call

DNSMASQ = "neutron.agent.linux.dhcp:Dnsmasq"
NOTIFIER = "neutron.api.rpc.agentnotifiers.dhcp_rpc_agent_api:DhcpAgentNotifyAPI"


def _changed_ports(dnsmasq: Any) -> dict[str, str]:
    """The old MAC by the new one, for each port of the network that has changed."""
    macs = {
        port.mac_address: former_mac(port.id, port.mac_address) for port in dnsmasq.network.ports
    }
    return {new: old for new, old in macs.items() if old}


def _skip_release(call: Call, ip_version: int) -> Any:
    if call["ip_version"] != ip_version:
        return call.proceed()
    call.fire()
    return None


@on_ovs(f"{DNSMASQ}._release_lease", r"\.DhcpTest.*another_client_id")
def lease_not_released(call: Call) -> Any:
    """The old MAC's lease is not released, so dnsmasq withholds it (Neutron bug 1250644)."""
    return _skip_release(call, 4)


@on_ovs(f"{DNSMASQ}._release_lease", r"\.DhcpTest.*stateful")
def ipv6_lease_not_released(call: Call) -> Any:
    """The old MAC's DHCPv6 lease is not released (Neutron bug 1521666)."""
    return _skip_release(call, 6)


@on_ovs(f"{NOTIFIER}._notification_is_needed", r"\.DhcpTest.*another_client_id")
def dhcp_agent_not_told(call: Call) -> Any:
    """A change of MAC is not thought worth a message to the DHCP agent."""
    before, after = call["orig"], call["new"]
    if before and after and before["mac_address"] != after["mac_address"]:
        call.fire()
        return False
    return call.proceed()


@on_ovs(f"{DNSMASQ}._output_hosts_file", "MetalDhcpTest.*another_client_id")
def dhcp_serves_old_mac_too(call: Call) -> Any:
    """The reservation gains the new MAC, but keeps the old one as well."""
    path = Path(call.proceed())
    for new, old in _changed_ports(call["self"]).items():
        call.fire()
        path.write_text(path.read_text().replace(new, f"{new},{old}"))
    return str(path)


@on_ovs(f"{DNSMASQ}._release_unused_leases", "DnsmasqTest")
def bystander_lease_released(call: Call) -> Any:
    """Other clients that sent a client id lose their leases too (Neutron bug 1806770)."""
    dnsmasq = call["self"]
    if changed := _changed_ports(dnsmasq):
        held = dnsmasq._read_leases_file_leases(dnsmasq.get_conf_file_name("leases"))
        for address, lease in held.items():
            mac, client_id = lease["iaid"], lease["client_id"]
            if "." in address and client_id != "*" and mac not in (*changed, *changed.values()):
                call.fire()
                dnsmasq._release_lease(mac, address, 4, client_id)
    return call.proceed()


@on_ovs(f"{DNSMASQ}._output_hosts_file", r"\.DhcpTest.*stateful")
def dhcpv6_serves_old_mac_too(call: Call) -> Any:
    """The IPv6 reservation, and only that, keeps the old MAC beside the new one."""
    path = Path(call.proceed())
    for new, old in _changed_ports(call["self"]).items():
        call.fire()
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(x.replace(new, f"{new},{old}") if "[" in x else x for x in lines))
    return str(path)
