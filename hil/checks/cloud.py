"""Judge what Ironic and Neutron say after a swap."""

from collections.abc import Callable, Iterable, Mapping

from hil.catalog import Tolerance
from hil.change import NicChange, Vif, differs
from hil.checks.observed import Observed
from hil.checks.results import Check, worst
from hil.model import Mac
from hil.record import Blame, CheckResult
from hil.snapshot import (
    BINDING,
    BOOKKEEPING,
    PAIRS,
    PROFILE,
    IronicPort,
    Port,
    addresses_after,
    addresses_of,
    mac_of,
    pairs_after,
    pairs_of,
    subports_of,
)

JUDGED_APART = ("mac_address", "fixed_ips", "dns_assignment", "status", PAIRS, *BINDING)
# Neutron stores these when it binds, so a newer driver writes others than the port had.
DETAILS = "binding:vif_details"
NO_VIF = "the card has no VIF"


def ironic_mac(before: IronicPort, after: IronicPort, mac: Mac) -> CheckResult:
    check = IRONIC_MAC
    if after.mac != mac:
        return check.failed(Blame.CLOUD, f"Ironic's port has {after.mac}, not {mac}")
    if before.group_mac == before.mac and after.group_mac != mac:
        return check.failed(Blame.CLOUD, f"Ironic's port group has {after.group_mac}, not {mac}")
    if after.vif != before.vif:
        return check.failed(Blame.CLOUD, f"Ironic's port holds VIF {after.vif}, not {before.vif}")
    return check.passed(f"Ironic has {mac}, with {'the same' if after.vif else 'no'} VIF")


def neutron_mac(after: Port, mac: Mac) -> CheckResult:
    if mac_of(after) != mac:
        return NEUTRON_MAC.failed(Blame.CLOUD, f"Neutron has {mac_of(after)}, not {mac}")
    return NEUTRON_MAC.passed(f"Neutron has {mac}")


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
        return PORT_KEPT.failed(Blame.CLOUD, f"on the port, {'; '.join(changes)}")
    return PORT_KEPT.passed(f"port {after['id']} keeps {', '.join(found)} and all else")


def binding_kept(before: Port, after: Port, new_link: Mapping[str, str]) -> CheckResult:
    """Judge the binding. `new_link` is the new NIC's switch port, if that is another one."""
    free = (DETAILS, PROFILE) if new_link else (DETAILS,)
    changes = _changes(before, after, [key for key in BINDING if key not in free])
    links = after.get(PROFILE, {}).get("local_link_information", [])
    if new_link and before[PROFILE].get("local_link_information") and new_link not in links:
        changes.append(f"the profile names the switch ports {links}, not {dict(new_link)}")
    if before["status"] == "ACTIVE":
        changes += _changes(before, after, ["status"])
    if changes:
        return BINDING_KEPT.failed(Blame.CLOUD, f"on the port, {'; '.join(changes)}")
    kept = f"the binding is as before: vif_type {after['binding:vif_type']}, {after['status']}"
    return BINDING_KEPT.passed("; ".join([kept, *_changes(before, after, [DETAILS])]))


def address_pairs(before: Port, after: Port, mac: Mac, tolerance: Tolerance) -> CheckResult:
    """Judge the pairs as the update left them, before any repair."""
    check = ADDRESS_PAIRS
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
    changed = [one for one in seen.changes if one.new] or seen.changes
    return [one for one in changed if one.ironic_port and one.ironic_port.mac == one.old]


def _with_pairs(seen: Observed) -> list[NicChange]:
    """The NICs whose port had a pair at the update. One that is added later shows nothing."""
    return [
        change
        for change, vif in seen.vifs
        if ADDRESS_PAIRS.name in change.judged or (pairs_of(vif.port) and not seen.ports)
    ]


def _judged_by_the_update(
    name: str, requirement: str, which: Callable[[Observed], list[NicChange]], otherwise: str
) -> Check:
    """Declare a check that only the moment of the update can show, so that step judges it."""
    return Check(
        name,
        requirement,
        applies=lambda seen: None if which(seen) else otherwise,
        judge=lambda seen: worst(change.judged.get(name) for change in which(seen)),
    )


def _for_each_vif(
    judge: Callable[[NicChange, Vif, Port], CheckResult],
) -> Callable[[Observed], CheckResult | None]:
    def judge_all(seen: Observed) -> CheckResult | None:
        if not seen.ports:
            return None
        return worst(judge(change, vif, seen.ports[vif.id]) for change, vif in seen.vifs)

    return judge_all


def _judge_ironic(seen: Observed) -> CheckResult | None:
    if not seen.ironic_ports:
        return None
    return worst(
        ironic_mac(change.ironic_port, seen.ironic_ports[change.ironic_port.uuid], change.fitted)
        for change in seen.changes
        if change.ironic_port
    )


IRONIC_UPDATE = _judged_by_the_update(
    "ironic-update", "nic-replacement", _to_update, "Ironic had the new MAC already"
)
ADDRESS_PAIRS = _judged_by_the_update(
    "address-pairs", "address-pairs", _with_pairs, "no port has an address pair"
)
IRONIC_MAC = Check("ironic-mac", "nic-replacement", vital=True, judge=_judge_ironic)
NEUTRON_MAC = Check(
    "neutron-mac",
    "update",
    _has_vif,
    vital=True,
    judge=_for_each_vif(lambda change, _, port: neutron_mac(port, change.port_mac)),
)
PORT_KEPT = Check(
    "port-kept",
    "update",
    _has_vif,
    judge=_for_each_vif(lambda change, vif, port: port_kept(vif.port, port, change.port_mac)),
)
BINDING_KEPT = Check(
    "binding-kept",
    "nic-replacement",
    _has_vif,
    judge=_for_each_vif(lambda change, vif, port: binding_kept(vif.port, port, change.link)),
)
CHECKS = (IRONIC_UPDATE, ADDRESS_PAIRS, IRONIC_MAC, NEUTRON_MAC, PORT_KEPT, BINDING_KEPT)
