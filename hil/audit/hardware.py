"""Ask a server's BMC and its guest which cards it has, and the guest whether it is pinned."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from typing import TypeVar

from hil import background, bmc_address, bmc_identity, guest
from hil.audit.fleet import Enrolled
from hil.clock import CLOCK
from hil.errors import HilError, ShellUnavailable
from hil.explain import explain
from hil.guest.links import card_ports
from hil.model import Mac, Power
from hil.protocols import Shell
from hil.snapshot import addresses_of
from hil.swap.rig import Rig

T = TypeVar("T")

# A jump host drops logins when many begin together, so only a few servers are taken at a time.
_AT_ONCE = 8
# After so many seconds a server no longer counts among those, and so holds up no other.
_PATIENCE = 2
_SIGNAL_INTERVAL = 0.2


@dataclass
class Hardware:
    """What one server showed. A part with neither a reading nor a trouble was not asked."""

    bmc_macs: Sequence[Mac] = ()  # empty where the BMC cannot tell
    bmc_trouble: str | None = None
    other_bmc: str | None = None  # why the BMC that answers is not this server's
    interfaces: Sequence[guest.Interface] | None = None
    guest_trouble: str | None = None
    address: str | None = None  # where the login or ping reached it
    neighbour: Mac | None = None  # the MAC that answered ping, where no login worked
    pins: dict[Mac, list[str]] | None = None  # by MAC, the settings that would cut it off
    pins_trouble: str | None = None
    guest_macs: list[Mac] = field(default_factory=list)  # its cards' own


def look(rig: Rig, server: Enrolled) -> Hardware:
    """Ask the BMC and the guest side by side. No error ends the look."""
    seen = Hardware()
    bmc = background.start(lambda: _ask_bmc(rig, server, seen))
    login = rig.node.ssh
    addresses = [address for vif in server.vifs.values() for address in addresses_of(vif)]
    if login and (server.node.deployed or login.address):
        _ask_guest(rig, server, seen, [login.address] if login.address else addresses)
    bmc.result()
    if seen.interfaces is None and server.node.deployed and set(server.macs) - {*seen.bmc_macs}:
        with contextlib.suppress(HilError):
            seen.address = next(filter(rig.ping, addresses), None)
            seen.neighbour = rig.neighbour(seen.address) if seen.address else None
    return seen


def side_by_side(looks: Sequence[Callable[[], T]]) -> Iterator[T]:
    """Make the calls, and yield each result as soon as it is there."""
    waiting, running = deque(looks), dict[futures.Future[T], float]()
    while waiting or running:
        now = CLOCK.monotonic()
        while waiting and sum(now - began < _PATIENCE for began in running.values()) < _AT_ONCE:
            running[background.start(waiting.popleft())] = now
        for ended in futures.wait(running, _SIGNAL_INTERVAL, futures.FIRST_COMPLETED).done:
            del running[ended]
            yield ended.result()


def _ask_bmc(rig: Rig, server: Enrolled, seen: Hardware) -> None:
    if not (access := rig.node.bmc):
        return
    try:
        difference = bmc_address.compare(access, server.node)
        if difference and difference[0] == "refuse":
            seen.other_bmc = difference[1]
        elif access.uuid or access.serial:
            seen.other_bmc = bmc_identity.mismatch(access, rig.ask_bmc(lambda bmc: bmc.identity()))
        if not seen.other_bmc:
            seen.bmc_macs = rig.ask_bmc(lambda bmc: bmc.host_macs())
    except Exception as error:
        seen.bmc_trouble = explain(error)


def _ask_guest(rig: Rig, server: Enrolled, seen: Hardware, addresses: Sequence[str]) -> None:
    try:
        shell = _log_in(rig, seen, addresses)
    except Exception as error:
        off = ". Ironic has it as switched off" if server.node.power is Power.OFF else ""
        seen.guest_trouble = explain(error) + off
        return
    ports = card_ports(seen.interfaces or ())
    seen.guest_macs = list(dict.fromkeys(port.own_mac for port in ports))
    in_use = [*server.macs, *(nic.mac for nic in rig.node.nics)]
    in_use += [port.own_mac for port in ports if port.up]
    pins = {}
    for mac in dict.fromkeys(in_use):
        try:
            if found := [
                pin for pin in rig.drivers.tools.find_pins(shell, mac, None) if pin.cuts_off
            ]:
                pins[mac] = list(dict.fromkeys(map(str, found)))
        except Exception as error:
            seen.pins_trouble = explain(error)
            break
    seen.pins = pins


def _log_in(rig: Rig, seen: Hardware, addresses: Sequence[str]) -> Shell:
    """Try each address until one is reached. A login that is refused is not tried again."""
    troubles = []
    for address in addresses:
        shell = rig.guest(address)
        assert shell
        try:
            seen.interfaces, seen.address = rig.drivers.tools.interfaces(shell), address
            return shell
        except ShellUnavailable as error:
            troubles.append(error)
    unknown = ShellUnavailable("no address of the server is known: give one as ssh.address")
    raise next(iter(troubles), unknown)
