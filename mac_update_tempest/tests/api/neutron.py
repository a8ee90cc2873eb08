"""Neutron's API as one caller sees it. A refusal is an answer here, for the tests to judge."""

import json
import time
import urllib.parse
from dataclasses import dataclass, field

from tempest.lib import exceptions


@dataclass(frozen=True)
class Answer:
    status: int
    body: object  # the resource, the collection or the error, without its envelope
    headers: dict = field(default_factory=dict, repr=False)
    seconds: float = 0

    @property
    def outcome(self):
        """The status and, for a refusal, Neutron's name for the error."""
        error = (
            self.body.get("type") if self.status >= 400 and isinstance(self.body, dict) else None
        )
        return self.status, error


class Neutron:
    """`path` follows /v2.0/, as in "ports" or "qos/policies/ID"."""

    # Counts the requests of all callers that may have changed something.
    writes = 0

    def __init__(self, manager):
        self._client = manager.ports_client
        self.project_id = manager.credentials.project_id

    def ask(self, method, path, body=None, headers=None):
        try:
            return self.require(method, path, body, headers)
        except exceptions.RestClientException as error:
            if not hasattr(error, "resp"):
                raise
            return Answer(error.resp.status, getattr(error, "resp_body", None))

    def require(self, method, path, body=None, headers=None):
        """Like `ask`, but a refusal raises."""
        Neutron.writes += method != "GET"
        start = time.monotonic()
        response, text = self._client.request(
            method,
            f"v2.0/{path}",
            headers={**self._client.get_headers(), **(headers or {})},
            body=None if body is None else json.dumps(body),
        )
        document = json.loads(text or "{}")
        contents = [value for key, value in document.items() if not key.endswith("_links")]
        resource = contents[0] if len(contents) == 1 else document
        return Answer(response.status, resource, response, time.monotonic() - start)

    def get(self, path, **query):
        suffix = "?" + urllib.parse.urlencode(query, doseq=True) if query else ""
        return self.require("GET", path + suffix).body

    def create(self, collection, **attributes):
        return self.require("POST", collection, {_singular(collection): attributes}).body

    def update_port(self, port, attributes):
        return self.require("PUT", f"ports/{port['id']}", {"port": attributes}).body

    def delete(self, path):
        """Delete it, unless it is gone already."""
        try:
            self.require("DELETE", path)
        except exceptions.NotFound:
            return


def _singular(collection):
    name = collection.rpartition("/")[2].replace("-", "_")
    return name.removesuffix("ies") + "y" if name.endswith("ies") else name.removesuffix("s")
