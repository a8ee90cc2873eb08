"""Where distributions and deployment tools keep what configures a NIC."""

import re

CLOUD_INIT, CONFIG_DRIVE, OTHER = "cloud-init", "config drive", "other"
NOCLOUD = "NoCloud seed"
_NETWORKD = "*.network *.link *.netdev *.d/*.conf"

# (kind, folder, the files in it that are read). What is under /run is made anew at each boot.
PLACES = (
    ("netplan", "/etc/netplan", "*.yaml"),
    ("netplan", "/lib/netplan", "*.yaml"),
    ("ifcfg", "/etc/sysconfig/network-scripts", "ifcfg-*"),
    ("ifcfg", "/etc/sysconfig/network", "ifcfg-*"),
    ("udev", "/etc/udev/rules.d", "*.rules"),
    ("udev", "/lib/udev/rules.d", "*.rules"),
    ("udev", "/usr/local/lib/udev/rules.d", "*.rules"),
    ("NetworkManager", "/etc/NetworkManager", "system-connections/* *.conf conf.d/*.conf"),
    ("NetworkManager", "/usr/lib/NetworkManager", "system-connections/* conf.d/*.conf"),
    ("networkd", "/etc/systemd/network", _NETWORKD),
    ("networkd", "/lib/systemd/network", _NETWORKD),
    ("networkd", "/usr/local/lib/systemd/network", _NETWORKD),
    ("ifupdown", "/etc/network", "interfaces interfaces.d/*"),
    (CLOUD_INIT, "/etc/cloud", "cloud.cfg.d/*.cfg cloud.cfg"),
    (CONFIG_DRIVE, "/var/lib/cloud/seed/config_drive/openstack/latest", "network_data.json"),
    (CONFIG_DRIVE, "/config-drive/openstack/latest", "network_data.json"),
    (NOCLOUD, "/var/lib/cloud/seed", "nocloud/network-config nocloud-net/network-config"),
    ("os-net-config", "/etc/os-net-config", "*.yaml *.yml *.json"),
    ("nmstate", "/etc/nmstate", "*.yml *.yaml"),
    ("wicked", "/etc/wicked/ifconfig", "*.xml"),
    ("netctl", "/etc/netctl", "*"),
    ("netifrc", "/etc/conf.d", "net net.*"),
    ("ConnMan", "/var/lib/connman", "*.config ethernet_*/settings"),
    ("UCI", "/etc/config", "network"),
    ("VyOS", "/config", "config.boot"),
    ("XenServer", "/etc/sysconfig/network-scripts/interface-rename-data", "*.conf *.json"),
    ("dhcpcd", "/etc", "dhcpcd.conf"),
    ("nameif", "/etc", "mactab iftab"),
    ("start-up script", "/etc", "rc.local rc.d/rc.local local.d/*.start"),
    ("kernel command line", "/etc", "default/grub default/grub.d/*.cfg kernel/cmdline"),
    ("kernel command line", "/etc", "cmdline.d/*.conf dracut.conf.d/*.conf"),
    ("kernel command line", "/boot", "loader/entries/*.conf grub/grub.cfg grub2/grub.cfg"),
    ("kernel command line", "/boot", "grub2/grubenv extlinux/extlinux.conf cmdline.txt"),
    ("kernel command line", "/oem", "grub.cfg"),
)
# These can cut a server off too, if its interface gets another name.
FIREWALLS = (
    "/etc/nftables.conf /etc/nftables/* /etc/iptables/* /etc/sysconfig/ip*tables "
    "/etc/firewalld/zones/*.xml /etc/ufw/user*.rules /etc/shorewall*/interfaces"
)
BACKUP = re.compile(r"(~|\.(bak|old|orig|applied|rpmnew|rpmorig|rpmsave|dpkg-\w+))$")


def globs(folder: str, files: str) -> str:
    return " ".join(f"{folder}/{one}" for one in files.split())


def configuration(*but: str) -> str:
    """Shell patterns for the files of all kinds but these."""
    return " ".join(globs(folder, files) for kind, folder, files in PLACES if kind not in but)
