#!/usr/bin/env python3
"""Time of `tempest run --list-tests` with this plugin, against the same environment without it.

To leave the plugin out, a copy of its metadata without entry points goes first on the path.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT, ROUNDS = 1.15, 7
TEMPEST = Path(sys.executable).with_name("tempest")
OURS = "mac_update_tempest.tests."


class Workspace:
    def __init__(self, folder: Path, plugin: bool) -> None:
        self.plugin = plugin
        self.folder = folder / "workspace"
        folder.mkdir()
        # stevedore caches entry points, so each side needs a cache of its own.
        self.env = os.environ | {
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "PYTHON": sys.executable,
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        if not plugin:
            mask = folder / "mask/mac_update_tempest-0.dist-info"
            mask.mkdir(parents=True)
            (mask / "METADATA").write_text("Name: mac-update-tempest\nVersion: 0\n")
            self.env["PYTHONPATH"] = str(mask.parent)
        self._tempest(folder, "init", str(self.folder))
        self.time_listing()  # fills the caches

    def time_listing(self) -> float:
        started = time.perf_counter()
        listed = self._tempest(self.folder, "run", "--list-tests")
        if (OURS in listed) != self.plugin or "tempest.api." not in listed:
            sys.exit(f"the wrong tests were listed {'with' if self.plugin else 'without'} it")
        return time.perf_counter() - started

    def _tempest(self, cwd: Path, *arguments: str) -> str:
        argv = [str(TEMPEST), *arguments]
        done = subprocess.run(argv, cwd=cwd, env=self.env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"tempest {arguments[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        sides = Workspace(Path(folder, "with"), True), Workspace(Path(folder, "without"), False)
        rounds = [[side.time_listing() for side in sides] for _ in range(ROUNDS)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"tempest run --list-tests: {ours:.2f} s with the plugin, against {bare:.2f} s "
        f"without: ratio {ours / bare:.2f} (limit {LIMIT})"
    )
    return int(ours / bare > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
