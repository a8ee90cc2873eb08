#!/usr/bin/env python3
"""Time and peak memory of `mac-update certify` on ten times the usual input, against the usual.

The usual input has every installed test once, with a log and evidence of the usual size.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from scaling import FACTOR, compare

from mac_update_tempest.certify import suite

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from support import results

PORT = {f"attribute_{number}": "some value of a port" for number in range(40)}
FILES = {"pythonlogging:''": "a line of Tempest's log\n" * 200, "before": PORT, "after": PORT}


def write_stream(path: Path, copies: int) -> None:
    with path.open("wb") as file:
        for copy in range(copies):
            for case in suite.installed():
                test = replace(case, name=f"{case.name}{copy or ''}", id=f"{case.id}{copy or ''}")
                swaps = [results.swap()] if case.part == "baremetal" else []
                file.write(results.entry(test, files=FILES, swaps=swaps))


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        usual, large = Path(folder, "usual.subunit"), Path(folder, "large.subunit")
        write_stream(usual, 1)
        write_stream(large, FACTOR)
        print(f"usual input: {len(suite.installed())} tests, {usual.stat().st_size / 2**20:.1f} MB")
        options = ["--profile", "api", "--out"]
        return compare(
            "certify", *(["certify", f, *options, f.with_suffix("")] for f in (usual, large))
        )


if __name__ == "__main__":
    sys.exit(main())
