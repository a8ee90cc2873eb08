"""The commands that a technician waits for import nothing that only a swap needs."""

import subprocess
import sys

import pytest
from support.command_rack import pretend_rack

HEAVY = {
    *("hil.drivers", "hil.guest", "hil.inventory", "hil.userfile", "hil.checks.registry"),
    *("jinja2", "jsonschema", "keystoneauth1", "netaddr", "openstack", "paramiko", "rich"),
    *("mac_update_tempest.version", "oslo_config", "tempest", "tooz", "yaml"),
}
PROGRAM = """
import sys
from mac_update_tempest.cli.main import main
status = main(sys.argv[1:])
print(*sys.modules, file=sys.stderr)
sys.exit(status)
"""


@pytest.fixture
def rack(tmp_path, capfd, monkeypatch):
    yield from pretend_rack(tmp_path, capfd, monkeypatch)


def imported_by(rack, exit_status, *words):
    argv = [sys.executable, "-c", PROGRAM, *words, "--state-dir", rack.folder / "state"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120)
    assert done.returncode == exit_status, done.stderr
    return set(done.stderr.split())


def test_they_leave_the_harness_out(rack):
    rack.build(2, swapper={"driver": "technician"})
    rack.clock.on_sleep = lambda: setattr(rack.clock, "now", rack.clock.now + 3600)
    assert rack.swap("n0", "n1") == 1  # Nobody has answered.
    assert not HEAVY & imported_by(rack, 3, "status", "--offline")
    confirming = imported_by(rack, 0, "confirm", "--mac", "3C:EC:EF:10:00:02")
    assert not (HEAVY | {"pydantic", "hil.record"}) & confirming
    assert not HEAVY & imported_by(rack, 2, "ready")
    assert not HEAVY & imported_by(rack, 2, "stop")
    # The control: this one reads the inventory.
    assert HEAVY & imported_by(rack, 3, "status", "--offline", rack.file)
