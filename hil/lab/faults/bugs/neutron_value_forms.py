"""The update fails only for one of the forms in which a value may be sent."""

from typing import Any

from .kit import Call, fault
from .neutron_refusals import BOUND_CHECK
from .port_update import MODEL, PAIRS, Port, Update, on_mac_change


def _as_sent() -> Port:
    """The request before Neutron converted its values."""
    import pecan

    return dict(pecan.request.json["port"])


@on_mac_change(MODEL, when=lambda port: port[PAIRS])
def null_pairs_ignored(update: Update) -> Port:
    """Address pairs that are cleared with null, not with [], stay."""
    if _as_sent().get(PAIRS, []) is None:
        update.fire()
        del update.request[PAIRS]
    return dict(update.proceed())


@on_mac_change(MODEL)
def textual_boolean_misread(update: Update) -> Port:
    """An admin_state_up of "False", as text, counts as true."""
    if _as_sent().get("admin_state_up") == "False":
        update.fire()
        update.request["admin_state_up"] = True
    return dict(update.proceed())


@on_mac_change(MODEL, when=lambda port: port["fixed_ips"])
def subnet_alone_replaces_address(update: Update) -> Port:
    """Addresses that are named by their subnet alone are allocated anew."""
    wanted = update.request.get("fixed_ips")
    if wanted and all("ip_address" not in address for address in wanted):
        update.fire()
        update.write({"fixed_ips": []})
    return dict(update.proceed())


@fault(BOUND_CHECK, MODEL)
def own_mac_in_upper_case_refused(call: Call) -> Any:
    """A bound port takes its own MAC for a new one if it is sent in upper case."""
    if call["binding"].vif_type == "ovs" and "mac_address" in call["port"]:
        sent = _as_sent()["mac_address"]
        if sent != call["port"]["mac_address"] == call["orig_port"]["mac_address"]:
            call.fire()
            call["port"] = {"mac_address": sent}
    return call.proceed()


@fault("neutron.db.ipam_pluggable_backend:IpamPluggableBackend.update_port_with_ips", MODEL)
def generated_mac_leaves_slaac(call: Call) -> Any:
    """A SLAAC address keeps the old MAC if the new one was asked for with null."""
    derived = any("ff:fe" in str(address.ip_address) for address in call["db_port"].fixed_ips)
    if derived and call["new_mac"] and _as_sent().get("mac_address", "") is None:
        call.fire()
        call["new_mac"] = None
    return call.proceed()
