"""What a run relies on, and the look that sees whether it still holds.

A swap can wait for a day, so a picture from its start is out of date.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hil import background
from hil.change import NicChange, Vif
from hil.errors import CloudError, CloudUnavailable, HilError, Refused
from hil.model import Power
from hil.record import Board
from hil.snapshot import HOST, IronicNode, IronicPort, Port, mac_of, subports_of
from hil.swap import mark
from hil.swap.guard import rules
from hil.swap.journal import Journal
from hil.swap.locks import Locks
from hil.swap.rig import Rig
from hil.swap.stopping import TakenOver, WrongBoard

# In seconds. No more than the requests of one look lie apart in any case.
_AT_ONCE = 0.05


@dataclass(frozen=True)
class Present:
    """The node now. What has been deleted is absent."""

    node: IronicNode
    ironic_ports: Mapping[str, IronicPort]
    ports: Mapping[str, Port]


class Claims:
    """Reads the node for a run, and raises `TakenOver` once it is no longer the run's."""

    def __init__(
        self, rig: Rig, journal: Journal, locks: Locks | None, warn: Callable[[str], None]
    ) -> None:
        self._rig, self._journal, self._locks, self._warn = rig, journal, locks, warn
        self._cloud, self._node = rig.cloud, journal.baseline.node_uuid
        # Whoever takes a run up has been told, or can see, how the power stands.
        self._accept_power = bool(journal.begun)
        self.present: Present  # as of the last look
        self._last_read: dict[str, Port] = {}
        self._read_ahead: tuple[float, Present] | None = None  # and when it is too old

    def look(self) -> Present:
        """Read the node, its ports and their VIFs, and check every claim."""
        self.require_lock()
        now = self._take_read_ahead() or self._rig.clock.abandonable(self._read)
        self._note_commands_end(now.node)
        self._fill_in(now.node)
        for claim in CLAIMS.values():
            if changed := claim(self._journal, now):
                raise TakenOver(changed)
        with _as_taken_over():
            rules.opted_in(self._rig.node)
            rules.free_to_use(self._rig.node, now.node)
        if now.node.busy_with:
            raise CloudUnavailable(f"Ironic is taking the node to {now.node.busy_with}")
        self.present, self._journal.state.recorded_power = now, now.node.power
        self._last_read.update(now.ports)
        for change in self._journal.changes:
            for vif in vifs_of(change, now.ports):
                if vif.id in now.ports and (edited := vif.notice(now.ports[vif.id])):
                    self._warn(f"someone changed {', '.join(edited)} of port {vif.id}; it is kept")
        return now

    def node(self) -> IronicNode:
        """Read the node alone, and check nothing."""
        node = self._rig.clock.abandonable(self._read_node)
        self._note_commands_end(node)
        return node

    def port(self, vif: Vif) -> Port:
        """Read one port, to wait on it. Only `look` says whether it is still the run's."""
        self.forget_read_ahead()
        if port := self._rig.clock.abandonable(lambda: self._read_port(vif.id)):
            self._last_read[vif.id] = port
            return port
        raise TakenOver(f"Neutron's port {vif.id} has been deleted")

    def port_after_write(self, vif: Vif) -> Port:
        """Like `port`. The rest is read beside it, so that a look which follows at once is free."""
        with contextlib.suppress(HilError):
            now = self._rig.clock.abandonable(self._read)
            if port := now.ports.get(vif.id):
                self._last_read[vif.id] = port
                self._read_ahead = self._rig.clock.monotonic() + _AT_ONCE, now
                return port
        return self.port(vif)

    def forget_read_ahead(self) -> None:
        self._read_ahead = None

    def port_as_last_read(self, vif: Vif) -> Port:
        """Give the port as the last look or write left it, which saves a request."""
        return self._last_read.get(vif.id) or self.port(vif)

    def power(self) -> Power:
        return self._rig.ask_bmc(lambda bmc: bmc.power())

    def require_lock(self) -> None:
        locks, run_id = self._locks, self._journal.run_id
        if locks and not self._rig.clock.abandonable(lambda: locks.still_holds(self._node, run_id)):
            raise TakenOver("the run has lost its lock: someone gave it up, or the locks were lost")

    def require_bmc(self) -> None:
        serial, record = self._journal.state.shape.serial, self._journal.record
        if not serial:
            record.board = None
            with _as_taken_over():
                rules.same_bmc(self._rig)
            return
        try:
            identity = rules.same_bmc(self._rig)
        except Refused as refusal:
            raise WrongBoard(str(refusal)) from None
        baseline = self._journal.baseline
        new_serial = None if serial == identity.uuid else serial
        board = Board(baseline.bmc_serial, baseline.bmc_uuid, new_serial, identity.uuid)
        put_back = (board.new_serial, board.new_uuid) == (board.old_serial, board.old_uuid)
        record.board = None if put_back else board

    def _take_read_ahead(self) -> Present | None:
        ahead, self._read_ahead = self._read_ahead, None
        if not ahead or self._rig.clock.monotonic() >= ahead[0]:
            return None
        # The run may have taken on a subport since.
        now = ahead[1]
        vifs = (vif for change in self._journal.changes for vif in vifs_of(change, now.ports))
        return now if all(vif.id in now.ports for vif in vifs) else None

    def _read(self) -> Present:
        ports = background.start(self._read_ports)
        nics = background.start(lambda: self._cloud.ironic_ports(self._node))
        node = self._read_node()
        return Present(node, {nic.uuid: nic for nic in nics.result()}, ports.result())

    def _read_ports(self) -> dict[str, Port]:
        ports = {}
        for change in self._journal.changes:
            if change.vif and (parent := self._read_port(change.vif.id)):
                ports[change.vif.id] = parent
                for port_id in change.subports.keys() & subports_of(parent).keys():
                    if subport := self._read_port(port_id):
                        ports[port_id] = subport
        return ports

    def _read_node(self) -> IronicNode:
        try:
            return self._cloud.node(self._node)
        except CloudError as error:
            if error.status == 404:
                raise TakenOver(f"Ironic no longer shows the node {self._node}") from None
            raise

    def _read_port(self, port_id: str) -> Port | None:
        try:
            return self._cloud.port(port_id)
        except CloudError as error:
            if error.status == 404:
                return None
            raise

    def _note_commands_end(self, node: IronicNode) -> None:
        """Note that Ironic has carried out the run's command, even if someone has undone it.

        The record may then be as it was before, but the time of the last switch is not.
        """
        state = self._journal.state
        if state.switched_before is None or node.busy_with:
            return
        switched = (node.switched_at or "") != state.switched_before
        if (switched or node.power is state.asked_of_ironic) and not node.last_error:
            state.recorded_power = state.asked_of_ironic
        state.switched_before = None

    def _fill_in(self, node: IronicNode) -> None:
        baseline, state = self._journal.baseline, self._journal.state
        if baseline.provision_state is None:
            baseline.provision_state, baseline.instance = node.provision_state, node.instance
        if baseline.taken_maintenance and baseline.taken_reason is None:
            baseline.taken_reason = node.maintenance_reason or ""
        if self._accept_power and node.power and not node.busy_with:
            if _recorded_power(self._journal, Present(node, {}, {})):
                self._warn(f"Ironic has the power as {node.power.value}, so it is left that way")
                state.wanted_power = node.power
            self._accept_power = False


