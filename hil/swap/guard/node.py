"""Whether Ironic's node is in a state to be worked on, with the rights that the run has."""

from hil.errors import Refused
from hil.model import Doubt
from hil.snapshot import IronicNode, Rights
from hil.swap import mark

_WRITERS = {"admin", "manager", "member", "service"}
# What Ironic's default policy asks of a project's token, to update a port of its own node.
_OWNERS = {"admin", "manager", "service"}


def require_at_rest(node: IronicNode, take_maintenance: bool) -> None:
    """Refuse a node that a run, a person or Ironic itself is working on."""
    mark.require_unmarked(node)
    if node.maintenance and not take_maintenance:
        reason = node.maintenance_reason or "no reason was given"
        raise Refused(
            f"someone else has put it in maintenance: {reason}. "
            "To work under that maintenance and leave it as it is, use --take-maintenance"
        )
    if node.maintenance and node.fault == "power failure":
        raise Refused(
            "Ironic began its maintenance after a power failure, and ends it by itself once the "
            "BMC answers. Unset the maintenance by hand, and set it again"
        )
    # A failed state keeps its target, although nothing is moving.
    if node.provision_state.endswith("failed") or node.provision_state == "error":
        raise Refused(f"its provision state is '{node.provision_state}'. Put that right first")
    if node.busy_with:
        raise Refused(f"Ironic is taking it from {node.provision_state} to {node.busy_with}")


def doubts(node: IronicNode) -> dict[Doubt, str]:
    """What Ironic shows that makes a shutdown risky."""
    found = {}
    if node.deployed and not node.instance:
        found[Doubt.DEPLOYED] = (
            "it is deployed without an instance that the inventory could name, and the command "
            "does not name the node"
        )
    if node.deployed and node.netboots:
        found[Doubt.NETBOOT] = (
            "it boots from the network, and Ironic keeps its boot file under the old MAC "
            "(ironic-netboot-stale), so it may not start with a new card"
        )
    # Metal3 names its nodes NAMESPACE~NAME.
    if "~" in (node.name or ""):
        found[Doubt.METAL3] = (
            "Metal3 manages it, and would end the maintenance and switch it on within a minute. "
            "First give its BareMetalHost the annotation baremetalhost.metal3.io/paused"
        )
    return found


def look_at_rights(rights: Rights | None, node: IronicNode) -> str:
    """Refuse a token that could not finish the swap."""
    if rights is None:
        return "the login has no roles or scope to look at"
    roles = ", ".join(sorted(rights.roles)) or "none"
    if rights.project is None:
        if rights.roles.isdisjoint(_WRITERS):
            raise Refused(f"the token may only read in Ironic: its roles are {roles}")
        return "the token may work on every node"
    remedy = "Name a system-scoped entry of clouds.yaml with --os-ironic-cloud"
    if rights.project != node.owner:
        standing = "only the lessee" if rights.project == node.lessee else "not the owner"
        raise Refused(
            f"the token's project is {standing} of the node, so it may not update Ironic's "
            f"ports. {remedy}"
        )
    if rights.roles.isdisjoint(_OWNERS):
        raise Refused(f"with the roles {roles}, an owner may not update Ironic's ports. {remedy}")
    return (
        "the token sees only its own project's nodes, so the search for a duplicate MAC in "
        "Ironic is partial"
    )
