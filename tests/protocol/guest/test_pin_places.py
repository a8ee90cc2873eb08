"""Where a MAC is found, and whether it would cut the server off."""

import pytest
from support.pinned_files import FILES, LINK, MAPPING, NETWORK, NEW, OLD, OLD2, RULES, network_data

from hil import guest
from hil.guest import GuestError, Pin

BARE = OLD.replace(":", "")
PLACES = {
    "/etc/os-net-config/config.json": f'{{"name": "{OLD}"}}',
    "/etc/nmstate/lan.yml": f"mac-address: {OLD.upper()}",
    "/etc/wicked/ifconfig/lan.xml": f"<permanent-address>{OLD}</permanent-address>",
    "/etc/sysconfig/network/ifcfg-lan": f"LLADDR='{OLD}'",
    "/etc/netctl/lan": f"Interface=enx{BARE}",
    "/etc/conf.d/net": f'config_{BARE.upper()}="dhcp"',
    "/etc/NetworkManager/conf.d/lan.conf": f"unmanaged-devices=*,except:mac:{OLD}",
    "/etc/NetworkManager/system-connections/old": "mac-address=2;0;94;16;10;1;",
    "/etc/network/interfaces.d/lan": f"rename mac/{OLD}=lan",
    "/etc/network/interfaces.d/short": "hwaddress ether 2:0:5e:10:a:1",
    "/etc/dracut.conf.d/net.conf": f"kernel_cmdline=BOOTIF=01-{OLD.replace(':', '-')}",
    "/etc/default/grub.d/net.cfg": f"GRUB_CMDLINE_LINUX=ifname=ac:{OLD}",
    "/etc/kernel/cmdline": f"ip=192.0.2.10::192.0.2.1:24::lan:none:1500:{OLD}",
    "/etc/rc.local": f"ip link set lan address {OLD}",
    "/var/lib/connman/lan.config": f"MAC = {OLD}",
    "/etc/network/interfaces.d/lan.bak": f"hwaddress {OLD}",
    "/etc/systemd/system/lan.service": f"ExecStart=ip link set lan address {OLD}",
    "/etc/unheard-of/settings": f"nic={OLD}",
}


def verdicts(shell, new=None):
    return {pin.path: pin.cuts_off for pin in guest.find_pins(shell, OLD, new)}


def install_cloud_init(box):
    box.write("/etc/bin/cloud-init", "")
    box.sh("chmod +x /etc/bin/cloud-init; mount --bind /etc/bin /usr/local/sbin")


def test_field_case_os_net_config_names_the_card_in_its_mapping(box, shell):
    box.write(MAPPING, FILES[MAPPING])
    assert guest.find_pins(shell, OLD) == [Pin(MAPPING, 2, "os-net-config", cuts_off=True)]


def test_other_distributions_and_spellings(box, shell):
    for path, line in PLACES.items():
        box.write(path, f"\n{line}\n")
    found = {(pin.path, pin.line, pin.cuts_off) for pin in guest.find_pins(shell, OLD)}
    assert found == {(path, 2, True) for path in PLACES}


def test_a_mention_that_configures_nothing_is_a_warning(box, shell):
    harmless = {
        "/etc/NetworkManager/NetworkManager.conf": f"[main]\nno-auto-default={OLD2},{OLD},\n",
        "/etc/NetworkManager/system-connections/lan": f"[ipv4]\ndhcp-client-id={OLD}\n",
        "/var/lib/cloud/seed/nocloud/network-config": f"macaddress: {OLD}\n",
    }
    for path, text in harmless.items():
        box.write(path, text)
    assert verdicts(shell) == dict.fromkeys(harmless, False)
    assert guest.plan_unpin(shell, {OLD: NEW}) == []


@pytest.mark.parametrize("path", [RULES, LINK])
def test_a_name_cuts_off_only_where_something_needs_it(box, shell, path):
    box.fit("lan0", OLD)
    box.write(path, FILES[path])
    box.write("/etc/network/interfaces", "# iface lan0 inet dhcp\niface lan01 inet dhcp\n")
    assert verdicts(shell) == {path: False}
    box.write(NETWORK, "[Match]\nName=lan*\n")
    assert verdicts(shell) == {path: True}


def test_a_name_that_udev_gives_by_the_slot_anyway_does_no_harm(box):
    box.fit("ens3", OLD)
    box.write(RULES, FILES[RULES].replace("lan0", "ens3"))
    box.write("/etc/network/interfaces", "iface ens3 inet dhcp\n")
    index = box.sh("cat /sys/class/net/ens3/ifindex").strip()
    box.write(f"/run/udev/data/n{index}", "E:ID_NET_NAME_PATH=enp0s3\nE:ID_NET_NAME_SLOT=ens3\n")
    assert verdicts(box) == {RULES: False}
    box.sh("echo net.ifnames=0 >/run/cmdline")
    assert verdicts(box) == {RULES: True}


def test_a_name_is_also_used_by_a_files_name_and_by_unknown_programs(box, shell):
    box.fit("lan0", OLD)
    box.write(RULES, FILES[RULES])
    for path, text in (("/etc/sysconfig/network/ifcfg-lan0", ""), ("/etc/vrrp", "on lan0\n")):
        assert verdicts(shell) == {RULES: False}
        box.write(path, text)
        assert verdicts(shell) == {RULES: True}
        box.sh(f"rm {path}")


def test_a_files_name_can_be_the_pin(box, shell):
    path = f"/etc/sysconfig/network/ifcfg-enx{BARE}"
    box.write(path, "BOOTPROTO=dhcp\n")
    assert [str(pin) for pin in guest.find_pins(shell, OLD)] == [f"{path} (file name)"]


