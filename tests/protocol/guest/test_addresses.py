"""Where the guest's addresses came from, and announcing them, against real peers."""

import pytest

from hil import guest
from hil.guest import GuestError

MAC, STALE = "02:00:5e:10:00:01", "02:00:5e:10:00:99"
IPV4, IPV6 = "192.0.2.10", "2001:db8::10"


@pytest.fixture
def peer(box):
    box.sh(f"""
        echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
        ip netns add lan
        ip netns exec lan sh -c 'echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad'
        ip link add eth0 address {MAC} up type veth peer name lan0 netns lan
        ip -n lan link set lan0 up
        ip -n lan addr add 192.0.2.1/24 dev lan0
        ip -n lan addr add 2001:db8::1/64 dev lan0
        ip netns exec lan ethtool -K lan0 tx off
    """)


def nic(shell):
    return guest.find_interface(guest.interfaces(shell), MAC)


def give_static_addresses(box):
    box.sh(f"ip addr add {IPV4}/24 dev eth0; ip addr add {IPV6}/64 dev eth0")


def without(box, *programs):
    for program in programs:
        box.sh(f"for one in $(which -a {program}); do mount --bind /bin/false $one; done")
    return box


GUESTS = {
    "busybox": lambda box: box.busybox(),
    "python": lambda box: without(box, "arping").as_user(sudo=True),
    "minimal-debian": lambda box: without(box, "arping", "python3"),
}


@pytest.mark.usefixtures("peer")
@pytest.mark.parametrize("kind", GUESTS)
def test_an_announcement_corrects_a_peers_stale_entries(box, kind):
    give_static_addresses(box)
    for address in (IPV4, IPV6):
        box.sh(f"ip -n lan neigh add {address} lladdr {STALE} dev lan0 nud stale")
    shell = GUESTS[kind](box)
    assert box.sh("ip -n lan neigh").count(STALE) == 2

    assert {IPV4, IPV6} <= set(guest.announce(shell, nic(shell)))
    box.wait_for("the peer", lambda: STALE not in box.sh("ip -n lan neigh"))
    assert all(MAC in box.sh(f"ip -n lan neigh show {address}") for address in (IPV4, IPV6))
    assert box.sh("cat /proc/sys/net/*/conf/eth0/*_notify") == "0\n0\n"


@pytest.mark.usefixtures("peer")
def test_a_guest_announces_only_as_root_and_only_what_it_has(box):
    give_static_addresses(box)
    had = nic(box)
    with pytest.raises(GuestError, match="takes root"):
        guest.announce(box.as_user(sudo=False), had)
    box.sh("ip addr flush dev eth0")
    with pytest.raises(GuestError, match="could not announce"):
        guest.announce(box, had)


@pytest.mark.usefixtures("peer")
def test_addresses_that_were_set_by_hand_are_static(box, shell):
    give_static_addresses(box)
    origins = guest.addressing(shell, nic(shell))
    assert (origins[IPV4], origins[IPV6]) == ("static", "static")


@pytest.mark.usefixtures("peer")
def test_each_of_networkds_addresses_has_its_own_origin(box):
    box.sh(
        "ip netns exec lan dnsmasq --conf-file=/dev/null --port=0 --no-ping --user=root "
        "--leasefile-ro --enable-ra --dhcp-range=192.0.2.0,static,1h "
        f"--dhcp-range=2001:db8::10,2001:db8::10,slaac --dhcp-host={MAC},{IPV4}"
    )
    network = "[Match]\nName=eth0\n[Network]\nDHCP=yes\nAddress=198.51.100.7/24\n"
    box.write("/etc/systemd/network/a.network", network)
    box.start_networkd()
    expected = {
        IPV4: "dhcp",
        IPV6: "dhcp6",
        "198.51.100.7": "static",
        "2001:db8::5eff:fe10:1": "slaac",
    }
    box.wait_for("the addresses", lambda: expected.keys() <= set(nic(box).addresses))
    assert expected.items() <= guest.addressing(box, nic(box)).items()