@contextlib.contextmanager
def _as_taken_over() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise TakenOver(str(refusal)) from None


def is_own(run_id: str, node: IronicNode) -> bool:
    """Whether the node is in this run's maintenance.

    A run that started at the same moment may overwrite one of the two marks before it yields.
    """
    in_reason = mark.in_reason(node)
    return in_reason == run_id or (bool(in_reason) and mark.in_extra(node) == run_id)


def vifs_of(change: NicChange, ports: Mapping[str, Port]) -> list[Vif]:
    """The change's VIF, and those of its subports that are still in its trunk."""
    if not change.vif:
        return []
    trunked = subports_of(ports.get(change.vif.id, {}))
    return [change.vif, *(vif for vif in change.subports.values() if vif.id in trunked)]


# Each claim returns what has changed, or None if it holds.


def _maintenance(journal: Journal, now: Present) -> str | None:
    node, baseline = now.node, journal.baseline
    if is_own(journal.run_id, node):
        return None
    if (other := mark.in_reason(node) or mark.in_extra(node)) not in (None, journal.run_id):
        return f"run {other} has taken it"
    if not node.maintenance:
        ended = baseline.taken_maintenance or journal.state.in_maintenance
        return "someone has ended the maintenance that this run works under" if ended else None
    as_found = (node.maintenance_reason or "") == baseline.taken_reason
    if as_found and not journal.state.in_maintenance:
        return None
    return f"someone else has it in maintenance: {node.maintenance_reason}"


