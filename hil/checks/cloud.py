"""Judge what Ironic and Neutron say after a swap."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from hil.catalog import Tolerance
from hil.change import NicChange, Vif, differs
from hil.checks import results
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.model import Mac
from hil.record import Blame, CheckResult
from hil.snapshot import (
    BINDING,
    BOOKKEEPING,
    PAIRS,
    PROFILE,
    IronicNic,
    Port,
    addresses_after,
    addresses_of,
    mac_of,
    pairs_after,
    pairs_of,
    subports_of,
)

JUDGED_APART = ("mac_address", "fixed_ips", "dns_assignment", "status", PAIRS, *BINDING)
NO_VIF = "the card has no VIF"


def ironic_mac(before: IronicNic, after: IronicNic, mac: Mac) -> CheckResult:
    check = results.IRONIC_MAC
    if after.mac != mac:
        return check.failed(Blame.CLOUD, f"Ironic's port has {after.mac}, not {mac}")
    if before.group_mac == before.mac and after.group_mac != mac:
        return check.failed(Blame.CLOUD, f"Ironic's port group has {after.group_mac}, not {mac}")
    if after.vif != before.vif:
        return check.failed(Blame.CLOUD, f"Ironic's port holds VIF {after.vif}, not {before.vif}")
    return check.passed(f"Ironic has {mac}, with {'the same' if after.vif else 'no'} VIF")


def neutron_mac(after: Port, mac: Mac) -> CheckResult:
    if mac_of(after) != mac:
        return results.NEUTRON_MAC.failed(Blame.CLOUD, f"Neutron has {mac_of(after)}, not {mac}")
    return results.NEUTRON_MAC.passed(f"Neutron has {mac}")


def port_kept(before: Port, after: Port, mac: Mac) -> CheckResult:
    others = (before.keys() | after.keys()) - {*BOOKKEEPING, *JUDGED_APART, "trunk_details"}
    changes = _changes(before, after, sorted(others))
    if subports_of(before).keys() != subports_of(after).keys():
        changes.append(f"the subports are {[*subports_of(after)]}, not {[*subports_of(before)]}")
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
    links = after.get(PROFILE, {}).get("local_link_information", [])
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
        if differs(before.get(key), after.get(key))
    ]


def _dns_names(port: Port) -> list[str]:
    # Without a dns_name, Neutron makes names from the addresses, and a SLAAC one changes.
    named = port.get("dns_assignment") if port.get("dns_name") else None
    return sorted(entry["fqdn"] for entry in named or ())


def _pairs(pairs: Iterable[tuple[str, Mac]]) -> str:
    return ", ".join(f"{ip} at {mac}" for ip, mac in sorted(pairs)) or "none"


def _has_vif(seen: Observed) -> str | None:
    return None if seen.vifs else NO_VIF


def _to_update(seen: Observed) -> list[NicChange]:
    return [one for one in seen.changes if one.nic and one.nic.mac == one.old]


def _with_pairs(seen: Observed) -> list[NicChange]:
    """A pair that someone adds after the update shows nothing about it."""
    return [
        change
        for change, vif in seen.vifs
        if results.ADDRESS_PAIRS.name in change.judged or (pairs_of(vif.port) and not seen.ports)
    ]


def _judged_by_the_update(
    check: Check, which: Callable[[Observed], list[NicChange]], otherwise: str
) -> Check:
    return replace(
        check,
        applies=lambda seen: None if which(seen) else otherwise,
        judge=lambda seen: worst(change.judged.get(check.name) for change in which(seen)),
    )


def _for_each_vif(
    check: Check, judge: Callable[[NicChange, Vif, Port], CheckResult], vital: bool = False
) -> Check:
    def judge_all(seen: Observed) -> CheckResult | None:
        if not seen.ports:
            return None
        return worst(judge(change, vif, seen.ports[vif.id]) for change, vif in seen.vifs)

    return replace(check, applies=_has_vif, vital=vital, judge=judge_all)


def _judge_ironic(seen: Observed) -> CheckResult | None:
    if not seen.nics:
        return None
    return worst(
        ironic_mac(change.nic, seen.nics[change.nic.uuid], change.fitted)
        for change in seen.changes
        if change.nic
    )


CHECKS = (
    _judged_by_the_update(results.IRONIC_UPDATE, _to_update, "Ironic had the new MAC already"),
    _judged_by_the_update(results.ADDRESS_PAIRS, _with_pairs, "no port has an address pair"),
    replace(results.IRONIC_MAC, vital=True, judge=_judge_ironic),
    _for_each_vif(
        results.NEUTRON_MAC, lambda change, _, port: neutron_mac(port, change.port_mac), vital=True
    ),
    _for_each_vif(
        results.PORT_KEPT, lambda change, vif, port: port_kept(vif.port, port, change.port_mac)
    ),
    _for_each_vif(
        results.BINDING_KEPT,
        lambda change, vif, port: binding_kept(vif.port, port, change.link),
        vital=True,
    ),
)
