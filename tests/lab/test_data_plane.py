"""A short run with real packets on each backend. The larger demos run the rest."""

from support.lab import booted

ON_THE_WIRE = (
    r"\.DhcpTest.test_lease_moves_to_another_client_id",
    r"\.SecurityGroupTest.test_old_mac_and_foreign_addresses_are_dropped",
)


def assert_all_pass(lab, tests):
    run = lab.tempest(rf"^mac_update_tempest.*({'|'.join(tests)})", concurrency=2)
    assert list(run.statuses.values()) == ["success"] * len(tests), run.details
    assert lab.deaths() == []


def test_ovn(lab):
    assert_all_pass(lab, [*ON_THE_WIRE, "test_rows_name_only_the_new_mac"])


def test_ovs():
    inside = ["test_old_lease_is_released_and_no_other", "test_firewall_flows_move_to_the_new_mac"]
    with booted("--backend", "ovs", "--no-ironic") as lab:
        assert_all_pass(lab, [*ON_THE_WIRE, *inside])
