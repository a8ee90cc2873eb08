"""Match the NICs of the inventory's card with Ironic's ports and their VIFs."""

from collections.abc import Sequence
from typing import Any

from hil.change import NicChange, Vif
from hil.errors import CloudError, Refused, Unavailable
from hil.model import Mac, Nic
from hil.protocols import Cloud
from hil.snapshot import IronicPort, Port, mac_of
from hil.swap.rig import Rig


def swapped_nics(rig: Rig) -> list[Nic]:
    """List the NICs that change. Software that has a spare for only some changes those alone."""
    by_hand = rig.node.swapper.by_hand
    return [nic for nic in rig.card if by_hand or nic.spare_mac or not rig.nic.spare_mac]


def to_replace(rig: Rig, ports: Sequence[IronicPort]) -> list[NicChange]:
    """Find Ironic's port and the VIF of each NIC of the card."""
    by_mac = {port.mac: port for port in ports}
    changes = [
        NicChange(nic.name, nic.mac, nic.spare_mac, by_mac.get(nic.mac))
        for nic in swapped_nics(rig)
    ]
    if not any(change.ironic_port for change in changes):
        raise Refused(_unknown_mac(rig, ports))
    _find_vifs(rig.cloud, changes)
    return changes


def other_nics(rig: Rig, ports: Sequence[IronicPort], card: Sequence[NicChange]) -> list[NicChange]:
    """List the node's other Ironic ports, in the inventory's order and under its names."""
    names = {nic.mac: nic.name for nic in rig.node.nics}
    rest = {Mac(port.mac): port for port in ports if all(one.ironic_port != port for one in card)}
    in_order = [*(mac for mac in names if mac in rest), *sorted(rest.keys() - names.keys())]
    return [NicChange(names.get(mac, mac), mac, ironic_port=rest[mac]) for mac in in_order]


def find_ports(
    cloud: Cloud, node: str, joining: Sequence[NicChange], card: Sequence[NicChange]
) -> None:
    """Find Ironic's port and the VIF of NICs that have turned out to be on the card too."""
    by_mac = {port.mac: port for port in cloud.ironic_ports(node)}
    for change in joining:
        change.ironic_port = by_mac.get(change.old)
    _find_vifs(cloud, joining)
    for change in joining:
        # A port group's VIF goes with one member alone: the one whose MAC it has.
        for other in card:
            if change.vif and other.vif and change.vif.id == other.vif.id:
                shared, leads = other.vif, change.leads
                change.vif, other.vif = (shared, None) if leads else (None, shared)


def to_adopt(rig: Rig, nics: Sequence[IronicPort], macs: Sequence[Mac]) -> list[NicChange]:
    """Like `to_replace`. The new MACs may be in the inventory already, or in Ironic."""
    if len(macs) != len(rig.card):
        names = ", ".join(nic.name for nic in rig.card)
        raise Refused(f"give one MAC for each NIC of the card, in this order: {names}")
    listed = {*macs, *(nic.mac for nic in rig.node.nics)}
    unlisted = [nic for nic in nics if nic.mac not in listed]
    changes = []
    for nic, mac in zip(rig.card, macs, strict=True):
        found = _first(
            [one for one in nics if one.mac == nic.mac],
            [one for one in nics if one.mac == mac],
            [one for one in unlisted if nic.link and _same_link(one, nic)],
            unlisted if nic.mac == mac and len(macs) == len(unlisted) == 1 else [],
        )
        old = Mac(found.mac) if found and found.mac != mac else nic.mac
        if found and found.vif and not found.group and old == mac:
            old = mac_of(rig.cloud.port(found.vif))
        changes.append(NicChange(nic.name, old, mac, found, stated=mac))
    if not any(change.ironic_port for change in changes):
        known = ", ".join(nic.mac for nic in nics) or "no port"
        raise Refused(
            f"it is not clear which of Ironic's ports is {rig.nic.name}: Ironic has {known}. "
            "Give the NIC its old MAC in the inventory"
        )
    if all(change.old == change.spare for change in changes):
        raise Refused(f"the cloud has {', '.join(macs)} already, so there is nothing to adopt")
    _find_vifs(rig.cloud, changes, half_done=True)
    for change, mac in zip(changes, macs, strict=True):
        change.fit(mac)
    return changes


def _first(*choices: Sequence[IronicPort]) -> IronicPort | None:
    return next((choice[0] for choice in choices if choice), None)


def _same_link(port: IronicPort, nic: Nic) -> bool:
    return all(port.link.get(key) == nic.link.get(key) for key in ("switch_id", "port_id"))


def _unknown_mac(rig: Rig, nics: Sequence[IronicPort]) -> str:
    known = ", ".join(nic.mac for nic in nics) or "no port"
    problem = f"the inventory gives it the MAC {rig.nic.mac}, but Ironic has {known}"
    if rig.nic.spare_mac in {nic.mac for nic in nics}:
        return f"{problem}. Its spare is in: write that into the inventory as the NIC's mac"
    return (
        f"{problem}. If Ironic is right, write its MAC into the inventory. Only if the card was "
        f"changed behind Ironic's back, run 'mac-update adopt' with --mac {rig.nic.mac}"
    )


def _find_vifs(cloud: Cloud, changes: Sequence[NicChange], half_done: bool = False) -> None:
    members = [(change, change.ironic_port) for change in changes if change.ironic_port]
    for _, nic in members:
        _require_ethernet(nic)
    ports = {nic.vif: cloud.port(nic.vif) for _, nic in members if nic.vif}
    for vif, port in ports.items():
        sharing = [(change, nic) for change, nic in members if nic.vif == vif]
        # A port group's VIF goes with the member whose MAC it has.
        change, nic = max(sharing, key=lambda one: mac_of(port) in (one[0].old, one[0].spare))
        # A port group without an address of its own leaves the MAC to Neutron.
        expected = nic.group_mac if nic.group else nic.mac
        adopted = half_done and mac_of(port) in (change.old, change.spare)
        if expected and mac_of(port) != expected and not adopted:
            raise Refused(f"Ironic has the MAC {expected}, but Neutron's port has {mac_of(port)}")
        change.vif = Vif(port, seen=port, dhcp=_has_dhcp(cloud, port))


def _require_ethernet(nic: IronicPort) -> None:
    if nic.infiniband:
        raise Refused(
            f"Ironic's port {nic.uuid} is InfiniBand: its client-id follows the card's GUID, "
            "which a swap cannot change"
        )
    if nic.smart:
        raise Refused(
            f"Ironic's port {nic.uuid} is a smart NIC: its agent is off with the server, "
            "so its VIF could not be bound again"
        )


def _has_dhcp(cloud: Cloud, port: Port) -> bool:
    subnets = {entry["subnet_id"] for entry in port["fixed_ips"] if ":" not in entry["ip_address"]}
    return any(_subnet(cloud, subnet).get("enable_dhcp", True) for subnet in subnets)


def _subnet(cloud: Cloud, subnet_id: str) -> Any:
    try:
        return cloud.subnet(subnet_id)
    except Unavailable:
        raise
    except CloudError:
        return {}


def require_movable(change: NicChange) -> None:
    """Refuse a port group that would not survive its VIF's move to another switch port."""
    if not ((port := change.ironic_port) and port.group):
        return
    if port.dynamic_group:
        raise Refused(
            f"Ironic made the port group {port.group} for its VIF, and would delete it when "
            "the VIF is moved to another switch port"
        )
    if not port.group_mac:
        raise Refused(
            f"the port group {port.group} has no address, so Ironic would give its VIF a "
            "random MAC when it is moved to another switch port"
        )
