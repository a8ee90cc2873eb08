"""What must hold before a run begins, and is asked again as it goes."""

import uuid
from collections.abc import Iterable, Sequence

from hil import bmc_address, bmc_identity
from hil.change import NicChange
from hil.errors import Refused
from hil.model import BmcIdentity, Mac, Node
from hil.protocols import Cloud
from hil.snapshot import IronicNode
from hil.swap.journal import Baseline
from hil.swap.rig import Rig


class Caution(Exception):
    """Worth knowing, but no reason to refuse."""


def opted_in(node: Node) -> str:
    if not node.allow_swap:
        raise Refused("it has not opted in: the inventory must say 'allow_swap: true'")
    return "the inventory allows a swap"


def same_bmc(rig: Rig) -> BmcIdentity:
    """Make sure that the BMC which answers is the inventory's."""
    identity = rig.ask_bmc(lambda bmc: bmc.identity())
    assert rig.node.bmc
    if mismatch := bmc_identity.mismatch(rig.node.bmc, identity):
        raise Refused(mismatch)
    return identity


def free_to_use(node: Node, ironic: IronicNode) -> None:
    """Make sure that Ironic's node is the inventory's server, and that nobody depends on it."""
    if ironic.instance and _plain(ironic.instance) != _plain(node.instance or ""):
        raise Refused(
            f"it hosts the instance {ironic.instance}. If that may be switched off, "
            "name it as the node's 'instance' in the inventory"
        )
    if ironic.protected:
        raise Refused("Ironic marks it as protected")
    if ironic.always_on:
        raise Refused("Ironic has disable_power_off set for it: its BMC may be lost at power-off")
    difference = bmc_address.compare(node.bmc, ironic) if node.bmc else None
    if difference and difference[0] == "refuse":
        raise Refused(difference[1])


def require_free(cloud: Cloud, mac: Mac, baseline: Baseline) -> None:
    """Asked first because Ironic, given a duplicate, would leave the two services disagreeing."""
    own = (baseline.nic.uuid, baseline.nic.group, baseline.port.get("id"))
    _require_no_holder(cloud, mac, baseline.port.get("network_id", ""), own)


def require_unused(cloud: Cloud, mac: Mac, change: NicChange, card: Sequence[NicChange]) -> None:
    """Like `require_free`, for one NIC of a card."""
    own = [key for one in card if one.nic for key in (one.nic.uuid, one.nic.group, one.nic.vif)]
    own += [port_id for one in card for port_id in one.subports]
    _require_no_holder(cloud, mac, change.vif.port["network_id"] if change.vif else "", own)


def _require_no_holder(cloud: Cloud, mac: Mac, network: str, own: Iterable[str | None]) -> None:
    if not mac.assignable:
        raise Refused(f"the new MAC {mac} is multicast or all zeros")
    holders, ours = cloud.holders(mac, network), set(own)
    if others := [holder for key, holder in holders.items() if key not in ours]:
        raise Refused(f"the new MAC {mac} is in use by {' and '.join(others)}")


def server_address(node: Node, addresses: list[str]) -> str:
    """Of the port's addresses, the one that the server is known to use."""
    login = node.ssh.address if node.ssh else None
    return login if login in addresses and login else addresses[0]


def _plain(identifier: str) -> str:
    try:
        return uuid.UUID(identifier).hex
    except ValueError:
        return identifier.strip().lower()
