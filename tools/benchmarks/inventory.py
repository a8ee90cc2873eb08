#!/usr/bin/env python3
"""Time and peak memory of `mac-update inventory check` on ten times the usual input.

The usual input is two full racks: 84 nodes, each the sample's second with `common` written out.
"""

import sys
import tempfile
import uuid
from pathlib import Path

import yaml
from scaling import FACTOR, compare

USUAL = 84
SAMPLE = Path(__file__).resolve().parents[2] / "etc/inventory.yaml.sample"


def write_inventory(path: Path, count: int) -> None:
    sample = yaml.safe_load(SAMPLE.read_text())
    common, node = sample["common"], sample["nodes"][1]
    node = common | node | {"bmc": common["bmc"] | node["bmc"]}
    with path.open("w") as file:
        file.write("version: 1\nnodes:\n")
        for number in range(count):
            suffix = number.to_bytes(2, "big").hex(":")
            node["name"] = node["ironic_node"] = f"node-{number}"
            node["bmc"].update(address=f"bmc-{number}.example", uuid=str(uuid.UUID(int=number)))
            node["nics"][0].update(mac=f"02:00:00:01:{suffix}", spare_mac=f"02:00:00:02:{suffix}")
            yaml.safe_dump([node], file)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        usual, large = Path(folder, "usual.yaml"), Path(folder, "large.yaml")
        write_inventory(usual, USUAL)
        write_inventory(large, USUAL * FACTOR)
        return compare("inventory check", *(["inventory", "check", f] for f in (usual, large)))


if __name__ == "__main__":
    sys.exit(main())
