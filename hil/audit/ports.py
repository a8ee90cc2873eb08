"""Compare a server's port groups, VIFs, trunk subports and address pairs with its cards."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hil.audit.fleet import Enrolled
from hil.audit.hardware import Hardware
from hil.audit.row import Finding, Kind, Topic
from hil.model import Mac
from hil.snapshot import Port, PortGroup, addresses_of, is_bound, mac_of, pairs_of, subports_of

# The virtual routers' MACs: VRRP and CARP, VRRP for IPv6, HSRP 1, 2 and for IPv6, and GLBP.
_VIRTUAL_ROUTERS = (
    "00:00:5e:00:01",
    "00:00:5e:00:02",
    "00:00:0c:07:ac",
    "00:00:0c:9f:f",
    "00:05:73:a0:0",
    "00:07:b4:0",
)
# Makers' prefixes that virtual machines use: VMware's three, Xen, Hyper-V and VirtualBox.
_HYPERVISORS = ("00:50:56", "00:0c:29", "00:05:69", "00:16:3e", "00:15:5d", "08:00:27")
_NEUTRONS_PREFIX = "fa:16:3e"  # the default of base_mac
# In other states Ironic may have unbound a VIF, which gives it a random MAC until the next bind.
_SETTLED = ("enroll", "manageable", "available", "active")


class Origin(enum.Enum):
    """What a MAC is that none of the server's Ironic ports has."""

    IN_USE = enum.auto()
    GONE = enum.auto()
    CHOSEN = enum.auto()  # the server was not seen to have it, but it may be meant


