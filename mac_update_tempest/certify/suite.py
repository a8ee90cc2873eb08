"""The installed tests, with the part of a profile that each belongs to."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from hil.errors import HilError
from mac_update_tempest import evidence
from mac_update_tempest.report.model import TESTS_PACKAGE

PACKAGE = TESTS_PACKAGE
FOLDER = Path(__file__).parent.parent / "tests"
_TIMEOUT = 300

# What profiles are made of. A test is in the first part whose prefix its name has.
PARTS = {
    "ironic": ("api.ironic.", "Ironic API"),
    "neutron": ("api.", "Neutron API"),
    "baremetal": ("scenario.test_baremetal", "bare-metal"),
    "vm": ("scenario.test_vm", "VM"),
    "backend": ("scenario.", "backend"),
}


@dataclass(frozen=True)
class Case:
    name: str  # module.Class.method, below PACKAGE
    id: str  # the idempotent id, which survives a rename
    proves: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    summary: str = ""
    test_id: str = field(default="", compare=False)  # whole, as Tempest lists it

    @property
    def part(self) -> str | None:
        return next((part for part, (at, _) in PARTS.items() if self.name.startswith(at)), None)

    @classmethod
    def from_test_id(cls, test_id: str) -> "Case":
        """Read `package.Class.method[tag,tag]`, as Tempest lists and reports a test."""
        name, _, rest = test_id.removeprefix(PACKAGE).partition("[")
        tags = rest.partition("]")[0].split(",")

        def tagged(prefix: str) -> tuple[str, ...]:
            return tuple(sorted(tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix)))

        identifier = next(iter(tagged("id-")), name)
        proves, needs = tagged(evidence.PROVES_TAG), tagged(evidence.NEEDS_TAG)
        return cls(name, identifier, proves, needs, test_id=test_id)


@functools.cache
def installed(folder: Path = FOLDER) -> tuple[Case, ...]:
    """List the tests, in another process, since importing one loads Tempest's configuration."""
    argv = [sys.executable, "-m", f"{__package__}.discover", str(folder), str(folder.parents[1])]
    with tempfile.TemporaryDirectory() as empty:
        # Which tests exist must not depend on the cloud that this machine is set up for.
        environment = {**os.environ, "TEMPEST_CONFIG_DIR": empty, "TEMPEST_CONFIG": "none.conf"}
        try:
            done = subprocess.run(
                argv, cwd=empty, env=environment, capture_output=True, timeout=_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise HilError(f"the installed tests were not listed within {_TIMEOUT} s") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise HilError(f"cannot list the installed tests: {cause}")
    return tuple(
        replace(Case.from_test_id(test), summary=" ".join((doc or "").split("\n\n")[0].split()))
        for test, doc in json.loads(done.stdout).items()
    )
