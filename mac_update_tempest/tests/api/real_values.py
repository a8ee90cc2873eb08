"""What Nova, Ironic and inspection really write on a server's ports."""

from mac_update_tempest.tests.tempest_internals import Json

# Ironic's name for the DHCP option that identifies an InfiniBand card.
CLIENT_ID_OPTION = "61"

# Ironic's options for iPXE. They stay on the port after the deployment.
BOOT_OPTIONS = [
    {"opt_name": name, "opt_value": value, "ip_version": version}
    for name, value, version in (
        ("tag:!ipxe,67", "snponly.efi", 4),
        ("tag:ipxe,67", "http://192.0.2.69:8080/boot.ipxe", 4),
        ("66", "192.0.2.69", 4),
        ("150", "192.0.2.69", 4),
        ("server-ip-address", "192.0.2.69", 4),
    )
]
# What Nova and Ironic leave on an instance's port, each used if the cloud's ports have it.
INSTANCE_PORT: Json = {
    "device_owner": "compute:nova",
    "binding:vnic_type": "baremetal",
    "dns_name": "server-7",
    "extra_dhcp_opts": BOOT_OPTIONS,
}
BOND: Json = {"mode": "802.3ad", "properties": {"miimon": 100, "xmit_hash_policy": "layer3+4"}}


def unknown_link(number: int) -> Json:
    """A port of a switch that no driver knows, so that binding fails and no switch is touched."""
    return {
        "switch_info": "mac-update-no-such-switch",
        "switch_id": "3e:00:00:00:00:00",
        "port_id": f"Ethernet1/{number}",
    }


def infiniband_address(mac: str) -> str:
    """The 20 octets that Linux shows for the card. Ironic's address is cut from their last 8."""
    return f"80:00:02:08:fe:80:00:00:00:00:00:00:{_guid(mac)}"


def client_id(mac: str) -> str:
    """The DHCP client identifier that inspection stores for an InfiniBand card."""
    return f"ff:00:00:00:00:00:02:00:00:02:c9:00:{_guid(mac)}"


def _guid(mac: str) -> str:
    return f"{mac[:8]}:03:00:{mac[9:]}"
