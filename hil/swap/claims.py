"""Every write of a run: to the power, the card, the guest, Ironic, Neutron and Nova.

Each first makes sure that what the run relies on still holds, and notes in the journal what it is
about to do. So a step cannot forget to look, and a run that is taken up knows its own traces.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from hil import background, guest
from hil.change import NicChange, Vif
from hil.drivers import technician
from hil.errors import CloudError, CloudUnavailable, PortChanged, Refused, Unavailable
from hil.model import FittedNic, Mac, Power
from hil.protocols import NicSwapper, Shell, SwapJob
from hil.secret import redact
from hil.snapshot import HOST, IronicNic, IronicNode, Port, subports_of
from hil.swap import _claimed
from hil.swap._claimed import Present
from hil.swap._stopping import TakenOver
from hil.swap.guard import _rules
from hil.swap.journal import Journal
from hil.swap.locks import Locks
from hil.swap.rig import Rig

# Neutron raises a port's revision by itself too, as when its status changes.
_REVISION_TRIES = 5


class Claims:
    def __init__(
        self, rig: Rig, journal: Journal, locks: Locks | None, warn: Callable[[str], None]
    ) -> None:
        self._rig, self._journal, self._locks, self._warn = rig, journal, locks, warn
        self._cloud, self._state = rig.whole_cloud, journal.state
        self._node = journal.baseline.node_uuid
        self._prefix = _claimed.reason_prefix(journal.run_id)
        # Whoever takes a run up has been told, or can see, how the power stands.
        self._accept_power = bool(journal.begun)
        self.present: Present  # as of the last look
        self._last_read: dict[str, Port] = {}

    # Looking.

    def look(self) -> Present:
        """The node as it is now. Raises `TakenOver` unless it is still the run's."""
        self._require_lock()
        now = self._rig.clock.abandonable(self._read)
        self._fill_in(now.node)
        for claim in _claimed.CLAIMS.values():
            if changed := claim(self._journal, now):
                raise TakenOver(changed)
        with _as_taken_over():
            _rules.opted_in(self._rig.node)
            _rules.free_to_use(self._rig.node, now.node)
        if now.node.busy_with:
            raise CloudUnavailable(f"Ironic is taking the node to {now.node.busy_with}")
        self.present, self._state.recorded_power = now, now.node.power
        self._last_read.update(now.ports)
        for change in self._journal.changes:
            for vif in _claimed.vifs_of(change, now.ports):
                if vif.id in now.ports and (edited := vif.notice(now.ports[vif.id])):
                    self._warn(f"someone changed {', '.join(edited)} of port {vif.id}; it is kept")
        return now

    def node(self) -> IronicNode:
        return self._rig.clock.abandonable(self._read_node)

    def port(self, vif: Vif) -> Port:
        """For waiting on a port. Only `look` says whether it is still the run's."""
        if port := self._rig.clock.abandonable(lambda: self._read_port(vif.id)):
            self._last_read[vif.id] = port
            return port
        raise TakenOver(f"Neutron's port {vif.id} has been deleted")

    def port_as_last_read(self, vif: Vif) -> Port:
        """Every look reads it, and so does the end of every write. Nothing is written from it."""
        return self._last_read.get(vif.id) or self.port(vif)

    def power(self) -> Power:
        return self._rig.ask_bmc(lambda bmc: bmc.power())

    def owns_maintenance(self, node: IronicNode) -> bool:
        return _claimed.owns_maintenance(self._journal.run_id, node)

    def _read(self) -> Present:
        ports = background.start(self._read_ports)
        node = self._read_node()
        nics = {nic.uuid: nic for nic in self._cloud.nics(self._node)}
        return Present(node, nics, ports.result())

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

    def _fill_in(self, node: IronicNode) -> None:
        baseline, state = self._journal.baseline, self._state
        if baseline.provision_state is None:
            baseline.provision_state, baseline.instance = node.provision_state, node.instance
        if self._accept_power and node.power and not node.busy_with:
            if node.power not in (state.recorded_power, state.wanted_power):
                self._warn(f"Ironic has the power as {node.power.value}, so it is left that way")
                state.wanted_power = node.power
            self._accept_power = False

    def _require_lock(self) -> None:
        locks, run_id = self._locks, self._journal.run_id
        if locks and not self._rig.clock.abandonable(lambda: locks.still_holds(self._node, run_id)):
            raise TakenOver("the run has lost its lock: someone gave it up, or the locks were lost")

    def _require_bmc(self) -> None:
        with _as_taken_over():
            _rules.same_bmc(self._rig)

    def _require_nobody_at_the_server(self) -> None:
        if technician.pending_request(self._journal.directory):
            raise Refused(
                "a technician may have their hands in the server. Only they can say that it is "
                f"closed: mac-update confirm {self._journal.run_id} --mac MAC"
            )

    def _disturb(self) -> None:
        self._state.disturbed = True
        self._journal.save()

    # The server.

    def shut_down(self) -> None:
        self._look_at_the_server()
        self._state.shutting_down = True
        self._disturb()
        with self._rig.bmc_turn:
            self._rig.bmc.shut_down()

    def set_power(self, state: Power) -> None:
        self._look_at_the_server()
        if state is Power.ON:
            self._require_nobody_at_the_server()
        self._disturb()
        with self._rig.bmc_turn:
            self._rig.bmc.set_power(state)

    def apply(self, swapper: NicSwapper, job: SwapJob) -> FittedNic:
        self._require_it_off()
        return swapper.apply(job)

    def revert(self, swapper: NicSwapper, job: SwapJob) -> None:
        self._require_it_off()
        swapper.revert(job)

    def _look_at_the_server(self) -> None:
        self._require_bmc()
        self.look()

    def _require_it_off(self) -> None:
        self._look_at_the_server()
        if self.power() is not Power.OFF:
            raise Unavailable("the server has come on again")
        self._disturb()

    # The guest. Its host key says that it is the same machine.

    def unpin(self, shell: Shell, macs: Mapping[Mac, Mac | None]) -> Sequence[guest.Edit]:
        self.look()
        self._state.unpinned = True
        self._journal.save()
        return self._rig.drivers.tools.unpin(shell, macs, self._journal.run_id)

    def restore_pins(self, shell: Shell) -> Sequence[str]:
        self.look()
        restored = self._rig.drivers.tools.restore_pins(shell, self._journal.run_id)
        self._state.unpinned = False
        return restored

    def forget_backup(self, shell: Shell) -> None:
        self.look()
        self._rig.drivers.tools.forget_backup(shell, self._journal.run_id)
        self._state.unpinned = False

    # Ironic.

    def enter_maintenance(self, reason: str) -> None:
        self.look()
        if not self._journal.baseline.taken_maintenance:
            self._cloud.set_maintenance(self._node, self._prefix + redact(reason))
        self._state.in_maintenance = True

    def explain_maintenance(self, reason: str) -> IronicNode:
        """The run's own reason stays its own to rewrite, whatever else has changed."""
        self._require_lock()
        if self.owns_maintenance(node := self.node()):
            self._cloud.set_maintenance(self._node, self._prefix + redact(reason))
        return node

    def leave_maintenance(self) -> None:
        # Ironic's power sync would switch the server on.
        self._require_nobody_at_the_server()
        if not self.owns_maintenance(self.node()):
            return
        if self._state.disturbed:
            self.look()
        else:
            self._require_lock()
        self._state.leaving = True
        self._journal.save()
        self._cloud.set_maintenance(self._node, None)

    def record_power(self, state: Power) -> None:
        """For a server that is in that state already, Ironic only notes it."""
        self._require_nobody_at_the_server()
        if self.look().node.power not in (None, state):
            self._cloud.set_power(self._node, state)

    def set_ironic_mac(self, change: NicChange, mac: Mac) -> bool:
        """Of the port, and of a port group that has its MAC. False if both had it."""
        assert change.nic
        # A bond takes its first member's MAC, so the group follows that member alone.
        leads_group = change.nic.group_mac == change.old
        nic = self.look().nics[change.nic.uuid]
        if patched := nic.mac != mac:
            with self._writing(change, change.vif, mac):
                self._cloud.set_nic_mac(nic.uuid, mac)
        if leads_group and nic.group and nic.group_mac != mac:
            if patched:
                self.look()
            with self._writing(change, change.vif, mac):
                self._cloud.set_group_mac(nic.group, mac)
            return True
        return patched

    def detach_vif(self, change: NicChange) -> None:
        if change.vif and self._nic(change).vif:
            change.link_moved = change.moving_vif = True
            with self._writing(change, change.vif):
                self._cloud.detach_vif(self._node, change.vif.id)

    def set_link(self, change: NicChange, link: Mapping[str, str]) -> None:
        nic = self._nic(change)
        change.link_moved = True
        with self._writing(change, None):
            self._cloud.set_nic_link(nic.uuid, link)

    def attach_vif(self, change: NicChange) -> None:
        if change.nic and change.vif and not self._nic(change).vif:
            with self._writing(change, change.vif):
                self._cloud.attach_vif(self._node, change.vif.id, change.nic)

    def _nic(self, change: NicChange) -> IronicNic:
        assert change.nic
        return self.look().nics[change.nic.uuid]

    # Neutron.

    def update_port(self, change: NicChange, vif: Vif, compute: Callable[[Port], Port]) -> None:
        """`compute` makes the update from the port as it is now. An empty one is not sent."""
        for tries_left in reversed(range(_REVISION_TRIES)):
            port = self.look().ports.get(vif.id)
            if not port or not (update := compute(port)):
                return
            mac = update.get("mac_address")
            try:
                with self._writing(change, vif, mac, unbinds=update.get(HOST) == ""):
                    self._cloud.update_port(vif.id, update, port.get("revision_number"))
                return
            except PortChanged:
                if not tries_left:
                    raise

    @contextlib.contextmanager
    def _writing(
        self, change: NicChange, vif: Vif | None, mac: Mac | None = None, unbinds: bool = True
    ) -> Iterator[None]:
        """What differs on the port across the block is the cloud's doing, and nobody else's."""
        if mac and mac not in change.written:
            change.written.append(mac)
        if not vif:
            self._disturb()
            yield
            return
        before = vif.seen, vif.rebinding
        if mac and mac not in vif.written and (vif is not change.vif or change.leads):
            vif.written.append(mac)
        vif.seen, vif.rebinding = None, vif.rebinding or unbinds
        self._disturb()
        try:
            yield
        except PortChanged:
            vif.seen, vif.rebinding = before
            raise
        except CloudError:
            # Ironic answers 500 if Neutron is down. Then this raises, and the step is tried again.
            vif.notice(self.port(vif))
            raise
        vif.notice(self.port(vif))

    # Nova.

    def lock_instance(self, instance_id: str, reason: str) -> bool:
        """False if someone else's lock is on it, which cannot be put back once it is replaced."""
        self.look()
        if not (instance := self._cloud.instance(instance_id)):
            return False
        if instance.locked:
            return (instance.lock_reason or "").startswith(self._prefix)
        self._state.instance_locked = True
        self._journal.save()
        self._cloud.set_instance_lock(instance_id, self._prefix + reason)
        return True

    def reboot_instance(self, instance_id: str) -> None:
        self._look_at_the_server()
        self._require_nobody_at_the_server()
        self._cloud.reboot_instance(instance_id)

    def unlock_instance(self, instance_id: str) -> None:
        self._require_nobody_at_the_server()
        instance = self._cloud.instance(instance_id)
        if instance and instance.locked and (instance.lock_reason or "").startswith(self._prefix):
            self._cloud.set_instance_lock(instance_id, None)
        self._state.instance_locked = False


@contextlib.contextmanager
def _as_taken_over() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise TakenOver(str(refusal)) from None
