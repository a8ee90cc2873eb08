"""The connections to one server and to what surrounds it."""

import contextlib
import dataclasses
from functools import cached_property

from hil import drivers, wire
from hil.errors import InputError, Refused, ShellError, WireError
from hil.model import Nic, Node
from hil.protocols import Bmc, Cloud, NicSwapper, Observer, Shell

PEER_COMMAND_TIMEOUT = 20
NO_SUCH_PROGRAM = 127


class Rig(contextlib.ExitStack):
    """Each connection is made on first use, and closed with the rig."""

    def __init__(self, node: Node, cloud: Cloud, nic_name: str | None = None) -> None:
        super().__init__()
        self.node = node
        self.cloud = cloud
        self.nic = _choose_nic(node, nic_name)
        self._observer: Observer | None = None

    @cached_property
    def bmc(self) -> Bmc:
        if not self.node.bmc:
            raise Refused("the inventory gives it no bmc, so its power cannot be controlled")
        return self.enter_context(contextlib.closing(drivers.open_bmc(self.node.bmc)))

    @cached_property
    def swapper(self) -> NicSwapper:
        if not self.node.swapper:
            raise Refused("the inventory gives it no swapper, such as {driver: technician}")
        return drivers.open_swapper(self.node.swapper)

    @cached_property
    def peer(self) -> Shell:
        """The host that pings: the capture host, or else the one that SSH comes from."""
        jump = self.node.ssh.jump if self.node.ssh else None
        access = self.node.wire.ssh if self.node.wire else jump
        return self.enter_context(contextlib.closing(drivers.open_shell(access)))

    def guest(self, address: str, host_key: str | None = None) -> Shell | None:
        """A new shell on the server. `host_key` overrides the inventory's."""
        if not (access := self.node.ssh):
            return None
        access = dataclasses.replace(
            access, address=access.address or address, host_key=host_key or access.host_key
        )
        return self.enter_context(contextlib.closing(drivers.open_shell(access)))

    def observer(self) -> Observer:
        """A running capture. One that broke, say during a long wait, is started again."""
        if not self.node.wire:
            raise WireError("the inventory names no wire to capture on")
        if self._observer:
            with contextlib.suppress(WireError):
                self._observer.events()
                return self._observer
        observer = wire.WireObserver(self.peer, self.node.wire)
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

    def flush_peer_arp(self, address: str) -> bool:
        """False if the peer's login may not change the neighbour table."""
        argv = ["ip", "neigh", "flush", "to", address]
        return self.peer.run(argv, PEER_COMMAND_TIMEOUT).status == 0


def _choose_nic(node: Node, name: str | None) -> Nic:
    for nic in node.nics:
        if name in (None, nic.name):
            return nic
    names = ", ".join(nic.name for nic in node.nics) or "none"
    raise InputError(f"{node.name} has no NIC {name!r}; the inventory lists {names}")
