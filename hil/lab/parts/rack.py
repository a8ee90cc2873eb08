"""The virtual rack, cabled to the provider network and enrolled in Ironic."""

import shlex

from hil.lab import image, rack
from hil.lab.context import TEMPEST, Context, Given, Value
from hil.lab.definition import Part, Service
from hil.lab.image.tools import DEBIAN_TOOLS
from hil.lab.parts.core import PROVIDER_ID
from hil.lab.parts.netmiko import VLAN_NETWORK_ID
from hil.lab.parts.switch import PHYSICAL_BRIDGE, PROBE
from hil.lab.paths import ETC, LAB

INVENTORY = ETC / "inventory.yaml"
RACK = Value["rack.Rack"]("the cabled rack")


def servers_network(options: rack.RackOptions) -> Value[str]:
    """The network on which the servers have their addresses."""
    return VLAN_NETWORK_ID if options.switch == "netmiko" else PROVIDER_ID


def cable(context: Context) -> Given:
    """Build the rack, and plug it into the switch."""
    assert context.image
    accel = "kvm" if context.options.kvm else "tcg"
    built = rack.Rack(LAB / "rack", context.image, context.options.rack, accel, context.debian)
    built.cable(PHYSICAL_BRIDGE, PROBE)
    return {RACK: built}


def daemons(context: Context) -> list[Service]:
    """The services that run the rack's BMCs and helper hosts."""
    return [Service(name, shlex.join(argv)) for name, argv in context[RACK].daemons().items()]


def enrol(context: Context) -> Given:
    """Enrol the servers in Ironic."""
    network = context[servers_network(context.options.rack)]
    context[RACK].enrol(context.session("service"), context[PROVIDER_ID], network)
    return {TEMPEST: context[RACK].tempest_options()}


def _describe(context: Context) -> None:
    session = context.session("service")
    context[RACK].await_first_boot(session)
    context[RACK].write_inventory(INVENTORY, context[RACK].instances(session))


def rack_part(options: rack.RackOptions) -> Part:
    """The part that adds the rack. It is empty if the rack is."""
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
