"""Compare the cards that Ironic has with those that the BMC, the guest and the inventory show."""

from collections.abc import Iterator, Sequence

from hil.audit.fleet import Enrolled
from hil.audit.hardware import Hardware
from hil.audit.row import Finding, Kind, Topic
from hil.change import NicChange
from hil.checks.observed import Baseline, Observed
from hil.guest.links import card_ports
from hil.model import Mac, Node
from hil.swap import witnesses


def compare(server: Enrolled, entry: Node, seen: Hardware) -> Iterator[Finding]:
    if seen.other_bmc:
        yield Finding(Topic.BMC, Kind.OTHER_MACHINE, seen.other_bmc)
    troubles = {Topic.BMC: seen.bmc_trouble, Topic.GUEST: seen.guest_trouble}
    yield from (Finding(topic, Kind.UNSEEN, why) for topic, why in troubles.items() if why)
    if is_stranger(server, entry, seen):
        yield Finding(
            Topic.GUEST,
            Kind.OTHER_MACHINE,
            f"the machine at {seen.address} has {', '.join(seen.guest_macs)}, and nothing shows "
            "that it is this server. If it is, give its ssh.host_key in the inventory",
        )
        seen = Hardware(seen.bmc_macs)
    yield from _by_guest(server, entry, seen)
    yield from _by_bmc(server, entry, seen)
    if not any((*troubles.values(), seen.other_bmc, seen.bmc_macs, seen.guest_macs)):
        yield from _without_a_witness(server, seen)
    yield from _by_inventory(server, entry, seen)


def is_stranger(server: Enrolled, entry: Node, seen: Hardware) -> bool:
    """Whether the login may have reached another machine, since tenants' addresses overlap."""
    known = {*server.macs, *seen.bmc_macs, *(nic.mac for nic in entry.nics)}
    vouched_for = entry.ssh and entry.ssh.host_key
    return seen.interfaces is not None and not vouched_for and known.isdisjoint(seen.guest_macs)


def _by_guest(server: Enrolled, entry: Node, seen: Hardware) -> Iterator[Finding]:
    if seen.interfaces is None:
        return
    ports = card_ports(seen.interfaces)
    # Old kernels show every member of a bond with the bond's MAC.
    hides_members = len(seen.guest_macs) < len(ports)
    unplugged = [port.own_mac for port in ports if not port.up]
    successors = _successors(server, entry, Hardware(interfaces=seen.interfaces), unplugged)
    grouped = {nic.mac for nic in server.nics if nic.group}
    for mac in server.macs:
        if mac in seen.guest_macs:
            continue
        new = successors.get(mac)
        if mac in grouped and hides_members:
            if mac not in seen.bmc_macs:
                message = f"the guest's bond hides whether {mac} is a member"
                yield Finding(Topic.GUEST, Kind.UNSEEN, message, mac)
        elif mac in seen.bmc_macs and not new:
            message = (
                f"the BMC lists {mac}, and the guest does not: the card may be dead, or be given "
                "to DPDK or a virtual machine"
            )
            yield Finding(Topic.GUEST, Kind.UNSEEN, message, mac)
        else:
            message = f"Ironic has {mac}, but the guest has {new or ', '.join(seen.guest_macs)}"
            yield Finding(Topic.GUEST, Kind.CARD, message, mac, new)


def _by_bmc(server: Enrolled, entry: Node, seen: Hardware) -> Iterator[Finding]:
    """Many BMCs leave add-in cards out, so a MAC that is not listed may still be there."""
    if not seen.bmc_macs:
        return
    successors = _successors(server, entry, Hardware(seen.bmc_macs), ())
    unknown = [mac for mac in seen.bmc_macs if mac not in server.macs]
    # A server that answers from behind a router may well have the card that the cloud has.
    may_work = seen.interfaces is None and seen.address and seen.neighbour not in unknown
    for mac in server.macs:
        if mac in seen.bmc_macs:
            continue
        if mac in (*seen.guest_macs, seen.neighbour):
            message = f"the server has {mac}, which its BMC leaves out or has not read yet"
            yield Finding(Topic.BMC, Kind.UNLISTED, message, mac)
        elif unknown and not may_work:
            new = successors.get(mac)
            message = f"Ironic has {mac}, but the BMC lists {new or ', '.join(unknown)}"
            if seen.interfaces is None and not seen.neighbour:
                message += ". Adopt that only if the card was changed: some BMCs leave cards out"
            yield Finding(Topic.BMC, Kind.CARD, message, mac, new)
        else:
            message = f"the BMC does not list {mac}, but it may leave that card out"
            yield Finding(Topic.BMC, Kind.UNSEEN, message, mac)


def _without_a_witness(server: Enrolled, seen: Hardware) -> Iterator[Finding]:
    for mac in server.macs:
        if mac != seen.neighbour:
            answers = f"; {seen.neighbour} answers at {seen.address}" if seen.neighbour else ""
            message = f"neither a BMC nor a login shows whether {mac} is fitted{answers}"
            yield Finding(Topic.IRONIC, Kind.UNSEEN, message, mac)


def _successors(
    server: Enrolled, entry: Node, seen: Hardware, ruled_out: Sequence[Mac]
) -> dict[Mac, Mac | None]:
    """Ask the swap's witnesses what has replaced each MAC, with Ironic's as the state before."""
    names = {nic.mac: nic.name for nic in entry.nics}
    changes = [NicChange(mac, mac, interface=names.get(mac, mac)) for mac in server.macs]
    # The inventory's other NICs are no successors, unless it has been told of the new card.
    others = list(names) if names.keys() >= set(server.macs) else []
    before = [*server.macs, *others, *ruled_out]
    observed = Observed(changes, Baseline(guest_macs=before, bmc_macs=before))
    observed.interfaces, observed.bmc_macs = seen.interfaces, seen.bmc_macs
    found = witnesses.contradiction(observed)
    return {Mac(old): new for old, new in found.macs.items()} if found else {}


def _by_inventory(server: Enrolled, entry: Node, seen: Hardware) -> Iterator[Finding]:
    """The inventory may list a card that Ironic has no port for, and leave out one that it has."""
    listed, shown = [nic.mac for nic in entry.nics], {*seen.guest_macs, *seen.bmc_macs}
    strays = [nic for nic in entry.nics if nic.mac not in {*server.macs, *shown}]
    unlisted = [mac for mac in server.macs if mac not in listed]
    for nic in strays if unlisted or seen.guest_macs else ():
        new = unlisted[0] if len(strays) == len(unlisted) == 1 else None
        message = (
            f"the inventory gives {nic.name} the MAC {nic.mac}, but Ironic has "
            f"{', '.join(unlisted or server.macs)}. Write the fitted card's MAC into the inventory"
        )
        yield Finding(Topic.INVENTORY, Kind.INVENTORY, message, nic.mac, new)
