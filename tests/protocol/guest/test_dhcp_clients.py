"""Real DHCP clients against a real dnsmasq."""

import time

import pytest
from support import debian_tools
from support.guest_box import open_box

from hil import guest
from hil.guest import GuestError, dhcp_client, leases

OLD, NEW = "02:00:5e:10:00:01", "02:00:5e:10:00:02"
ADDRESS, SERVER = "192.0.2.10", "192.0.2.1"
HOOK = "#!/bin/sh\ncase $1 in bound|renew) ip addr replace $ip/24 dev $interface;; esac\n"
DHCPCD = "dhcpcd --nodev --noipv4ll --noarp --nodelay --script /bin/true --config /dev/null"


@pytest.fixture
def tools():
    return None


@pytest.fixture
def box(tools):
    with open_box(tools() if tools else "") as opened:
        yield opened


def serve(box, mac=OLD, leased="", link="up"):
    box.sh(f"""
        ip netns add lan
        ip link add eth0 address {mac} type veth peer name lan0 netns lan
        ip -n lan addr add {SERVER}/24 dev lan0
        ip -n lan link set lan0 up
        ip link set eth0 {link}
        # Nothing fills in checksums on a veth, and some clients check them.
        ip netns exec lan ethtool -K lan0 tx off
    """)
    box.write("/run/hosts", f"{mac},web,{ADDRESS}\n")
    box.write("/run/leases", leased)
    box.sh(
        "ip netns exec lan dnsmasq --conf-file=/dev/null --port=0 --no-ping --user=root "
        "--dhcp-authoritative --dhcp-range=192.0.2.0,static,1h --dhcp-hostsfile=/run/hosts "
        "--dhcp-leasefile=/run/leases --log-facility=/run/dnsmasq.log"
    )


def acks(box):
    return box.read("/run/dnsmasq.log").count(b"DHCPACK")


def addressed(shell, mac=OLD):
    return ADDRESS in guest.find_interface(guest.interfaces(shell), mac).addresses


def client_of(shell, interface="eth0"):
    return dhcp_client.client_of(dhcp_client.survey_clients(shell, interface), interface)


def start_udhcpc(box):
    box.write("/etc/hook", HOOK)
    box.sh("chmod +x /etc/hook")
    box.start("busybox udhcpc -f -T 1 -s /etc/hook -i eth0")


def start_networkd(box):
    box.write("/etc/systemd/network/a.network", "[Match]\nName=eth0\n[Network]\nDHCP=ipv4\n")
    box.start_networkd()


def start_network_manager(box):
    box.start_dbus()
    box.write("/etc/NetworkManager/NetworkManager.conf", "[main]\nauth-polkit=false\ndns=none\n")
    profile = "/etc/NetworkManager/system-connections/lan.nmconnection"
    box.write(profile, "[connection]\nid=lan\ntype=ethernet\ninterface-name=eth0\n")
    box.sh(f"chmod 600 {profile}")
    box.start("NetworkManager --debug")


def client(name, start, lease_file=None, server=SERVER, *, label=None, tools=None, marks=()):
    return pytest.param(name, start, lease_file, server, tools, id=label or name, marks=marks)


CLIENTS = [
    client("udhcpc", start_udhcpc),
    client("dhclient", lambda box: box.start("dhclient -pf /run/pid eth0"), "/var/lib/dhcp/*"),
    # As CirrOS 0.6 starts it: for every interface, and with no udhcpc anywhere.
    client(
        "dhcpcd", lambda box: box.start(DHCPCD), "/var/lib/dhcpcd/*.lease", label="field-case-9"
    ),
    client("dhcpcd", lambda box: box.start(f"{DHCPCD} -4 eth0"), label="dhcpcd-one-interface"),
    client("networkd", start_networkd, "/run/systemd/netif/leases/*"),
    # Its package brings udev and an init system with it, so bindep.txt leaves it out.
    client(
        "NetworkManager",
        start_network_manager,
        "/var/lib/NetworkManager/*.lease",
        server=None,
        tools=debian_tools.unpacked,
        marks=pytest.mark.slow,
    ),
]


