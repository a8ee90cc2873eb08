"""The cloud's APIs, as one user who sets up the rack calls them."""

from typing import Any

from hil.clock import CLOCK
from hil.errors import CloudError, CloudUnavailable
from hil.secret import redact

# The first with shards.
IRONIC_VERSION = "1.82"
TIMEOUT = 180


class Api:
    """Calls Ironic, Neutron and Nova with one session."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def ironic(self, method: str, path: str, body: Any = None) -> Any:
        # A node is locked for a moment whenever Ironic looks at its power.
        return CLOCK.wait_for(
            f"Ironic to take {method} {path}",
            lambda: [self.request("baremetal", method, f"/v1/{path}", body)],
            TIMEOUT,
        )[0]

    def create(self, kind: str, **fields: Any) -> str:
        """Make something in Neutron, and return its id."""
        key = kind.replace("-", "_")
        return self.request("network", "POST", f"/v2.0/{kind}s", {key: fields})[key]["id"]

    def ports(self, query: str) -> list[dict[str, Any]]:
        return self.request("network", "GET", f"/v2.0/ports?{query}")["ports"]

    def security_group(self) -> str:
        group = self.create("security-group", name="rack", description="Ping and SSH")
        ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
        for rule in ({"protocol": "icmp"}, ssh):
            self.create("security-group-rule", security_group_id=group, direction="ingress", **rule)
        return group

    def request(self, service: str, method: str, path: str, body: Any = None) -> Any:
        response = self._session.request(
            path,
            method,
            json=body,
            endpoint_filter={"service_type": service, "interface": "public"},
            headers={"X-OpenStack-Ironic-API-Version": IRONIC_VERSION},
            raise_exc=False,
            log=False,
            timeout=TIMEOUT,
        )
        if not response.ok:
            busy = response.status_code == 503 or "is locked" in response.text
            raise (CloudUnavailable if busy else CloudError)(
                f"setting up the rack: {method} {path} got {response.status_code}: "
                + redact(response.text),
                response.status_code,
            )
        return response.json() if response.content else None


def address_pairs(number: int) -> list[dict[str, str]]:
    """The allowed address pairs of a server.

    Given without a MAC, a pair takes the port's, and a swap must carry it over.
    """
    return [{"ip_address": f"192.0.2.{100 + number}"}]
