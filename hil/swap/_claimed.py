"""What a run relies on in the cloud. Each claim returns what has changed, or None if it holds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hil.change import NicChange, Vif
from hil.snapshot import HOST, IronicNic, IronicNode, Port, mac_of, subports_of
from hil.swap.journal import Journal


@dataclass(frozen=True)
class Present:
    """The node now. What has been deleted is absent."""

    node: IronicNode
    nics: Mapping[str, IronicNic]
    ports: Mapping[str, Port]


def reason_prefix(run_id: str) -> str:
    """How a run marks the maintenance and the instance's lock as its own."""
    return f"mac-update run {run_id}: "


def owns_maintenance(run_id: str, node: IronicNode) -> bool:
    return node.maintenance and (node.maintenance_reason or "").startswith(reason_prefix(run_id))


def vifs_of(change: NicChange, ports: Mapping[str, Port]) -> list[Vif]:
    """The change's VIF, and those of its subports that are still in its trunk."""
    if not change.vif:
        return []
    trunked = subports_of(ports.get(change.vif.id, {}))
    return [change.vif, *(vif for vif in change.subports.values() if vif.id in trunked)]


def _maintenance(journal: Journal, now: Present) -> str | None:
    node, taken = now.node, journal.baseline.taken_maintenance
    if not node.maintenance and (taken or journal.state.in_maintenance):
        return "someone has ended the maintenance that this run works under"
    if node.maintenance and not (taken or owns_maintenance(journal.run_id, node)):
        return f"someone else has it in maintenance: {node.maintenance_reason}"
    return None


def _instance(journal: Journal, now: Present) -> str | None:
    found, present = journal.baseline.instance, now.node.instance
    if present == found:
        return None
    return f"it now hosts the instance {present}" if present else f"its instance {found} has gone"


def _provision_state(journal: Journal, now: Present) -> str | None:
    found, present = journal.baseline.provision_state, now.node.provision_state
    return None if present == found else f"its provision state went from {found} to {present}"


def _recorded_power(journal: Journal, now: Present) -> str | None:
    state, present = journal.state, now.node.power
    if present is None or present in (state.recorded_power, state.wanted_power):
        return None
    return (
        f"someone has switched it {present.value} through Ironic or Nova. "
        f"A run that is taken up again leaves it {present.value}"
    )


def _vif(journal: Journal, now: Present) -> str | None:
    moving = {change.vif.id for change in journal.changes if change.vif and change.moving_vif}
    for change, found, nic in _nics(journal, now):
        if nic is None:
            return f"Ironic's port {found.uuid} has been deleted"
        if nic.vif and nic.vif != found.vif:
            return f"someone has attached the VIF {nic.vif} to Ironic's port {nic.uuid}"
        if found.vif and not nic.vif and found.vif not in moving:
            return f"someone has detached the VIF {found.vif} from it"
        if change.vif and change.vif.id not in now.ports:
            return f"Neutron's port {change.vif.id} has been deleted"
    for _, vif, port in _ports(journal, now):
        if port.get("device_id") != vif.port.get("device_id"):
            return f"Neutron's port {vif.id} now belongs to {port.get('device_id') or 'nobody'}"
    return None


def _binding(journal: Journal, now: Present) -> str | None:
    for change, vif, port in _ports(journal, now):
        # A trunk's driver binds the subports as it sees fit.
        if vif is not change.vif or port[HOST] == vif.port[HOST]:
            continue
        if port[HOST]:
            return f"Neutron's port {vif.id} is now bound to {port[HOST]}"
        if not vif.rebinding:
            return f"someone has unbound Neutron's port {vif.id}"
    for change, found, nic in _nics(journal, now):
        if nic and change.link and not change.link_moved and dict(nic.link) != dict(found.link):
            return f"someone has given Ironic's port {nic.uuid} another switch port"
    return None


def _mac(journal: Journal, now: Present) -> str | None:
    for change, found, nic in _nics(journal, now):
        own = {found.mac, change.fitted, *change.written}
        if nic and nic.mac not in own:
            return f"someone has given Ironic's port {nic.uuid} the MAC {nic.mac}"
        if nic and found.group_mac == change.old and nic.group_mac not in (None, change.old, *own):
            return f"someone has given Ironic's port group {nic.group} the MAC {nic.group_mac}"
    for change, vif, port in _ports(journal, now):
        # Ironic gives a port that it detaches a random MAC.
        if mac_of(port) not in {*vif.own_macs, change.port_mac} and not change.moving_vif:
            return f"Neutron's port {vif.id} has the MAC {mac_of(port)}, which is not this run's"
    return None


def _nics(
    journal: Journal, now: Present
) -> Iterator[tuple[NicChange, IronicNic, IronicNic | None]]:
    return ((one, one.nic, now.nics.get(one.nic.uuid)) for one in journal.changes if one.nic)


def _ports(journal: Journal, now: Present) -> Iterator[tuple[NicChange, Vif, Port]]:
    for change in journal.changes:
        for vif in vifs_of(change, now.ports):
            if vif.id in now.ports:
                yield change, vif, now.ports[vif.id]


# The order decides which change is named, where one act has made several.
CLAIMS: dict[str, Callable[[Journal, Present], str | None]] = {
    "instance": _instance,
    "provision state": _provision_state,
    "maintenance": _maintenance,
    "vif": _vif,
    "binding": _binding,
    "mac": _mac,
    "recorded power": _recorded_power,
}
