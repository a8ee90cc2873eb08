"""A tenant who has Nova deploy the rack's servers."""

import base64
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from hil.clock import CLOCK
from hil.errors import CloudError
from hil.lab.rack import bond
from hil.lab.rack.api import Api, address_pairs
from hil.lab.rack.options import RackOptions

FLAVOR = "metal"
AT_ONCE = 8
TIMEOUT = 900


def deploy(tenant: Any, admin: Any, image_id: str, network_id: str, rack: RackOptions) -> None:
    """Have Nova deploy an instance on each server, and wait for them.

    Nova makes the ports, and its scheduler chooses which node each instance gets.
    """
    api = Api(tenant)
    request = {
        "flavorRef": FLAVOR,
        "imageRef": image_id,
        "config_drive": True,
        "networks": [{"uuid": network_id}] * len(rack.vif_slots),
        "security_groups": [{"name": api.security_group()}],
    }

    def create(number: int) -> None:
        body = {"server": {"name": f"server-{number}", **request}}
        if rack.lacp:
            body["server"]["user_data"] = base64.b64encode(bond.user_data(number)).decode()
        instance = api.request("compute", "POST", "/servers", body)["server"]["id"]
        CLOCK.wait_for(f"Nova to deploy {instance}", lambda: _is_active(api, instance), TIMEOUT, 1)
        for port in api.ports(f"device_id={instance}"):
            pairs = {"port": {"allowed_address_pairs": address_pairs(number)}}
            # Only the network's owner may give a port an address pair.
            Api(admin).request("network", "PUT", f"/v2.0/ports/{port['id']}", pairs)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(create, range(rack.nodes)))


def _is_active(api: Api, instance: str) -> bool:
    server = api.request("compute", "GET", f"/servers/{instance}")["server"]
    if server["status"] == "ERROR":
        cause = server.get("fault", {}).get("message", "it gives no reason")
        raise CloudError(f"Nova could not deploy {server['name']}: {cause}")
    return bool(server["status"] == "ACTIVE")
