"""Ironic, and a switch of networking-generic-switch so that bare-metal ports really bind."""

from hil.lab.context import TEMPEST, Context, Given
from hil.lab.definition import HOST, Part, Service, accepts
from hil.lab.parts.core import (
    AUTHTOKEN,
    LOCKS,
    LOGGING,
    PROVIDER_GATEWAY,
    PROVIDER_ID,
    PROVIDER_NETWORK,
    SERVICE_LOGIN,
    configured,
)
from hil.lab.paths import LAB
from hil.lab.rack.node import FAKE_SWITCH

PORT = 6385
STATE = LAB / "ironic"


def has_drivers(context: Context) -> object:
    """Whether the conductor has registered. The API answers before that."""
    if not accepts(PORT)(context):
        return False
    return context.call("baremetal", "GET", "/v1/drivers", user="system")["drivers"]


def name_network(context: Context) -> Given:
    """Tell Tempest which network takes bare-metal ports."""
    return {TEMPEST: {"mac_update": {"baremetal_network_id": context[PROVIDER_ID]}}}


IRONIC = Part(
    services=(
        Service(
            "ironic",
            configured("ironic", "ironic"),
            after=("mariadb-core",),
            prepare=(f"mkdir -p {LAB}/rack/http {STATE}/tftp",),
            ready=has_drivers,
            interval=0.2,
            venv="core",
        ),
        Service("baremetal-network", needs=(PROVIDER_ID,), prepare=(name_network,)),
    ),
    settings={
        "neutron": {
            "ml2": {"mechanism_drivers": ("genericswitch",)},
            # The fake device type opens no connection.
            f"genericswitch:{FAKE_SWITCH}": {"device_type": "netmiko_fake", "ip": "127.0.0.1"},
        },
        "ironic": {
            "DEFAULT": {
                **LOGGING,
                "host": HOST,
                "auth_strategy": "keystone",
                "rpc_transport": "none",
                "state_path": STATE,
                "tempdir": LAB / "tmp",
                "enabled_hardware_types": "ipmi,redfish,fake-hardware",
                "enabled_boot_interfaces": "ipxe,fake",
                "enabled_deploy_interfaces": "direct,ramdisk,fake",
                "enabled_management_interfaces": "ipmitool,redfish,fake",
                "enabled_power_interfaces": "ipmitool,redfish,fake",
                "enabled_network_interfaces": "flat,neutron,noop",
                "default_network_interface": "flat",
                "enabled_inspect_interfaces": "no-inspect",
                "enabled_vendor_interfaces": "no-vendor",
                "enabled_bios_interfaces": "no-bios",
                "enabled_raid_interfaces": "no-raid",
            },
            "api": {"host_ip": "127.0.0.1", "port": PORT, "api_workers": 1},
            "keystone_authtoken": AUTHTOKEN,
            "oslo_concurrency": LOCKS,
            "conductor": {"automated_clean": False},
            "ipmi": {"min_command_interval": 1, "command_retry_timeout": 10},
            "neutron": {
                **SERVICE_LOGIN,
                "cleaning_network": PROVIDER_NETWORK,
                "provisioning_network": PROVIDER_NETWORK,
            },
            "service_catalog": SERVICE_LOGIN,
            "glance": SERVICE_LOGIN,
            "nova": {"send_power_notifications": False},
            "pxe": {
                "tftp_root": STATE / "tftp",
                "tftp_server": PROVIDER_GATEWAY,
                "tftp_master_path": STATE / "tftp-master",
                "instance_master_path": STATE / "instance-master",
                "images_path": STATE / "images",
            },
            "deploy": {
                "http_root": LAB / "rack/http",
                "http_url": f"http://{PROVIDER_GATEWAY}:8080",
            },
        },
        "tempest": {
            "mac_update": {
                "baremetal_link": (
                    f"switch_info:{FAKE_SWITCH}",
                    "switch_id:02:00:00:00:00:01",
                    "port_id:api",
                )
            },
            "mac_update_feature_enabled": {"ironic": True},
        },
    },
    endpoints={"baremetal": f"http://127.0.0.1:{PORT}"},
    tools={"ipmitool": "ipmitool"},
    packages={"ironic": "ironic", "networking-generic-switch": "networking-generic-switch"},
)
