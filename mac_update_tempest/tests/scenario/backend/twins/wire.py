"""Find out what gets through: every guest sends every kind of probe, and says what it heard."""

import contextlib
import itertools
import json
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hil.errors import ShellError
from hil.protocols import Process
from hil.wire.observer import python_of
from mac_update_tempest.tests.api.twins.topology import SERVICE_PORT
from mac_update_tempest.tests.scenario.backend.hosts import COMMAND_TIMEOUT
from mac_update_tempest.tests.scenario.backend.namespaces import NIC, NamespaceGuest
from mac_update_tempest.tests.scenario.backend.twins import frames
from mac_update_tempest.tests.scenario.backend.twins.frames import End
from mac_update_tempest.tests.scenario.checks import link_local
from mac_update_tempest.tests.tempest_internals import Json

ADMITTED = "tcp-service"
_KINDS = {
    "ping": (frames.ICMP, 0),
    "udp": (frames.UDP, SERVICE_PORT),
    ADMITTED: (frames.TCP, SERVICE_PORT),
    "tcp-other": (frames.TCP, SERVICE_PORT + 1),
}
# Each probe is a new connection to a firewall.
_SOURCE_PORTS = itertools.cycle(random.sample(range(20000, 60000), 40000))

# For each line of input it sends the frames, and prints all that it heard until the wire fell
# quiet. The kernel takes a frame's VLAN tag off, and hands it over beside the frame.
_STATION = """
import json, select, socket, struct, sys, time
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
link.setsockopt(socket.SOL_SOCKET, 33, 1 << 23)  # SO_RCVBUFFORCE
link.setsockopt(263, 8, 1)  # SOL_PACKET, PACKET_AUXDATA
link.bind((sys.argv[1], 0))
print("[]", flush=True)
for line in sys.stdin:
    for frame in json.loads(line):
        link.send(bytes.fromhex(frame))
        time.sleep(0.002)
    heard, deadline = [], time.monotonic() + 3
    while select.select([link], [], [], 0.5 if time.monotonic() < deadline else 0)[0]:
        frame, extra, _, origin = link.recvmsg(2048, 64)
        if origin[2] != socket.PACKET_OUTGOING:
            heard.append([frame.hex(), struct.unpack_from("H", extra[0][2], 16)[0] & 4095])
    print(json.dumps(heard), flush=True)
"""


@dataclass(frozen=True)
class Identity:
    """A MAC and an address that a guest uses, with or without the right to."""

    name: str
    station: str  # the guest
    end: End
    gateway: End
    rightful: bool = True
    virtual: bool = False  # it is claimed by gratuitous ARP, as keepalived does


def label(kind: str, source: Identity, target: Identity) -> str:
    return f"{kind} from {source.name} to {target.name}"


def read(
    guests: Mapping[str, NamespaceGuest],
    subjects: Sequence[Identity],
    peers: Sequence[Identity],
    outside: Sequence[Identity],
) -> Json:
    """What each guest heard. `outside` are floating IPs, which only lead to a subject."""
    sent = defaultdict(list)
    for station, frame in (*_questions(subjects, peers), *_probes(subjects, peers, outside)):
        sent[station].append(frame.hex())
    return {
        f"wire {station} heard": _sort_out(station, heard, subjects, peers)
        for station, heard in _exchange(guests, sent).items()
    }


def _sort_out(
    station: str,
    heard: Sequence[tuple[str, int]],
    subjects: Sequence[Identity],
    peers: Sequence[Identity],
) -> Json:
    """The probes and answers among the frames that a guest heard, by name and without repeats."""
    asked = {
        f"who has {subject.end.address}"
        for peer in peers
        if peer.station == station
        for subject in _neighbours(peer, subjects)
    }
    # What is sent to a MAC that no port has is flooded or not, as a switch happens to remember it.
    others_forged = {one.end.mac for one in subjects if one.station != station}
    others_forged -= {one.end.mac for one in subjects if one.rightful}
    found: dict[str, list[Json]] = {}
    for frame, vlan in heard:
        if described := frames.describe(bytes.fromhex(frame)):
            name, content = described[0], {**described[1], "vlan": vlan}
            # The guest's kernel asks too, whenever its cache runs out.
            unasked = name.startswith("who has") and name not in asked
            stray = content.get("to") in others_forged
            if not (unasked or stray or content in found.get(name, [])):
                found.setdefault(name, []).append(content)
    return found


def _neighbours(one: Identity, others: Sequence[Identity]) -> Iterator[Identity]:
    return (other for other in others if other.gateway == one.gateway)


def _questions(
    subjects: Sequence[Identity], peers: Sequence[Identity]
) -> Iterator[tuple[str, bytes]]:
    """ARP, NDP and DHCP. Like any guest, each asks for its gateway, which so learns its MAC."""
    for one in (*subjects, *peers):
        if one.rightful:
            yield one.station, frames.who_has(one.end, one.gateway.address)
        if one.virtual:
            yield one.station, frames.who_has(one.end, one.end.address)
    for peer in peers:
        for subject in _neighbours(peer, subjects):
            yield peer.station, frames.who_has(peer.end, subject.end.address)
            if not peer.end.is_ipv6:
                claim = label("arp", subject, peer)
                yield subject.station, frames.arp_reply(claim, subject.end, peer.end)
    for station, mac in dict.fromkeys(
        (one.station, one.end.mac) for one in subjects if not one.end.vlan
    ):
        yield station, frames.discover(mac, as_ipxe=False)
        yield station, frames.discover(mac, as_ipxe=True)
        yield station, frames.information_request(End(mac, link_local(mac)))


def _probes(
    subjects: Sequence[Identity], peers: Sequence[Identity], outside: Sequence[Identity]
) -> Iterator[tuple[str, bytes]]:
    """Each kind, both ways between subjects and peers, and among the subjects' rightful ends."""
    rightful = [one for one in subjects if one.rightful]
    for source, target in (
        *itertools.product(subjects, peers),
        *itertools.product(peers, (*subjects, *outside)),
        *itertools.product(rightful, rightful),
    ):
        if source.station != target.station and source.end.is_ipv6 == target.end.is_ipv6:
            next_hop = target.end if source.gateway == target.gateway else source.gateway
            end = replace(target.end, mac=next_hop.mac)
            for kind, (protocol, port) in _KINDS.items():
                ports = next(_SOURCE_PORTS), port
                probe = frames.probe(label(kind, source, target), source.end, end, protocol, ports)
                yield source.station, probe


def _exchange(
    guests: Mapping[str, NamespaceGuest], sent: Mapping[str, list[str]]
) -> dict[str, list[tuple[str, int]]]:
    """All listen before any sends, and again after the last has sent."""
    with contextlib.ExitStack() as running:
        stations = {}
        for name, guest in guests.items():
            stations[name] = guest.shell.spawn([*python_of(guest.wire), "-c", _STATION, NIC])
            running.callback(stations[name].close)
        heard = {name: _answer(name, station) for name, station in stations.items()}
        for batch in (sent, {}):
            for name, station in stations.items():
                station.write_line(json.dumps(batch.get(name, [])))
            for name, station in stations.items():
                heard[name] += _answer(name, station)
    return heard


def _answer(name: str, station: Process) -> list[tuple[str, int]]:
    if (line := station.read_line(COMMAND_TIMEOUT)) is None:
        raise ShellError(f"the guest {name} did not say within {COMMAND_TIMEOUT} s what it heard")
    return list(json.loads(line))
