"""One run to a node among the users of one state folder, or of one lock server.

A tooz lock dies with its owner, so a run also leaves a reservation that does not: an empty tooz
group. A reservation without a lock is a node that needs recovery.
"""

import contextlib
import secrets
import socket
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.clock import CLOCK, Clock
from hil.errors import HilError, InputError, Refused, Unavailable, import_extra
from hil.model import Inventory
from hil.secret import redact

PREFIX = "mac-update"
URL_DELIMITERS = "/?#[]"
REQUEST_TIMEOUT = 15
# Redis and etcd drop a dead owner's lock this long after its last heartbeat.
LOCK_LIFETIME = 30

# Closing any descriptor of a file drops the process's lock on it, and a refused file lock keeps
# its descriptor until it is collected as garbage. So a process keeps one lock for each file.
_file_locks: dict[tuple[str, bytes], Any] = {}


@dataclass(frozen=True)
class Reservation:
    node_uuid: str
    run_id: str
    runner: str  # the machine that has the run's journal

    @property
    def group(self) -> bytes:
        return "|".join([PREFIX, self.node_uuid, self.run_id, self.runner]).encode()


class Locks:
    """Nodes are known by Ironic's UUID, so that two inventories cannot name one differently."""

    def __init__(self, inventory: Inventory, state_dir: Path) -> None:
        self._name = inventory.lock_url or f"file://{state_dir.absolute()}/locks"
        self._held: dict[str, Any] = {}  # by run
        coordination = import_extra("tooz.coordination", "hil")
        with self._asking():
            self._coordinator = coordination.get_coordinator(
                _with_password(self._name, inventory),
                secrets.token_hex(8).encode(),
                timeout=REQUEST_TIMEOUT,
                lock_timeout=LOCK_LIFETIME,
                executor="synchronous",
            )
            self._coordinator.start(start_heart=True)

    def close(self) -> None:
        with contextlib.suppress(HilError), self._asking():
            # Tooz's own stop would wait without limit for a heartbeat that cannot get through.
            self._coordinator.heart.stop()
            if not self._coordinator.heart.wait(1):
                self._coordinator.stop()

    @contextlib.contextmanager
    def hold(
        self, node_uuid: str, run_id: str, resuming: bool = False, clock: Clock = CLOCK
    ) -> Iterator[None]:
        """Hold the node, unless another run has it or left it unfinished."""
        # A run that is being resumed may have to outwait its own dead lock.
        tries = clock.attempts(LOCK_LIFETIME + 5 if resuming else 0, what="the node's lock")
        held = any(self._take(node_uuid, run_id) for _ in tries)
        try:
            others = [
                reservation
                for reservation in self.reservations(node_uuid)
                if reservation.run_id != run_id
            ]
            if not held:
                owner = f"run {others[0].run_id} on {others[0].runner}" if others else "another run"
                raise Refused(f"it is locked by {owner}")
            if others:
                raise Refused(needs_recovery(others[0]))
            yield
        finally:
            if held:
                self._let_go(self._held.pop(run_id))

    def still_holds(self, node_uuid: str, run_id: str) -> bool:
        """Whether the run's reservation is still there. A lock that has lapsed is taken again."""
        if not any(reservation.run_id == run_id for reservation in self.reservations(node_uuid)):
            return False
        # Tooz does not notice that a lock has expired. If a second one can be had, it has.
        lapsed = self._held.get(run_id)
        if lapsed and not self._in_files and self._take(node_uuid, run_id):
            self._let_go(lapsed)
        return True

    def _take(self, node_uuid: str, run_id: str) -> bool:
        with self._asking():
            lock = self._lock(f"{PREFIX}-{node_uuid}".encode())
            if not lock.acquire(blocking=False):
                return False
        self._held[run_id] = lock
        return True

    def _let_go(self, lock: Any) -> None:
        if self._in_files:
            # Tooz counts a refused attempt as a hold, and would complain of it at exit.
            lock.ref = 1
        # If the lock server has gone, the lock expires by itself.
        with contextlib.suppress(HilError), self._asking():
            lock.release()

    @property
    def _in_files(self) -> bool:
        return urllib.parse.urlsplit(self._name).scheme == "file"

    def reservations(self, node_uuid: str | None = None) -> list[Reservation]:
        with self._asking():
            groups = self._result(self._coordinator.get_groups())
        names = [group.decode(errors="replace").split("|") for group in groups]
        found = [Reservation(*name[1:]) for name in names if name[0] == PREFIX and len(name) == 4]
        return [reservation for reservation in found if node_uuid in (None, reservation.node_uuid)]

    def reserve(self, node_uuid: str, run_id: str) -> None:
        if not self.reservations(node_uuid):
            with self._asking():
                reservation = Reservation(node_uuid, run_id, socket.gethostname())
                self._result(self._coordinator.create_group(reservation.group))

    def release(self, run_id: str) -> None:
        for reservation in self.reservations():
            if reservation.run_id == run_id:
                with self._asking():
                    self._result(self._coordinator.delete_group(reservation.group))

    def _lock(self, name: bytes) -> Any:
        lock = self._coordinator.get_lock(name)
        return _file_locks.setdefault((self._name, name), lock) if self._in_files else lock

    @staticmethod
    def _result(future: Any) -> Any:
        return future.get(timeout=REQUEST_TIMEOUT)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except HilError:
            raise
        except ModuleNotFoundError as error:
            raise HilError(
                f"the locks at {self._name} need {error.name}: install the redis or etcd extra"
            ) from None
        except Exception as error:  # Each tooz driver lets its own library's errors through.
            raise Unavailable(f"the locks at {self._name} failed: {redact(str(error))}") from None


def needs_recovery(reservation: Reservation) -> str:
    return (
        f"run {reservation.run_id} has not finished with it. On {reservation.runner}, "
        f"run 'mac-update resume {reservation.run_id}' or 'mac-update recover {reservation.run_id}'"
    )


def _with_password(url: str, inventory: Inventory) -> str:
    if not inventory.lock_password:
        return url
    parts = urllib.parse.urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    password = inventory.lock_password.reveal()
    # Tooz takes it only as part of the URL, and does not decode escapes there.
    if set(password) & set(URL_DELIMITERS):
        raise InputError(f"lock_password cannot hold any of {' '.join(URL_DELIMITERS)}")
    login = f"{parts.username or ''}:{password}"
    return parts._replace(netloc=f"{login}@{host}").geturl()
