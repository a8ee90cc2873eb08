"""The guest's commands, on Debian's tools and on BusyBox alone."""

import pytest

from hil import guest
from hil.guest import GuestError, Interface, Pin

OLD, NEW = "02:00:5e:10:00:01", "02:00:5e:10:00:02"


def fit(box, name, mac):
    box.sh(f"ip link add {name} address {mac} type veth peer name far-{name}")
    box.sh(f"ip link set {name} addrgenmode none up; ip link set far-{name} up")


def card(shell, mac):
    return guest.find_interface(guest.interfaces(shell), mac)


def test_addresses_and_carrier_are_the_kernels(box, shell):
    fit(box, "eth0", OLD)
    box.sh("ip addr add 192.0.2.10/24 dev eth0; ip addr add 192.0.2.11/24 dev eth0 label eth0:1")
    box.sh("ip addr add 2001:db8::10/64 dev eth0 nodad")
    addresses = ("192.0.2.10", "192.0.2.11", "2001:db8::10")
    box.wait_for("the link", lambda: card(shell, OLD) == Interface("eth0", OLD, addresses, True))

    box.sh("ip link set far-eth0 down")
    box.wait_for("the loss of carrier", lambda: not card(shell, OLD).up)
    # Without a carrier, duplicate detection never ends, and the address cannot be used.
    box.sh("ip addr add 2001:db8::11/64 dev eth0")
    assert card(shell, OLD).addresses == addresses


def test_the_addressed_bridge_wins_over_its_card(box, shell):
    fit(box, "eth0", OLD)
    box.sh("ip link add br0 type bridge; ip link set eth0 master br0; ip link set br0 up")
    box.sh("ip addr add 192.0.2.10/24 dev br0")
    assert card(shell, OLD).name == "br0"


def test_field_case_2_netplan_matches_the_old_mac(box, shell):
    fit(box, "eth0", NEW)
    lan = '    lan0: {match: {macaddress: "fa:16:3e:00:00:01"}, dhcp4: true}\n'
    box.write("/etc/netplan/50-cloud-init.yaml", f"network:\n  ethernets:\n{lan}")
    pins = guest.find_pins(shell, "fa:16:3e:00:00:01")
    assert pins == [Pin("/etc/netplan/50-cloud-init.yaml", 3, "netplan")]
    assert guest.find_pins(shell, NEW) == []


def test_field_case_3_ifcfg_and_udev_remember_the_old_card(box, shell):
    fit(box, "eth1", NEW)
    ifcfg = "/etc/sysconfig/network-scripts/ifcfg-eth0"
    rules = "/etc/udev/rules.d/70-persistent-net.rules"
    box.write(ifcfg, f"DEVICE=eth0\nHWADDR={OLD.upper()}\n")
    box.write(rules, f'SUBSYSTEM=="net", ATTR{{address}}=="{OLD}", NAME="eth0"\n')
    assert guest.find_pins(shell, OLD) == [Pin(ifcfg, 2, "ifcfg"), Pin(rules, 1, "udev")]
    assert card(shell, NEW).name == "eth1"


def test_field_case_4_the_new_card_has_another_name(box, shell):
    fit(box, "enp2s0", OLD)
    assert card(shell, OLD).name == "enp2s0"
    box.sh("ip link del enp2s0")
    fit(box, "enp6s0", NEW)
    assert card(shell, OLD) is None
    assert card(shell, NEW).name == "enp6s0"


def test_every_place_and_spelling_is_found(box, shell):
    files = {
        "/etc/NetworkManager/system-connections/Wired connection 1": f"mac-address={OLD.upper()}",
        "/etc/systemd/network/10-lan.link": "MACAddress=0200.5e10.0001",
        "/etc/systemd/network/10-lan.network.d/a.conf": "PermanentMACAddress=02-00-5e-10-00-01",
        "/etc/network/interfaces.d/lan": "iface enx02005e100001 inet dhcp",
        "/etc/cloud/cloud.cfg.d/50-curtin.cfg": f"macaddress: {OLD}",
        "/etc/default/grub": f'GRUB_CMDLINE_LINUX="ifname=lan:{OLD}"',
    }
    for path, line in files.items():
        box.write(path, line)
    assert {pin.path for pin in guest.find_pins(shell, OLD)} == set(files)


def test_comments_backups_and_longer_ids_are_not_pins(box, shell):
    box.write("/etc/netplan/a.yaml", f"# was {OLD}\ndhcp4: true  # {OLD}\n")
    box.write("/etc/netplan/a.yaml.bak", f"macaddress: {OLD}\n")
    box.write("/etc/sysconfig/network-scripts/ifcfg-eth0.orig", f"HWADDR={OLD}\n")
    box.write("/etc/systemd/network/a.network", f"; MACAddress={OLD}\nDUIDRawData={OLD}:07\n")
    box.write("/etc/fstab", f"UUID=5fb06bd0-0bb0-1ffb-85f1-{OLD.replace(':', '')} / ext4\n")
    assert guest.find_pins(shell, OLD) == []


@pytest.mark.parametrize(
    ("closed", "mode"),
    [("/etc/cloud/cloud.cfg.d/a.cfg", 600), ("/etc/cloud/cloud.cfg.d", 711), ("/etc/cloud", 700)],
)
def test_what_cannot_be_read_is_not_reported_as_clean(box, closed, mode):
    box.write("/etc/cloud/cloud.cfg.d/a.cfg", f"macaddress: {OLD}\n")
    box.sh(f"chmod {mode} {closed}")
    with pytest.raises(GuestError, match=f"could not read {closed}; log in as root"):
        guest.find_pins(box.as_user(sudo=False), OLD)
    assert len(guest.find_pins(box.as_user(sudo=True), OLD)) == 1


def test_a_user_without_sudo_reads_what_is_public(box):
    fit(box, "eth0", OLD)
    box.write("/etc/network/interfaces", f"hwaddress ether {OLD}\n")
    user = box.as_user(sudo=False)
    assert card(user, OLD).name == "eth0"
    assert guest.find_pins(user, OLD) == [Pin("/etc/network/interfaces", 1, "ifupdown")]


def test_a_missing_tool_is_an_error(box):
    shell = box.busybox()
    # Debian's BusyBox finds its applets without links, so this guest gets a plain shell.
    box.sh("cd /run/root; rm bin/sh bin/grep bin/ip; cp /bin/dash bin/sh; mkdir lib lib64")
    box.sh("cd /run/root; mount --bind /lib lib; [ ! -e /lib64 ] || mount --bind /lib64 lib64")
    shell.prefix = [*box.prefix, "chroot", "/run/root"]
    with pytest.raises(GuestError, match="grep is not installed"):
        guest.find_pins(shell, OLD)
    with pytest.raises(GuestError, match="ip: not found"):
        guest.interfaces(shell)
