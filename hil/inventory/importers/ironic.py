"""Ironic's own nodes and ports. Bifrost's files hold the same `driver_info`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hil.inventory.importers import structured
from hil.inventory.importers.draft import Draft, Entry, canonical, filled

Resource = Mapping[str, Any]

_PREFIXES = ("ipmi", "redfish", "drac", "ilo", "irmc", "xclarity", "ibmc")
SCOPE = (
    "A token of project scope sees only the nodes that its project owns or leases: "
    "name a system-scoped entry of clouds.yaml with --os-ironic-cloud"
)


def from_ironic(
    nodes: Iterable[Resource],
    ports: Iterable[Resource],
    protocol: str | None = None,
    portgroups: Sequence[Resource] = (),
) -> Draft:
    draft = Draft("Ironic", protocol)
    ports_of = defaultdict(list)
    for port in sorted(ports, key=_in_use_first(portgroups)):
        ports_of[port["node_uuid"]].append(port)
    for node in sorted(nodes, key=lambda node: node["name"] or node["uuid"]):
        name = node["name"] or node["uuid"]
        nics = [nic(port["address"], port) for port in ports_of[node["uuid"]]]
        if not nics:
            draft.notes.append(f"node {name} is left out: it has no port, so no MAC")
            continue
        entry = draft.add(0, name, nics, ironic_node=node["uuid"])
        info = node["driver_info"]
        if "Redacted" in str(info.get("content")):
            entry.notes.append(
                "no power control: Ironic shows its BMC only to its owner, or to a token of "
                "system scope (see --os-ironic-cloud)"
            )
            continue
        add_driver_info(draft, entry, node.get("power_interface") or node["driver"], info)
        entry.notes += structured.unread_notes(info, entry.data)
    return draft


def _in_use_first(portgroups: Sequence[Resource]) -> Callable[[Resource], tuple[Any, ...]]:
    def has_vif(holder: Resource) -> bool:
        return "tenant_vif_port_id" in (holder.get("internal_info") or {})

    in_use = {group["uuid"] for group in portgroups if has_vif(group)}
    in_bond = bond_order(portgroups)
    return lambda port: (
        not (has_vif(port) or port.get("portgroup_uuid") in in_use),
        in_bond(port),
        not port.get("pxe_enabled"),
        port["address"],
    )


def bond_order(portgroups: Iterable[Resource]) -> Callable[[Resource], bool]:
    """Return a sort key that puts first the member whose MAC the cloud knows as the bond's."""
    of_bonds = {canonical(group.get("address")) for group in portgroups} - {None}
    return lambda port: canonical(port["address"]) not in of_bonds


def nic(mac: str, port: Resource) -> dict[str, Any]:
    link = filled(**port.get("local_link_connection") or {})
    return {"mac": mac, "link": {key: str(value) for key, value in link.items()}}


def add_driver_info(draft: Draft, entry: Entry, driver: str | None, info: Resource) -> None:
    driver = (driver or "").lower()
    offered = [prefix for prefix in _PREFIXES if info.get(f"{prefix}_address")]
    # An iDRAC or iRMC node may carry standard details beside its maker's.
    named = [prefix for prefix in offered if prefix in driver and prefix in ("ipmi", "redfish")]
    prefix = next(iter(named or offered), "")
    if prefix == "ipmi" and _bridged(info):
        # Without the bridge, a power command would reach the chassis and not this node.
        entry.notes.append("no power control: bridged IPMI is not supported")
        return
    extras: dict[str, Any] = {}
    if prefix == "ipmi":
        extras = {"port": info.get("ipmi_port"), "cipher_suite": info.get("ipmi_cipher_suite")}
    elif prefix == "redfish":
        extras = {"system": info.get("redfish_system_id"), "ca_file": _ca_file(entry, info)}
    address, username = (str(info.get(f"{prefix}_{key}") or "") for key in ("address", "username"))
    draft.add_bmc(entry, prefix, address, username=username, **extras)


def _bridged(info: Resource) -> bool:
    bridging = info.get("ipmi_bridging") or info.get("ipmi_target_address") or "no"
    return str(bridging).lower() != "no"


def _ca_file(entry: Entry, info: Resource) -> str | None:
    verify = str(info.get("redfish_verify_ca"))
    if verify.lower() in ("false", "no", "off", "0"):
        entry.notes.append("its certificate was not verified: set bmc.fingerprint or bmc.ca_file")
    return verify if "/" in verify else None
