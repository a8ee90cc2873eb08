"""JSON and YAML files: `openstack baremetal create`'s, TripleO's instackenv and Bifrost's."""

from collections.abc import Iterator
from typing import Any

from hil import userfile
from hil.inventory.importers import ironic, metal3, structured
from hil.inventory.importers.draft import Draft, Entry, split_macs
from hil.inventory.importers.structured import TEXT, listing, mapping
from hil.userfile import tree


def _ports(key: str) -> dict[str, Any]:
    link = {"type": ["object", "null"], "additionalProperties": TEXT}
    port = mapping(
        "portgroup_uuid", local_link_connection=link, **{key: {"type": "string", "minLength": 1}}
    )
    return listing(port | {"required": [key]})


_NODE = mapping(
    *("name", "uuid", "driver", "power_interface"),
    *("pm_type", "pm_addr", "pm_user", "pm_port", "pm_system_id"),
    mac={"type": ["array", "string", "null"], "items": {"type": "string"}},
    driver_info=mapping(),
    ports=_ports("address"),
    portgroups=listing(mapping("uuid", "address", ports=_ports("address"))),
)
_BIFROST_HOST = mapping(
    "name", "uuid", "driver", nics=_ports("mac"), driver_info=mapping(power=mapping())
)


def read(text: str, draft: Draft, kind: str | None) -> None:
    """Add the nodes of a JSON or YAML file to the draft. Without `kind`, its keys tell which."""
    documents = [userfile.Document(draft.source, r) for r in tree.parse_all(text, draft.source)]
    if kind == "metal3" or (kind is None and any(map(metal3.recognises, documents))):
        metal3.read(documents, draft)
        return
    document, *others = documents
    if others:
        raise others[0].error([], "a second document starts here: keep one a file")
    data = document.data
    top = data if isinstance(data, dict) else {}
    listed = [key for key in ("nodes", "chassis") if isinstance(top.get(key), list)]
    versioned = top["nodes"] if "nodes" in listed and "version" in top else []
    if any("nics" in node for node in versioned if isinstance(node, dict)):
        raise document.error([], "this is an inventory already: use `mac-update inventory check`")
    if kind in ("instackenv", "ironic") or (kind is None and (listed or isinstance(data, list))):
        for keys, node in _listed_nodes(document, draft):
            entry = _add_listed(draft, document.line(keys), node)
            entry.notes += structured.unread_notes(node, entry.data)
    else:
        _read_bifrost(document, draft)


def _listed_nodes(
    document: userfile.Document, draft: Draft
) -> Iterator[tuple[userfile.Keys, dict[str, Any]]]:
    nodes = listing(_NODE)
    if isinstance(document.data, list):
        document.validate(nodes)
        yield from (([index], node) for index, node in enumerate(document.data))
        return
    top = mapping(nodes=nodes, chassis=listing(mapping(nodes=nodes))) | {"type": "object"}
    document.validate(top if "chassis" in document.data else top | {"required": ["nodes"]})
    chassis = document.data.get("chassis") or []
    holders: list[tuple[userfile.Keys, Any]] = [(["chassis", n], c) for n, c in enumerate(chassis)]
    for keys, holder in [*holders, ([], document.data)]:
        for index, node in enumerate(holder.pop("nodes", None) or []):
            yield [*keys, "nodes", index], node
    draft.notes += structured.unread_notes(document.data, {})


def _add_listed(draft: Draft, line: int, node: dict[str, Any]) -> Entry:
    """Add a node of instackenv or of `baremetal create`. A file may mix the keys of both."""
    nics = [ironic.nic(port["address"], port) for port in _ports_of(node)]
    macs = node.get("mac") or []
    if macs and nics:
        draft.reject(line, "this node has both mac and ports: keep one")
    for field in [macs] if isinstance(macs, str) else macs:
        nics += [{"mac": mac} for mac in split_macs(field)]
    entry = draft.add(line, node.get("name"), nics, ironic_node=node.get("uuid"))
    driver = (node.get("pm_type") or "").lower()
    if node.get("driver_info") and not node.get("pm_addr"):
        driver = node.get("power_interface") or node.get("driver")
        ironic.add_driver_info(draft, entry, driver, node["driver_info"])
    elif prefix := next((name for name in ("ipmi", "redfish") if name in driver), None):
        ironic.add_driver_info(draft, entry, driver, _driver_info(prefix, node))
    else:
        # pm_port is left behind: it belongs to the maker's own protocol.
        port = None if driver else node.get("pm_port")
        details = {"username": node.get("pm_user"), "system": node.get("pm_system_id")}
        draft.add_bmc(entry, driver, node.get("pm_addr"), port=port, **details)
    return entry


def _ports_of(node: dict[str, Any]) -> list[dict[str, Any]]:
    groups = node.get("portgroups") or []
    members = [port for group in groups for port in group.get("ports") or []]
    return sorted([*members, *(node.get("ports") or [])], key=ironic.bond_order(groups))


def _driver_info(prefix: str, node: dict[str, Any]) -> dict[str, Any]:
    """Make Ironic's driver_info of the pm_ keys, and of its own keys that stand beside them."""
    names = {"addr": "address", "user": "username", "port": "port", "system_id": "system_id"}
    info = {key: value for key, value in node.items() if key.startswith(prefix)}
    return info | {
        f"{prefix}_{name}": node[f"pm_{key}"] for key, name in names.items() if f"pm_{key}" in node
    }


def _read_bifrost(document: userfile.Document, draft: Draft) -> None:
    host_schema = _BIFROST_HOST | {"type": "object"}
    document.validate({"type": "object", "additionalProperties": host_schema})
    for key, host in document.data.items():
        nics = [ironic.nic(nic["mac"], nic) for nic in host.get("nics") or []]
        name = host.get("name") or key
        entry = draft.add(document.line([key]), name, nics, ironic_node=host.get("uuid"))
        info = host.get("driver_info") or {}
        # Older files keep these under `power`.
        ironic.add_driver_info(draft, entry, host.get("driver"), (info.get("power") or {}) | info)
        entry.notes += structured.unread_notes(host, entry.data)
