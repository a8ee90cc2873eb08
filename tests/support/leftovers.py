"""What exists in a lab's cloud, for telling whether a run left something behind."""

import contextlib
import json
import subprocess
import sys

import openstack
from support.lab import MAC_UPDATE

# A project's administrator, whose user has that role on the system too, as on most clouds.
ADMIN = ("--os-cloud", "lab-admin")
NEUTRON = (
    "networks",
    "subnets",
    "ports",
    "routers",
    "ips",
    "security_groups",
    "qos_policies",
    "rbac_policies",
    "segments",
    "trunks",
)


def resources(lab):
    with lab.entered():
        cloud, system = (openstack.connect(cloud=name) for name in ("lab", "lab-system"))
        listings = {kind: getattr(cloud.network, kind) for kind in NEUTRON}
        listings |= {
            kind: getattr(system.identity, kind) for kind in ("users", "projects", "roles")
        }
        listings |= {"nodes": system.baremetal.nodes, "nics": system.baremetal.ports}
        return {
            (kind, found.id, found.name)
            for kind, listing in listings.items()
            for found in listing()
        }


@contextlib.contextmanager
def killed_afterwards(lab, test, state, **settings):
    """The test has run, and waits in Tempest's debugger just before its clean-up."""
    env = {"OS_DEFAULT__PAUSE_TEARDOWN": "true", "OS_MAC_UPDATE_HIL__STATE_DIR": str(state)}
    env |= {f"OS_{key.upper()}": str(value) for key, value in settings.items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with lab.popen(sys.executable, "-um", "testtools.run", test, env=env, **pipes) as run:
        try:
            assert any("insert_pdb_breakpoint" in line for line in run.stdout)
            yield
        finally:
            run.kill()
            run.stdout.read()  # until the test's own process has gone


def cleanup(lab, state, *flags, env=None):
    done = lab.run(MAC_UPDATE, "cleanup", *ADMIN, "--state-dir", state, "--json", *flags, env=env)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)["runs"]
