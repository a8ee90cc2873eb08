#!/usr/bin/env python3
"""Time and peak memory of `mac-update inventory check` on ten times the usual input.

The usual input is two full racks: 84 nodes, each written out as the sample's second node is.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import yaml

USUAL, FACTOR, LIMIT, ROUNDS = 84, 10, 12, 5
MAC_UPDATE = Path(sys.executable).with_name("mac-update")
SAMPLE = Path(__file__).resolve().parents[2] / "etc/inventory.yaml.sample"


def write_inventory(path: Path, count: int) -> None:
    node = yaml.safe_load(SAMPLE.read_text())["nodes"][1]
    with path.open("w") as file:
        file.write("version: 1\nnodes:\n")
        for number in range(count):
            suffix = number.to_bytes(2, "big").hex(":")
            node["name"] = node["ironic_node"] = f"node-{number}"
            node["bmc"].update(address=f"bmc-{number}.example", uuid=str(uuid.UUID(int=number)))
            node["nics"][0].update(mac=f"02:00:00:01:{suffix}", spare_mac=f"02:00:00:02:{suffix}")
            yaml.safe_dump([node], file)


def measure(path: Path) -> tuple[float, float]:
    """Seconds and megabytes of one run of the command."""
    started = time.perf_counter()
    process = subprocess.Popen([MAC_UPDATE, "inventory", "check", path], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"inventory check exited with status {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        usual, large = Path(folder, "usual.yaml"), Path(folder, "large.yaml")
        write_inventory(usual, USUAL)
        write_inventory(large, USUAL * FACTOR)
        rounds = [(measure(usual), measure(large)) for _ in range(ROUNDS)]
    ratios = []
    for index, (name, unit) in enumerate((("time", "s"), ("memory", "MB"))):
        small, big = (statistics.median(run[size][index] for run in rounds) for size in (0, 1))
        ratios.append(big / small)
        print(
            f"inventory check {name}: {big:.2f} {unit} on {USUAL * FACTOR} nodes, against "
            f"{small:.2f} {unit} on {USUAL}: ratio {big / small:.2f} (limit {LIMIT})"
        )
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