def _instance(journal: Journal, now: Present) -> str | None:
    found, present = journal.baseline.instance, now.node.instance
    if present == found:
        return None
    return f"it now hosts the instance {present}" if present else f"its instance {found} has gone"


def _provision_state(journal: Journal, now: Present) -> str | None:
    found, present = journal.baseline.provision_state, now.node.provision_state
    return None if present == found else f"its provision state went from {found} to {present}"


def _recorded_power(journal: Journal, now: Present) -> str | None:
    state, present = journal.state, now.node.power
    expected = (state.recorded_power, state.wanted_power, state.asked_of_ironic)
    if present is None or present in expected:
        return None
    return (
        f"someone has switched it {present.value} through Ironic or Nova. "
        f"A run that is taken up again leaves it {present.value}"
    )


def _vif(journal: Journal, now: Present) -> str | None:
    moving = {change.vif.id for change in journal.changes if change.vif and change.moving_vif}
    for change, found, held in _ironic_ports(journal, now):
        if held is None:
            return f"Ironic's port {found.uuid} has been deleted"
        if held.vif and held.vif != found.vif:
            return f"someone has attached the VIF {held.vif} to Ironic's port {held.uuid}"
        if found.vif and not held.vif and found.vif not in moving:
            return f"someone has detached the VIF {found.vif} from it"
        if change.vif and change.vif.id not in now.ports:
            return f"Neutron's port {change.vif.id} has been deleted"
    for _, vif, port in _ports(journal, now):
        if port.get("device_id") != vif.port.get("device_id"):
            return f"Neutron's port {vif.id} now belongs to {port.get('device_id') or 'nobody'}"
    return None


def _binding(journal: Journal, now: Present) -> str | None:
    for change, vif, port in _ports(journal, now):
        # A trunk's driver binds the subports as it sees fit.
        if vif is not change.vif or port[HOST] == vif.port[HOST]:
            continue
        if port[HOST]:
            return f"Neutron's port {vif.id} is now bound to {port[HOST]}"
        if not vif.rebinding:
            return f"someone has unbound Neutron's port {vif.id}"
    for change, found, held in _ironic_ports(journal, now):
        if held and change.link and not change.link_moved and dict(held.link) != dict(found.link):
            return f"someone has given Ironic's port {held.uuid} another switch port"
    return None


def _mac(journal: Journal, now: Present) -> str | None:
    for change, found, held in _ironic_ports(journal, now):
        own = {found.mac, change.fitted, *change.written}
        if held and held.mac not in own:
            return f"someone has given Ironic's port {held.uuid} the MAC {held.mac}"
        if (
            held
            and found.group_mac == change.old
            and held.group_mac not in (None, change.old, *own)
        ):
            return f"someone has given Ironic's port group {held.group} the MAC {held.group_mac}"
    for change, vif, port in _ports(journal, now):
        # Ironic gives a port that it detaches a random MAC.
        if mac_of(port) not in {*vif.own_macs, change.port_mac} and not change.moving_vif:
            return f"Neutron's port {vif.id} has the MAC {mac_of(port)}, which is not this run's"
    return None


def _ironic_ports(
    journal: Journal, now: Present
) -> Iterator[tuple[NicChange, IronicPort, IronicPort | None]]:
    return (
        (one, one.ironic_port, now.ironic_ports.get(one.ironic_port.uuid))
        for one in journal.changes
        if one.ironic_port
    )


def _ports(journal: Journal, now: Present) -> Iterator[tuple[NicChange, Vif, Port]]:
    for change in journal.changes:
        for vif in vifs_of(change, now.ports):
            if vif.id in now.ports:
                yield change, vif, now.ports[vif.id]


# The order decides which change is named, where one act has made several.
CLAIMS: dict[str, Callable[[Journal, Present], str | None]] = {
    "instance": _instance,
    "provision state": _provision_state,
    "maintenance": _maintenance,
    "vif": _vif,
    "binding": _binding,
    "mac": _mac,
    "recorded power": _recorded_power,
}
