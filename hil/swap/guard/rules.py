"""What must hold before a run begins, and is asked again as it goes."""

import shlex
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from hil import bmc_address, bmc_identity
from hil.change import NicChange
from hil.errors import Refused
from hil.model import BmcAccess, BmcIdentity, Doubt, Mac, Node
from hil.protocols import Cloud
from hil.snapshot import IronicNode
from hil.swap.rig import Rig
from hil.swap.scenario import Scenario


class Caution(Exception):
    """Worth knowing, but no reason to refuse."""


def opted_in(node: Node) -> str:
    if not node.allow_swap:
        raise Refused("it has not opted in: the inventory must say 'allow_swap: true'")
    return "it may be swapped"


def same_bmc(rig: Rig) -> BmcIdentity:
    """Make sure that the BMC which answers is the inventory's."""
    identity = rig.ask_bmc(lambda bmc: bmc.identity())
    if not (access := rig.node.bmc):
        return identity  # Ironic knows which BMC is its node's.
    if serial := rig.board_serial:
        mismatch = _other_board(access, identity, serial)
    else:
        mismatch = bmc_identity.mismatch(access, identity)
    if mismatch:
        raise Refused(mismatch)
    return identity


def _other_board(access: BmcAccess, identity: BmcIdentity, serial: str) -> str | None:
    """Say why this is not that mainboard's BMC. A spare often has no serial, but only a UUID."""
    if serial == identity.uuid:
        return None
    if not bmc_identity.mismatch(replace(access, uuid=None, serial=serial), identity):
        return None
    if shown := ", ".join(filter(None, (identity.serial, *identity.other_serials.values()))):
        return (
            f"its BMC reports the serial {shown}, and not {serial}, so it may be another "
            "server's. If the serial is mistyped, give it again"
        )
    if identity.uuid:
        return (
            f"its BMC reports no serial. If the one at {access.address} is surely the new "
            f"mainboard's, give its UUID instead: --serial {identity.uuid}"
        )
    return "its BMC reports no serial or UUID. Write the serial into it with the maker's tool"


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


def doubt(node: Node, scenario: Scenario, kind: Doubt, cause: str) -> NoReturn:
    """Refuse the node and name the setting that accepts that, or only warn if it is set."""
    if kind in (*scenario.accept, *node.accept):
        raise Caution(cause)
    raise Refused(f"{cause}. To go on regardless, use --accept {kind.value}")


def in_use(cloud: Cloud, mac: Mac, change: NicChange, card: Sequence[NicChange]) -> str | None:
    """Say who else has the MAC. Ironic, given a duplicate, would leave Neutron disagreeing."""
    if not mac.assignable:
        return f"the MAC {mac} is multicast or all zeros"
    ports = [one.ironic_port for one in card if one.ironic_port]
    own = {key for port in ports for key in (port.uuid, port.group, port.vif)}
    own |= {port_id for one in card for port_id in one.subports}
    holders = cloud.holders(mac, change.vif.port["network_id"] if change.vif else "")
    others = [holder for key, holder in holders.items() if key not in own]
    if not others:
        return None
    cause = f"the MAC {mac} is in use by {' and '.join(others)}"
    if donor := cloud.node_with(mac):
        cause += (
            f". If the card comes from {donor}, say that it has left that server: "
            f"'mac-update adopt --from-ironic {shlex.quote(donor)} --mac {mac}=none', with the "
            "MAC of its other card in place of none if it has one"
        )
    return cause


def _plain(identifier: str) -> str:
    try:
        return uuid.UUID(identifier).hex
    except ValueError:
        return identifier.strip().lower()
