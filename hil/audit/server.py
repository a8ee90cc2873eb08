"""Put all that was read of one server into its row."""

from collections.abc import Iterator

from hil.audit import cards
from hil.audit.fleet import Enrolled
from hil.audit.hardware import Hardware
from hil.audit.ports import Ports
from hil.audit.repairs import Invocation, Repairs
from hil.audit.row import Finding, Kind, Row, Topic
from hil.model import Node
from hil.snapshot import mac_of
from hil.swap import mark


def judge(server: Enrolled, entry: Node | None, seen: Hardware, call: Invocation) -> Row:
    """Compare Ironic's ports with all else. Without an inventory's `entry`, `seen` is empty."""
    node = server.node
    row = Row(entry.name if entry else server.name, node.uuid, node.provision_state)
    row.maintenance, row.run = node.maintenance, mark.in_extra(node) or mark.in_reason(node)
    read = {
        Topic.IRONIC: server.macs,
        Topic.NEUTRON: [mac_of(vif) for vif in server.vifs.values()],
        Topic.BMC: list(seen.bmc_macs),
        Topic.GUEST: seen.guest_macs,
        Topic.INVENTORY: [nic.mac for nic in entry.nics] if entry else [],
    }
    row.macs = {topic: macs for topic, macs in read.items() if macs}
    if entry:
        row.findings += cards.compare(server, entry, seen)
        if cards.is_stranger(server, entry, seen):
            seen = Hardware(seen.bmc_macs, guest_trouble="the login may reach another machine")
        row.findings += _pins(entry, seen)
    replaced = [one.mac for one in row.findings if one.kind is Kind.CARD]
    row.findings += Ports(server, seen, read[Topic.INVENTORY], replaced).compare()
    row.checked = _checked(row, server, seen)
    row.repairs = Repairs(server, entry, seen, row, call).commands()
    return row


def not_enrolled(entry: Node) -> Row:
    message = (
        f"Ironic has no node {entry.ironic_node or entry.name}, or hides it from this token: "
        "see --os-ironic-cloud"
    )
    macs = {Topic.INVENTORY: [nic.mac for nic in entry.nics]}
    return Row(entry.name, macs=macs, findings=[Finding(Topic.IRONIC, Kind.UNSEEN, message)])


def _pins(entry: Node, seen: Hardware) -> Iterator[Finding]:
    consent = "" if entry.allow_swap else ". To unpin it, first give it 'allow_swap: true'"
    for mac, places in (seen.pins or {}).items():
        message = f"the guest is pinned to {mac} in {', '.join(places)}{consent}"
        yield Finding(Topic.PINS, Kind.PIN, message, mac)
    if trouble := seen.pins_trouble or seen.guest_trouble:
        yield Finding(Topic.PINS, Kind.UNSEEN, trouble)


def _checked(row: Row, server: Enrolled, seen: Hardware) -> set[Topic]:
    """The topics that agree unless a finding says otherwise."""
    macs = set(server.macs)
    shown = {*seen.bmc_macs, *seen.guest_macs, seen.neighbour}
    compared = {
        # Ironic is what the others are compared with, so alone it shows nothing.
        Topic.IRONIC: macs and (macs <= shown if Topic.INVENTORY in row.macs else server.vifs),
        Topic.NEUTRON: server.vifs,
        Topic.BMC: macs and macs <= set(seen.bmc_macs),
        Topic.GUEST: macs and macs <= set(seen.guest_macs),
        Topic.INVENTORY: macs.intersection(row.macs.get(Topic.INVENTORY, ())),
        Topic.PAIRS: server.vifs,
        Topic.PINS: seen.pins is not None,
    }
    return {topic for topic, done in compared.items() if done}
