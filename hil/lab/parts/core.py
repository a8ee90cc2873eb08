"""What every lab has: MariaDB, Keystone, Neutron's API and the provider network."""

import base64
import os

from hil.lab import mariadb
from hil.lab.context import ADMIN_PASSWORD, CATALOG, REGION, TEMPEST, Context, Given, Value
from hil.lab.definition import HOST, Part, Service, Store, accepts
from hil.lab.paths import ETC, FILES, LAB

IDENTITY = "http://127.0.0.1:5000/v3"
PHYSNET = "physnet1"
PROVIDER_NETWORK = "provider"
PROVIDER_CIDR = "10.20.0.0/24"
PROVIDER_GATEWAY = "10.20.0.1"
PROVIDER_ID = Value[str]("the provider network's id")
KEYS = LAB / "keys"
ML2_EXTENSIONS = (
    "port_security",
    "qos",
    "dns_domain_ports",
    "data_plane_status",
    "uplink_status_propagation",
    "port_numa_affinity_policy",
    "port_device_profile",
    "port_hints",
    "port_hardware_offload_type",
    "port_trusted",
)

LOGGING = {"use_stderr": True, "log_color": False}
LOCKS = {"lock_path": LAB / "tmp"}
SERVICE_LOGIN = {
    "auth_type": "password",
    "auth_url": IDENTITY,
    "username": "service",
    "password": "@service@",
    "project_name": "service",
    "user_domain_id": "default",
    "project_domain_id": "default",
}
AUTHTOKEN = {
    **SERVICE_LOGIN,
    "www_authenticate_uri": IDENTITY,
    "interface": "public",
    "service_token_roles_required": True,
}


def configured(program: str, name: str) -> str:
    """The command that runs a program with the settings file of that name."""
    return f"{program} --config-file {ETC}/{name}.conf"


def serve(module: str, port: int) -> str:
    """The command that serves a WSGI module on a port."""
    return f"python {FILES}/serve.py {module} {port}"


# Ironic's schema is always made, so that one snapshot serves labs with and without it.
STORE = Store(
    "core",
    venv="core",
    databases=("keystone", "neutron", "ironic"),
    migrations=(
        (configured("neutron-db-manage", "neutron") + " --subproject neutron upgrade heads",),
        (
            configured("keystone-manage", "keystone") + " db_sync",
            configured("keystone-manage", "keystone") + f" bootstrap --bootstrap-region-id {REGION}"
            f" --bootstrap-public-url {IDENTITY} --bootstrap-internal-url {IDENTITY}",
            configured("ironic-dbsync", "ironic") + " create_schema",
        ),
    ),
)


def write_keys(_: Context) -> None:
    """What "keystone-manage fernet_setup" would write, without its seconds of imports."""
    KEYS.mkdir(mode=0o700)
    for number in "01":
        (KEYS / number).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))


def fill_keystone(context: Context) -> Given:
    """Create the service user, the roles and the catalog."""

    def create(resource: str, **body: object) -> str:
        return str(context.create("identity", f"/{resource}s", resource, body)["id"])

    project = create("project", name="service")
    user = create("user", name="service", password=context.password("service"))
    for role in context.call("identity", "GET", "/roles")["roles"]:
        if role["name"] in ("admin", "service"):
            context.call("identity", "PUT", f"/projects/{project}/users/{user}/roles/{role['id']}")
    # Neutron's policy names this role, but Keystone does not make it.
    create("role", name="advsvc")
    for kind, url in context.endpoints.items():
        if kind != "identity":
            service = create("service", type=kind, name=kind)
            for face in ("public", "internal"):
                create("endpoint", service_id=service, interface=face, url=url, region_id=REGION)
    return {CATALOG: True}


def create_provider_network(context: Context) -> Given:
    def create(resource: str, body: dict[str, object]) -> dict[str, str]:
        return dict(
            context.create("network", f"/v2.0/{resource.replace('_', '-')}s", resource, body)
        )

    network = create(
        "network",
        {
            "name": PROVIDER_NETWORK,
            "router:external": True,
            "provider:network_type": "flat",
            "provider:physical_network": PHYSNET,
        },
    )
    create(
        "subnet",
        {
            "name": PROVIDER_NETWORK,
            "network_id": network["id"],
            "ip_version": 4,
            "cidr": PROVIDER_CIDR,
            "gateway_ip": PROVIDER_GATEWAY,
            "allocation_pools": [{"start": "10.20.0.10", "end": "10.20.0.239"}],
        },
    )
    return {PROVIDER_ID: network["id"], TEMPEST: {"network": {"public_network_id": network["id"]}}}


