"""CI's one VM test. The slow tests of test_dataplane.py run them all, on each backend."""

from support.lab import booted

TEST = "mac_update_tempest.tests.scenario.test_vm.VmUpdateTest.test_detach_update_attach"


def test_a_vm_keeps_its_addresses_when_its_port_gets_a_new_mac():
    with booted("--nova", "--no-ironic") as lab:
        run = lab.tempest(rf"{TEST}\b")

    assert run.statuses == {TEST: "success"}, run.tracebacks()
