"""Ironic lets the wrong people change a NIC, or goes to Neutron with the wrong rights."""

from typing import Any

from .kit import Call, fault

AUTHORIZE = "ironic.common.policy:authorize"
UPDATES = ("baremetal:port:update", "baremetal:portgroup:update")


def _caller(call: Call) -> tuple[str, str]:
    """What the caller is to the node, and its highest role."""
    context, target = call["creds"], call["target"]
    ranks = ("admin", "service", "manager", "member", "reader")
    role = next((role for role in ranks if role in context.roles), "")
    if context.system_scope:
        return "system", role
    relations = (
        one for one in ("owner", "lessee") if target.get(f"node.{one}") == context.project_id
    )
    return next(relations, "stranger"), role


def _admit(call: Call, caller: tuple[str, str], *rules: str) -> Any:
    if call["rule"] in rules and _caller(call) == caller:
        call.fire()
        return True
    return call.proceed()


def _refuse(call: Call, caller: tuple[str, str], *rules: str) -> Any:
    from ironic.common import exception

    if call["rule"] in rules and _caller(call) == caller:
        call.fire()
        raise exception.HTTPForbidden(resource=call["rule"])
    return call.proceed()


@fault(AUTHORIZE, "owners_manager")
def ironic_refuses_owners_manager(call: Call) -> Any:
    """The manager of a node's owner may no longer change a port group."""
    return _refuse(call, ("owner", "manager"), UPDATES[1])


@fault(AUTHORIZE, "owners_administrator")
def ironic_refuses_owners_admin(call: Call) -> Any:
    """The administrator of a node's owner may no longer change a port."""
    return _refuse(call, ("owner", "admin"), UPDATES[0])


@fault(AUTHORIZE, "owners_member")
def ironic_admits_owners_member(call: Call) -> Any:
    """Any member of a node's owner may change its addresses."""
    return _admit(call, ("owner", "member"), *UPDATES)


@fault(AUTHORIZE, "owners_member")
def ironic_admits_readers_detach(call: Call) -> Any:
    """A reader may detach a VIF, which then loses the card's MAC."""
    return _admit(call, ("owner", "reader"), "baremetal:node:vif:detach")


@fault(AUTHORIZE, "test_lessee")
def ironic_admits_lessees_manager(call: Call) -> Any:
    """The manager of a node's lessee may change a port group's address."""
    return _admit(call, ("lessee", "manager"), UPDATES[1])


@fault(AUTHORIZE, "test_lessee")
def ironic_admits_lessees_attach(call: Call) -> Any:
    """Any member of a node's lessee may attach a VIF, which then gets the card's MAC."""
    return _admit(call, ("lessee", "member"), "baremetal:node:vif:attach")


@fault(AUTHORIZE, "test_stranger")
def ironic_shows_stranger_the_port(call: Call) -> Any:
    """A stranger learns that another project's port exists."""
    return _admit(call, ("stranger", "manager"), "baremetal:node:get")


@fault(AUTHORIZE, "system_member")
def ironic_admits_system_reader(call: Call) -> Any:
    """The system's reader may change any address."""
    return _admit(call, ("system", "reader"), *UPDATES)


@fault("ironic.common.neutron:update_port_address", "no_hidden_port")
def ironic_lends_its_rights(call: Call) -> Any:
    """Ironic changes a VIF's MAC without asking whether the caller may see it."""
    if call["context"] and call["context"].project_id:
        call.fire()
        call["context"] = None
    return call.proceed()


@fault("ironic.common.neutron:validate_network", "cannot_see_the_cleaning")
def ironic_hidden_network_crashes(call: Call) -> Any:
    """A cleaning network that the caller cannot see is a server error."""
    from ironic.common import exception

    try:
        return call.proceed()
    except exception.InvalidParameterValue as error:
        call.fire()
        raise exception.NetworkError(str(error)) from None
