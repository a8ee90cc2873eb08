"""The observer against real packets: dnsmasq, udhcpc and the kernel's own ARP and ND."""

import concurrent.futures
import dataclasses
import io
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.utils import rdpcap
from support.cable import ROUTER_IP, SERVER_IP, SERVER_IP6, SERVER_MAC, WATCHER_IP, Cable
from support.rack import visible_to_others

from hil.clock import CLOCK
from hil.drivers import open_shell
from hil.errors import WireError
from hil.model import Mac, SshAccess, WireAccess, WireKind
from hil.wire import WireObserver, lease_dhcp6
from hil.wire.shared import SharedCaptures

STRANGER = Mac("02:00:00:00:00:99")
LEASE = "busybox udhcpc -fnq -i eth0 -T 1 -t 20 -s /bin/true -C -x 0x3d:ff0102"


@pytest.fixture
def cable(tmp_path):
    with Cable() as cable:
        yield cable.build(tmp_path)


@pytest.fixture
def watch(cable):
    def start(shell=None, **changes):
        observer = WireObserver(
            shell or open_shell(None), dataclasses.replace(cable.access, **changes)
        )
        cable.callback(observer.close)
        observer.start()
        return observer

    return start


def arp(address, mac=STRANGER):
    return Ether(src=mac, dst="ff:ff:ff:ff:ff:ff") / ARP(hwsrc=mac, psrc=address, pdst=address)


def wait_for_event(observer, **wanted):
    def find():
        return [event for event in observer.events() if wanted.items() <= vars(event).items()]

    return CLOCK.wait_for(f"an event with {wanted}", find, 20, 0.05)[0]


def offered(observer, mac, timeout, forge=False, counts=lambda offer: True):
    offer = observer.probe_dhcp(Mac(mac), timeout, forge, counts)
    return offer and offer.address


def agent_pid(cable):
    space = Path(f"/proc/{cable.watcher.pid}/ns/net").readlink()
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    inside = [int(pid) for pid in children if Path(f"/proc/{pid}/ns/net").readlink() == space]
    (agent,) = set(inside) - {cable.watcher.pid}
    return agent


def test_a_real_lease_is_seen_in_order_and_saved_as_pcap(cable, watch):
    cable.switch.run("ip link set br0 type bridge ageing_time 0")  # a hub, as with port mirroring
    observer, began = watch(), time.time()
    cable.server.run(LEASE)

    ack = wait_for_event(observer, kind="dhcp-ack")
    assert (ack.mac, ack.address, ack.probe) == (SERVER_MAC, SERVER_IP, False)
    assert ack.kind is WireKind.DHCP_ACK
    assert began < ack.time < time.time()
    exchange = [event for event in observer.events() if event.transaction == ack.transaction]
    kinds = list(dict.fromkeys(event.kind for event in exchange))
    assert kinds == ["dhcp-discover", "dhcp-offer", "dhcp-request", "dhcp-ack"]
    assert exchange[0].client_id == "ff:01:02"
    saved = rdpcap(io.BytesIO(observer.pcap()))
    assert any(float(packet.time) == pytest.approx(ack.time, abs=1e-5) for packet in saved)


def test_a_probe_is_marked_takes_no_lease_and_runs_beside_collection(cable, watch):
    observer = watch()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        known = pool.submit(offered, observer, SERVER_MAC, 20)
        unknown = pool.submit(offered, observer, STRANGER, 1.5)
        while not (known.done() and unknown.done()):
            observer.events()

    assert (known.result(), unknown.result()) == (SERVER_IP, None)
    dhcp = [event for event in observer.events() if event.kind.startswith("dhcp-")]
    assert {(event.kind, event.mac, event.probe) for event in dhcp} == {
        ("dhcp-discover", SERVER_MAC, True),
        ("dhcp-offer", SERVER_MAC, True),
        ("dhcp-discover", STRANGER, True),
    }
    assert SERVER_IP not in cable.leases.read_text()


@pytest.mark.parametrize(("forge", "port"), [(False, "server"), (True, "watcher")])
def test_only_a_forged_probe_moves_the_servers_mac_to_another_port(cable, watch, forge, port):
    cable.server.run("busybox sysctl -w net.ipv6.conf.eth0.disable_ipv6=1")  # keep it silent
    cable.server.send(bytes(arp(SERVER_IP, SERVER_MAC)))
    assert offered(watch(), SERVER_MAC, 20, forge) == SERVER_IP
    assert f"{SERVER_MAC} dev {port}" in cable.switch.run("bridge fdb show")


def test_an_offer_names_its_server_and_is_passed_over_unless_it_counts(cable, watch):
    observer = watch()
    assert offered(observer, SERVER_MAC, 20, counts=lambda offer: offer.server == ROUTER_IP)
    assert not offered(observer, SERVER_MAC, 1, counts=lambda offer: offer.server != ROUTER_IP)


