"""Judge what Ironic and Neutron say after a swap."""

from collections.abc import Iterable, Mapping

from hil.catalog import Tolerance
from hil.checks import results
from hil.model import Mac
from hil.record import Blame, CheckResult
from hil.snapshot import (
    HOST,
    PAIRS,
    IronicNic,
    Port,
    addresses_after,
    addresses_of,
    mac_of,
    pairs_after,
    pairs_of,
)

PROFILE = "binding:profile"
BINDING = (HOST, "binding:vif_type", "binding:vnic_type", "binding:vif_details", PROFILE)
# Any update changes these.
BOOKKEEPING = ("revision_number", "updated_at")
JUDGED_APART = ("mac_address", "fixed_ips", "dns_assignment", "status", PAIRS, *BINDING)


def ironic_mac(before: IronicNic, after: IronicNic, mac: Mac) -> CheckResult:
    check = results.IRONIC_MAC
    if after.mac != mac:
        return check.failed(Blame.CLOUD, f"Ironic's port has {after.mac}, not {mac}")
    if before.group_mac == before.mac and after.group_mac != mac:
        return check.failed(Blame.CLOUD, f"Ironic's port group has {after.group_mac}, not {mac}")
    if after.vif != before.vif:
        return check.failed(Blame.CLOUD, f"Ironic's port holds VIF {after.vif}, not {before.vif}")
    return check.passed(f"Ironic has {mac}, with the same VIF")


def neutron_mac(after: Port, mac: Mac) -> CheckResult:
    if mac_of(after) != mac:
        return results.NEUTRON_MAC.failed(Blame.CLOUD, f"Neutron has {mac_of(after)}, not {mac}")
    return results.NEUTRON_MAC.passed(f"Neutron has {mac}")


def port_kept(before: Port, after: Port, mac: Mac) -> CheckResult:
    others = (before.keys() | after.keys()) - {*BOOKKEEPING, *JUDGED_APART}
    changes = _changes(before, after, sorted(others))
    wanted, found = addresses_after(before, mac), addresses_of(after)
    if sorted(wanted) != sorted(found):
        changes.append(f"the addresses are {found}, not {wanted}")
    if _dns_names(before) != _dns_names(after):
        changes.append(f"the DNS names are {_dns_names(after)}, not {_dns_names(before)}")
    if pairs_of(after) != pairs_after(before, mac):
        changes.append(
            f"the address pairs are {_pairs(pairs_of(after))}, "
            f"not {_pairs(pairs_after(before, mac))}"
        )
    if changes:
        return results.PORT_KEPT.failed(Blame.CLOUD, f"on the port, {'; '.join(changes)}")
    return results.PORT_KEPT.passed(f"port {after['id']} keeps {', '.join(found)} and all else")


def binding_kept(before: Port, after: Port, new_link: Mapping[str, str]) -> CheckResult:
    """`new_link` is the new NIC's switch port, if it is another than the old one's."""
    changes = _changes(before, after, [key for key in BINDING if key != PROFILE or not new_link])
    links = after[PROFILE].get("local_link_information", [])
    if new_link and before[PROFILE].get("local_link_information") and new_link not in links:
        changes.append(f"the profile names the switch ports {links}, not {dict(new_link)}")
    if before["status"] == "ACTIVE":
        changes += _changes(before, after, ["status"])
    if changes:
        return results.BINDING_KEPT.failed(Blame.CLOUD, f"on the port, {'; '.join(changes)}")
    return results.BINDING_KEPT.passed(
        f"the binding is as before: vif_type {after['binding:vif_type']}, {after['status']}"
    )


def address_pairs(before: Port, after: Port, mac: Mac, tolerance: Tolerance) -> CheckResult:
    """Judge the pairs as the update left them, before any repair."""
    check = results.ADDRESS_PAIRS
    wanted, found = pairs_after(before, mac), pairs_of(after)
    if found == wanted:
        return check.passed(f"the pairs are {_pairs(found)}")
    if found == pairs_of(before):
        stale = _pairs(found - wanted)
        return check.deviated("pair-keeps-old-mac", f"{stale} stayed on the old MAC", tolerance)
    return check.failed(Blame.CLOUD, f"the pairs are {_pairs(found)}, not {_pairs(wanted)}")


def _changes(before: Port, after: Port, keys: Iterable[str]) -> list[str]:
    return [
        f"{key} went from {before.get(key)!r} to {after.get(key)!r}"
        for key in keys
        if _comparable(before.get(key)) != _comparable(after.get(key))
    ]


def _comparable(value: object) -> object:
    # Neutron returns its lists in no fixed order.
    return sorted(value, key=repr) if isinstance(value, list) else value


def _dns_names(port: Port) -> list[str]:
    # Without a dns_name, Neutron makes names from the addresses, and a SLAAC one changes.
    named = port.get("dns_assignment") if port.get("dns_name") else None
    return sorted(entry["fqdn"] for entry in named or ())


def _pairs(pairs: Iterable[tuple[str, Mac]]) -> str:
    return ", ".join(f"{ip} at {mac}" for ip, mac in sorted(pairs)) or "none"
