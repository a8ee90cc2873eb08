"""Match the NICs of the inventory's card with Ironic's ports and their VIFs."""

from collections.abc import Sequence
from typing import Any

from hil.change import NicChange, Vif
from hil.errors import CloudError, Refused, Unavailable
from hil.model import Mac, Nic
from hil.protocols import WholeCloud
from hil.snapshot import IronicNic, Port, mac_of
from hil.swap.rig import Rig


def swapped_nics(rig: Rig) -> list[Nic]:
    """Software that is given a spare for one NIC of a slot changes that NIC alone."""
    by_hand = rig.node.swapper and rig.node.swapper.driver == "technician"
    return [nic for nic in rig.card if by_hand or nic.spare_mac or not rig.nic.spare_mac]


def to_replace(rig: Rig, nics: Sequence[IronicNic]) -> list[NicChange]:
    by_mac = {nic.mac: nic for nic in nics}
    if rig.nic.mac not in by_mac:
        raise Refused(_unknown_mac(rig, nics))
    changes = [
        NicChange(nic.name, nic.mac, nic.spare_mac, by_mac.get(nic.mac))
        for nic in swapped_nics(rig)
    ]
    _find_vifs(rig.whole_cloud, changes)
    return changes


def to_adopt(rig: Rig, nics: Sequence[IronicNic], macs: Sequence[Mac]) -> list[NicChange]:
    """Someone may have put the new MACs in the inventory already, or in Ironic."""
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
        changes.append(NicChange(nic.name, old, mac, found))
    if not changes[0].nic:
        known = ", ".join(nic.mac for nic in nics) or "no port"
        raise Refused(
            f"it is not clear which of Ironic's ports is {rig.nic.name}: Ironic has {known}. "
            "Give the NIC its old MAC in the inventory"
        )
    if all(change.old == change.spare for change in changes):
        raise Refused(f"the cloud has {', '.join(macs)} already, so there is nothing to adopt")
    changes = [change for change in changes if change.old != change.spare]
    _find_vifs(rig.whole_cloud, changes, half_done=True)
    return sorted(changes, key=lambda change: not change.nic)


def _first(*choices: Sequence[IronicNic]) -> IronicNic | None:
    return next((choice[0] for choice in choices if choice), None)


def _same_link(port: IronicNic, nic: Nic) -> bool:
    return all(port.link.get(key) == nic.link.get(key) for key in ("switch_id", "port_id"))


def _unknown_mac(rig: Rig, nics: Sequence[IronicNic]) -> str:
    known = ", ".join(nic.mac for nic in nics) or "no port"
    problem = f"the inventory gives it the MAC {rig.nic.mac}, but Ironic has {known}"
    if rig.nic.spare_mac in {nic.mac for nic in nics}:
        return f"{problem}. Its spare is in: write that into the inventory as the NIC's mac"
    return (
        f"{problem}. If the card was changed behind Ironic's back, run 'mac-update adopt' with "
        f"--mac {rig.nic.mac}. If Ironic is right, as after a swap without --update-inventory, "
        "write its MAC into the inventory"
    )


def _find_vifs(cloud: WholeCloud, changes: Sequence[NicChange], half_done: bool = False) -> None:
    members = [(change, change.nic) for change in changes if change.nic]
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


def _require_ethernet(nic: IronicNic) -> None:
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


def _has_dhcp(cloud: WholeCloud, port: Port) -> bool:
    subnets = {entry["subnet_id"] for entry in port["fixed_ips"] if ":" not in entry["ip_address"]}
    return any(_subnet(cloud, subnet).get("enable_dhcp", True) for subnet in subnets)


def _subnet(cloud: WholeCloud, subnet_id: str) -> Any:
    try:
        return cloud.subnet(subnet_id)
    except Unavailable:
        raise
    except CloudError:
        return {}


def require_movable(change: NicChange) -> None:
    """Moving to another switch port detaches the VIF, and a port group may not survive that."""
    if not (change.nic and change.nic.group):
        return
    if change.nic.dynamic_group:
        raise Refused(
            f"Ironic made the port group {change.nic.group} for its VIF, and would delete it when "
            "the VIF is moved to another switch port"
        )
    if not change.nic.group_mac:
        raise Refused(
            f"the port group {change.nic.group} has no address, so Ironic would give its VIF a "
            "random MAC when it is moved to another switch port"
        )
