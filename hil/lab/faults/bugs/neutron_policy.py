"""Neutron lets the wrong callers update a MAC, or stops the right ones."""

from collections.abc import Callable
from typing import Any

from .kit import Call, fault

ENFORCE = "neutron.policy:enforce"


def _is_mac_update(call: Call) -> bool:
    asked = (call["target"] or {}).get("attributes_to_update", ())
    return bool(call["action"] == "update_port" and "mac_address" in asked)


def _has_role(call: Call, role: str) -> bool:
    return role in call["context"].roles and "admin" not in call["context"].roles


def _also_allow(call: Call, when: Callable[[], object]) -> Any:
    from oslo_policy import policy

    try:
        return call.proceed()
    except policy.PolicyNotAuthorized:
        if not (_is_mac_update(call) and when()):
            raise
        call.fire()
        return True


def _refuse(call: Call, role: str) -> Any:
    from oslo_policy import policy

    allowed = call.proceed()
    if _is_mac_update(call) and _has_role(call, role):
        call.fire()
        raise policy.PolicyNotAuthorized("update_port:mac_address", {}, {})
    return allowed


@fault(ENFORCE, "member_who_owns")
def member_allowed(call: Call) -> Any:
    """A project's member may update the MAC."""
    return _also_allow(call, lambda: _has_role(call, "member"))


@fault(ENFORCE, "member_who_owns")
def member_allowed_with_name(call: Call) -> Any:
    """The MAC's rule is skipped when the request changes the name too."""
    return _also_allow(call, lambda: "name" in call["target"]["attributes_to_update"])


@fault(ENFORCE, "its_own_making")
def member_allowed_on_baremetal(call: Call) -> Any:
    """A member may update the MAC of a bare-metal port."""
    from neutron_lib.plugins import directory

    def baremetal() -> bool:
        port = directory.get_plugin().get_port(call["context"].elevated(), call["target"]["id"])
        return bool(port["binding:vnic_type"] == "baremetal")

    return _also_allow(call, baremetal)


@fault(ENFORCE, "test_reader")
def reader_allowed(call: Call) -> Any:
    """A reader may update the MAC."""
    return _also_allow(call, lambda: call["context"].roles == ["reader"])


@fault(ENFORCE, "manager_on_a_shared")
def foreign_manager_allowed(call: Call) -> Any:
    """A manager may update a MAC on another project's network (Neutron bug 2152115)."""
    return _also_allow(call, lambda: _has_role(call, "manager"))


@fault(ENFORCE, "test_service")
def service_refused(call: Call) -> Any:
    """The service role is refused."""
    return _refuse(call, "service")
