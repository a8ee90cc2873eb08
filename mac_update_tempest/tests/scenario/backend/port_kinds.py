"""An unbound port of each kind for which Neutron writes other rows to OVN."""

from hil import snapshot
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.tempest_internals import Json

_VNIC_TYPES = (
    "normal",
    "direct",
    "direct-physical",
    "macvtap",
    "baremetal",
    "virtio-forwarder",
    "vdpa",
    "remote-managed",
    "smart-nic",
)
_VIRTUAL_IP_OWNERS = ("", "Octavia")
_QOS_RULES: dict[str, Json] = {
    "bandwidth_limit": {"max_kbps": 2000, "max_burst_kbps": 1600},
    "minimum_bandwidth": {"min_kbps": 1000},
    "dscp_marking": {"dscp_mark": 26},
}


def create(test: HostsTest) -> dict[str, Json]:
    """The ports, by kind. Their networks are a provider's, if the tests may make those."""
    make, is_provider = test.for_test, not test.lacks("provider-bridge")
    # The smallest subnet has no room for them all.
    crowded, network = (
        make.network(**(MetalTest.provider() if is_provider else {})) for _ in range(2)
    )
    ports = {name: make.port(crowded, **{"binding:vnic_type": name}) for name in _VNIC_TYPES}
    # Only a provider network can guarantee bandwidth, and OVN keeps that in the port's own row.
    if is_provider and not test.lacks("qos"):
        ports["qos"] = make.port(network, qos_policy_id=_policy_with_every_rule(test))
    if not test.lacks("allowed-address-pairs"):
        virtual = {
            f"virtual IP of {owner or 'nobody'}": make.port(network, device_owner=owner)
            for owner in _VIRTUAL_IP_OWNERS
        }
        pairs = [{"ip_address": snapshot.addresses_of(port)[0]} for port in virtual.values()]
        make.port(network, allowed_address_pairs=pairs, port_security_enabled=True)
        ports.update(virtual)
    return ports


def _policy_with_every_rule(test: HostsTest) -> str:
    policy = test.for_test.create("qos/policies", "policy", name=new_name("qos"))["id"]
    for kind, rule in _QOS_RULES.items():
        path = f"/qos/policies/{policy}/{kind}_rules"
        test.os_admin.networks_client.create_resource(path, {f"{kind}_rule": rule})
    return str(policy)
