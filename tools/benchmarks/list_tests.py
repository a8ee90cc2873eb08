#!/usr/bin/env python3
"""Time of `tempest run --list-tests` with this plugin, against the same environment without it.

To leave the plugin out, a copy of its metadata without entry points goes first on the path.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import turns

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
        self.list_tests()  # fills the caches

    def list_tests(self) -> None:
        listed = self._tempest(self.folder, "run", "--list-tests")
        if (OURS in listed) != self.plugin or "tempest.api." not in listed:
            sys.exit(f"the wrong tests were listed {'with' if self.plugin else 'without'} it")

    def _tempest(self, cwd: Path, *arguments: str) -> str:
        argv = [str(TEMPEST), *arguments]
        done = subprocess.run(argv, cwd=cwd, env=self.env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"tempest {arguments[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = Workspace(Path(folder, "with"), True), Workspace(Path(folder, "bare"), False)
        title = "tempest run --list-tests, with the plugin and without"
        return turns.compare(title, ours.list_tests, bare.list_tests, LIMIT, ROUNDS)


if __name__ == "__main__":
    sys.exit(main())
