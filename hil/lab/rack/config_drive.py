"""The config drive of a Debian server, which ties its network settings to its first MACs."""

import base64
import gzip
import json
import tempfile
import uuid
from pathlib import Path

from hil.lab.rack import host
from hil.lab.rack.node import RackNode

FILE = "config-drive.iso"
# Ironic's API masks the drive, and a deploy agent is the only one that it is handed to.
IRONIC_DATABASE = ("mariadb", "--no-defaults", "--socket=/run/mariadb-core.sock", "ironic")


def write(node: RackNode) -> None:
    """Make a drive of the form that Nova's has, for a server that Nova does not deploy."""
    links = [
        {"id": f"nic{slot}", "type": "phy", "mtu": 1500, "ethernet_mac_address": mac}
        for slot, mac in enumerate(node.macs[: node.card_ports])
    ]
    networks = [
        {"id": f"network{slot}", "link": link["id"], "type": "ipv4_dhcp"}
        for slot, link in enumerate(links)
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
        host.run(
            "genisoimage", "-quiet", "-J", "-r", "-V", "config-2", "-o", node.directory / FILE, root
        )


def copy_from_ironic(node: RackNode) -> None:
    """Put the drive that Nova made into the server, as the deploy agent would."""
    query = f"select json_value(instance_info, '$.configdrive') from nodes where uuid='{node.uuid}'"
    packed = host.run(*IRONIC_DATABASE, "--skip-column-names", "--execute", query).strip()
    if packed != "NULL":
        (node.directory / FILE).write_bytes(gzip.decompress(base64.b64decode(packed)))
