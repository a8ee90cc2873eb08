"""The requests with which a data-plane test makes its network."""

from types import SimpleNamespace
from unittest import mock

import pytest

from mac_update_tempest.tests.scenario import networks

RANGES = SimpleNamespace(
    project_network_cidr="192.0.2.0/24",
    project_network_mask_bits=28,
    project_network_v6_cidr="2001:db8::/48",
    project_network_v6_mask_bits=64,
)


@pytest.mark.parametrize(("ipv6_mode", "versions"), [(None, [4]), ("slaac", [4, 6])])
def test_all_subnets_are_made_in_one_request_and_join_the_router(monkeypatch, ipv6_mode, versions):
    monkeypatch.setattr(networks, "CONF", SimpleNamespace(network=RANGES))
    monkeypatch.setattr(networks, "new_name", str)
    owner, admin = mock.Mock(), mock.Mock()
    admin.networks_client.create_network.return_value = {"network": {"id": "network"}}
    owner.subnets_client.create_bulk_subnets.side_effect = lambda subnets: {
        "subnets": [{"id": f"v{each['ip_version']}"} for each in subnets]
    }

    maker = networks.Networks(owner, admin, mock.Mock())
    network = maker.network(router={"id": "router"}, ipv6_mode=ipv6_mode)

    [request] = owner.subnets_client.method_calls
    assert [each["ip_version"] for each in request.kwargs["subnets"]] == versions
    assert network["subnet_id"] == "v4"
    assert owner.routers_client.add_router_interface.call_args_list == [
        mock.call("router", subnet_id=f"v{version}") for version in versions
    ]
