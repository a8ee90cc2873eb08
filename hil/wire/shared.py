"""One capture for the nodes that begin together on a wire.

With a capture each, every packet of a rack would be decoded once for each of its nodes.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hil.clock import CLOCK
from hil.errors import WireError
from hil.model import Mac, SshAccess, WireAccess, WireEvent
from hil.protocols import Observer, Shell
from hil.wire.observer import WireObserver

# A node that begins later gets a new capture, so that none grows for as long as a rack takes.
JOINABLE_SECONDS = 60


@dataclass
class _Capture:
    observer: WireObserver
    shell: Shell  # its own, since a node's shell is closed with that node
    began: float = field(default_factory=CLOCK.monotonic)
    shares: set["_Share"] = field(default_factory=set)

    def is_joinable(self) -> bool:
        if not self.shares or CLOCK.monotonic() - self.began > JOINABLE_SECONDS:
            return False
        with contextlib.suppress(WireError):
            self.observer.events()
            return True
        return False

    def close(self) -> None:
        self.observer.close()
        self.shell.close()


@dataclass
class _Wire:
    lock: threading.Lock = field(default_factory=threading.Lock)
    newest: _Capture | None = None


class SharedCaptures:
    """Stands in for the class `WireObserver`, where a rig makes its observer."""

    def __init__(self, open_shell: Callable[[SshAccess | None], Shell]) -> None:
        self._open_shell = open_shell
        self._wires: dict[WireAccess, _Wire] = collections.defaultdict(_Wire)
        self._lock = threading.Lock()

    def __call__(self, shell: Shell, access: WireAccess) -> Observer:
        with self._lock:
            wire = self._wires[access]
        with wire.lock:
            if not (wire.newest and wire.newest.is_joinable()):
                wire.newest = self._start(access)
            return _Share(wire.newest, wire.lock)

    def _start(self, access: WireAccess) -> _Capture:
        shell = self._open_shell(access.ssh)
        capture = _Capture(WireObserver(shell, access), shell)
        with contextlib.ExitStack() as failed:
            failed.callback(capture.close)
            capture.observer.start()
            failed.pop_all()
        return capture


class _Share:
    def __init__(self, capture: _Capture, lock: threading.Lock) -> None:
        self._capture, self._observer, self._lock = capture, capture.observer, lock
        capture.shares.add(self)

    def start(self) -> None:
        """Do nothing: starting a broken capture again would hide the gap from its other users."""

    def events(self) -> Sequence[WireEvent]:
        return self._observer.events()

    def probe_dhcp(
        self, mac: Mac, timeout: float, forge: bool, counts: Callable[[WireEvent], bool]
    ) -> WireEvent | None:
        return self._observer.probe_dhcp(mac, timeout, forge, counts)

    def ask_for(self, address: str) -> None:
        self._observer.ask_for(address)

    def announce(self, mac: Mac, addresses: Iterable[str]) -> None:
        self._observer.announce(mac, addresses)

    def pcap(self) -> bytes:
        return self._observer.pcap()

    def close(self) -> None:
        with self._lock:
            self._capture.shares.discard(self)
            if not self._capture.shares:
                self._capture.close()
