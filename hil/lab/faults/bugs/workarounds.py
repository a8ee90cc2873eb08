"""A known deviation looks as it always did, but its workaround no longer helps."""

from typing import Any

from .kit import API_LAB, Call, fault
from .port_update import HOST, PAIRS, PLUGIN, Port, Update, on_mac_change

_UPDATE = f"{PLUGIN}.update_port"
_UNPLUGGED = ("unbound", "binding_failed")
# The ports, or VIFs, that a fault has seen take the first step of a workaround.
_seen: set[str] = set()


def _refuse(call: Call | Update, reason: str) -> Port:
    from neutron_lib import exceptions

    call.fire()
    raise exceptions.BadRequest(resource="port", msg=reason)


@on_mac_change("without_their_subnet")
def own_addresses_refused(update: Update) -> Port:
    """A port's own addresses cannot be sent beside the MAC, even with their subnets."""
    if update.old["fixed_ips"] and update.request.get("fixed_ips") == update.old["fixed_ips"]:
        return _refuse(update, "the addresses are in use")
    return dict(update.proceed())


@fault(_UPDATE, "looks_like_slaac")
def replaced_address_not_given_back(call: Call) -> Any:
    """A static address that was taken for a SLAAC one cannot be set again."""
    request = call["port"]["port"]
    if "mac_address" not in request and "ff:fe" in str(request.get("fixed_ips")):
        return _refuse(call, "the address is reserved for SLAAC")
    return call.proceed()


@on_mac_change("default_mac_follows", when=lambda port: port[PAIRS])
def resent_pair_ignored(update: Update) -> Port:
    """An address pair keeps the old MAC even when it is sent again."""
    addresses = {pair["ip_address"] for pair in update.request.get(PAIRS) or ()}
    if addresses == {pair["ip_address"] for pair in update.old[PAIRS]}:
        update.fire()
        del update.request[PAIRS]
    return dict(update.proceed())


@on_mac_change("odd_input", when=lambda port: port["mac_address"] == "00:00:00:00:00:01")
def odd_input_sticks(update: Update) -> Port:
    """A port that has stored true as its MAC takes no other."""
    return _refuse(update, "the stored MAC is invalid")


@fault(_UPDATE, "test_bound_vif")
def rebind_after_change_ignored(call: Call) -> Any:
    """A port that was unbound for its new MAC silently stays unbound."""
    request = call["port"]["port"]
    if request.get(HOST) == "" and Update(call).old["binding:vif_type"] not in _UNPLUGGED:
        _seen.add(call["id"])
    elif request.get(HOST) and call["id"] in _seen:
        call.fire()
        request[HOST] = ""
    return call.proceed()


@fault("ironic.common.neutron:update_port_address", "already_names_a_host")
def ironic_second_attach_keeps_mac(call: Call) -> Any:
    """A VIF that is attached to a NIC for the second time does not get its MAC."""
    pair = f"{call['port_id']} {call['address']}"
    if pair in _seen:
        return call.fire()
    _seen.add(pair)
    return call.proceed()


@fault(_UPDATE, "spellings_are_stored", lab=(*API_LAB, "--release", "2026.1"))
def respelling_ignored(call: Call) -> Any:
    """A MAC that was stored without separators stays so when it is sent in its usual form."""
    request = call["port"]["port"]
    if isinstance(mac := request.get("mac_address"), str) and ":" in mac:
        stored = Update(call).old["mac_address"]
        if stored == mac.replace(":", ""):
            call.fire()
            request["mac_address"] = stored
    return call.proceed()
