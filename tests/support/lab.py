"""Driving a lab from a test."""

import argparse
import contextlib
import ctypes
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import subunit
import testtools

from hil.lab import launch, options
from hil.lab.instance import Lab

MAC_UPDATE = str(Path(sys.executable).with_name("mac-update"))
API_TESTS = r"^mac_update_tempest\.tests\.api\."
CLONE_FS = 0x200


def unique_name():
    return f"test-{uuid.uuid4().hex[:8]}"


def mac_update(*arguments, timeout=600, **run):
    """Run the command on the host."""
    command = [MAC_UPDATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **run)


@contextlib.contextmanager
def booted(*flags):
    """A new lab, with these flags of 'lab up'. It ends with the block, or with pytest."""
    parser = argparse.ArgumentParser()
    options.add_arguments(parser)
    chosen = options.LabOptions.from_args(parser.parse_args(list(map(str, flags))))
    with launch.running(DrivenLab(unique_name()), chosen, print) as lab:
        yield lab


@dataclass
class TempestRun:
    # {test id without its tags: success, skip or fail}
    statuses: dict[str, str]
    # {test id without its tags: {attachment: text}}
    details: dict[str, dict[str, str]]
    stream: bytes

    def having(self, status):
        return sorted(test for test, found in self.statuses.items() if found == status)

    def outcome(self, test):
        """A status, or the id of the deviation for which the test skipped."""
        found = re.match(r"known deviation ([\w-]+):", self.details[test].get("reason", ""))
        return found[1] if found else self.statuses[test]

    def tracebacks(self):
        return "\n".join(self.details[test].get("traceback", "") for test in self.having("fail"))

    def certified(self, folder, profile="api"):
        """The exit status of 'mac-update certify', and its record."""
        results = folder / "results.subunit"
        results.write_bytes(self.stream)
        done = mac_update(
            "certify", results, "--profile", profile, "--out", folder / profile, "--json"
        )
        return done.returncode, json.loads(done.stdout)


class DrivenLab(Lab):
    def run(self, *argv, timeout=600, env=None, **run):
        """Run a command inside, and capture its output as text."""
        return subprocess.run(
            self.command(list(map(str, argv))),
            env={**self.environment(), **(env or {})},
            timeout=timeout,
            **{"capture_output": True, "text": True, **run},
        )

    def popen(self, *argv, env=None, **popen):
        """Start a command inside. Signals reach it, and killing this process kills it."""
        command = self.command(list(map(str, argv)))
        return subprocess.Popen(command, env={**self.environment(), **(env or {})}, **popen)

    def tempest(self, regex, concurrency=1, timeout=1100, **settings):
        """Use 'tempest run'. A setting is GROUP__OPTION=value, such as mac_update__strict=True."""
        env = {f"OS_{key.upper()}": str(value) for key, value in settings.items()}
        command = ["tempest", "run", "--subunit", "--config-file", "/run/lab/etc/tempest.conf"]
        command += ["--regex", regex, "--concurrency", concurrency]
        with tempfile.TemporaryDirectory() as folder:
            done = self.run(*command, env=env, cwd=folder, text=False, timeout=timeout)
        run = TempestRun({}, {}, done.stdout)

        def note(test):
            name = test["id"].partition("[")[0]
            run.statuses[name] = test["status"]
            run.details[name] = {
                key: b"".join(content.iter_bytes()).decode(errors="replace")
                for key, content in test["details"].items()
            }

        result = testtools.StreamToDict(note)
        result.startTestRun()
        subunit.ByteStreamToStreamResult(io.BytesIO(done.stdout), "stdout").run(result)
        result.stopTestRun()
        assert run.statuses, f"no test ran:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return run

    @contextlib.contextmanager
    def entered(self):
        """Give this thread, and all that it starts, the lab's network, files and environment."""
        libc = ctypes.CDLL(None, use_errno=True)
        folder = Path.cwd()

        def join(handles):
            # A thread may change its mounts only while it has a working directory of its own,
            # and it shares that with each thread that it starts.
            libc.unshare(CLONE_FS)
            for handle in handles:
                assert libc.setns(handle, 0) == 0, os.strerror(ctypes.get_errno())
                os.close(handle)
            os.chdir(folder)

        ours, theirs = (
            [os.open(f"/proc/{process}/ns/{name}", os.O_RDONLY) for name in ("net", "mnt")]
            for process in ("thread-self", self.pid)
        )
        with mock.patch.dict(os.environ, self.environment(), clear=True):
            join(theirs)
            try:
                yield self
            finally:
                join(ours)
