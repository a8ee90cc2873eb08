"""What the installed product reads from the files that a user of some release wrote.

Run as a program, with that release's Python and its folder, it prints its `readings.json`.
"""

import dataclasses
import json
import sys
from pathlib import Path

from hil import inventory
from hil.swap import scenario
from mac_update_tempest.certify import suite, waivers
from mac_update_tempest.tests.scenario.backend import hosts

READERS = {
    "inventory.yaml": inventory.load,
    "imported.yaml": inventory.load,
    "hosts.yaml": hosts.load,
    "scenario.yaml": lambda path: scenario.load(str(path)),
    "waivers.yaml": lambda path: waivers.load(path, suite.installed()),
}


def reading(path):
    def plain(value):
        if not isinstance(value, Path):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if value.is_relative_to(path.parent):
            return str(value.relative_to(path.parent))
        return f"~/{value.relative_to(Path.home())}"

    return json.loads(json.dumps(READERS[path.name](path), default=plain))


def lost(then, now, where=""):
    """Where `now` lacks or contradicts `then`. It may have more keys."""
    # A node without a swapper could not be swapped, and now has the default one.
    if then is None and where.endswith("/swapper"):
        then = {"driver": "technician"}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if not (isinstance(then, dict) and isinstance(now, dict)):
        return [] if then == now else [f"{where} was {then!r}, and is {now!r}"]
    return [
        loss for key in then for loss in lost(then[key], now.get(key, "absent"), f"{where}/{key}")
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    print(json.dumps({name: reading(folder / name) for name in READERS}, indent=1))
