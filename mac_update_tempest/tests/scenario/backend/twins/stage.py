"""The guests on the twins' ports, their peers, and the MACs and addresses that each one uses."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

import netaddr

from hil import snapshot
from mac_update_tempest.tests.api.rule import eui64_address
from mac_update_tempest.tests.api.twins import views
from mac_update_tempest.tests.api.twins.topology import (
    STEADY_VIP,
    SUBPORT,
    VIP,
    VLAN,
    VM,
    Site,
    Twin,
)
from mac_update_tempest.tests.scenario.backend.base import HostsTest
from mac_update_tempest.tests.scenario.backend.namespaces import NIC, NamespaceGuest, VirtualGuest
from mac_update_tempest.tests.scenario.backend.twins import state, wire
from mac_update_tempest.tests.scenario.backend.twins.frames import End
from mac_update_tempest.tests.scenario.backend.twins.wire import Identity
from mac_update_tempest.tests.tempest_internals import Json

_FAR = "far"
_VIRTUAL = (VIP, STEADY_VIP)


class Stage:
    """A site with three peers.

    A friend is in the ports' security group, a stranger is not, and one is behind the router.
    """

    def __init__(self, test: HostsTest, site: Site) -> None:
        self.test, self.site = test, site
        self.guests: dict[str, NamespaceGuest] = {}
        if "policy" in site.paths:
            site.admin.create(f"{site.paths['policy']}/dscp_marking_rules", dscp_mark=26)
        far = site.test.create_network()
        far_subnets = [site.test.create_subnet(far)]
        if site.has("ipv6"):
            far_subnets.append(site.test.create_subnet(far, "slaac"))
        for subnet in (*site.subnets[1:], *far_subnets):
            site.connect(subnet)
        self._subnets = {subnet["id"]: subnet for subnet in (*site.subnets, *far_subnets)}
        self._routers_macs = {
            address["ip_address"]: port["mac_address"]
            for port in site.admin.get("ports", device_id=site.id("router"))
            for address in port["fixed_ips"]
        }
        self._foreign_address = site.test.free_address()["ip_address"]
        self._floating = [
            Identity(name, "", end, gateway=end)
            for name in sorted({"floating-ip", "forwarding-ip"} & site.paths.keys())
            for end in [End("", site.admin.get(site.paths[name])["floating_ip_address"])]
        ]
        self._network = _for_guests(site.test.network, site.subnets[0])
        self._start_peers(_for_guests(far, far_subnets[0]))

    def _start_peers(self, far: Json) -> None:
        test, site = self.test, self.site
        member: Json = {"security_groups": [site.id("group")]} if "group" in site.paths else {}
        self._peers = {
            "friend": test.connect(test.for_class, self._network, test.peer_host(), **member),
            # It keeps the network on the ports' host while they are unplugged.
            "stranger": test.connect(test.for_class, self._network, test.home(), VirtualGuest),
            _FAR: test.connect(test.for_class, far, test.peer_host(), VirtualGuest),
        }
        for name, peer in self._peers.items():
            peer.first_boot()
            self.add_addresses(name, peer)

    def boot(self, twin: Twin, kinds: Mapping[str, type[NamespaceGuest]]) -> None:
        """Plug a guest into the port of each of these roles."""
        test, client = self.test, self.test.os_admin.ports_client
        for role, kind in kinds.items():
            guest = kind(test.home(), client, self._network, twin.port(role), test.nudged)
            self.guests[role] = guest
            test.addCleanup(guest.uncable)
            guest.connect()
        for role, guest in self.guests.items():
            guest.first_boot()
            self.add_addresses(role, guest)

    def add_addresses(self, name: str, guest: NamespaceGuest) -> None:
        """Those beside the leased one, so that the guest answers ARP and NDP for each."""
        for address in snapshot.addresses_of(guest.port)[1:]:
            guest.run("ip", "address", "replace", f"{address}/64", "dev", NIC, "nodad")
        for role in _VIRTUAL if name == VM else ():
            guest.add_address(self.site.addresses[role])

    def read(self, twin: Twin, macs: Mapping[str, str]) -> Json:
        """All three layers, while the ports have these MACs."""
        subjects, peers = list(self._subjects(macs)), self._peers_identities()
        switches = [host for host, _ in self.test.switches()]
        reading = {
            **wire.read(self.guests | self._peers, subjects, peers, self._floating),
            **state.read(twin, self.test.hosts(), switches),
            **views.read(twin),
        }
        # The router has a port for each subnet, and on a VLAN OVN may use the MAC of either.
        first, last = (self._gateway(self.site.subnets[index]).mac for index in (0, -1))
        return dict(json.loads(json.dumps(reading).replace(last, first)))

    def missing_controls(self, reading: Json) -> list[str]:
        """What must get through and did not. Twins that are both cut off would be alike too."""
        wanted = [
            (subject.station, wire.label(wire.ADMITTED, peer, subject))
            for subject in self._subjects(self.site.macs)
            for peer in self._peers_identities()
            if subject.rightful and subject.end.is_ipv6 == peer.end.is_ipv6
            # A distributed router does not reach a virtual IP.
            if not (subject.virtual and peer.station == _FAR and self.test.backend() == "ovs-dvr")
        ]
        wanted += [(role, f"offer to {guest.mac} firmware") for role, guest in self.guests.items()]
        missing = [
            f"{station} heard no {name}"
            for station, name in wanted
            if name not in reading[f"wire {station} heard"]
        ]
        # A busy DHCP agent can be far behind, and nothing waits for a port without a guest.
        return missing + [
            f"{view} lacks the port {role}"
            for view, lines in reading.items()
            for role, mac in self.site.macs.items()
            if view.startswith("dhcp ") and lines and not any(f"/host:{mac}" in x for x in lines)
        ]

    def _peers_identities(self) -> list[Identity]:
        return [
            identity
            for name, peer in self._peers.items()
            for identity in self._identities(name, peer.port, peer.mac)
        ]

    def _identities(self, station: str, port: Json, mac: str) -> Iterator[Identity]:
        """One for each of the port's addresses, as it is with that MAC."""
        for address in port["fixed_ips"]:
            subnet = self._subnets[address["subnet_id"]]
            version, own = subnet["ip_version"], address["ip_address"]
            end = End(mac, own if version == 4 else eui64_address(subnet["cidr"], mac))
            yield Identity(f"{station}/v{version}", station, end, self._gateway(subnet))

    def _gateway(self, subnet: Json) -> End:
        return End(self._routers_macs[subnet["gateway_ip"]], subnet["gateway_ip"])

    def _subjects(self, macs: Mapping[str, str]) -> Iterator[Identity]:
        """What the twin's guests may send from, and what port security forbids them."""
        site, gateway = self.site, self._gateway(self.site.subnets[0])
        for role, guest in self.guests.items():
            mac, old_mac = macs[role], site.old_macs[role]
            yield from self._identities(role, guest.port, mac)
            foreign = End(mac, self._foreign_address)
            yield Identity(f"{role}/foreign address", role, foreign, gateway, rightful=False)
            for old in self._identities(role, guest.port, old_mac) if mac != old_mac else ():
                yield replace(old, name=f"{old.name}/old MAC", rightful=False)
                if old.end.is_ipv6:
                    end = replace(old.end, mac=mac)
                    yield replace(old, name=f"{old.name}/old address", end=end, rightful=False)
        for role in _VIRTUAL:
            yield Identity(role, VM, End(macs[VM], site.addresses[role]), gateway, virtual=True)
        if SUBPORT in site.roles:
            yield Identity(SUBPORT, VM, End(macs[SUBPORT], site.addresses[SUBPORT], VLAN), gateway)
            # The guest answers no ARP for this pair, so it can be no control.
            pair = End(site.vrrp_pair["mac_address"], site.vrrp_pair["ip_address"], VLAN)
            yield Identity("vrrp", VM, pair, gateway, rightful=False)


def _for_guests(network: Json, subnet: Json) -> Json:
    length = netaddr.IPNetwork(subnet["cidr"]).prefixlen
    return {**network, "gateway": subnet["gateway_ip"], "prefix_length": length}