@dataclass(frozen=True)
class Ports:
    server: Enrolled
    seen: Hardware
    listed: Sequence[Mac]  # the inventory's MACs
    replaced: Sequence[Mac | None]  # those of Ironic's that the server no longer has

    def compare(self) -> Iterator[Finding]:
        server = self.server
        for mac in server.macs:
            if mac.is_placeholder:
                message = f"{mac} stands for a card that was taken out. Fit one, and adopt it"
                yield Finding(Topic.IRONIC, Kind.CARD_OUT, message, mac)
        for group in server.groups:
            yield from self._group(group)
        if server.neutron_trouble:
            for topic in (Topic.NEUTRON, Topic.PAIRS):
                yield Finding(topic, Kind.UNSEEN, server.neutron_trouble)
            return
        for nic in server.nics:
            yield from self._vif(nic.vif, Mac(nic.mac), None)
        for group in server.groups:
            yield from self._vif(group.vif, group.mac, group)
        for vif in server.vifs.values():
            yield from self._addresses(vif)
            for port_id in sorted(subports_of(vif).keys() & server.subports.keys()):
                yield from self._subport(server.subports[port_id], vif)
        for port in server.ports:
            yield from self._pairs(port)

    def origin(self, mac: Mac) -> Origin:
        """Tell a card that has gone from a MAC that is meant to differ from the server's."""
        seen = self.seen
        if mac in (*self.server.macs, *seen.bmc_macs, *seen.guest_macs):
            return Origin.IN_USE
        if any(interface.mac == mac for interface in seen.interfaces or ()):
            return Origin.IN_USE
        if mac.startswith(_VIRTUAL_ROUTERS) or not mac.assignable:
            return Origin.IN_USE
        if mac in self.listed:
            # An inventory that is up to date may list a card that Ironic has no port for.
            up_to_date = set(self.listed) >= set(self.server.macs)
            return Origin.IN_USE if up_to_date else Origin.GONE
        burnt_in = not int(mac[:2], 16) & 2 and not mac.startswith(_HYPERVISORS)
        like_its_cards = any(mac[:8] == own[:8] for own in self.server.macs)
        return Origin.GONE if burnt_in or like_its_cards else Origin.CHOSEN

    def _members(self, group: PortGroup) -> list[Mac]:
        return [Mac(nic.mac) for nic in self.server.nics if nic.group == group.uuid]

    def _group(self, group: PortGroup) -> Iterator[Finding]:
        members = self._members(group)
        if not (group.mac and members):
            return
        origin, subject = self.origin(group.mac), f"the port group {group.uuid} has {group.mac}"
        found = Finding(Topic.IRONIC, Kind.GROUP, "", group.mac, None, group.vif, group.uuid)
        if origin is Origin.GONE:
            message = f"{subject}, but its members have {', '.join(members)}"
            message += self._caution("bond") if group.vif else ""
            yield replace(found, message=message, right_mac=self._leader(group))
        elif origin is Origin.CHOSEN:
            yield _presumed(found, subject)

    def _leader(self, group: PortGroup) -> Mac:
        """The member whose MAC the bond has in the guest, or else in Neutron, or else the first."""
        members, vif = self._members(group), self.server.vifs.get(group.vif or "")
        in_guest = [one.mac for one in self.seen.interfaces or () if one.master]
        candidates = [*in_guest, *([mac_of(vif)] if vif else []), *members]
        return next(mac for mac in candidates if mac in members)

    def _vif(
        self, vif_id: str | None, mac: Mac | None, group: PortGroup | None
    ) -> Iterator[Finding]:
        if not vif_id:
            return
        group_id = group.uuid if group else None
        found = Finding(Topic.NEUTRON, Kind.VIF, "", port=vif_id, port_group=group_id)
        if not (vif := self.server.vifs.get(vif_id)):
            message = f"Ironic has the VIF {vif_id}, but Neutron has no such port"
            yield replace(found, kind=Kind.VIF_GONE, message=message)
            return
        found, state = replace(found, mac=mac_of(vif)), self.server.node.provision_state
        subject = f"Neutron's port {vif_id} has {mac_of(vif)}"
        if mac == mac_of(vif):
            return
        if mac and state not in _SETTLED and not is_bound(vif):
            message = f"{subject}, which may be Ironic's doing while the node is in '{state}'"
            yield replace(found, kind=Kind.UNSEEN, message=message)
        elif mac:
            message = f"{subject}, but Ironic has {mac}"
            if not (self.seen.bmc_macs or self.seen.guest_macs or self.seen.neighbour):
                message += ". Nothing shows which is fitted, and the repair takes Ironic's word"
            yield replace(found, message=message, right_mac=mac)
        # A port group without an address leaves the MAC to Neutron.
        elif group and self._members(group) and self._is_a_lost_card(mac_of(vif)):
            message = f"{subject}, but its group's members have {', '.join(self._members(group))}"
            message += self._caution("bond")
            yield replace(found, message=message, right_mac=self._leader(group))

    def _addresses(self, vif: Port) -> Iterator[Finding]:
        """The cloud may have all of the server's MACs, and still have them on the wrong ports."""
        own = mac_of(vif)
        for address in addresses_of(vif) if own in self.server.macs else ():
            senders = {one.mac for one in self.seen.interfaces or () if address in one.addresses}
            if own not in senders and (others := sorted(senders.intersection(self.server.macs))):
                message = (
                    f"Neutron's port {vif['id']} has {own}, but the guest sends {address} from "
                    f"{others[0]}. Check its cables, and which MAC its bond takes"
                )
                port = vif["id"]
                yield Finding(
                    Topic.GUEST, Kind.ADDRESS, message, own, others[0], port, None, address
                )

    def _subport(self, port: Port, parent: Port) -> Iterator[Finding]:
        """A subport has its parent's MAC, or one of its own that the guest gives its VLAN."""
        mac, right = mac_of(port), mac_of(parent)
        if mac != right and self._is_a_lost_card(mac):
            message = f"the subport {port['id']} has {mac}, but its trunk's parent has {right}"
            message += self._caution("VLAN")
            yield Finding(Topic.NEUTRON, Kind.SUBPORT, message, mac, right, port["id"])

    def _caution(self, interface: str) -> str:
        if self.seen.interfaces is not None:
            return ""
        return f". If the guest gives its {interface} that MAC, the repair would cut it off"

    def _is_a_lost_card(self, mac: Mac) -> bool:
        return not mac.startswith(_NEUTRONS_PREFIX) and self.origin(mac) is Origin.GONE

    def _pairs(self, port: Port) -> Iterator[Finding]:
        own, pairs = mac_of(port), pairs_of(port)
        for address, mac in sorted(pairs):
            if mac == own:
                continue
            origin = Origin.GONE if mac in self.replaced else self.origin(mac)
            # A port that was made without a MAC had one of Neutron's, until Ironic attached it.
            if origin is not Origin.IN_USE and mac.startswith(_NEUTRONS_PREFIX):
                origin = Origin.IN_USE if mac in self.server.neighbours else Origin.GONE
            elif origin is Origin.GONE and mac in self.server.neighbours:
                origin = Origin.CHOSEN
            # The guest may show outright that it sends from the port's MAC, which no pair allows.
            blocked = (address, own) not in pairs and any(
                one.mac == own and address.partition("/")[0] in one.addresses
                for one in self.seen.interfaces or ()
            )
            if origin is Origin.CHOSEN and blocked:
                origin = Origin.GONE
            subject = f"the address pair {address} of port {port['id']} is on {mac}"
            found = Finding(Topic.PAIRS, Kind.PAIR, "", mac, port=port["id"], ip_address=address)
            if origin is Origin.GONE:
                yield replace(found, message=f"{subject}, which has gone", right_mac=own)
            elif origin is Origin.CHOSEN:
                yield _presumed(found, subject)


def _presumed(found: Finding, subject: str) -> Finding:
    message = f"{subject}, which is not the server's, and is taken to be deliberate"
    return replace(found, kind=Kind.PRESUMED, message=message)
