"""TripleO's instackenv files and Bifrost's inventories, as JSON or YAML."""

from typing import Any

from hil import userfile
from hil.inventory.importers import ironic
from hil.inventory.importers.draft import Draft, split_macs

# Only the keys that are read are checked. The schemas also keep all-digit values as text.
_TEXT = {"type": ["string", "null"]}


def _mapping(*texts: str, **others: Any) -> dict[str, Any]:
    return {"type": ["object", "null"], "properties": dict.fromkeys(texts, _TEXT) | others}


def _ports(key: str) -> dict[str, Any]:
    link = {"type": ["object", "null"], "additionalProperties": _TEXT}
    port = {key: {"type": "string", "minLength": 1}, "local_link_connection": link}
    items = {"type": "object", "required": [key], "properties": port}
    return {"type": ["array", "null"], "items": items}


_INSTACK_NODE = _mapping(
    *("name", "uuid", "pm_type", "pm_addr", "pm_user", "pm_port", "pm_system_id"),
    mac={"type": ["array", "string", "null"], "items": {"type": "string"}},
    ports=_ports("address"),
)
_BIFROST_HOST = _mapping(
    "name", "uuid", "driver", nics=_ports("mac"), driver_info=_mapping(power=_mapping())
)


def read(text: str, draft: Draft, kind: str | None) -> None:
    document = userfile.parse_yaml(text, draft.source)
    data = document.data
    listed = isinstance(data, dict) and isinstance(data.get("nodes"), list)
    if listed and "version" in data and any("nics" in n for n in data["nodes"] if type(n) is dict):
        raise document.error([], "this is an inventory already: use `mac-update inventory check`")
    if kind == "instackenv" or (kind is None and (listed or isinstance(data, list))):
        _read_instackenv(document, draft)
    else:
        _read_bifrost(document, draft)


def _read_instackenv(document: userfile.Document, draft: Draft) -> None:
    schema: dict[str, Any] = {"type": "array", "items": _INSTACK_NODE | {"type": "object"}}
    keys = [] if isinstance(document.data, list) else ["nodes"]
    if keys:
        schema = {"type": "object", "required": keys, "properties": {"nodes": schema}}
    document.validate(schema)
    for index, node in enumerate(document.data["nodes"] if keys else document.data):
        line = document.line([*keys, index])
        macs = node.get("mac") or []
        nics = [ironic.nic(port["address"], port) for port in node.get("ports") or []]
        if macs and nics:
            draft.reject(line, "this node has both mac and ports: keep one")
        for field in [macs] if isinstance(macs, str) else macs:
            nics += [{"mac": mac} for mac in split_macs(field)]
        entry = draft.add(line, node.get("name"), nics, ironic_node=node.get("uuid"))
        driver = (node.get("pm_type") or "").lower()
        if prefix := next((name for name in ("ipmi", "redfish") if name in driver), None):
            ironic.add_driver_info(draft, entry, driver, _driver_info(prefix, node))
        else:
            # pm_port is left behind: it belongs to the maker's own protocol.
            port = None if driver else node.get("pm_port")
            details = {"username": node.get("pm_user"), "system": node.get("pm_system_id")}
            draft.add_bmc(entry, driver, node.get("pm_addr"), port=port, **details)


def _driver_info(prefix: str, node: dict[str, Any]) -> dict[str, Any]:
    """A node may hold any of Ironic's own keys beside the pm_ ones."""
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