def test_the_answer_to_a_question_for_an_address_is_evidence(cable, watch):
    cable.server.run(f"ip address add {SERVER_IP}/24 dev eth0")
    observer = watch()
    observer.ask_for(SERVER_IP)

    assert not wait_for_event(observer, kind="arp-reply", mac=SERVER_MAC).probe
    # From 0.0.0.0 it would be a conflict to a server that is checking its address.
    question = wait_for_event(observer, kind="arp-request", target=SERVER_IP)
    assert (question.address, question.probe) == (WATCHER_IP, True)


def test_arp_and_nd_are_seen_but_no_other_traffic(cable, watch):
    observer = watch()
    cable.watcher.run(
        "ip address add 2001:db8::2/64 dev eth0 nodad;"
        f"busybox ping -c1 -w20 {ROUTER_IP}; busybox ping -c1 -w20 2001:db8::1"
    )
    cable.server.send(
        bytes(Ether(src=STRANGER, dst="ff:ff:ff:ff:ff:ff") / Dot1Q(vlan=7) / arp("192.0.2.7")[ARP]),
        bytes(arp("192.0.2.8"))[:20],
        bytes(arp("192.0.2.9")),
    )

    assert wait_for_event(observer, mac=STRANGER).address == "192.0.2.9"
    wait_for_event(observer, kind="arp-request", target=ROUTER_IP)
    wait_for_event(observer, kind="arp-reply", address=ROUTER_IP)
    wait_for_event(observer, kind="nd-solicit", target="2001:db8::1")
    wait_for_event(observer, kind="nd-advert", target="2001:db8::1")
    summaries = " ".join(packet.summary() for packet in rdpcap(io.BytesIO(observer.pcap())))
    assert "echo" not in summaries.lower()


def test_field_case_a_frame_tagged_with_vlan_0_belongs_to_the_untagged_network(cable, watch):
    observer = watch()
    tags = {"192.0.2.7": Dot1Q(vlan=256, prio=0), "192.0.2.8": Dot1Q(vlan=0, prio=7, dei=1)}
    header = Ether(src=STRANGER, dst="ff:ff:ff:ff:ff:ff")
    cable.server.send(*(bytes(header / tag / arp(address)[ARP]) for address, tag in tags.items()))

    assert wait_for_event(observer, mac=STRANGER).address == "192.0.2.8"


def test_an_announcement_corrects_the_peers_and_is_no_evidence(cable, watch):
    addresses = {SERVER_IP: "24", SERVER_IP6: "64 nodad"}
    peers = {cable.switch: "br0", cable.watcher: "eth0"}
    for address, rest in addresses.items():
        cable.server.run(f"ip address add {address}/{rest} dev eth0")
        for peer, link in peers.items():
            peer.run(f"ip neigh add {address} lladdr {STRANGER} dev {link} nud stale")
    observer = watch()
    observer.announce(Mac(SERVER_MAC), addresses)

    def corrected():
        tables = "".join(peer.run("ip neigh") for peer in peers)
        return STRANGER not in tables and tables.count(SERVER_MAC) >= 4

    CLOCK.wait_for("the peers", corrected, 20, 0.05)
    claims = [event for event in observer.events() if event.address in addresses]
    assert {event.kind for event in claims} == {"arp-request", "nd-advert"}
    # The server's own answer to the solicitation is evidence, and only that.
    assert [event.kind for event in claims if not event.probe] in ([], ["nd-advert"])
    assert {event.kind for event in claims if event.probe} == {"arp-request", "nd-advert"}
    assert f"{SERVER_MAC} dev server" in cable.switch.run("bridge fdb show")


def test_an_ipv6_address_that_nobody_answers_for_is_not_announced(cable, watch, monkeypatch):
    monkeypatch.setattr("hil.wire.observer.SOLICIT_TIMEOUT", 0.3)
    observer = watch()
    observer.announce(Mac(SERVER_MAC), [SERVER_IP6])
    assert {event.kind for event in observer.events() if event.target == SERVER_IP6} == {
        "nd-solicit"
    }
    with pytest.raises(WireError, match="cannot announce"):
        observer.announce(Mac(SERVER_MAC), ["node-0"])


def test_closing_ends_the_wait_for_a_capture_that_hangs(cable):
    hangs = dataclasses.replace(cable.access, python=("sh", "-c", "sleep 874", "sh"))
    observer = WireObserver(open_shell(None), hangs)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        starting = pool.submit(observer.start)
        CLOCK.wait_for("the program", lambda: "sleep\x00874" in visible_to_others(), 20)
        observer.close()
        with pytest.raises(WireError, match="could not start"):
            starting.result(5)


