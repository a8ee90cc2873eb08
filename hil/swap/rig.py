"""The connections to one server and to what surrounds it."""

import contextlib
import dataclasses
import enum
import ipaddress
import re
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Protocol, TypeVar

from hil import drivers, guest, wire
from hil.clock import CLOCK, Clock
from hil.drivers.ironic import IronicBmc
from hil.errors import InputError, Refused, ShellError, WireError
from hil.model import (
    BmcAccess,
    CommandResult,
    Mac,
    Nic,
    Node,
    SshAccess,
    SwapperChoice,
    WireAccess,
)
from hil.protocols import Bmc, Cloud, Observer, Process, Shell
from hil.swap import label

T = TypeVar("T")

PEER_COMMAND_TIMEOUT = 20
NO_SUCH_PROGRAM = 127


class Route(enum.Enum):
    DIRECT = "direct"
    ROUTED = "routed"
    NONE = "none"


class GuestTools(Protocol):
    """What a swap does in the server. The module `hil.guest` is the real one."""

    def interfaces(self, shell: Shell) -> Sequence[guest.Interface]: ...

    def addressing(self, shell: Shell, interface: guest.Interface) -> Mapping[str, str]: ...

    def virtual_platform(self, shell: Shell) -> str | None: ...

    def announce(self, shell: Shell, interface: guest.Interface) -> Sequence[str]: ...

    def find_pins(self, shell: Shell, mac: str, new: str | None) -> Sequence[guest.Pin]: ...

    def plan_unpin(self, shell: Shell, macs: Mapping[Mac, Mac | None]) -> Sequence[guest.Edit]: ...

    def unpin(
        self, shell: Shell, macs: Mapping[Mac, Mac | None], run_id: str
    ) -> Sequence[guest.Edit]: ...

    def card_demand(self, shell: Shell, mac: str) -> str | None: ...

    def restore_pins(
        self, shell: Shell, run_id: str, tell: Callable[[str], None]
    ) -> Sequence[str]: ...

    def forget_backup(self, shell: Shell, run_id: str) -> None: ...


@dataclasses.dataclass(frozen=True)
class Drivers:
    """How a rig reaches the world. Unit tests give it a model instead."""

    bmc: Callable[[BmcAccess], Bmc] = drivers.open_bmc
    swapper: Callable[[SwapperChoice], drivers.Swapper] = drivers.choose_swapper
    shell: Callable[[SshAccess | None], Shell] = drivers.open_shell
    observer: Callable[[Shell, WireAccess], Observer] = wire.WireObserver
    tools: GuestTools = guest


