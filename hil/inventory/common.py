"""The inventory's `common`: settings that stand once, and hold for every node."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hil import userfile
from hil.inventory import rules
from hil.userfile import tree

_KEY_BY_KEY = ("bmc", "ssh", "wire")


def hand_down(document: userfile.Document, schema: Mapping[str, Any]) -> None:
    """Make the document what it would be with `common` written out in each node.

    The values keep their lines, so an error points at the place to correct.
    """
    root = document.root.content
    if not isinstance(root, dict) or "common" not in root:
        return
    if str(document.data["version"]) == "1":
        raise document.error(["common"], "needs `version: 2`, which changes nothing else")
    alone = userfile.Document(document.source, tree.Value(0, {"common": root["common"]}))
    alone.validate({"properties": {"common": {"$ref": "#/$defs/common"}}, "$defs": schema["$defs"]})
    rest = dict(root)
    common = rest.pop("common")
    if "nodes" in rest and isinstance(nodes := rest["nodes"].content, list):
        if (
            common.size * len(nodes) > tree.MOST_VALUES
            or common.characters * len(nodes) > tree.MOST_CHARACTERS
        ):
            raise document.error(["common"], "too large, when it is repeated for every node")
        rest["nodes"] = replace(rest["nodes"], content=[_node(node, common) for node in nodes])
    document.reset(replace(document.root, content=rest))


def _node(node: tree.Value, common: tree.Value) -> tree.Value:
    if not isinstance(node.content, dict) or not isinstance(common.content, dict):
        return node
    merged = dict(node.content)
    for key, shared in common.content.items():
        own = merged.get(key)
        if own is None:
            # A node that names no BMC has none.
            if key != "bmc":
                merged[key] = shared
        elif own.plain and own.data() is None:
            del merged[key]
        elif key in _KEY_BY_KEY and isinstance(own.content, dict):
            assert isinstance(shared.content, dict)
            given = _for_bmc(shared.content, own.content) if key == "bmc" else shared.content
            merged[key] = replace(own, content=given | own.content)
    return replace(node, content=merged)


def _for_bmc(shared: dict[str, tree.Value], own: dict[str, tree.Value]) -> dict[str, tree.Value]:
    """A rack may mix protocols, and a node's fingerprint takes the place of the rack's CA."""
    stated = (shared | own).get("protocol")
    protocol = str(stated and stated.content).lower()
    return {
        key: value
        for key, value in shared.items()
        if rules._ONLY_FOR.get(key, protocol) == protocol
        and not (key == "ca_file" and "fingerprint" in own)
    }
