"""Neutron's API as one caller sees it. A refusal is an answer here, for the tests to judge."""

import json
import time
import urllib.parse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tempest import clients
from tempest.lib import exceptions

from hil.clock import CLOCK
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.tempest_internals import Json

# The status and, for a refusal, Neutron's name for the error.
Outcome = tuple[int, str | None]
Headers = Mapping[str, str]

# A proxy or a rate limit gives these without passing the request on.
_TRY_LATER = (408, 429)
_RETRY_TIMEOUT = 120


@dataclass(frozen=True)
class Answer:
    status: int
    body: Any  # the resource, the collection or the error, without its envelope
    headers: Headers = field(default_factory=dict, repr=False)
    seconds: float = 0

    @property
    def outcome(self) -> Outcome:
        error = (
            self.body.get("type") if self.status >= 400 and isinstance(self.body, dict) else None
        )
        return self.status, error


class Neutron:
    """One caller's requests. `path` follows /v2.0/, as in "ports" or "qos/policies/ID"."""

    # Counts the requests of all callers that may have changed something. A refused POST may not.
    writes = 0

    def __init__(self, manager: clients.Manager) -> None:
        self._client = manager.ports_client
        self.project_id: str = manager.credentials.project_id

    def ask(
        self, method: str, path: str, body: Json | None = None, headers: Headers | None = None
    ) -> Answer:
        try:
            return self.require(method, path, body, headers)
        except exceptions.RestClientException as error:
            if not hasattr(error, "resp"):
                raise
            return Answer(error.resp.status, getattr(error, "resp_body", None))

    def require(
        self, method: str, path: str, body: Json | None = None, headers: Headers | None = None
    ) -> Answer:
        """Like `ask`, but a refusal raises."""
        for _ in CLOCK.attempts(_RETRY_TIMEOUT, interval=1):
            try:
                return self._send(method, path, body, headers)
            except (exceptions.UnexpectedResponseCode, exceptions.UnexpectedContentType) as error:
                if not hasattr(error, "resp") or error.resp.status not in _TRY_LATER:
                    raise
                put_off = error
        raise put_off

    def _send(self, method: str, path: str, body: Json | None, headers: Headers | None) -> Answer:
        if method in ("PUT", "DELETE"):
            Neutron.writes += 1
        if method == "PUT" and "mac_address" in (body or {}).get("port", {}):
            preparation.note_mac_update()
        start = time.monotonic()
        response, text = self._client.request(
            method,
            f"v2.0/{path}",
            headers={**self._client.get_headers(), **(headers or {})},
            body=None if body is None else json.dumps(body),
        )
        if method == "POST":
            Neutron.writes += 1
        document = json.loads(text or "{}")
        contents = [value for key, value in document.items() if not key.endswith("_links")]
        resource = contents[0] if len(contents) == 1 else document
        return Answer(response.status, resource, response, time.monotonic() - start)

    def get(self, path: str, **query: object) -> Any:
        suffix = "?" + urllib.parse.urlencode(query, doseq=True) if query else ""
        return self.require("GET", path + suffix).body

    def create(self, collection: str, **attributes: Any) -> Json:
        """Create a resource. The test is skipped if a quota has no room for it."""
        kind = _singular(collection)
        with preparation.creating(f"a {kind}"):
            return self.require("POST", collection, {kind: attributes}).body

    def create_many(self, collection: str, resources: Sequence[Json]) -> list[Json]:
        """Like `create`, in one bulk request."""
        with preparation.creating(f"the {collection}"):
            return list(self.require("POST", collection, {collection: resources}).body)

    def update_port(self, port: Json, attributes: Json) -> Json:
        return self.require("PUT", f"ports/{port['id']}", {"port": attributes}).body

    def delete(self, path: str) -> None:
        """Delete it, unless it is gone already."""
        try:
            self.require("DELETE", path)
        except exceptions.NotFound:
            return


def _singular(collection: str) -> str:
    name = collection.rpartition("/")[2].replace("-", "_")
    return name.removesuffix("ies") + "y" if name.endswith("ies") else name.removesuffix("s")