class Rig(contextlib.ExitStack):
    """One node's BMC, shells, swapper and capture. Each is opened on first use."""

    def __init__(
        self, node: Node, cloud: Cloud, nic_name: str | None = None, using: Drivers | None = None
    ) -> None:
        super().__init__()
        self.node = node
        self.cloud = cloud
        self.nic = _choose_nic(node, nic_name)
        self.drivers = using or Drivers()
        self.clock: Clock = CLOCK  # a run's own, so that stopping it ends the rig's waits too
        self.console_log = b""  # kept only if the server stayed silent
        self.bmc_turn = threading.RLock()  # a look that was abandoned may still be under way
        self.through_ironic = node.power == "ironic"
        self.board_serial: str | None = None  # what a new mainboard's BMC has to report
        self._observer: Observer | None = None

    @cached_property
    def card(self) -> list[Nic]:
        """The chosen NIC and the others in its slot, in the inventory's order."""
        slot = self.nic.slot
        return [nic for nic in self.node.nics if nic == self.nic or (slot and nic.slot == slot)]

    def choose_card(self, names: Collection[str]) -> None:
        """Take these NICs to be the card, whatever their slots."""
        self.card = [nic for nic in self.node.nics if nic.name in names]
        self.nic = self.card[0]

    @cached_property
    def bmc(self) -> Bmc:
        if self.through_ironic:
            return IronicBmc(self.cloud, self.node.ironic_node or self.node.name)
        if not self.node.bmc:
            raise Refused("the inventory gives it neither a bmc nor 'power: ironic'")
        return self.enter_context(contextlib.closing(self.drivers.bmc(self.node.bmc)))

    def expect_board(self, serial: str | None) -> None:
        """From now on the BMC is that of this mainboard, which knows nothing of our login."""
        if serial != self.board_serial:
            self.board_serial = serial
            vars(self).pop("bmc", None)

    def ask_bmc(self, question: Callable[[Bmc], T]) -> T:
        def ask() -> T:
            with self.bmc_turn:
                return question(self.bmc)

        return self.clock.abandonable(ask)

    @cached_property
    def swapper(self) -> drivers.Swapper:
        return self.drivers.swapper(self.node.swapper)

    @cached_property
    def peer(self) -> Shell:
        """The host that pings: the capture host, or else the one that SSH comes from."""
        return self._shell(self.node.wire.ssh) if self.node.wire else self.ssh_origin

    @cached_property
    def ssh_origin(self) -> Shell:
        """The host from which the server's SSH port is reached: a jump host, or this machine."""
        return self._shell(self.node.ssh.jump if self.node.ssh else None)

    def guest(self, address: str, learnt_key: str | None = None) -> Shell | None:
        """Make a new shell on the server, if the inventory has a login."""
        if not (access := self.node.ssh):
            return None
        # A key that was only learnt must not vouch for a host that is sent a password.
        key = access.host_key or (None if access.password else learnt_key)
        return self._shell(dataclasses.replace(access, address=address, host_key=key))

    def observer(self) -> Observer:
        """A running capture. One that broke, say during a long wait, is started again."""
        if not self.node.wire:
            raise WireError("the inventory names no wire to capture on")
        if self._observer:
            with contextlib.suppress(WireError):
                self._observer.events()
                return self._observer
        observer = self.drivers.observer(self.peer, self.node.wire)
        self.callback(observer.close)
        observer.start()
        self._observer = observer
        return observer

    def capture(self) -> bytes:
        """The packets seen so far, as a pcap file. Empty without a working capture."""
        try:
            return self._observer.pcap() if self._observer else b""
        except WireError:
            return b""

    def ping(self, address: str) -> bool:
        result = self.peer.run(["ping", "-c", "1", "-W", "1", address], PEER_COMMAND_TIMEOUT)
        if result.status == NO_SUCH_PROGRAM:
            raise ShellError("ping is not installed on the host that pings the server")
        return result.status == 0

    def neighbour(self, address: str) -> Mac | None:
        """The MAC that has just answered the peer's ping. None if a router is between them."""
        entry = self.peer.run(["ip", "neigh", "show", "to", address], PEER_COMMAND_TIMEOUT).stdout
        found = re.search(r"lladdr ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})\b(?!:)", entry)
        return Mac(found[1]) if found else None

    def route(self, host: Shell, address: str) -> Route:
        """Ask the host how it would reach the address. Nothing is sent to it."""
        try:
            ipaddress.ip_address(address)
        except ValueError:
            return Route.ROUTED  # a name
        result = host.run(["ip", "route", "get", address], PEER_COMMAND_TIMEOUT)
        if result.status == NO_SUCH_PROGRAM or " via " in result.stdout:
            return Route.ROUTED
        return Route.NONE if result.status else Route.DIRECT

    def flush_peer_arp(self, address: str) -> bool:
        """Drop the peer's entry for the address. False if its login may not do that."""
        argv = ["ip", "neigh", "flush", "to", address]
        return self.peer.run(argv, PEER_COMMAND_TIMEOUT).status == 0

    def _shell(self, access: SshAccess | None) -> Shell:
        shell = _AbandonableShell(self.drivers.shell(access), self)
        return self.enter_context(contextlib.closing(shell))


@dataclasses.dataclass(frozen=True)
class _AbandonableShell:
    """Nothing that a swap runs in a shell is harmed by being left: it must survive SIGKILL too."""

    shell: Shell
    rig: Rig

    @property
    def host_key(self) -> str | None:
        return self.shell.host_key

    def run(self, argv: Sequence[str], timeout: float, stdin: str = "") -> CommandResult:
        return self.rig.clock.abandonable(lambda: self.shell.run(argv, timeout, stdin))

    def spawn(self, argv: Sequence[str]) -> Process:
        return self.shell.spawn(argv)

    def close(self) -> None:
        self.shell.close()


def _choose_nic(node: Node, wanted: str | None) -> Nic:
    nics = {nic.name: nic for nic in node.nics}
    if wanted is None:
        return node.nics[0]
    try:
        return nics[label.nic_name(wanted, {name: nic.mac for name, nic in nics.items()})]
    except InputError:
        raise InputError(
            f"{node.name} has no NIC {wanted!r}; the inventory lists {', '.join(nics)}"
        ) from None
