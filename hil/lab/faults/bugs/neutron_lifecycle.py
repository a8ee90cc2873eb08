"""The update looks right, and the damage shows later in the port's life."""

from typing import Any

from .kit import Call, fault
from .port_update import HOST, MODEL, PAIRS, PLUGIN, Port, Update

UPDATE = f"{PLUGIN}.update_port"
# For each port whose MAC has changed, the port as it was before the last change.
_former: dict[str, Port] = {}
_resent: set[str] = set()


def _note(call: Call) -> Any:
    update = Update(call)
    response = call.proceed()
    if response["mac_address"] != update.old["mac_address"]:
        _former[call["id"]] = update.old
    return response


NOTES_CHANGES = {UPDATE: _note}


def _later_update(call: Call) -> Update | None:
    changed = call["id"] in _former and "mac_address" not in call["port"]["port"]
    return Update(call) if changed else None


@fault(UPDATE, MODEL)
def bind_restores_old_mac(call: Call) -> Any:
    """Binding a changed port brings its old MAC back."""
    if (update := _later_update(call)) and update.request.get(HOST) and not update.old[HOST]:
        return update.also({"mac_address": _former.pop(call["id"])["mac_address"]})
    return _note(call)


@fault(UPDATE, MODEL)
def detach_drops_addresses(call: Call) -> Any:
    """A changed port loses its addresses when its server lets go of it."""
    update = _later_update(call)
    if update and update.request.get("device_id") == "" and update.old["fixed_ips"]:
        return update.also({"fixed_ips": []})
    return _note(call)


@fault(UPDATE, MODEL)
def resent_pair_blocks_bind(call: Call) -> Any:
    """A port cannot be bound after its pair was sent again, which is a deviation's workaround."""
    from neutron_lib import exceptions

    request = call["port"]["port"]
    if "mac_address" in request and request.get(PAIRS) and HOST not in request:
        _resent.add(call["id"])
    elif request.get(HOST) and "mac_address" not in request and call["id"] in _resent:
        call.fire()
        raise exceptions.BadRequest(resource="port", msg="an address pair has the old MAC")
    return call.proceed()


@fault(f"{PLUGIN}.activate", "inactive_binding", helpers=NOTES_CHANGES)
def activation_restores_old_mac(call: Call) -> Any:
    """Activating a binding that was made before the change brings the old MAC back."""
    port_id = call["port_id"]["port_id"] if isinstance(call["port_id"], dict) else call["port_id"]
    if former := _former.pop(port_id, None):
        call.fire()
        request = {"port": {"mac_address": former["mac_address"]}}
        call["self"].update_port(call["context"].elevated(), port_id, request)
    return call.proceed()


@fault(f"{PLUGIN}.delete_port", MODEL, helpers=NOTES_CHANGES)
def changed_port_not_deleted(call: Call) -> Any:
    """The first deletion of a changed port is accepted, and does nothing."""
    return call.fire() if _former.pop(call["id"], None) else call.proceed()


def _refuse_heirs(call: Call, is_heir: Any, error: Exception) -> Any:
    """Refuse a bulk request if it would inherit something from a changed port that is gone."""
    for request in (item["port"] for item in call["ports"]["ports"]):
        for former in _former.values():
            if former["network_id"] == request["network_id"] and is_heir(request, former):
                call.fire()
                raise error
    return call.proceed()


@fault(f"{PLUGIN}.create_port_bulk", MODEL, helpers=NOTES_CHANGES)
def address_outlives_port(call: Call) -> Any:
    """The address of a changed port is not free after the port is deleted."""
    from neutron_lib import exceptions

    def is_heir(request: Port, former: Port) -> bool:
        wanted = request["fixed_ips"] if isinstance(request["fixed_ips"], list) else []
        return any(address in former["fixed_ips"] for address in wanted)

    return _refuse_heirs(call, is_heir, exceptions.IpAddressInUse(net_id="", ip_address=""))


@fault(f"{PLUGIN}.create_port_bulk", MODEL, helpers=NOTES_CHANGES)
def bulk_create_refuses_old_mac(call: Call) -> Any:
    """A bulk request cannot have a MAC that a port gave up."""
    from neutron_lib import exceptions

    def is_heir(request: Port, former: Port) -> bool:
        return bool(request["mac_address"] == former["mac_address"])

    return _refuse_heirs(call, is_heir, exceptions.MacAddressInUse(net_id="", mac=""))


@fault(f"{PLUGIN}.create_port_bulk", MODEL, helpers=NOTES_CHANGES)
def bulk_create_hides_duplicate(call: Call) -> Any:
    """A bulk request for a changed port's MAC is accepted, and gets a generated one."""
    plugin, context = call["self"], call["context"].elevated()
    for request in (item["port"] for item in call["ports"]["ports"]):
        if isinstance(request["mac_address"], str):
            same = {key: [request[key]] for key in ("network_id", "mac_address")}
            if any(port["id"] in _former for port in plugin.get_ports(context, filters=same)):
                call.fire()
                request["mac_address"] = plugin._generate_macs()[0]
    return call.proceed()
