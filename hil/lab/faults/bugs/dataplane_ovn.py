"""OVN's rows do not follow the update."""

from typing import Any

from .dataplane import former_mac, on_ovn
from .kit import Call

CLIENT = "neutron.plugins.ml2.drivers.ovn.mech_driver.ovsdb.ovn_client:OVNClient"


def _old_mac(call: Call) -> str | None:
    old = former_mac(call["port"]["id"], call["port"]["mac_address"])
    if old:
        call.fire()
    return old


@on_ovn(f"{CLIENT}._get_port_options", "OvnTest")
def ovn_keeps_old_mac(call: Call) -> Any:
    """The logical port keeps the old MAC."""
    if old := _old_mac(call):
        call["port"] = {**call["port"], "mac_address": old}
    return call.proceed()


@on_ovn(f"{CLIENT}._get_allowed_addresses_from_port", "test_old_mac_and_foreign")
def ovn_allows_old_mac_too(call: Call) -> Any:
    """Port security gains the new MAC, but keeps the old one as well."""
    allowed, extra_macs = call.proceed()
    if old := _old_mac(call):
        allowed += [entry.replace(call["port"]["mac_address"], old) for entry in allowed]
    return allowed, extra_macs


@on_ovn(f"{CLIENT}._get_allowed_addresses_from_port", "own_stays")
def ovn_loses_pairs(call: Call) -> Any:
    """Port security for the new MAC leaves out the allowed address pairs."""
    if call["port"].get("allowed_address_pairs") and _old_mac(call):
        call["port"] = {**call["port"], "allowed_address_pairs": []}
    return call.proceed()


@on_ovn(f"{CLIENT}.add_txns_to_sync_port_dns_records", r"\.Ipv6Test.*records")
def ovn_keeps_old_ptr_record(call: Call) -> Any:
    """The old SLAAC address keeps its PTR record."""
    if _old_mac(call):
        call["original_port"] = None
    return call.proceed()
