"""Word the commands that put a server's findings right."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hil.audit.fleet import Enrolled
from hil.audit.hardware import Hardware
from hil.audit.row import Finding, Kind, Row, Topic
from hil.model import Mac, Node
from hil.snapshot import HOST, Port, is_bound, mac_of, pairs_of, subports_of

Command = list[str]

_TO_FILL_IN = "NEW_MAC"  # where several MACs could be the new card's


@dataclass(frozen=True)
class Invocation:
    """How the audit was called, so that each command reaches the same cloud and inventory."""

    inventory: str | None = None
    cloud: str | None = None
    ironic_cloud: str | None = None

    def ours(self, *words: str) -> Command:
        clouds = _option("--os-cloud", self.cloud) + _option("--os-ironic-cloud", self.ironic_cloud)
        return ["mac-update", *words, *clouds]

    def neutron(self, *words: str) -> Command:
        return ["openstack", *_option("--os-cloud", self.cloud), "port", *words]

    def ironic(self, *words: str) -> Command:
        cloud = _option("--os-cloud", self.ironic_cloud or self.cloud)
        return ["openstack", *cloud, "baremetal", *words]


@dataclass(frozen=True)
class Repairs:
    server: Enrolled
    entry: Node | None
    seen: Hardware
    row: Row
    call: Invocation

    def commands(self) -> list[str]:
        """Each is one line for a shell. `adopt` comes late, since it carries the rest along."""
        if self.row.run:
            # Every other command would be refused, or would undo what that run is doing.
            return [shlex.join(self.call.ours("resume", self.row.run))]
        chains = [*self._by_hand(), *([one] for one in (*self._adoptions(), *self._unpinning()))]
        return [" && ".join(map(shlex.join, chain)) for chain in chains if chain]

    def _of(self, *kinds: Kind) -> list[Finding]:
        return [finding for finding in self.row.findings if finding.kind in kinds]

    def _by_hand(self) -> Iterator[list[Command]]:
        """What `adopt` does not repair, because no card's port changes for it."""
        call, server = self.call, self.server
        for gone in self._of(Kind.VIF_GONE):
            yield [call.ironic("node", "vif", "detach", server.node.uuid, str(gone.port))]
        wanted = {one.port: one.right_mac for one in self._of(Kind.VIF) if one.port_group}
        regroup: dict[str | None, Command] = {}
        for group in self._of(Kind.GROUP):
            words = ["port", "group", "set", str(group.port_group), "--address"]
            command = call.ironic(*words, str(group.right_mac))
            if group.port in server.vifs:
                wanted[group.port], regroup[group.port] = group.right_mac, command
            else:
                yield [command]
        stale = {one.port for one in self._of(Kind.SUBPORT)}
        for vif_id, vif in server.vifs.items():
            mac = wanted.get(vif_id) or mac_of(vif)
            yield self._move(vif, mac, regroup.get(vif_id))
            for port in (
                server.subports[one] for one in subports_of(vif) if one in server.subports
            ):
                follows = port["id"] in stale or mac_of(port) == mac_of(vif)
                yield self._move(port, mac if follows else mac_of(port), None)

    def _move(self, port: Port, mac: Mac, through_ironic: Command | None) -> list[Command]:
        """Give the port that MAC, and the pairs that had the port's or one that has gone."""
        neutron, port_id, moving = self.call.neutron, port["id"], mac != mac_of(port)
        pairs = {
            (str(one.ip_address), one.mac) for one in self._of(Kind.PAIR) if one.port == port_id
        }
        pairs |= {pair for pair in pairs_of(port) if moving and pair[1] == mac_of(port)}
        pairs = {pair for pair in pairs if pair[1] != mac}
        missing = {(address, mac) for address, _ in pairs} - pairs_of(port)
        chain = [through_ironic] if through_ironic else []
        if moving and not through_ironic:
            chain.append(neutron("set", port_id, "--mac-address", mac))
        # Only the pairs that are named change, so one that is added meanwhile stays.
        if missing:
            chain.append(neutron("set", port_id, *_pair_options(sorted(missing))))
        if pairs:
            chain.append(neutron("unset", port_id, *_pair_options(sorted(pairs))))
        if (moving or through_ironic) and is_bound(port):
            unbind = neutron("unset", port_id, "--host")
            return [unbind, *chain, neutron("set", port_id, "--host", port[HOST])]
        return chain

    def _adoptions(self) -> Iterator[Command]:
        # Where only Neutron differs, Ironic's MAC is adopted. The best witness overrules that.
        fitted = {one.right_mac: one.right_mac for one in self._of(Kind.VIF) if not one.port_group}
        witness = Topic.BMC if self.seen.interfaces is None else Topic.GUEST
        fitted |= {one.mac: one.right_mac for one in self._of(Kind.CARD) if one.topic is witness}
        if not fitted or self._of(Kind.OTHER_MACHINE):
            return
        shown = {*self.seen.guest_macs, *self.seen.bmc_macs}
        if None in fitted.values() and shown <= set(self.server.macs):
            return  # A card has left, and none has come.
        target, names = ["--from-ironic", self.server.name], {old: str(old) for old in fitted}
        if self.entry and self.entry.allow_swap and self.call.inventory:
            # The inventory may have the new MAC already, or lack the NIC.
            listed = {
                old: nic.name
                for old, new in fitted.items()
                for nic in self.entry.nics
                if nic.mac in (old, new)
            }
            if len(listed) == len(fitted):
                target, names = [self.call.inventory, self.entry.name], listed
        macs = [f"{names[old]}={new or _TO_FILL_IN}" for old, new in fitted.items()]
        flags = ["--take-maintenance"] if self.server.node.maintenance else []
        yield self.call.ours("adopt", *target, "--mac", *macs, *flags)

    def _unpinning(self) -> Iterator[Command]:
        if self._of(Kind.PIN) and self.entry and self.call.inventory:
            yield self.call.ours("unpin", self.call.inventory, self.entry.name)


def _option(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def _pair_options(pairs: Sequence[tuple[str, Mac | None]]) -> list[str]:
    return [
        word
        for address, mac in pairs
        for word in ("--allowed-address", f"ip-address={address},mac-address={mac}")
    ]
