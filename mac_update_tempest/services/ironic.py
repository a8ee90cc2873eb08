"""The few Ironic calls that the tests and the harness need."""

import json
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any

from tempest.lib import exceptions
from tempest.lib.common import rest_client

from hil.clock import CLOCK

Resource = dict[str, Any]

MICROVERSION = "1.80"
NODE_LOCK_TIMEOUT = 60
_HIGHEST_HEADER = "x-openstack-ironic-api-maximum-version"


class IronicClient(rest_client.RestClient):
    """A client of Ironic. `kind` is a collection: nodes, ports, portgroups or drivers.

    `microversion` is the highest that is wanted. An older Ironic is spoken to in its own highest.
    """

    node_lock_timeout: float = NODE_LOCK_TIMEOUT

    def __init__(self, *args: Any, microversion: str = MICROVERSION, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.microversion = microversion

    def list_resources(self, kind: str, **filters: object) -> list[Resource]:
        """Every match, with all its fields, across pages."""
        found: list[Resource] = []
        query = {"detail": True, **filters}
        while True:
            page = self._call("GET", f"{kind}?{urllib.parse.urlencode(query)}")
            found += page[kind]
            if not page.get("next"):
                return found
            query["marker"] = found[-1]["uuid"]

    def show_resource(self, kind: str, identifier: str) -> Resource:
        return self._call("GET", _path(kind, identifier))

    def create_resource(self, kind: str, **fields: object) -> Resource:
        return self._call("POST", kind, fields)

    def update_resource(self, kind: str, identifier: str, **fields: object) -> Resource:
        """Set top-level fields in one request. None removes a field."""
        patch = [
            {"op": "remove", "path": f"/{name}"}
            if value is None
            else {"op": "add", "path": f"/{name}", "value": value}
            for name, value in fields.items()
        ]
        return self._call("PATCH", _path(kind, identifier), patch)

    def delete_resource(self, kind: str, identifier: str) -> None:
        self._call("DELETE", _path(kind, identifier))

    def set_maintenance(self, node: str, reason: str) -> None:
        self._call("PUT", _path("nodes", node, "maintenance"), {"reason": reason})

    def clear_maintenance(self, node: str) -> None:
        self._call("DELETE", _path("nodes", node, "maintenance"))

    def set_provision_state(self, node: str, target: str) -> None:
        self._call("PUT", _path("nodes", node, "states", "provision"), {"target": target})

    def set_power_state(self, node: str, target: str, **options: int) -> None:
        self._call("PUT", _path("nodes", node, "states", "power"), {"target": target, **options})

    def show_inventory(self, node: str) -> Resource:
        """What inspection found in the node."""
        return dict(self._call("GET", _path("nodes", node, "inventory")).get("inventory") or {})

    def list_vifs(self, node: str) -> list[str]:
        return [vif["id"] for vif in self._call("GET", _path("nodes", node, "vifs"))["vifs"]]

    def attach_vif(self, node: str, vif: str, **placement: str) -> None:
        """Attach a Neutron port. `placement` is port_uuid or portgroup_uuid."""
        self._call("POST", _path("nodes", node, "vifs"), {"id": vif, **placement})

    def detach_vif(self, node: str, vif: str) -> None:
        self._call("DELETE", _path("nodes", node, "vifs", vif))

    def _call(self, method: str, path: str, body: object = None) -> Resource:
        # A catalog may list the endpoint with or without its version.
        url = path if self.base_url.rstrip("/").endswith("/v1") else f"v1/{path}"
        payload = None if body is None else json.dumps(body)
        for _ in CLOCK.attempts(self.node_lock_timeout, interval=0.5):
            try:
                return self._negotiating(method, url, payload)
            except exceptions.Conflict as error:
                # Ironic's periodic tasks lock nodes. Every other conflict is a real answer.
                if not is_node_locked(fault_string(error)):
                    raise
                locked = error
        raise locked

    def _negotiating(self, method: str, url: str, payload: str | None) -> Resource:
        headers = {**self.get_headers(), "X-OpenStack-Ironic-API-Version": self.microversion}
        try:
            response, answer = self.request(method, url, headers=headers, body=payload)
        except exceptions.RestClientException as error:
            refusal = getattr(error, "resp", None) or {}
            highest = refusal.get(_HIGHEST_HEADER, "")
            if refusal.get("status") != "406" or not _is_lower(highest, self.microversion):
                raise
            self.microversion = highest
            return self._negotiating(method, url, payload)
        return rest_client.ResponseBody(response, json.loads(answer or "{}"))


def _is_lower(version: str, other: str) -> bool:
    one, two = (re.fullmatch(r"1\.(\d{1,4})", text) for text in (version, other))
    return bool(one and two and int(one[1]) < int(two[1]))


def is_node_locked(words: str) -> bool:
    """Whether Ironic refused a request only because one of its tasks has the node for now."""
    return "is locked by host" in words


def fault_string(error: exceptions.RestClientException) -> str:
    """Ironic's own words, from the JSON that it nests inside its JSON error."""
    body = error.resp_body
    try:
        message = body["error_message"]
        fault = message if isinstance(message, Mapping) else json.loads(message)
        return str(fault["faultstring"])
    except (KeyError, TypeError, ValueError):
        return str(body)


def _path(*segments: str) -> str:
    return "/".join(urllib.parse.quote(segment, safe="") for segment in segments)
