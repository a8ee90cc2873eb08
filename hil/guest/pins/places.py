"""Where distributions and deployment tools keep what configures a NIC."""

import re

CLOUD_INIT, CONFIG_DRIVE, OTHER = "cloud-init", "config drive", "other"
NOCLOUD, OVS, FILE_NAME = "NoCloud seed", "Open vSwitch", "file name"
RUNNING_KERNEL = "running kernel's command line"
CLOUD_INIT_KINDS = (CLOUD_INIT, CONFIG_DRIVE, NOCLOUD)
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
    ("start-up script", "/oem", "*.yaml *.yml"),
    (RUNNING_KERNEL, "/proc", "cmdline"),
)
# These can cut a server off too, if its interface gets another name.
FIREWALLS = (
    "/etc/nftables.conf /etc/nftables/* /etc/iptables/* /etc/sysconfig/ip*tables "
    "/etc/firewalld/zones/*.xml /etc/ufw/user*.rules /etc/shorewall*/interfaces"
)
OVS_DATABASES = "/var/lib/openvswitch/conf.db /etc/openvswitch/conf.db"
_ELSEWHERE = "/etc/ /usr/local/bin/ /usr/local/sbin/ /usr/local/etc/ /var/spool/cron/"
_STARTERS = "/etc/rc.local /etc/rc.d/rc.local /etc/systemd/system/*.service /etc/crontab"

# Shell functions that list files. The last two pass their arguments to grep.
FUNCTIONS = rf"""
included() (
    file=${{1:-/etc/network/interfaces}} depth=${{2:-0}}
    [ -r "$file" ] && [ $depth -lt 5 ] || exit 0
    while read -r word files || [ -n "$word" ]; do
        case $word in source) ;; source-directory) files=$files/* ;; *) continue ;; esac
        case $files in /*) ;; *) files=${{file%/*}}/$files ;; esac
        for one in $files; do echo "$one"; [ ! -f "$one" ] || included "$one" $((depth + 1)); done
    done <"$file"
)
# Files that /etc links to, and scripts that it starts.
reached_from_etc() {{
    find /etc/ -type l ! -path '/etc/alternatives/*' ! -path '/etc/ssl/*' ! -path '/etc/pki/*'
    grep -ohE '/(opt|root|srv|home)/[A-Za-z0-9_./-]+' /etc/network/interfaces $(included) \
        {_STARTERS} </dev/null | while read -r file; do
        case $file in *.sh) echo "$file" ;; *) [ ! -x "$file" ] || echo "$file" ;; esac
    done
}}
files_elsewhere_with() {{
    find {_ELSEWHERE} -type f -size -2048 -exec grep -l -E "$@" {{}} +
    find -L /dev/null $(reached_from_etc) -prune -type f -size -2048 -exec grep -l -E "$@" {{}} +
}} 2>/dev/null
# In these formats a file's name means nothing.
file_names_with() {{
    find /etc/ /var/lib/connman/ | grep -E "$@" |
        grep -v -E '\.(yaml|network|link|netdev|rules|nmconnection)$'
}} 2>/dev/null
"""
_BACKUP = r".*(~|\.(bak|old|orig|save|applied|disabled|backup[^/]*|rpm(new|orig|save)|dpkg-\w+))"
_RECORDS = r"/etc/(hosts|hostname|ethers|issue[^/]*|motd|\.git/.*|udev/mac-update-[^/]+\.mac)"
# Their programs read only the files with the right ending.
_STRAYS = (
    r"/etc/netplan/.*(?<!\.yaml)|/etc/udev/rules\.d/.*(?<!\.rules)"
    r"|/etc/systemd/network/.*(?<!\.network)(?<!\.link)(?<!\.netdev)(?<!\.conf)"
)


def is_inert(path: str) -> bool:
    """Whether the file is known to configure nothing, such as a backup or the list of hosts."""
    # ifupdown's usual `source interfaces.d/*` reads backups too.
    if path.startswith("/etc/network/interfaces.d/"):
        return False
    return bool(re.fullmatch(f"{_BACKUP}|{_RECORDS}|{_STRAYS}", path))


def globs(folder: str, files: str) -> str:
    """Shell patterns for these files in the folder."""
    return " ".join(f"{folder}/{one}" for one in files.split())


def configuration(*but: str) -> str:
    """Shell patterns for the files of all kinds but these."""
    return " ".join(globs(folder, files) for kind, folder, files in PLACES if kind not in but)
