"""A guest's network settings in each format, as its tools write them."""

import json

from hil.model import Mac

OLD, NEW = Mac("02:00:5e:10:0a:01"), Mac("02:00:5e:10:0b:02")
OLD2, NEW2 = Mac("02:00:5e:10:0a:03"), Mac("02:00:5e:10:0b:04")

NETPLAN = "/etc/netplan/50-cloud-init.yaml"
NETWORK = "/etc/systemd/network/10-lan.network"
LINK = "/etc/systemd/network/10-lan.link"
KEYFILE = "/etc/NetworkManager/system-connections/Wired connection 1.nmconnection"
IFCFG = "/etc/sysconfig/network-scripts/ifcfg-lan0"
RULES = "/etc/udev/rules.d/70-persistent-net.rules"
INTERFACES = "/etc/network/interfaces"
MAPPING = "/etc/os-net-config/mapping.yaml"

FILES = {
    NETPLAN: f"""\
# Generated from the datasource.
network:
    version: 2
    ethernets:
        uplink:
            addresses: [192.0.2.10/24]  # the tenant's
            match:
                macaddress: {OLD}
            mtu: 1500
            set-name: lan0
""",
    NETWORK: f"[Match]\nMACAddress={OLD}\n\n[Network]\nAddress=192.0.2.10/24\n",
    LINK: f"[Match]\nMACAddress={OLD}\n\n[Link]\nName=lan0\n",
    KEYFILE: f"""\
[connection]
id=lan
uuid=5fb06bd0-0bb0-4ffb-85f1-d6edd65f3e03
type=ethernet

[ethernet]
mac-address={OLD.upper()}

[ipv4]
method=manual
address1=192.0.2.10/24
""",
    IFCFG: f'HWADDR="{OLD.upper()}"\nBOOTPROTO=none\nIPADDR=192.0.2.10\nPREFIX=24\nONBOOT=yes\n',
    RULES: f'SUBSYSTEM=="net", DRIVERS=="?*", ATTR{{address}}=="{OLD}", NAME="lan0"\n',
    INTERFACES: f"auto lan0\niface lan0 inet static\n  address 192.0.2.10/24\n  hwaddress {OLD}\n",
    MAPPING: f'interface_mapping:\n  nic1: "{OLD}"\n',
}
SEED = "/var/lib/cloud/seed/config_drive/openstack/latest"


def network_data(*macs, named=False):
    links = [{"id": mac, "type": "phy", "ethernet_mac_address": mac} for mac in macs]
    if named:
        links = [link | {"name": f"lan{number}"} for number, link in enumerate(links)]
    networks = [
        {"id": f"network{number}", "link": mac, "type": "ipv4", "routes": []}
        | {"ip_address": f"192.0.2.{10 + number}", "netmask": "255.255.255.0"}
        for number, mac in enumerate(macs)
    ]
    return json.dumps({"links": links, "networks": networks, "services": []})
