"""Options of the test that deploys a server over the network, in [mac_update_hil]."""

from oslo_config import cfg

OPTIONS = [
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
