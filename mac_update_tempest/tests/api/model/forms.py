"""The forms in which a MAC, and each attribute beside it, may be sent."""

from collections.abc import Iterator
from typing import Any

from mac_update_tempest.tests.api.base import VNIC_TYPE
from mac_update_tempest.tests.api.model.builder import SequenceBuilder
from mac_update_tempest.tests.api.model.spec import GROUPS, MAC, OPTIONS, PAIRS, VRRP
from mac_update_tempest.tests.api.model.stage import NO_SUCH_HOST
from mac_update_tempest.tests.api.model.state import Resource

# No server has these ids, and no switch this name, so no other service acts on the ports.
DEVICE = "6d6f6465-6c00-4000-8000-000000000001"
OTHER_DEVICE = "6d6f6465-6c00-4000-8000-000000000002"
LINK = {
    "local_link_information": [
        {"switch_id": "02:00:00:00:00:99", "port_id": "none", "switch_info": NO_SUCH_HOST}
    ]
}
INVALID = ("", "not-a-mac", "00:00:00:00:00:00", "3c:fd:fe:00:01", "3c:fd:fe:00:00:0g")

# Normal, baremetal and direct-physical ports have moves of their own.
VNIC_TYPES = ("direct", "macvtap", "remote-managed", "smart-nic", "vdpa", "virtio-forwarder")
# The plain tests try the more common ones.
NETWORK_OWNERS = (
    "network:distributed",
    "network:floatingip_agent_gateway",
    "network:ha_router_replicated_interface",
    "network:router_centralized_snat",
    "network:router_ha_interface",
    "network:routed",
)

_DEFAULT_PAIR = {"ip_address": "192.0.2.11"}
VRRP_PAIR = {"ip_address": "192.0.2.10", MAC: VRRP + "0a"}
_BOOT_FILE = {"opt_name": "bootfile-name", "opt_value": "undionly.kpxe", "ip_version": 4}

LEGAL: dict[str, list[Any]] = {
    "name": ["", "a name", "carte réseau", "n" * 255],
    "description": ["", "a new card"],
    "admin_state_up": [True, False, "true", "False", 1, 0],
    "device_id": ["", OTHER_DEVICE, "not-a-uuid"],
    "device_owner": ["", "compute:mac-update", "baremetal:none", "compute:", "baremetal:x"],
    GROUPS: [None, [], ["$group_a"], ["$group_b", "$group_a"]],
    PAIRS: [
        None,
        [],
        [_DEFAULT_PAIR],
        [{"ip_address": "198.51.100.0/28"}, {"ip_address": "2001:db8:ffff::11"}],
        [_DEFAULT_PAIR, VRRP_PAIR],
        [{"ip_address": "192.0.2.12", MAC: "02:00:00:00:00:12"}],
    ],
    OPTIONS: [
        [],
        [{**_BOOT_FILE, "opt_value": "ipxe.efi"}],
        [{**_BOOT_FILE, "opt_value": None}],
        [{"opt_name": "tftp-server", "opt_value": "192.0.2.69", "ip_version": 4}],
    ],
    "qos_policy_id": [None, "$qos"],
    "dns_name": ["", "server-8"],
    "dns_domain": ["", "example.net."],
    # The API's reference allows null too, but Neutron answers it with 500, with or without a MAC.
    "data_plane_status": ["DOWN", "ACTIVE", "DOWN"],
    "numa_affinity_policy": [None, "required", "preferred", "legacy"],
}


def spelt(builder: SequenceBuilder, mac: str) -> str:
    digits = mac.replace(":", "")
    dotted = ".".join(digits[start : start + 4] for start in (0, 4, 8))
    spellings = [mac, mac.upper(), mac.replace(":", "-"), dotted, digits]
    index = builder.draw("spelling", range(len(spellings)))
    return spellings[index] if builder.has("spellings") else mac


def other_attributes(builder: SequenceBuilder) -> Resource:
    """Three attributes, each in one of its forms."""
    keys = [builder.draw("attribute", LEGAL) for _ in range(3)]
    return builder.supported({key: builder.draw(key, LEGAL[key]) for key in keys})


def sweep(builder: SequenceBuilder) -> Iterator[Resource]:
    """Requests that hold every form between them. The last leaves an ordinary port."""
    shuffled = {key: builder.random.sample(one, len(one)) for key, one in LEGAL.items()}
    kinds = [*builder.random.sample(VNIC_TYPES, len(VNIC_TYPES)), "normal"]
    for index, kind in enumerate(kinds):
        request = {key: one[index] for key, one in shuffled.items() if index < len(one)}
        yield {**request, VNIC_TYPE: kind}


def rich(builder: SequenceBuilder) -> Resource:
    """Values other than the defaults, and an address in each subnet."""
    chosen = [name for name in ("$ipv4", "$ipv4", "$stateful") if name in builder.stage.subnets]
    return {
        "name": "rich",
        "description": "the server in rack 7",
        "fixed_ips": [*map(builder.address, chosen), {"subnet_id": "$tiny"}],
        "device_id": DEVICE,
        "device_owner": "compute:mac-update",
        GROUPS: ["$group_a", "$group_b"],
        PAIRS: [_DEFAULT_PAIR, VRRP_PAIR],
        OPTIONS: [_BOOT_FILE],
        "qos_policy_id": "$qos",
        "dns_name": "server-7",
        "dns_domain": "example.org.",
        "numa_affinity_policy": "preferred",
    }
