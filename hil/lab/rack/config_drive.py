"""The config drive of a Debian server, which ties its network settings to its first MACs."""

import base64
import gzip
import json
import tempfile
import uuid
from pathlib import Path
from typing import Any

from hil.lab.rack import bond, host
from hil.lab.rack.node import RackNode

FILE = "config-drive.iso"
# Ironic's API masks the drive, and a deploy agent is the only one that it is handed to.
IRONIC_DATABASE = ("mariadb", "--no-defaults", "--socket=/run/mariadb-core.sock", "ironic")


def write(node: RackNode) -> None:
    """Make a drive of the form that Nova's has, for a server that Nova does not deploy."""
    links: list[dict[str, Any]] = [
        {"id": f"nic{slot}", "type": "phy", "mtu": 1500, "ethernet_mac_address": mac}
        for slot, mac in enumerate(node.macs)
    ]
    addressed = links[: node.card_ports]
    if node.lacp:
        members = [link["id"] for link in links[:2]]
        bonded = {**links[0], "id": "bond", "type": "bond", "bond_links": members}
        for name, value in {"mode": bond.MODE, **bond.PROPERTIES}.items():
            bonded[f"bond_{name}"] = value
        addressed[:2] = [bonded]
        links.append(bonded)
    else:
        links = addressed
    networks = [
        {"id": f"network{slot}", "link": link["id"], "type": "ipv4_dhcp"}
        for slot, link in enumerate(addressed)
    ]
    documents = {
        # On bare metal an instance's UUID is not the machine's, so cloud-init does not trust its
        # cache, and reads the drive at every start.
        "meta_data.json": {"uuid": str(uuid.uuid4()), "hostname": node.name},
        "network_data.json": {"links": links, "networks": networks, "services": []},
    }
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root, "openstack/latest")
        folder.mkdir(parents=True)
        for name, document in documents.items():
            (folder / name).write_text(json.dumps(document))
        if node.lacp:
            (folder / "user_data").write_bytes(bond.user_data(node.number))
        host.run(
            "genisoimage", "-quiet", "-J", "-r", "-V", "config-2", "-o", node.directory / FILE, root
        )


def copy_from_ironic(node: RackNode) -> None:
    """Put the drive that Nova made into the server, as the deploy agent would."""
    query = f"select json_value(instance_info, '$.configdrive') from nodes where uuid='{node.uuid}'"
    packed = host.run(*IRONIC_DATABASE, "--skip-column-names", "--execute", query).strip()
    if packed != "NULL":
        (node.directory / FILE).write_bytes(gzip.decompress(base64.b64decode(packed)))
