"""`mac-update cleanup` after test runs that were really killed, beside what must survive."""

import contextlib
import functools
from types import SimpleNamespace

import openstack
import pytest
from support.lab import MAC_UPDATE
from support.leftovers import ADMIN, cleanup, killed_afterwards, resources

pytestmark = pytest.mark.slow

TESTS = "mac_update_tempest.tests.api."
FLOATING_IP = TESTS + "test_neutron.MacUpdateTest.test_floating_ip_stays_associated"
PORT_GROUP = TESTS + "ironic.test_nics.IronicNicTest.test_port_group"


@pytest.fixture
def create(lab):
    """Creates something of another user's, which has a `remove` and lasts for the test at most."""
    with lab.entered():
        cloud = openstack.connect(cloud="lab")

    def call(service, method, *arguments, **attributes):
        with lab.entered():
            return getattr(getattr(cloud, service), method)(*arguments, **attributes)

    def create(service, kind, **attributes):
        made = call(service, f"create_{kind}", **attributes)
        remove = functools.partial(call, service, f"delete_{kind}", made.id)
        stack.callback(remove)
        return SimpleNamespace(id=made.id, remove=remove)

    with contextlib.ExitStack() as stack:
        yield create


def test_all_that_killed_runs_left_goes_and_nothing_else(lab, create, tmp_path):
    create("identity", "project", name="tempest-MacUpdateTest-1234")
    lookalike = create("network", "network", name="tempest-mac-update-network-1234")
    create("network", "port", network_id=lookalike.id)
    create("baremetal", "node", name="tempest-mac-update-node-1234", driver="fake-hardware")
    before = resources(lab)
    with (
        killed_afterwards(lab, FLOATING_IP, tmp_path),
        killed_afterwards(lab, PORT_GROUP, tmp_path),
    ):
        during = resources(lab)
        status, runs = cleanup(lab, tmp_path, "--delete")
        assert (status, [run["state"] for run in runs]) == (0, ["running"] * 2)

    status, runs = cleanup(lab, tmp_path)
    assert (status, [run["state"] for run in runs]) == (3, ["ended"] * 2)
    left = [one for run in runs for one in run["resources"]]
    assert {"floating IP", "router", "bare-metal node", "user"} <= {one["kind"] for one in left}
    assert not {one["id"] for one in left} & {identifier for _, identifier, _ in before}
    assert resources(lab) == during

    # Somebody copies a name of the run's, and puts a port on its network.
    network = next(one for one in left if one["kind"] == "network")
    create("network", "network", name=network["name"])
    squatter = create("network", "port", network_id=network["id"])

    status, runs = cleanup(lab, tmp_path, "--delete")
    (tied,) = (run for run in runs if run["ties"])
    assert status == 3
    assert squatter.id in tied["ties"][0]
    remaining = {identifier for _, identifier, _ in resources(lab)}
    assert {one["id"] for one in left} & remaining == {one["id"] for one in tied["resources"]}

    squatter.remove()
    assert cleanup(lab, tmp_path, "--delete")[0] == 0
    after = resources(lab)
    assert before <= after
    assert {(kind, name) for kind, _, name in after - before if kind != "segments"} == {
        ("networks", network["name"])
    }


def test_another_machines_run_goes_only_when_it_is_named(lab, tmp_path):
    before = resources(lab)
    with killed_afterwards(lab, PORT_GROUP, tmp_path / "theirs"):
        during = resources(lab)

    status, (run,) = cleanup(lab, tmp_path / "ours", "--delete")
    assert (status, run["state"]) == (3, "unknown")
    assert resources(lab) == during

    done = lab.run(MAC_UPDATE, "cleanup", *ADMIN, "--ended", run["run"], "--delete")
    assert done.returncode == 0, done.stderr
    assert "deleted bare-metal node" in done.stdout
    assert resources(lab) == before