@pytest.mark.parametrize(("name", "start", "lease_file", "server", "tools"), CLIENTS)
def test_the_running_client_is_found(box, name, start, lease_file, server):
    serve(box)
    start(box)
    box.wait_for("the first lease", lambda: addressed(box))
    if lease_file:
        saved = box.wait_for("its file", lambda: leases.parse_client_lease(box.read(lease_file)))
        assert saved == leases.ClientLease(ADDRESS, server)
    interface = guest.find_interface(guest.interfaces(box), OLD)
    assert guest.addressing(box, interface)[ADDRESS] == "dhcp"
    assert client_of(box) == client_of(box.as_user(sudo=True)) == name


def test_finding_the_client_needs_nothing_but_busybox(box):
    serve(box)
    shell = box.busybox()
    start_udhcpc(box)
    box.wait_for("the first lease", lambda: addressed(shell))
    assert client_of(shell) == "udhcpc"
    assert client_of(shell, "lo") is None


@pytest.mark.parametrize("only_busybox", [True, False])
def test_a_nic_that_is_plugged_in_later_gets_its_lease(box, only_busybox):
    shell = box.busybox() if only_busybox else box.as_user(sudo=True)
    box.write("/etc/udhcpc/default.script", HOOK)
    box.write("/etc/dhcpcd.conf", "nodev\nnoarp\nnodelay\nscript /bin/true\n")
    box.sh("chmod +x /etc/udhcpc/default.script")
    guest.renew_lease_when_plugged(shell, NEW.upper(), grace=0)
    serve(box, NEW, link="down")
    box.wait_for("the lease", lambda: addressed(box, NEW))
    assert acks(box)


def test_waiting_for_a_nic_takes_root(box):
    with pytest.raises(GuestError, match="takes root"):
        guest.renew_lease_when_plugged(box.as_user(sudo=False), NEW)


def test_the_client_of_a_container_is_left_alone(box):
    serve(box)
    box.start("ip netns exec lan busybox udhcpc -f -s /bin/true -i lo -p /run/pid")
    box.wait_for("the container's client", lambda: box.read("/run/pid"))
    assert client_of(box, "lo") is None


def ask_once(box, *options):
    argv = ["busybox", "udhcpc", "-fqn", "-t2", "-T1", "-s/bin/true", "-ieth0", *options]
    return box.run(argv, timeout=60).status == 0


def server_files(box):
    hosts, held = (box.read(path).decode() for path in ("/run/hosts", "/run/leases"))
    return leases.parse_dnsmasq_hosts(hosts), leases.parse_dnsmasq_leases(held)


def test_field_case_5_the_lease_called_stale_really_blocks_the_new_card(box):
    serve(box, NEW, leased=f"4000000000 {OLD} {ADDRESS} web *\n")
    assert not ask_once(box)
    assert b"because it is leased to" in box.read("/run/dnsmasq.log")
    assert [lease.mac for lease in leases.stale_leases(*server_files(box), time.time())] == [OLD]


@pytest.mark.parametrize("same_id", [True, False])
def test_field_case_7_the_mac_is_never_taken_from_the_client_id(box, same_id):
    old_id = f"ff:00:00:00:01:00:03:00:01:{OLD}"
    sent_id = old_id if same_id else f"ff:00:00:00:01:00:03:00:01:{NEW}"
    serve(box, NEW, leased=f"4000000000 {OLD} {ADDRESS} web {old_id}\n")
    # dnsmasq hands a lease on to the same client id, whatever its MAC.
    assert ask_once(box, "-C", "-x", f"61:{sent_id.replace(':', '')}") == same_id
    [lease] = server_files(box)[1]
    assert (lease.mac, lease.client_id) == (NEW if same_id else OLD, old_id)
