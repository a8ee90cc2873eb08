"""Options of the API tests. None is needed on a cloud with Neutron's default policy."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = [
    cfg.StrOpt(
        "binding_host",
        help="A host on which Neutron can bind an ordinary port of a project network. "
        "By default the hosts of the agent list are tried.",
    ),
    cfg.StrOpt(
        "baremetal_network_id",
        help="A network on which Neutron can bind a bare-metal port. Set it with baremetal_link.",
    ),
    cfg.DictOpt(
        "baremetal_link",
        default={},
        help="The local link connection of a switch port with NOTHING plugged in, such as "
        "switch_info:leaf1,switch_id:02:00:00:00:00:01,port_id:Ethernet48. The tests bind "
        "bare-metal ports there, so Neutron will reconfigure that switch port.",
    ),
    cfg.StrOpt(
        "provider_vlan",
        regex=r"^([^\s:,]+(:([1-9]\d{0,2}|[1-3]\d{3}|40[0-8]\d|409[0-4]))?)?$",
        help="A physical network on which the tests may create a VLAN network, such as physnet1. "
        "Neutron then takes a VLAN from its own range, unless one follows a colon, as in "
        "physnet1:3999. Switch drivers create that VLAN on the switches, and DELETE it there "
        "afterwards. By default the tests create no provider network.",
    ),
    cfg.ListOpt(
        "policy_roles",
        default=[],
        help="If the cloud replaces the rule update_port:mac_address with a list of roles, those "
        "roles, such as admin,service,mac_updater. By default Neutron's own rule is expected.",
    ),
]

FEATURES: list[cfg.Opt] = []
