"""The virtual rack, cabled to the provider network and enrolled in Ironic."""

import shlex

from hil.lab import image, rack
from hil.lab.context import Context
from hil.lab.definition import ETC, LAB, Part, Service
from hil.lab.image.tools import DEBIAN_TOOLS
from hil.lab.parts.core import PROVIDER_ID
from hil.lab.parts.netmiko import VLAN_NETWORK_ID
from hil.lab.parts.switch import PHYSICAL_BRIDGE, PROBE
from hil.lab.values import TEMPEST, Given, Value

INVENTORY = ETC / "inventory.yaml"
RACK = Value["rack.Rack"]("the cabled rack")


def servers_network(options: rack.RackOptions) -> Value[str]:
    return VLAN_NETWORK_ID if options.switch == "netmiko" else PROVIDER_ID


def cable(site: Context) -> Given:
    assert site.image
    accel = "kvm" if site.options.kvm else "tcg"
    built = rack.Rack(LAB / "rack", site.image, site.options.rack, accel, site.debian)
    built.cable(PHYSICAL_BRIDGE, PROBE)
    return {RACK: built}


def daemons(site: Context) -> list[Service]:
    return [Service(name, shlex.join(argv)) for name, argv in site[RACK].daemons().items()]


def enrol(site: Context) -> Given:
    network = site[servers_network(site.options.rack)]
    site[RACK].enrol(site.session("service"), site[PROVIDER_ID], network)
    return {TEMPEST: site[RACK].tempest_options()}


def _describe(site: Context) -> None:
    session = site.session("service")
    site[RACK].await_first_boot(session)
    site[RACK].write_inventory(INVENTORY, site[RACK].instances(session))


def rack_part(options: rack.RackOptions) -> Part:
    if not (options.nodes or options.netboot):
        return Part()
    return Part(
        services=(
            Service(
                "cabling",
                after=("probe", "vlan"),
                prepare=(cable,),
                brings=daemons,
                gives=(RACK,),
            ),
            Service(
                "enrolment",
                after=("ironic", "backend"),
                needs=(RACK, PROVIDER_ID, servers_network(options)),
                prepare=(enrol,),
            ),
            Service(
                "inventory", after=("enrolment", "deployment"), needs=(RACK,), prepare=(_describe,)
            ),
        ),
        settings={"tempest": {"mac_update_hil": {"inventory": INVENTORY}}},
        tools={
            **image.REQUIRED_TOOLS,
            **rack.required_tools(options),
            **(DEBIAN_TOOLS if options.guest == "debian" else {}),
        },
        needs_image=True,
    )
