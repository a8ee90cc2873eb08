"""A nova-compute whose hypervisors are the rack's nodes, and a tenant with an instance on each."""

from functools import partial

from hil.lab.context import CATALOG, Context, Given, Value
from hil.lab.definition import Part, Service
from hil.lab.parts.broker import await_queues
from hil.lab.parts.core import SERVICE_LOGIN, configured
from hil.lab.parts.nova import upload
from hil.lab.parts.rack import servers_network
from hil.lab.paths import ETC, LAB
from hil.lab.rack import RackOptions, deployment
from hil.lab.rack.enrolment import RESOURCE_CLASS, SHARD

COMPUTE_HOST = "metal"
TENANT = "tenant"
IMAGE_ID = Value[str]("the id of the servers' image")
RESOURCES = {RESOURCE_CLASS: 1, "VCPU": 0, "MEMORY_MB": 0, "DISK_GB": 0}


def _create_tenant(context: Context) -> None:
    project = context.create("identity", "/projects", "project", {"name": TENANT})["id"]
    login = {"name": TENANT, "password": context.password(TENANT)}
    user = context.create("identity", "/users", "user", login)["id"]
    [member] = context.call("identity", "GET", "/roles?name=member")["roles"]
    context.call("identity", "PUT", f"/projects/{project}/users/{user}/roles/{member['id']}")
    share = {"object_type": "network", "action": "access_as_shared", "target_tenant": project}
    network = context[servers_network(context.options.rack)]
    context.create("network", "/v2.0/rbac-policies", "rbac_policy", {**share, "object_id": network})


def _create_flavor(context: Context) -> None:
    name = deployment.FLAVOR
    flavor = {"id": name, "name": name, "ram": 512, "vcpus": 1, "disk": 1}
    context.create("compute", "/flavors", "flavor", flavor)
    specs = {f"resources:{resource}": str(amount) for resource, amount in RESOURCES.items()}
    context.create("compute", f"/flavors/{name}/os-extra_specs", "extra_specs", specs)


def _upload_image(context: Context) -> Given:
    """Upload the servers' image.

    Ironic's ramdisk deploy wants a kernel and an initrd. A server starts what it holds.
    """
    assert context.image
    # As a raw image, a kernel fails Glance's safety checks.
    kernel = upload(context, "metal-kernel", context.image.kernel.read_bytes(), "aki")
    initrd = upload(context, "metal-initrd", context.image.initrd.read_bytes(), "ari")
    return {IMAGE_ID: upload(context, "metal", bytes(4096), kernel_id=kernel, ramdisk_id=initrd)}


def _offers_nodes(count: int, context: Context) -> bool:
    path = f"/resource_providers?resources={RESOURCE_CLASS}:1"
    found = context.call(
        "placement", "GET", path, headers={"OpenStack-API-Version": "placement 1.4"}
    )
    return len(found["resource_providers"]) == count


def _deploy(rack: RackOptions, context: Context) -> None:
    network = context[servers_network(context.options.rack)]
    sessions = context.session(TENANT), context.session("service")
    deployment.deploy(*sessions, context[IMAGE_ID], network, rack)


def nova_ironic_part(rack: RackOptions) -> Part:
    """The part in which Nova deploys the rack. It goes with `NOVA_CONTROL`."""
    return Part(
        services=(
            Service(
                "nova-ironic",
                configured("nova-compute", "nova") + f" --config-file {ETC}/nova-ironic.conf",
                # It looks for new nodes when it starts, and then only once a minute.
                after=("nova-conductor", "enrolment"),
                prepare=(f"mkdir -p {LAB}/nova-ironic",),
                ready=partial(_offers_nodes, rack.nodes),
                finish=(await_queues("nova", f"compute.{COMPUTE_HOST}"),),
                interval=1,
                venv="compute",
            ),
            Service("tenant", needs=(servers_network(rack),), prepare=(_create_tenant,)),
            Service("metal-flavor", after=("nova",), needs=(CATALOG,), prepare=(_create_flavor,)),
            Service(
                "metal-image",
                after=("glance",),
                needs=(CATALOG,),
                prepare=(_upload_image,),
                gives=(IMAGE_ID,),
            ),
            Service(
                "deployment",
                after=("compute-hosts", "nova-scheduler", "tenant", "metal-flavor"),
                needs=(IMAGE_ID, servers_network(rack)),
                prepare=(partial(_deploy, rack),),
            ),
        ),
        settings={
            "nova-ironic": {
                "DEFAULT": {
                    "host": COMPUTE_HOST,
                    "state_path": LAB / "nova-ironic",
                    "compute_driver": "ironic.IronicDriver",
                    "reserved_host_memory_mb": 0,
                },
                # The shard keeps Nova away from the nodes that tests make.
                "ironic": {**SERVICE_LOGIN, "shard": SHARD, "api_retry_interval": 1},
            },
            "nova": {"quota": dict.fromkeys(("instances", "cores", "ram"), -1)},
            "ironic": {"nova": {**SERVICE_LOGIN, "send_power_notifications": True}},
            "tempest": {
                "service_available": {"nova": True},
                "mac_update_hil": {"reboot_through_nova": True},
            },
        },
        clouds={"lab-tenant": TENANT},
    )
