"""Every write of a run: to the power, the card, the guest, Ironic, Neutron and Nova.

Each first checks the run's claims, and notes in the journal what it is about to do. So a step
cannot forget to look, and a run that is taken up knows its own traces.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from hil import guest
from hil.change import NicChange, Vif
from hil.drivers import hooks
from hil.errors import CloudError, PortChanged, Refused, Unavailable
from hil.model import FittedNic, Mac, Power
from hil.protocols import NicSwapper, Shell, SwapJob
from hil.snapshot import HOST, IronicNode, IronicPort, Port
from hil.swap import mark, technician
from hil.swap.claims import Claims, Present, is_own
from hil.swap.journal import Journal
from hil.swap.rig import Rig
from hil.swap.stopping import TakenOver

# Neutron raises a port's revision by itself too, as when its status changes.
_REVISION_TRIES = 5
_AT_WORK = "a technician has been sent to the server: keep it switched off"
_CARD_IS_OUT = "its network card has been taken out"


class Writes:
    def __init__(self, rig: Rig, journal: Journal, claims: Claims) -> None:
        self._rig, self._journal, self._claims = rig, journal, claims
        self._cloud, self._state = rig.cloud, journal.state
        self._node, self._run_id = journal.baseline.node_uuid, journal.run_id
        self._prefix = mark.prefix(journal.run_id)

    def _look(self, sending_technician: bool = False) -> Present:
        """Check the claims, and keep the run's marks true. A mark's write needs a look too."""
        request_open = sending_technician or bool(
            technician.pending_request(self._journal.directory)
        )
        now = self._claims.look()
        if not self._state.in_maintenance:
            return now
        if (mark.in_extra(now.node), mark.request_is_open(now.node)) != (
            self._run_id,
            request_open,
        ):
            self._cloud.set_mark(self._node, mark.extra(self._run_id, request_open))
            now = self._claims.look()
        says_so = _AT_WORK in (now.node.maintenance_reason or "")
        if (mark.in_reason(now.node), says_so) != (self._run_id, request_open):
            self._set_reason(_AT_WORK if request_open else self._doing())
            now = self._claims.look()
        return now

    def _look_at_the_server(self) -> None:
        self._claims.require_bmc()
        self._look()

    def _require_nobody_at_the_server(self) -> None:
        if technician.pending_request(self._journal.directory):
            raise Refused(
                "a technician may have their hands in the server. Only they can say that it is "
                f"closed: {technician.confirm_command(self._journal)}"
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
        if state is Power.ON and self._journal.baseline.sets_boot_device:
            self._command_ironic(state)
            return
        self._disturb()
        with self._rig.bmc_turn:
            self._rig.bmc.set_power(state)

    def switch_through_ironic(self, state: Power, patience: int | None = None) -> IronicNode:
        """Give Ironic the command, and return the node as it was. With `patience` it shuts down."""
        self._claims.require_bmc()
        node = self._look().node
        if state is Power.ON:
            self._require_nobody_at_the_server()
        self._command_ironic(state, patience)
        return node

    def _command_ironic(self, state: Power, patience: int | None = None) -> None:
        self._state.asked_of_ironic = state
        self._state.switched_before = self._claims.present.node.switched_at or ""
        self._state.shutting_down |= patience is not None
        self._disturb()
        if patience is None:
            self._cloud.set_power(self._node, state)
        else:
            self._cloud.shut_down(self._node, patience)

    def apply(self, swapper: NicSwapper, job: SwapJob) -> FittedNic:
        self._require_it_off()
        self._touch_card()
        return swapper.apply(job)

    def revert(self, swapper: NicSwapper, job: SwapJob) -> None:
        self._require_it_off()
        self._touch_card()
        swapper.revert(job)

    def send_technician(self, request: str) -> None:
        """Open the request. Every other user can see it before the technician does."""
        self._require_it_off()
        self._look(sending_technician=True)
        self._touch_card()
        technician.open_request(self._journal.directory, request)

    def _require_it_off(self) -> None:
        self._look_at_the_server()
        if self._claims.power() is not Power.OFF:
            raise Unavailable("the server has come on again")

    def _touch_card(self) -> None:
        self._state.card_touched, self._state.card_done = True, None
        self._disturb()

    # Other systems.

    def call_hook(self, job: SwapJob, facts: str) -> None:
        self._look()
        self._state.hook_unfinished = True
        self._journal.save()
        hooks.run_hook(job, "hook", self._rig.node.hook, {}, stdin=facts)

    # The guest. Its host key says that it is the same machine.

    def unpin(self, shell: Shell, macs: Mapping[Mac, Mac | None]) -> Sequence[guest.Edit]:
        self._look()
        self._state.unpinned = True
        self._journal.save()
        return self._rig.drivers.tools.unpin(shell, macs, self._run_id)

    def restore_pins(self, shell: Shell, tell: Callable[[str], None]) -> Sequence[str]:
        self._look()
        restored = self._rig.drivers.tools.restore_pins(shell, self._run_id, tell=tell)
        self._state.unpinned = False
        return restored

    def forget_backup(self, shell: Shell) -> None:
        self._look()
        self._rig.drivers.tools.forget_backup(shell, self._run_id)
        self._state.unpinned = False

    # Whose node it is.

    def take_node(self) -> None:
        """Mark the node and put it in maintenance, unless another run is doing so too.

        A run writes the reason only while `extra` names it, and goes on only if `extra` still does
        afterwards. Of several that start together, at most one gets that far.
        """
        run_id = self._run_id
        mark.require_unmarked(self._claims.look().node, but_for=run_id)
        self._cloud.set_mark(self._node, mark.extra(run_id))
        mark.require_unmarked(self._claims.look().node, but_for=run_id)
        self._set_reason(self._doing())
        # A run that came a moment later sees this reason, and gives `extra` back.
        node = self._rig.clock.settle(
            self._claims.node,
            lambda now: mark.in_extra(now) == run_id or mark.in_reason(now) != run_id,
            self._journal.scenario.timeouts.cloud,
        )
        if mark.in_extra(node) != run_id:
            raise Refused(f"run {mark.in_extra(node)} began on it at the same moment")
        self._state.in_maintenance = True

    def explain_maintenance(self, reason: str, claims_hold: bool) -> IronicNode:
        """Rewrite the reason if it is still the run's own, whatever else has changed."""
        self._claims.require_lock()
        if is_own(self._run_id, node := self._claims.node()):
            self._set_reason(reason)
            # A technician may have answered since the last write, and others must see that.
            answered = claims_hold and not technician.pending_request(self._journal.directory)
            if mark.in_extra(node) == self._run_id and mark.request_is_open(node) and answered:
                self._cloud.set_mark(self._node, mark.extra(self._run_id))
        return node

    def release_node(self) -> None:
        """Remove the run's marks, and leave the maintenance as it was found."""
        # Ironic's power sync would switch the server on.
        self._require_nobody_at_the_server()
        run_id, state, node = self._run_id, self._state, self._claims.node()
        if state.in_maintenance and is_own(run_id, node):
            if state.disturbed or mark.in_reason(node) != run_id:
                node = self._look().node
        elif mark.in_extra(node) not in (None, run_id):
            return  # This run has yielded, and the other one puts the reason right.
        self._claims.require_lock()
        state.leaving |= mark.in_reason(node) == run_id
        self._journal.save()
        if mark.in_extra(node) == run_id:
            winner = None if mark.in_reason(node) == run_id else mark.in_reason(node)
            self._cloud.set_mark(self._node, mark.extra(winner) if winner else None)
            self._claims.require_lock()
            node = self._claims.node()
        if mark.in_reason(node) == run_id:
            reason = self._journal.baseline.taken_reason
            # Nothing may be deployed on a server without its card, nor switch it on.
            if reason is None and self._journal.card_is_out:
                reason = _CARD_IS_OUT
            self._cloud.set_maintenance(self._node, reason)

    def _doing(self) -> str:
        return f"replacing the NIC {', '.join(change.old for change in self._journal.changes)}"

    def _set_reason(self, text: str) -> None:
        reason = mark.reason(self._run_id, text, self._journal.baseline.taken_reason)
        self._cloud.set_maintenance(self._node, reason)

    # Ironic.

    def record_power(self, state: Power) -> None:
        """Tell Ironic the power that the server has already, so that it only notes it."""
        self._require_nobody_at_the_server()
        if self._look().node.power not in (None, state):
            self._command_ironic(state)

    def set_ironic_mac(self, change: NicChange, mac: Mac) -> bool:
        """Give the MAC to the port, and to a port group that had its own. False if both had it."""
        assert change.ironic_port
        # A bond takes its first member's MAC, so the group follows that member alone.
        leads_group = change.ironic_port.group_mac == change.old
        nic = self._look().ironic_ports[change.ironic_port.uuid]
        if patched := nic.mac != mac:
            with self._writing(change, change.vif, mac):
                self._cloud.set_nic_mac(nic.uuid, mac)
        if leads_group and nic.group and nic.group_mac != mac:
            if patched:
                self._look()
            with self._writing(change, change.vif, mac):
                self._cloud.set_group_mac(nic.group, mac)
            return True
        return patched

    def create_nic(self, mac: Mac) -> str:
        """Enrol a port, unless the node has it already, and return its UUID."""
        enrolled = [nic.uuid for nic in self._look().ironic_ports.values() if nic.mac == mac]
        return enrolled[0] if enrolled else self._cloud.create_nic(self._node, mac)

    def delete_nic(self, uuid: str) -> None:
        if nic := self._look().ironic_ports.get(uuid):
            if nic.vif:
                raise TakenOver(f"someone has attached the VIF {nic.vif} to Ironic's port {uuid}")
            self._cloud.delete_nic(uuid)

    def detach_vif(self, change: NicChange) -> None:
        if change.vif and self._ironic_port(change).vif:
            change.link_moved = change.moving_vif = True
            with self._writing(change, change.vif):
                self._cloud.detach_vif(self._node, change.vif.id)

    def set_link(self, change: NicChange, link: Mapping[str, str]) -> None:
        nic = self._ironic_port(change)
        change.link_moved = True
        with self._writing(change, None):
            self._cloud.set_nic_link(nic.uuid, link)

    def attach_vif(self, change: NicChange) -> None:
        if change.ironic_port and change.vif and not self._ironic_port(change).vif:
            with self._writing(change, change.vif):
                self._cloud.attach_vif(self._node, change.vif.id, change.ironic_port)

    def _ironic_port(self, change: NicChange) -> IronicPort:
        assert change.ironic_port
        return self._look().ironic_ports[change.ironic_port.uuid]

    # Neutron.

    def update_port(self, change: NicChange, vif: Vif, compute: Callable[[Port], Port]) -> None:
        """Send what `compute` makes from the port as it is now, unless that is empty."""
        for tries_left in reversed(range(_REVISION_TRIES)):
            port = self._look().ports.get(vif.id)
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
        """Journal a write. What differs on the port across the block is the cloud's doing."""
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
            vif.notice(self._claims.port_after_write(vif))
            raise
        vif.notice(self._claims.port_after_write(vif))

    # Nova.

    def lock_instance(self, instance_id: str, reason: str) -> bool:
        """Lock it. False if someone else's lock is on it, which could not be put back."""
        self._look()
        if not (instance := self._cloud.instance(instance_id)):
            return False
        if instance.locked:
            return (instance.lock_reason or "").startswith(self._prefix)
        self._state.instance_locked = True
        self._journal.save()
        self._cloud.set_instance_lock(instance_id, self._prefix + reason)
        return True

    def start_instance(self, instance_id: str) -> None:
        self._look()
        self._require_nobody_at_the_server()
        self._cloud.start_instance(instance_id)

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
