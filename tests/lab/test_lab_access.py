"""The ways into a running lab."""

import openstack


def test_tempest_finds_a_cloud(lab):
    run = lab.tempest(r"tempest.api.network.test_ports.PortsTestJSON.test_show_port\b")
    assert list(run.statuses.values()) == ["success"]


def test_clouds_yaml_reaches_neutron_and_ironic(inside):
    cloud = openstack.connect()
    assert cloud.network.find_network("provider").provider_physical_network == "physnet1"
    assert cloud.baremetal.get("/nodes").ok