def test_a_dhcpv6_lease_is_taken_and_seen_but_only_with_a_reservation(cable, watch):
    in_server = WireAccess("eth0", python=(*cable.server.prefix, sys.executable))
    observer = watch(python=in_server.python)
    usable = "ip -6 address show dev eth0 scope link -tentative"
    CLOCK.wait_for("a link-local address", lambda: cable.server.run(usable), 20)

    assert lease_dhcp6(open_shell(None), in_server, Mac(SERVER_MAC), 20) == SERVER_IP6
    assert wait_for_event(observer, kind="dhcp6-reply", mac=SERVER_MAC).address == SERVER_IP6
    cable.server.run(f"ip link set eth0 address {STRANGER}")
    assert lease_dhcp6(open_shell(None), in_server, STRANGER, 1) is None
    with pytest.raises(WireError, match=r"could not run.*no interface"):
        lease_dhcp6(open_shell(None), dataclasses.replace(in_server, interface="eth9"), STRANGER, 1)


def test_more_packets_than_one_answer_holds_all_arrive(cable, watch):
    observer = watch()
    cable.server.send(bytes(arp("192.0.2.9")), times=1500)
    cable.server.send(bytes(arp("192.0.2.8")))

    wait_for_event(observer, address="192.0.2.8")
    assert sum(event.address == "192.0.2.9" for event in observer.events()) == 1500


def test_times_are_on_this_machines_clock_when_the_host_is_an_hour_ahead(cable, watch, monkeypatch):
    monkeypatch.setattr(CLOCK, "wall", lambda: time.time() - 3600)
    observer = watch(ssh=SshAccess("nobody", "capture-host"))  # the shell stays local
    cable.server.send(bytes(arp("192.0.2.9")))

    assert wait_for_event(observer, mac=STRANGER).time == pytest.approx(CLOCK.wall(), abs=30)


def flap(cable):
    cable.watcher.run("ip link set eth0 down; ip link set eth0 up")


def unplug(cable):
    cable.watcher.run("ip link delete eth0")


def kill(cable):
    os.kill(agent_pid(cable), signal.SIGKILL)


def overflow(cable):
    agent = agent_pid(cable)
    os.kill(agent, signal.SIGSTOP)
    cable.server.send(bytes(arp("192.0.2.9")).ljust(1500, b"\0"), times=20000)
    os.kill(agent, signal.SIGCONT)


@pytest.mark.parametrize(
    ("damage", "said"), [(flap, "down"), (unplug, "down"), (kill, "broke"), (overflow, "dropped")]
)
def test_a_broken_capture_raises_from_then_on(cable, watch, damage, said):
    observer = watch()
    observer.events()
    damage(cable)

    for call in (observer.events, observer.pcap, lambda: offered(observer, STRANGER, 1)):
        with pytest.raises(WireError, match=said):
            call()


@pytest.mark.parametrize(
    ("interface", "python", "said"),
    [
        ("eth9", [sys.executable], "eth9 could not start.*No such device"),
        ("eth0", [sys.executable, "-S"], "install scapy"),
        ("eth0", ["setpriv", "--bounding-set=-net_raw", sys.executable], "CAP_NET_RAW"),
        ("eth0", ["no-such-python"], "could not start.*no-such-python"),
    ],
)
def test_a_capture_that_cannot_start_says_why(cable, watch, interface, python, said):
    with pytest.raises(WireError, match=said):
        watch(interface=interface, python=(*cable.watcher.prefix, *python))


def test_nothing_is_reported_before_start_or_after_close(cable):
    observer = WireObserver(open_shell(None), cable.access)
    with pytest.raises(WireError, match="not been started"):
        observer.events()
    observer.start()
    agent = agent_pid(cable)
    observer.close()

    with pytest.raises(WireError, match="closed"):
        observer.events()
    assert not Path(f"/proc/{agent}").exists()


def test_nodes_on_one_wire_share_a_capture_until_the_last_has_ended(cable):
    captures = SharedCaptures(open_shell)
    first, second = (captures(None, cable.access) for _ in range(2))
    agent = Path(f"/proc/{agent_pid(cable)}")
    first.close()
    assert offered(second, SERVER_MAC, 20) == SERVER_IP
    second.close()
    assert not agent.exists()


def test_a_shared_capture_that_broke_stays_broken_for_those_who_had_it(cable):
    captures = SharedCaptures(open_shell)
    cable.callback((earlier := captures(None, cable.access)).close)
    os.kill(agent_pid(cable), signal.SIGKILL)
    cable.callback((later := captures(None, cable.access)).close)
    assert offered(later, SERVER_MAC, 20) == SERVER_IP
    with pytest.raises(WireError, match="broke"):
        earlier.events()
