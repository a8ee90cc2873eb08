"""Each fix on a real lab: it cures its deviation, and those that follow from it, and no other."""

import pytest
from support.lab import booted

from hil.lab import fixes

pytestmark = pytest.mark.slow

# The quickest test that shows each deviation on OVN.
SHOWN_BY = {
    "advsvc-refused": "test_advsvc",
    "any-owner-accepted": "test_port_of_another_service_is_refused",
    "fixed-ips-500": "test_addresses_without_their_subnet_in_the_same_request",
    "ironic-attach-resets-mac": "test_vif_that_already_names_a_host",
    "ironic-bond-rule-splits": "test_address_with_a_change_that_a_port_group_forbids",
    "ironic-bound-port": "test_bound_vif",
    "ironic-duplicate-splits": "test_duplicate_in_ironic",
    "manager-allowed": "test_manager_who_owns_the_network",
    "ironic-link-stale": "test_card_on_another_switch_port",
    "ironic-owner-refused": "test_owner_who_cannot_see_the_cleaning_network",
    "ironic-port-group-ignored": "test_new_card_joins_a_port_group",
    "no-gratuitous-arp": "test_new_mac_is_announced_on_a_project_network",
    "odd-input": "test_odd_input",
    "pair-blocks-rebind": "test_port_with_a_default_pair_binds_again",
    "pair-keeps-old-mac": "test_pair_with_default_mac_follows",
    "static-ipv6-replaced": "test_static_address_that_looks_like_slaac",
}


@pytest.mark.parametrize("fix", fixes.catalogue())
def test_a_fix_alone_cures_its_own_deviations_and_no_other(fix):
    regex = rf"mac_update_tempest\..*\.({'|'.join(SHOWN_BY.values())})\b"
    with booted("--fix", fix, "--nodes", 0) as lab:
        run = lab.tempest(regex, concurrency=3)

    seen = {test.rpartition(".")[2]: run.outcome(test) for test in run.statuses}
    assert seen == {
        test: "success" if fixes.CURED_WITH.get(deviation, deviation) == fix else deviation
        for deviation, test in SHOWN_BY.items()
    }, run.tracebacks()


def test_the_netboot_fix_alone_lets_the_server_start(tmp_path):
    with booted("--fix", "ironic-netboot-stale", "--nodes", 0, "--netboot") as lab:
        run = lab.tempest("NetbootTest", mac_update_hil__state_dir=tmp_path)

    assert list(run.statuses.values()) == ["success"], run.tracebacks()


def test_the_l2pop_fix_alone_removes_the_old_macs_entry():
    with booted("--fix", "l2pop-keeps-old-mac", "--backend", "ovs-dvr", "--no-ironic") as lab:
        run = lab.tempest("test_entries_of_a_port_whose_binding_failed")

    assert list(run.statuses.values()) == ["success"], run.tracebacks()


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("options", ["--backend ovn --netboot", "--backend ovs"])
def test_a_cloud_with_every_fix_meets_the_whole_spec(options, tmp_path):
    with booted("--fix", "all", *options.split()) as lab:
        run = lab.tempest(
            r"^mac_update_tempest\.", concurrency=2, timeout=3000, mac_update__strict=True
        )

    status, record = run.certified(tmp_path, "baremetal+backend+strict")
    assert (status, record["deviations"]) == (0, []), run.tracebacks()
    netboot = [status for test, status in run.statuses.items() if "NetbootTest." in test]
    # A test whose whole class skips is only listed.
    assert netboot == ["success" if "--netboot" in options else "exists"]
