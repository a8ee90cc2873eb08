"""The plugin's options, for Tempest's two hooks and for the sample file."""

from oslo_config import cfg

# The cloud under test.
_CLOUD: list[cfg.Opt] = [
    cfg.StrOpt(
        "release",
        regex=r"^(\d{4}\.[12])?$",
        help="The cloud's OpenStack release, such as 2025.2. It decides which known deviations "
        "are tolerated. By default it is learnt from the APIs of Ironic, Nova and Neutron. Name it "
        "for a cloud without Ironic, whose release the APIs may leave open.",
    ),
    cfg.StrOpt(
        "backend",
        choices=["ovn", "ovs", "ovs-dvr"],
        help="Neutron's backend. By default it is read from the agent list.",
    ),
    cfg.BoolOpt("strict", default=False, help="Fail on every known deviation."),
    cfg.DictOpt(
        "versions",
        default={},
        help="Versions to name in reports, such as neutron:29.0.0,ovn:23.03.",
    ),
    cfg.ListOpt(
        "fixes",
        default=[],
        help="The deviations for which this cloud carries a patch, to name in reports.",
    ),
    cfg.StrOpt("fault", help="The bug that was injected into this cloud, to name in reports."),
]

_FEATURES: list[cfg.Opt] = [
    cfg.BoolOpt(
        "ironic",
        help="Whether the cloud has Ironic. By default ironic-tempest-plugin's "
        "[service_available] ironic decides if it is true, and otherwise the service catalog.",
    ),
    cfg.BoolOpt(
        "ironic_neutron_dhcp",
        default=True,
        help="Whether Ironic's [dhcp] dhcp_provider is neutron. Only then does a new InfiniBand "
        "card's client-id reach its Neutron port.",
    ),
]

# The API tests. None is needed on a cloud with Neutron's default policy.
_API: list[cfg.Opt] = [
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
    cfg.BoolOpt(
        "ironic_every_interface",
        default=False,
        help="Where Ironic has both the flat and the neutron network interface, run every test "
        "with both. By default only the main cases run twice, which is quicker.",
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
        "roles, such as admin,service,mac_updater. By default the spec's rule is expected.",
    ),
]

# The model-based tests. The defaults are the gate's; larger values search longer.
_MODEL: list[cfg.Opt] = [
    cfg.IntOpt(
        "model_first_seed",
        default=1,
        min=0,
        help="The seed of the first sequence of each model-based test.",
    ),
    cfg.IntOpt(
        "model_seeds",
        default=1,
        min=1,
        help="How many sequences each model-based test runs, with consecutive seeds.",
    ),
    cfg.IntOpt(
        "model_rounds",
        default=1,
        min=1,
        max=50,
        help="How many times a sequence goes through all its moves. Rounds after the first add "
        "slower moves, such as those with floating IPs.",
    ),
    cfg.IntOpt(
        "model_shrink_time",
        default=60,
        min=0,
        help="For how many seconds a sequence that fails is shrunk. With 0 it is printed whole.",
    ),
]

# The VM and backend tests.
_DATA_PLANE: list[cfg.Opt] = [
    cfg.StrOpt(
        "hosts",
        help="Path of a file that says how to get a root shell on the cloud's hosts. With it, "
        "tests plug network namespaces into the hosts' bridges and read the backend's state. "
        "Without it, they skip.",
    ),
    cfg.IntOpt(
        "dataplane_timeout",
        default=120,
        min=1,
        help="Seconds that the data plane gets to follow a change. Allow for a stale ARP entry, "
        "which Linux keeps for up to a minute.",
    ),
    cfg.IntOpt(
        "cost_rounds",
        default=15,
        min=8,
        help="How many pairs of one MAC update and one IP update each cost test times.",
    ),
]

# The tests that swap a server's NIC. Secrets stay behind the inventory.
_SWAP: list[cfg.Opt] = [
    cfg.StrOpt(
        "inventory",
        help="Path of the rack's inventory. Without it, no test touches a server. With it, only "
        "nodes that say 'allow_swap: true' are used.",
    ),
    cfg.StrOpt(
        "node",
        help="The inventory node to use. It is needed when more than one node has opted in.",
    ),
    cfg.StrOpt(
        "scenario",
        default="nic-replacement",
        help="The name of a built-in swap scenario, or the path of your own.",
    ),
    cfg.BoolOpt(
        "restore",
        default=True,
        help="Swap the old NIC back afterwards, so that the inventory stays true for the next run.",
    ),
    cfg.BoolOpt(
        "reboot_through_nova",
        default=False,
        help="With the new NIC in, have Nova reboot the node's instance once more, and see the "
        "server come back. The inventory must name the instance.",
    ),
    cfg.BoolOpt(
        "system_scope",
        default=True,
        help="Call Ironic as a system administrator. Turn it off where the project's "
        "administrator owns the node, or Ironic still has its legacy policy.",
    ),
    cfg.StrOpt(
        "state_dir",
        help="Where journals and lock files are kept. The default is the same as for the "
        "mac-update command, so that 'mac-update status' finds an interrupted test.",
    ),
]

# The test that deploys a server over the network.
_NETBOOT: list[cfg.Opt] = [
    cfg.StrOpt(
        "netboot_node",
        help="An inventory node that the netboot test may DEPLOY AND UNDEPLOY. Undeploying starts "
        "Ironic's cleaning, which may erase its disks. It must be available in Ironic, with the "
        "ipxe boot interface and the ramdisk deploy interface. Without it, the test is skipped.",
    ),
    cfg.StrOpt("netboot_network_id", help="The network that it boots from and runs on."),
    cfg.StrOpt("netboot_kernel", help="The kernel that it runs, as a URL or a Glance image."),
    cfg.StrOpt(
        "netboot_ramdisk",
        help="The ramdisk that it runs. It must use DHCP, accept the inventory's SSH login, and "
        "keep its host key from one boot to the next.",
    ),
    cfg.StrOpt("netboot_kernel_arguments", default="", help="Added to the kernel's command line."),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    """Each group with its options."""
    return [
        (cfg.OptGroup("mac_update", "MAC update tests"), [*_CLOUD, *_API, *_MODEL, *_DATA_PLANE]),
        (cfg.OptGroup("mac_update_feature_enabled", "What the cloud under test has"), _FEATURES),
        (cfg.OptGroup("mac_update_hil", "Tests that swap a server's NIC"), [*_SWAP, *_NETBOOT]),
    ]
