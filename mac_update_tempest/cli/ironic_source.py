"""What `mac-update inventory import` reads from Ironic."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

from hil.errors import CloudError, InputError
from hil.inventory import importers
from hil.inventory.importers import learn
from hil.inventory.importers.ironic import SCOPE
from mac_update_tempest import clouds_yaml
from mac_update_tempest.cloud import asking


class IronicSource:
    def __init__(self, cloud: str | None, ironic_cloud: str | None) -> None:
        self._cloud = clouds_yaml.connect(ironic_cloud or cloud)

    def draft(self, chosen: Sequence[str], protocol: str | None) -> importers.Draft:
        nodes = self._nodes
        if not nodes:
            raise InputError(f"Ironic shows these credentials no node. {SCOPE}")
        if chosen:
            if absent := set(chosen) - {node[key] for node in nodes for key in ("name", "uuid")}:
                names = ", ".join(sorted(absent))
                raise InputError(f"Ironic has no node {names}, or hides it. {SCOPE}")
            nodes = [node for node in nodes if {node["name"], node["uuid"]} & set(chosen)]
        return importers.from_ironic(nodes, self._list("ports"), protocol, self._list("portgroups"))

    def teach(self, draft: importers.Draft, topics: Collection[str]) -> list[str]:
        """Add what Ironic knows to the draft. Return the names of the nodes that it lacks."""
        known = {node[key]: node for node in self._nodes for key in ("name", "uuid")}
        unknown = []
        for entry in draft.entries:
            if not (node := known.get(entry.data.get("ironic_node", entry.data["name"]))):
                entry.notes.append(f"Ironic has no such node, or hides it. {SCOPE}")
                unknown.append(entry.data["name"])
                continue
            if "instance" in topics:
                learn.take_instance(entry, node)
            if "cards" in topics:
                learn.take_inspection(entry, self._cloud.inspection(node["uuid"]))
        return unknown

    @functools.cached_property
    def _nodes(self) -> list[dict[str, Any]]:
        return self._list("nodes")

    def _list(self, kind: str) -> list[dict[str, Any]]:
        try:
            with asking("Ironic", f"list its {kind}"):
                return self._cloud.ironic.list_resources(kind)
        except CloudError as error:
            if error.status == 403 and "scope" not in str(error):
                raise CloudError(f"{str(error).rstrip('.')}. {SCOPE}", error.status) from None
            raise
