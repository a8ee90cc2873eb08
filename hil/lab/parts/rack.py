"""The virtual rack, cabled to the provider network and enrolled in Ironic."""

import shlex
from functools import cache

from hil.lab import image, rack
from hil.lab.definition import ETC, LAB, Part, Service
from hil.lab.image.tools import DEBIAN_TOOLS
from hil.lab.parts.switch import PHYSICAL_BRIDGE, PROBE
from hil.lab.site import Site

INVENTORY = ETC / "inventory.yaml"


@cache
def _rack(site: Site) -> "rack.Rack":
    assert site.image
    accel = "kvm" if site.options.kvm else "tcg"
    return rack.Rack(LAB / "rack", site.image, site.options.rack, accel, site.debian)


def cable(site: Site) -> None:
    _rack(site).cable(PHYSICAL_BRIDGE, PROBE)


def daemons(site: Site) -> list[Service]:
    return [Service(name, shlex.join(argv)) for name, argv in _rack(site).daemons().items()]


def enrol(site: Site) -> None:
    _rack(site).enrol(site.session("service"), site.network_id, site.vlan_id)


def _describe(site: Site) -> None:
    session = site.session("service")
    _rack(site).await_first_boot(session)
    _rack(site).write_inventory(INVENTORY, _rack(site).instances(session))
    for section, options in _rack(site).tempest_options().items():
        site.tell_tempest(section, **options)


def rack_part(options: rack.RackOptions) -> Part:
    if not (options.nodes or options.netboot):
        return Part()
    return Part(
        services=(
            Service("cabling", after=("probe",), prepare=(cable,), brings=daemons),
            Service(
                "enrolment",
                after=("cabling", "ironic", "backend", "provider-network", "vlan"),
                prepare=(enrol,),
            ),
            Service("inventory", after=("enrolment", "deployment"), prepare=(_describe,)),
        ),
        settings={"tempest": {"mac_update_hil": {"inventory": INVENTORY}}},
        tools={
            **image.REQUIRED_TOOLS,
            **rack.required_tools(options),
            **(DEBIAN_TOOLS if options.guest == "debian" else {}),
        },
        needs_image=True,
    )