def neutron_answers(context: Context) -> object:
    """Whether Neutron answers a request.

    Neutron loads its policy when it first needs it, and refuses requests that come meanwhile.

    So one request goes alone: this after a restart, and at first the provider network's creation.
    """
    return accepts(9696)(context) and context.call("network", "GET", "/v2.0/networks")


def agent_alive(context: Context, host: str, binary: str) -> bool:
    """Whether Neutron takes that agent for alive."""
    agents = context.call("network", "GET", "/v2.0/agents")["agents"]
    return any(a["alive"] and (a["host"], a["binary"]) == (host, binary) for a in agents)


CORE = Part(
    services=(
        Service("keys", prepare=(write_keys,)),
        mariadb.database_service(STORE, after=("keys",)),
        Service(
            "keystone",
            serve("keystone.wsgi.api", 5000),
            after=("mariadb-core",),
            ready=accepts(5000),
            finish=(fill_keystone,),
            venv="core",
            env={"OS_KEYSTONE_CONFIG_DIR": str(ETC)},
            needs=(ADMIN_PASSWORD,),
            gives=(CATALOG,),
        ),
        Service(
            "neutron",
            serve("neutron.wsgi.api", 9696),
            after=("mariadb-core", "ovn-nb", "ovn-sb"),
            ready=neutron_answers,
            venv="core",
            env={
                "OS_NEUTRON_CONFIG_DIR": str(ETC),
                "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
                # OVN's hash ring asks how many workers there are.
                "ASGI_WORKERS": "1",
            },
        ),
        Service(
            "provider-network",
            after=("neutron", "rabbitmq"),
            prepare=(create_provider_network,),
            gives=(PROVIDER_ID,),
        ),
    ),
    settings={
        "keystone": {
            "DEFAULT": {**LOGGING, "transport_url": "fake:/"},
            "database": {"connection": STORE.url("keystone")},
            "identity": {"password_hash_rounds": 4},
            # Safe, because Keystone is one process.
            "cache": {"enabled": True, "backend": "oslo_cache.dict"},
            "token": {"expiration": 86400},
            "fernet_tokens": {"key_repository": KEYS},
            "fernet_receipts": {"key_repository": KEYS},
            "credential": {"key_repository": KEYS},
        },
        "neutron": {
            "DEFAULT": {
                **LOGGING,
                "host": HOST,
                "core_plugin": "ml2",
                "service_plugins": ("trunk", "qos", "segments"),
                "auth_strategy": "keystone",
                "api_paste_config": LAB / "venvs/core/etc/neutron/api-paste.ini",
                "state_path": LAB / "neutron",
                "api_workers": 1,
                "dns_domain": "lab.test.",
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
            },
            "database": {"connection": STORE.url("neutron")},
            "keystone_authtoken": AUTHTOKEN,
            "oslo_concurrency": LOCKS,
            "oslo_messaging_notifications": {"driver": "log"},
            "ml2": {
                "type_drivers": ("flat", "vlan"),
                "extension_drivers": ML2_EXTENSIONS,
            },
            "ml2_type_vlan": {"network_vlan_ranges": f"{PHYSNET}:1000:1199"},
            "quotas": {
                f"quota_{resource}": 1000
                for resource in ("network", "subnet", "port", "router", "security_group")
            },
        },
        "ironic": {"database": {"connection": STORE.url("ironic")}},
        "tempest": {
            "DEFAULT": {"log_dir": LAB / "log", "log_file": "tempest.log"},
            "oslo_concurrency": LOCKS,
            # The password is in the environment of "lab exec".
            "auth": {
                "admin_username": "admin",
                "admin_project_name": "admin",
                "admin_domain_name": "Default",
            },
            "identity": {"uri_v3": IDENTITY, "region": REGION},
            "network": {
                "floating_network_name": PROVIDER_NETWORK,
                "project_network_cidr": "10.100.0.0/16",
            },
            "network-feature-enabled": {"port_security": True},
            "service_available": {
                "neutron": True,
                **dict.fromkeys(("nova", "glance", "cinder", "swift", "horizon"), False),
            },
            "mac_update": {"hosts": ETC / "hosts.yaml", "provider_vlan": PHYSNET},
            "mac_update_feature_enabled": {"ironic": False},
            "mac_update_hil": {"state_dir": LAB / "state"},
        },
    },
    hosts={HOST: {"notification_log": f"{LAB}/log"}},
    endpoints={"identity": IDENTITY, "network": "http://127.0.0.1:9696"},
    tools={
        **mariadb.TOOLS,
        "unshare": "util-linux",
        "setpriv": "util-linux",
        "mount": "mount",
        "ip": "iproute2",
        "ping": "iputils-ping",
    },
    packages={"keystone": "keystone", "neutron": "neutron"},
)
