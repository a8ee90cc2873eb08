"""Nova, Placement and Glance; and a nova-compute with libvirt, for real VMs on the first host."""

import shlex
import sysconfig

from hil.lab import image, mariadb
from hil.lab.context import CATALOG, TEMPEST, Context, Given, Ini
from hil.lab.definition import HOST, Part, Service, Store, accepts
from hil.lab.parts.broker import await_queues, transport_url
from hil.lab.parts.core import AUTHTOKEN, LOCKS, LOGGING, SERVICE_LOGIN, configured, serve
from hil.lab.parts.switch import OVSDB
from hil.lab.paths import ETC, LAB
from hil.lab.rack.host import script

VENV_ETC = LAB / "venvs/compute/etc"
NOVA_MANAGE = configured("nova-manage", "nova")
PRIVSEP = {"helper_command": configured("privsep-helper", "nova")}
# Nova fills this in from its own settings, so the snapshot holds no password.
CELL_BROKER = "{scheme}://{username}:{password}@{hostname}:{port}/"
FLAVOR = "tiny"
# Under cheroot the request after a snapshot's upload fails, which breaks shelving.
GLANCE_SERVER = "gunicorn --bind 127.0.0.1:9292 --threads 4 --timeout 300"
LIBVIRT_STATE = "/run/nova-libvirt"
LIBVIRT_SOCKET = f"{LIBVIRT_STATE}/libvirt-sock"

STORE = Store(
    "compute",
    venv="compute",
    databases=("nova_api", "nova", "nova_cell0", "placement", "glance"),
    migrations=(
        (
            f"{NOVA_MANAGE} api_db sync",
            f"{NOVA_MANAGE} cell_v2 map_cell0",
            f"{NOVA_MANAGE} cell_v2 create_cell --name cell1 --transport-url {CELL_BROKER}",
            f"{NOVA_MANAGE} db sync",
        ),
        (
            configured("placement-manage", "placement") + " db sync",
            configured("glance-manage", "glance-api") + " db_sync",
        ),
    ),
)


def upload(context: Context, name: str, content: bytes, kind: str = "", **properties: str) -> str:
    """Add a public image to Glance, and return its id."""
    formats = {"disk_format": kind or "raw", "container_format": kind or "bare"}
    fields = {"name": name, "visibility": "public", **formats, **properties}
    image_id = context.call("image", "POST", "/v2/images", json=fields)["id"]
    binary = {"Content-Type": "application/octet-stream"}
    context.call("image", "PUT", f"/v2/images/{image_id}/file", data=content, headers=binary)
    return str(image_id)


def upload_image(context: Context) -> Given:
    assert context.image
    image_id = upload(context, "guest", context.image.disk().read_bytes())
    return {TEMPEST: {"compute": {"image_ref": image_id, "image_ref_alt": image_id}}}


def create_flavor(context: Context) -> None:
    flavor = {"id": FLAVOR, "name": FLAVOR, "ram": 128, "vcpus": 1, "disk": 1}
    context.create("compute", "/flavors", "flavor", flavor)


def has_capacity(context: Context) -> object:
    """Whether Placement knows what the compute host offers."""
    found = context.call("placement", "GET", f"/resource_providers?name={HOST}")[
        "resource_providers"
    ]
    if not found:
        return False
    path = f"/resource_providers/{found[0]['uuid']}/inventories"
    return context.call("placement", "GET", path)["inventories"]


def nova_part(kvm: bool) -> Part:
    """The part that runs VMs. It goes with `NOVA_CONTROL`."""
    virt_type = "kvm" if kvm else "qemu"
    libvirt = {
        "connection_uri": f"qemu+unix:///system?socket={LIBVIRT_SOCKET}",
        "virt_type": virt_type,
        "cpu_mode": "none",
    }
    return Part(
        services=(
            Service(
                "libvirtd",
                shlex.join(
                    ["unshare", "--mount", *script("libvirtd.sh"), LIBVIRT_STATE, virt_type]
                ),
                ready=accepts(LIBVIRT_SOCKET),
            ),
            Service("keep-taps-up", shlex.join(script("keep-taps-up.sh"))),
            Service(
                "nova-compute",
                configured("nova-compute", "nova"),
                after=("nova-conductor", "libvirtd", "vswitchd", "keep-taps-up"),
                prepare=(f"mkdir -p {LAB}/nova/instances",),
                ready=has_capacity,
                interval=1,
                venv="compute",
            ),
            Service("guest-image", after=("glance",), needs=(CATALOG,), prepare=(upload_image,)),
            Service("flavor", after=("nova",), needs=(CATALOG,), prepare=(create_flavor,)),
        ),
        settings={"nova": {"libvirt": libvirt}, "tempest": TEMPEST_SETTINGS},
        tools=VM_TOOLS,
        programs={"libvirt": "libvirtd"},
        features=("interface-attach", "shelve"),
        needs_image=True,
    )