def test_what_the_settings_include_or_link_to_is_searched(box, shell):
    box.write("/etc/network/interfaces", "source-directory /var/lib/site")
    box.write("/var/lib/site/first", "source ../deeper/*.cfg\n")
    box.write("/var/lib/deeper/lan.cfg", f"hwaddress {OLD}\n")
    box.write("/var/lib/agent/settings", f"nic={OLD}\n")
    box.sh("ln -s /var/lib/agent/settings /etc/agent.conf; mkfifo /run/pipe; ln -s /run/pipe /etc")
    assert guest.find_pins(shell, OLD) == [
        Pin("/var/lib/site/../deeper/lan.cfg", 1, "ifupdown"),
        Pin("/etc/agent.conf", 1, "other"),
    ]


@pytest.mark.parametrize(
    ("words", "cuts_off"),
    [(f"ifname=lan0:{OLD}", True), (f"BOOTIF=01-{OLD.replace(':', '-')}", False)],
)
def test_the_running_kernels_command_line_is_searched(box, shell, words, cuts_off):
    box.write("/run/cmdline", f"quiet {words} ro\n")
    assert verdicts(shell) == {"/proc/cmdline": cuts_off}


def test_open_vswitch_is_asked_what_its_database_holds_now(box):
    database = "/var/lib/openvswitch/conf.db"
    box.sh(f"""
        mkdir /var/lib/openvswitch /etc/openvswitch /run/openvswitch
        ovsdb-tool create {database} /usr/share/openvswitch/vswitch.ovsschema
        ln -s {database} /etc/openvswitch/
        ovsdb-server {database} --remote=punix:/run/openvswitch/db.sock --pidfile --detach
        ovs-vsctl --no-wait init -- add-br br0 -- set bridge br0 other-config:hwaddr={OLD}
    """)
    assert guest.find_pins(box, OLD) == [Pin(database, 0, "Open vSwitch")]
    box.sh("ovs-vsctl --no-wait remove bridge br0 other-config hwaddr")
    assert guest.find_pins(box, OLD) == []
    box.sh("ovs-appctl -t ovsdb-server exit")
    assert verdicts(box) == {database: True}


def test_settings_by_name_alone_demand_the_same_card_until_they_are_unpinned(box, shell):
    box.fit("ens3", OLD)
    box.fit("ens4", OLD2, pci="0000:00:04.0")
    box.write("/sys/bus/pci/slots/7/address", "0000:00:03\n")
    box.write(NETWORK, "[Match]\nName=en*\n")
    assert guest.card_demand(shell, OLD) is None
    box.write(NETWORK, "[Match]\nName=ens3 ens4\n")
    demand = "same model (id 8086:10fb, driver ixgbe) in the same slot (slot 7, PCI 0000:00:03.0)"
    assert demand in guest.card_demand(shell, OLD)
    guest.unpin(shell, {OLD: NEW}, "run")
    assert guest.card_demand(shell, OLD) is None
    assert "the name ens4" in guest.card_demand(shell, OLD2)
    guest.unpin(shell, {OLD2: None}, "run")
    assert guest.card_demand(shell, OLD2) is None


def test_a_line_that_selects_the_new_card_too_does_no_harm(box):
    box.write(NETWORK, f"[Match]\nMACAddress={OLD} {NEW.upper()}\nName=lan0\n")
    box.write(RULES, FILES[RULES].replace(OLD, f"{OLD}|{NEW.upper()}"))
    assert verdicts(box) == {NETWORK: True, RULES: True}
    assert verdicts(box, NEW) == {NETWORK: False, RULES: True}


ISO = "genisoimage -quiet -J -r -V config-2 -o $disk /run/drive"
FAT = "mkfs.vfat -n CONFIG-2 -C $disk 2048; mcopy -s -i $disk /run/drive/* ::"


def attach_drive(box, make, label):
    box.write("/run/drive/openstack/latest/meta_data.json", '{"admin_pass": "planted-secret"}')
    box.write("/run/drive/openstack/latest/network_data.json", network_data(OLD))
    box.sh(f"mkdir -p /dev/disk/by-label; disk=/dev/disk/by-label/{label}; {make}")


@pytest.mark.parametrize(("make", "label"), [(ISO, "config-2"), (FAT, "CONFIG-2")])
def test_the_config_drive_is_read_without_mounting_it(box, shell, make, label):
    attach_drive(box, make, label)
    path = "config-2:/openstack/latest/network_data.json"
    assert guest.find_pins(shell, OLD) == [Pin(path, 1, "config drive", cuts_off=False)]
    assert guest.find_pins(shell, NEW) == []


@pytest.mark.parametrize(
    ("path", "text", "cuts_off"),
    [
        ("/etc/cloud/cloud.cfg.d/a.cfg", "# network: {config: disabled}\n", True),
        ("/etc/cloud/cloud.cfg.d/a.cfg", "apt_config: disabled\n", True),
        ("/etc/cloud/cloud.cfg.d/a.cfg", "network: {config: disabled}\n", False),
        ("/etc/cloud/cloud.cfg", "network:\n  config: 'disabled'\n", False),
        ("/etc/cloud/cloud-init.disabled", "", False),
    ],
)
def test_the_config_drive_cuts_off_where_cloud_init_goes_by_it(box, path, text, cuts_off):
    attach_drive(box, ISO, "config-2")
    install_cloud_init(box)
    box.write(path, text)
    assert list(verdicts(box).values()) == [cuts_off]


def test_a_config_drive_that_cannot_be_read_is_not_called_clean(box):
    attach_drive(box, f"{ISO}; chmod 600 $disk", "config-2")
    with pytest.raises(GuestError, match="could not read /dev/disk/by-label/config-2"):
        guest.find_pins(box.as_user(sudo=False), OLD)
