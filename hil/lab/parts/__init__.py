"""The lab's services and their settings, as data. Each option of the user's picks some parts."""

from hil.lab.definition import Part
from hil.lab.options import LabOptions
from hil.lab.parts.broker import BROKER
from hil.lab.parts.core import CORE
from hil.lab.parts.dvr import DVR
from hil.lab.parts.ironic import IRONIC
from hil.lab.parts.netmiko import NETMIKO
from hil.lab.parts.nova import NOVA_CONTROL, nova_part
from hil.lab.parts.nova_ironic import nova_ironic_part
from hil.lab.parts.older_releases import adapted
from hil.lab.parts.ovn import OVN
from hil.lab.parts.ovn_agent import OVN_AGENT, needs_ovn_agent
from hil.lab.parts.ovs import OVS
from hil.lab.parts.rack import rack_part
from hil.lab.parts.switch import SWITCH

BACKENDS = {"ovn": [OVN], "ovs": [BROKER, OVS], "ovs-dvr": [BROKER, OVS, DVR]}


def choose_parts(options: LabOptions) -> list[Part]:
    """The parts that these options ask for.

    Order matters: the generic switch must come first among Neutron's mechanism drivers.
    """
    by_nova = options.rack.deployer == "nova"
    parts = [
        CORE,
        SWITCH,
        *([IRONIC, rack_part(options.rack)] if options.ironic else []),
        *BACKENDS[options.backend],
        *([OVN_AGENT] if needs_ovn_agent(options.backend, options.fixes) else []),
        *([NETMIKO] if options.rack.switch == "netmiko" else []),
        *([BROKER, NOVA_CONTROL] if options.nova or by_nova else []),
        *([nova_part(options.kvm)] if options.nova else []),
        *([nova_ironic_part(options.rack)] if by_nova else []),
    ]
    return adapted(options.release, parts)
