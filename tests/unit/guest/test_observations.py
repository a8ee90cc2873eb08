"""Links, platforms, consoles and leases that this kernel and the lab's guests cannot produce."""

import time

import pytest

from hil import guest
from hil.guest.addresses import parse_addressing
from hil.guest.links import Interface, parse_interfaces
from hil.guest.virtual import parse_platform

FIRST, SECOND = "02:00:5e:20:00:01", "02:00:5e:20:00:02"


def link(index, name, mac, master="", rest=""):
    master = master and f" master {master}"
    return (
        f"{index}: {name}: <BROADCAST,UP,LOWER_UP> mtu 1500{master} state UP\\"
        f"    link/ether {mac} brd ff:ff:ff:ff:ff:ff{rest}\n"
    )


def bond(second_members_rest):
    return (
        link(2, "bond0", FIRST)
        + link(3, "eno1", FIRST, "bond0")
        + link(4, "eno2", FIRST, "bond0", second_members_rest)
        + link(5, "bond0.7@bond0", FIRST)
        + "5: bond0.7    inet 192.0.2.10/24 scope global bond0.7\n"
    )


@pytest.mark.parametrize(
    "said",
    [
        bond(f" permaddr {SECOND}\\    altname enp1s0f1"),
        f"{bond('')}member 4 eno2 permaddr {SECOND}",
    ],
    ids=["iproute2", "sysfs"],
)
def test_field_case_a_bonds_member_is_found_by_its_permanent_address(said):
    present = parse_interfaces(said)
    member = guest.find_card_port(present, SECOND)
    assert (member.name, member.mac, member.permanent_mac) == ("eno2", FIRST, SECOND)
    assert member.master == "bond0"
    assert guest.find_interface(present, SECOND) == member
    assert guest.find_card_port(present, FIRST).name == "eno1"
    assert guest.find_interface(present, FIRST).name == "bond0.7"


def test_a_mac_that_outlives_its_card_on_a_bond_is_no_port():
    said = link(2, "bond0", FIRST) + link(3, "eno1", FIRST, "bond0", f" permaddr {SECOND}")
    assert guest.find_card_port(parse_interfaces(said), FIRST) is None


def test_a_new_card_that_is_made_to_send_from_the_old_mac_is_not_the_old_card():
    present = parse_interfaces(link(2, "eno1", FIRST, rest=f" permaddr {SECOND}"))
    assert guest.find_card_port(present, FIRST) is None
    assert guest.find_card_port(present, SECOND).name == "eno1"


def test_a_mac_that_only_software_has_is_no_port():
    said = link(2, "eno1", SECOND) + link(3, "dummy0", FIRST) + "hardware 2 eno1\n"
    assert guest.find_card_port(parse_interfaces(said), FIRST) is None


METAL = "nic eno1 ../../bus/pci/drivers/ixgbe\n" + link(2, "eno1", FIRST)
VETH = link(3, "veth0@if2", SECOND)


@pytest.mark.parametrize(
    ("said", "sign"),
    [
        ("dmi QEMU\n" + METAL, "firmware names QEMU"),
        ("dmi VMware, Inc.\n" + METAL, "VMware"),
        ("dmi Dell Inc.\nhypervisor\n" + METAL, "hypervisor flag"),
        ("board dummy-virt\n", "dummy-virt"),
        ("dmi HPE\ncontainer /.dockerenv\n", "container"),
        (METAL.replace("ixgbe", "virtio_net"), "virtio_net"),
        ("dmi HPE\n" + VETH, "veth0"),
        ("nic eno1 ixgbe\n" + VETH, "veth0"),
    ],
)
def test_what_gives_a_virtual_server_away(said, sign):
    assert sign in parse_platform(said)


@pytest.mark.parametrize(
    "said",
    [
        "dmi Dell Inc.\ndmi PowerEdge R650\n" + METAL,
        "dmi Supermicro\n" + METAL + VETH,
        "dmi Amazon EC2\ndmi i3.metal\n" + METAL,
        "dmi HPE\nhypervisor\ndom0\n" + METAL,
    ],
)
def test_a_physical_server_shows_none_of_it(said):
    assert parse_platform(said) is None


NO_NIC = "cloud-init[301]: ValueError: Unable to find a system nic for {'type': 'physical'}\r\n"
WAITED = "[\x1b[0;1;31mFAILED\x1b[0m] Failed to start \x1b[0;1;39mWait for Network to be Configured"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NO_NIC + WAITED, "cloud-init looks for a MAC"),
        ("Device eth0 has different MAC address than expected, ignoring.", "ifcfg"),
        ('ifup[412]: Cannot find device "ens3"', "an interface that it does not have"),
        ("Kernel panic - not syncing: VFS", "panicked"),
        (WAITED, "gave up waiting"),
    ],
)
def test_a_console_that_blames_the_guest(text, cause):
    assert cause in guest.console_blame(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "node-0 login: ",
        NO_NIC + "[    0.000000] Linux version 6.1.0\r\n",
        "DHCPDISCOVER on ens3 to 255.255.255.255 port 67\r\n" + WAITED,
        WAITED + "\r\nci-info: |  ens3  |  True  |  .  |\r\n",
    ],
)
def test_a_console_that_does_not(text):
    assert guest.console_blame(text) is None


def test_a_long_console_is_read_in_linear_time():
    began = time.process_time()
    assert guest.console_blame("Failed to start \x1b[1;" * 50_000) is None
    assert time.process_time() - began < 5


@pytest.mark.parametrize(
    ("address", "flags", "configured", "origin"),
    [
        ("2001:db8::5eff:fe20:1", "", False, "slaac"),
        ("2001:db8::5eff:fe20:1", "", True, "static"),
        ("2001:db8::9c3a", "mngtmpaddr", False, "slaac"),
        ("2001:db8::9c3a", "", False, "static"),
    ],
)
def test_an_ipv6_address_that_never_expires(address, flags, configured, origin):
    said = f"2: eth0 inet6 {address}/64 scope global {flags}\nbtime 5000\n"
    said += f"configured {address}\n" * configured
    interface = Interface("eth0", FIRST, (address,), True)
    assert parse_addressing(said, interface, None) == {address: origin}


@pytest.mark.parametrize(("granted", "origin"), [(5010, "dhcp"), (4000, "unknown")])
def test_a_lease_from_before_the_boot_is_no_answer_from_a_server(granted, origin):
    lease = (
        'lease {\n interface "eth0";\n fixed-address 192.0.2.10;\n'
        f" option dhcp-lease-time 3600;\n expire epoch {granted + 3600};\n}}\n"
    )
    said = f"2: eth0 inet 192.0.2.10/24 dynamic\nbtime 5000\nlease 5020 {lease.encode().hex()}\n"
    interface = Interface("eth0", FIRST, ("192.0.2.10",), True)
    assert parse_addressing(said, interface, "dhclient") == {"192.0.2.10": origin}
