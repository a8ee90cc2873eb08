#!/usr/bin/env python3
"""Pin the lab's services to the newest point releases of one OpenStack series.

Give it that series' upper-constraints.txt, from the repository openstack/requirements.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from hil.lab.venvs import PYTHON, pins_file

SERVICES = {
    "core": ("keystone", "neutron", "ironic", "networking-generic-switch"),
    "compute": ("nova", "glance", "openstack-placement"),
}
# For each series, how the versions of those services begin.
SERIES = {
    "2024.1": {"core": ("25", "24", "24.1", "7.3"), "compute": ("29", "28", "11")},
    "2024.2": {"core": ("26", "25", "26.1", "7.4"), "compute": ("30", "29", "12")},
    "2025.1": {"core": ("27", "26", "29", "7.5"), "compute": ("31", "30", "13")},
    "2025.2": {"core": ("28", "27", "32", "8.0"), "compute": ("32", "31", "14")},
    "2026.1": {"core": ("29", "28", "35", "9.1"), "compute": ("33", "32", "15")},
    "2026.2": {"core": ("30", "29", "39", "10.2"), "compute": ("34", "33", "16")},
}
# Later versions of setuptools lack pkg_resources, which the older services import.
COMMON = ("cheroot", "pymysql", "setuptools<81")
EXTRAS = {"core": COMMON, "compute": (*COMMON, "gunicorn", "libvirt-python")}
TIMEOUT = 1800


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", choices=SERIES)
    parser.add_argument("constraints", type=Path)
    args = parser.parse_args()
    for venv, versions in SERIES[args.series].items():
        wanted = [f"{n}=={v}.*" for n, v in zip(SERVICES[venv], versions, strict=True)]
        # The constraints hold Neutron itself, for its plugins' sake, and not at the newest.
        lines = args.constraints.read_text().splitlines()
        limits = [line for line in lines if line.partition("=")[0] not in SERVICES[venv]]
        path = pins_file(args.series, venv)
        path.write_text(resolve([*wanted, *EXTRAS[venv]], limits))
        print(f"wrote {path}")


def resolve(wanted: list[str], limits: list[str]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as constraints:
        print(*limits, sep="\n", file=constraints, flush=True)
        command = [sys.executable, "-m", "uv", "pip", "compile", "-", "-c", constraints.name]
        command += ["--python-version", PYTHON, "--no-header", "--no-annotate", "--quiet"]
        return subprocess.check_output(command, input="\n".join(wanted), text=True, timeout=TIMEOUT)


if __name__ == "__main__":
    main()
