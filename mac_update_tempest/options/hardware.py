"""Options of the tests that swap a server's NIC. Secrets stay behind the inventory."""

from oslo_config import cfg

OPTIONS = [
    cfg.StrOpt(
        "inventory",
        help="Path of the rack's inventory. Without it, no test touches a server. With it, only "
        "nodes that say 'allow_swap: true' are used.",
    ),
    cfg.StrOpt("node", help="The inventory node to use. The default is the first that opted in."),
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