SERVICES = (
    mariadb.database_service(STORE),
    Service(
        "placement",
        serve("placement.wsgi.api", 8778),
        after=("mariadb-compute",),
        ready=accepts(8778),
        venv="compute",
        env={"OS_PLACEMENT_CONFIG_DIR": str(ETC)},
    ),
    Service(
        "glance",
        f"{GLANCE_SERVER} glance.wsgi.api:application",
        after=("mariadb-compute",),
        # Before 2025.1, Glance insists on finding this file beside its settings.
        prepare=(f"cp {VENV_ETC}/glance/glance-api-paste.ini {ETC}",),
        ready=accepts(9292),
        venv="compute",
        env={"OS_GLANCE_CONFIG_DIR": str(ETC)},
    ),
    Service(
        "nova",
        serve("nova.wsgi.osapi_compute", 8774),
        after=("mariadb-compute",),
        # Nova insists on finding this file beside nova.conf.
        prepare=(f"cp {VENV_ETC}/nova/api-paste.ini {ETC}",),
        ready=accepts(8774),
        venv="compute",
        env={"OS_NOVA_CONFIG_DIR": str(ETC)},
    ),
    *(
        Service(
            f"nova-{role}",
            configured(f"nova-{role}", "nova"),
            after=("keystone", "placement", "rabbitmq"),
            finish=(await_queues("nova", role),),
            venv="compute",
        )
        for role in ("conductor", "scheduler")
    ),
    Service(
        "compute-hosts",
        after=("nova-compute", "nova-ironic"),
        prepare=(f"{NOVA_MANAGE} cell_v2 discover_hosts --by-service",),
        venv="compute",
    ),
)

NOVA: Ini = {
    "DEFAULT": {
        **LOGGING,
        "host": HOST,
        "my_ip": "127.0.0.1",
        "transport_url": transport_url(),
        "state_path": LAB / "nova",
        "compute_driver": "libvirt.LibvirtDriver",
        # The lab has no metadata service.
        "force_config_drive": True,
        "shelved_offload_time": 0,
        "initial_cpu_allocation_ratio": 16,
        "initial_disk_allocation_ratio": 16,
    },
    "api_database": {"connection": STORE.url("nova_api")},
    "database": {"connection": STORE.url("nova")},
    "keystone_authtoken": AUTHTOKEN,
    "neutron": SERVICE_LOGIN,
    "placement": SERVICE_LOGIN,
    "service_user": {**SERVICE_LOGIN, "send_service_user_token": True},
    "oslo_concurrency": LOCKS,
    "oslo_messaging_notifications": {"driver": "noop"},
    "conductor": {"workers": 1},
    "scheduler": {"workers": 1},
    "vnc": {"enabled": False},
    "os_vif_ovs": {"ovsdb_connection": OVSDB},
    "nova_sys_admin": PRIVSEP,
    "vif_plug_ovs_privileged": PRIVSEP,
}

SETTINGS: dict[str, Ini] = {
    "nova": NOVA,
    "placement": {
        "DEFAULT": LOGGING,
        "api": {"auth_strategy": "keystone"},
        "placement_database": {"connection": STORE.url("placement")},
        "keystone_authtoken": AUTHTOKEN,
    },
    "glance-api": {
        "DEFAULT": {**LOGGING, "enabled_backends": "file:file"},
        "database": {"connection": STORE.url("glance")},
        "keystone_authtoken": AUTHTOKEN,
        "oslo_concurrency": LOCKS,
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": VENV_ETC / "glance/glance-api-paste.ini",
        },
        "glance_store": {"default_backend": "file"},
        "file": {"filesystem_store_datadir": LAB / "glance/images"},
        "os_glance_staging_store": {"filesystem_store_datadir": LAB / "glance/staging"},
        "os_glance_tasks_store": {"filesystem_store_datadir": LAB / "glance/tasks"},
    },
    "neutron": {
        "DEFAULT": {
            "notify_nova_on_port_status_changes": True,
            "notify_nova_on_port_data_changes": True,
            "send_events_interval": 1,
        },
        "nova": SERVICE_LOGIN,
        "placement": SERVICE_LOGIN,
    },
}

TEMPEST_SETTINGS: Ini = {
    "service_available": {"nova": True, "glance": True},
    "compute": {"flavor_ref": FLAVOR, "flavor_ref_alt": FLAVOR},
    # Otherwise Tempest has its guests ask for the metadata address.
    "compute-feature-enabled": {"metadata_service": False, "shelve": True},
    "validation": {"run_validation": True, "image_ssh_user": "root", "ssh_key_type": "ecdsa"},
}

VM_TOOLS = {
    **image.REQUIRED_TOOLS,
    **image.DISK_TOOLS,
    "libvirtd": "libvirt-daemon",
    "qemu-system-x86_64": "qemu-system-x86",
}
TOOLS = {
    "qemu-img": "qemu-utils",
    "genisoimage": "genisoimage",
    # libvirt's Python binding is compiled when it is installed.
    "gcc": "gcc",
    "pkg-config": "pkg-config",
    "/usr/include/libvirt/libvirt.h": "libvirt-dev",
    f"{sysconfig.get_path('include')}/Python.h": "python3-dev",
}

NOVA_CONTROL = Part(
    services=SERVICES,
    settings=SETTINGS,
    endpoints={
        "compute": "http://127.0.0.1:8774/v2.1",
        "image": "http://127.0.0.1:9292",
        "placement": "http://127.0.0.1:8778",
    },
    tools=TOOLS,
    packages={"nova": "nova"},
)
