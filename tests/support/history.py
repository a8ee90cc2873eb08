"""A swap in a world where others act too, with a note of each invariant that gets broken."""

import contextlib
import shutil
from dataclasses import dataclass, replace
from unittest import mock

from support.fake_cloud import FakeCloud
from support.fake_drivers import FakeLocks
from support.sample_server import (
    LINK,
    NEW,
    NEW_2,
    NODE,
    PAIR_ADDRESS,
    PIN,
    SYSTEM_UUID,
    TWO_PORTS,
    by_hand,
)
from support.world import World

from hil.catalog import Tolerance
from hil.drivers import technician
from hil.errors import InputError
from hil.model import Mac, Power
from hil.record import Verdict
from hil.snapshot import HOST, PAIRS, Instance
from hil.swap import journal
from hil.swap.journal import Ending, Journal
from hil.swap.procedure import Operator
from hil.swap.scenario import Pins, Scenario, Timeouts

STRANGER, VRRP, MISTYPED = map(Mac, ("52:54:00:00:09:09", "02:00:5e:00:01:33", "52:54:00:00:08:08"))
# Short, because every poll costs real time.
TIMEOUTS = Timeouts(
    baseline=2, shutdown=4, power=4, swap=8, cloud=2, boot=6, lease=2, outage=8, revert=4, rejoin=2
)
# A run may always take back the marks that carry its own id.
OWN_MARKS = {"maintenance", "end of maintenance", "unlock"}
AT_THE_SERVER = {"power on", "power off", "shut down", "swap", "revert"}


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Setting:
    """What kind of server it is, and what its operator asks for."""

    ports: int = 1
    swapper: str = "software"  # or "standby", "idle", "technician", or "adopt" for none at all
    nova: str = "none"  # or "lockable", "lock-forbidden", or "locked" by its user
    swap_back: bool = False
    pinned: bool = False
    in_maintenance: bool = False
    fixed_cloud: bool = False


class History:
    def __init__(self, setting, state_dir):
        self.setting, self.broken = setting, []
        self.world = world = World(setting.ports, instance=setting.nova != "none")
        self.operator = Operator(state_dir, FakeLocks(), clock=world.clock)
        self.new_card = [NEW, NEW_2][: setting.ports]
        self.node = TWO_PORTS if setting.ports == 2 else NODE
        self.scenario = Scenario(
            swap_back=setting.swap_back,
            pins=Pins.UNPIN,
            take_maintenance=setting.in_maintenance,
            timeouts=TIMEOUTS,
        )
        self.taken = {}  # what others have taken from the run -> how they give it back
        self.kept = {}  # what others have changed -> whether it is still so
        self.unseen = False  # whether someone has acted since the run last asked Ironic
        self.label = self.new_card  # what the technician will say
        self.dead, self.plan, self.kill_at = False, {}, None
        self.moments = self.effects = self.idle = 0
        self._arrange()

    def _arrange(self):
        setting, world = self.setting, self.world
        world.bugs = set() if setting.fixed_cloud else world.bugs
        world.bugs |= {f"{setting.swapper}-swapper", setting.nova}
        if setting.swapper == "standby" and setting.ports == 1:
            world.spare_link = {**LINK, "port_id": "p2"}
        if setting.swapper == "technician":
            self.node = by_hand(self.node)
        if setting.swapper == "adopt":
            world.card = list(self.new_card)
            world.boot()
        elif setting.pinned:
            world.pins = [PIN]
        if setting.nova == "locked":
            world.instance = lock = Instance("ACTIVE", True, "mine")
            self.kept["its user's lock"] = lambda: world.instance == lock
        if setting.in_maintenance:
            world.edit_node(maintenance=True, maintenance_reason="ticket 7")
            self.kept["reason"] = lambda: world.ironic_node.maintenance_reason == "ticket 7"

    # The operator's commands.

    @property
    def directory(self):
        return next(iter(journal.run_directories(self.operator.state_dir)), None)

    @property
    def is_open(self):
        return bool(self.directory) and not Journal.load(self.directory).closed

    @property
    def request_is_open(self):
        return bool(self.directory and technician.pending_request(self.directory))

    def command(self, name, plan=(), kill_at=None):
        """`plan` says who acts at which moment. `kill_at` counts saves and writes."""
        self.dead, self.plan, self.kill_at = False, dict(plan), kill_at
        self.moments = self.effects = self.idle = 0
        self.operator.stop.clear()
        self.disk_is_full = False
        # Whoever takes a run up takes its lock again, and accepts the power as it stands.
        self.taken.pop("lock", None)
        self.taken.pop("recorded power", None)
        with self._watched(), contextlib.suppress(Killed):
            record = self._invoke(name)
            if not self.dead:
                self._judge_ending(record)
        self.dead = False

    def _invoke(self, name):
        operator, rig = self.operator, self.world.rig(self.node)
        if name != "start":
            return getattr(operator, name)(rig, self.directory).record
        if self.setting.swapper == "adopt":
            return operator.adopt(rig, self.scenario, Tolerance(), self.new_card)
        return operator.swap(rig, self.scenario, Tolerance())

    def find_the_way_out(self):
        """What docs/swap.md tells an operator to do, with nobody in the way any more."""
        self.world.down.clear()
        if not self.is_open:
            return
        if self.directory and technician.was_asked(self.directory):
            self.label = self.new_card
            self.technician_answers()
        for remedy in ("recover", "resume"):
            if self.is_open:
                self.command(remedy)
        if self.is_open:
            owed = self.taken or self.setting.swapper == "idle"
            self.require(owed, f"neither recover nor resume ends it: {self._left_as()}")
            self.operator.give_up(self.directory)
        self.require(not self.operator.locks.claims(), "the node stays locked")

    def _left_as(self):
        return Journal.load(self.directory).record.node_state

    def close(self):
        shutil.rmtree(self.operator.state_dir, ignore_errors=True)

    # The invariants.

    def require(self, holds, invariant):
        # Noted and not raised, since the engine survives whatever a driver raises.
        if not holds:
            self.broken.append(invariant)

    def check(self):
        for what, is_kept in self.kept.items():
            self.require(is_kept(), f"someone's change was lost: {what}")
        self.require(not self.world.hazards, f"the server was put at risk: {self.world.hazards}")
        assert not self.broken, self.broken[0]

    def _judge_write(self, what):
        if what in ("power on", "end of maintenance", "unlock"):
            self.require(not self.request_is_open, f"{what} while a request is open")
        for claim in self.taken:
            exempt = what in OWN_MARKS if claim != "lock" else what == "unlock"
            elsewhere = claim == "bmc" and what not in AT_THE_SERVER
            self.require(exempt or elsewhere, f"wrote '{what}' although the {claim} was taken")

    def _judge_ending(self, record):
        world = self.world
        self.require("unexpected" not in (record.error or ""), record.error)
        if not self.directory:
            return
        ended = Journal.load(self.directory)
        if not ended.closed:
            self.require(record.verdict is not Verdict.PASS, "a run that holds its node passed")
            self.require(f"recover {record.run_id}" in record.node_state, "no way out is named")
        elif not (self.unseen or self.taken):
            self._judge_hand_back(ended)
        if record.verdict is Verdict.PASS:
            changed = world.card == self.new_card or ended.state.round_trip
            self.require(changed and self.setting.swapper != "idle", "a pass without a new card")

    def _judge_hand_back(self, ended):
        world, node = self.world, self.world.ironic_node
        self.require(world.powered == (node.power is Power.ON), "Ironic's power record is wrong")
        self.require("mac-update" not in (node.maintenance_reason or ""), "it stays in maintenance")
        self.require("mac-update" not in repr(world.instance), "the instance stays locked")
        if ended.ending is Ending.RESTORED:
            pinned = self.setting.pinned and self.setting.swapper != "adopt"
            self.require(bool(world.pins) == pinned, "the guest's files are not as they were")
        if self.setting.swapper != "adopt" or ended.ending is Ending.SWAPPED:
            if not world.powered:
                world.boot()
            self.require(world.works_with(*world.card), "it was handed back, and does not work")

    # The moments at which something can happen.

    @contextlib.contextmanager
    def _watched(self):
        world, save, read = self.world, Journal.save, FakeCloud.node

        def saving(journal):
            self._effect()
            if self.disk_is_full:
                raise InputError("cannot write the journal: No space left on device")
            save(journal)

        def changing(what, hazard=False):
            self._effect()
            self._judge_write(what)
            World.change(world, what, hazard)

        def reading(cloud, name):
            node, self.unseen = read(cloud, name), False
            return node

        world.change, world.clock.on_sleep = changing, self._sleeping
        world.after_write, world.before_port_update = self._moment, self._racing
        with (
            mock.patch.object(Journal, "save", saving),
            mock.patch.object(FakeCloud, "node", reading),
        ):
            yield

    def _effect(self):
        self.effects, self.idle = self.effects + 1, 0
        self.dead |= self.effects == self.kill_at
        if self.dead:
            raise Killed

    def _sleeping(self):
        if self.dead:
            raise Killed
        self.idle += 1
        # A long wait is a few moments, or it would draw nearly all events.
        if self.effects and self.idle <= 3:
            self._moment()
        if self.idle == 6 and self.label and self.request_is_open:
            self.technician_answers()

    def _racing(self, port_id):
        """Between a look and a write. Only the written port's revision number closes that gap."""
        if port_id == "vif-0":
            self._moment(PORT_EDITS)

    def _moment(self, possible=None):
        if (event := self.plan.get(self.moments)) and possible and event not in possible:
            return
        self.moments += 1
        if event:
            self.happen(event)

    def happen(self, event):
        getattr(self, event)()
        self.unseen = True

    # Changes that touch no claim.

    def add_pair(self):
        self._add_pair({"ip_address": f"192.0.2.{100 + len(self.kept)}", "mac_address": VRRP})

    def add_vrrp_mac_to_the_pair(self):
        self._add_pair({"ip_address": PAIR_ADDRESS, "mac_address": VRRP})

    def _add_pair(self, pair):
        if pair not in (pairs := self.world.neutron[PAIRS]):
            self.world.edit_port("vif-0", {PAIRS: [*pairs, pair]})
            self.kept[f"the pair {pair}"] = lambda: pair in self.world.neutron[PAIRS]

    def rename_port(self):
        self.world.edit_port("vif-0", {"name": "renamed"})
        self.kept["the port's name"] = lambda: self.world.neutron["name"] == "renamed"

    # Changes that take something from the run.

    def _take_node(self, claim, **fields):
        if claim not in self.taken:
            before = {name: getattr(self.world.ironic_node, name) for name in fields}
            self.world.edit_node(**fields)
            self.taken[claim] = lambda: self.world.edit_node(**before)

    def _take_port(self, claim, **fields):
        if claim not in self.taken:
            before = {name: self.world.neutron[name] for name in fields}
            self.world.edit_port("vif-0", fields)
            self.taken[claim] = lambda: self.world.edit_port("vif-0", before)

    def end_maintenance(self):
        # Before the run has seen its own maintenance, it cannot tell that from a write that failed.
        if self.directory and Journal.load(self.directory).state.in_maintenance:
            self.kept.pop("reason", None)
            self._take_node("maintenance", maintenance=False, maintenance_reason=None)

    def take_maintenance(self):
        node = lambda: self.world.ironic_node  # noqa: E731
        if not self.setting.in_maintenance and "maintenance" not in self.taken:
            self._take_node("maintenance", maintenance=True, maintenance_reason="hands off")
            self.kept["reason"] = lambda: (
                (
                    "maintenance" not in self.taken
                    or node().maintenance_reason in ("hands off", None)
                )
                and ("maintenance" not in self.taken or node().maintenance)
            )

    def remove_instance(self):
        if self.world.ironic_node.instance:
            self._take_node("instance", instance=None)

    def rescue_node(self):
        self._take_node("provision state", provision_state="rescue")

    def give_port_to_another_device(self):
        self._take_port("vif", device_id="another")

    def bind_port_elsewhere(self):
        self._take_port("binding", **{HOST: "another-node"})

    def give_ironic_another_mac(self):
        if "mac" not in self.taken:
            before = self.world.ironic_nic.mac
            self.world.edit_nic("nic-0", mac=STRANGER)
            self.taken["mac"] = lambda: self.world.edit_nic("nic-0", mac=before)

    def move_the_bmcs_address(self):
        self.world.system_uuid = "0d4c7a9e-5b21-4f63-8e17-92a6c3f0b5d8"
        self.taken["bmc"] = lambda: setattr(self.world, "system_uuid", SYSTEM_UUID)

    def give_up_the_lock(self):
        if self.operator.locks.claims():
            self.operator.locks.claimed.clear()
            self.taken["lock"] = lambda: None

    def give_back(self):
        for claim in [claim for claim in self.taken if claim not in ("lock", "recorded power")]:
            self.taken.pop(claim)()

    # Nova's user, whom a lock stops.

    def _tenant_may(self):
        return self.world.instance and not self.world.instance.locked

    def tenant_stops(self):
        if self._tenant_may() and self.world.ironic_node.power is Power.ON:
            self.world.set_power_through_ironic(Power.OFF)
            self.taken["recorded power"] = lambda: None

    def tenant_reboots_hard(self):
        if self._tenant_may() and self.world.ironic_node.power is Power.ON:
            self.world.boot()

    # The technician, and bad days.

    def technician_answers(self):
        if self.label:
            self.world.card = list(self.new_card)
            technician.confirm(self.directory, *self.label)

    def technician_will_mistype(self):
        self.label = [MISTYPED, *self.new_card[1:]]

    def technician_goes_home(self):
        self.label = None

    def signal(self):
        self.operator.stop.set()

    def disk_fills(self):
        self.disk_is_full = True

    def switch_driver_fails(self):
        self.world.failing_binds = 1

    def inventory_is_edited(self):
        self.node = replace(self.node, swapper=NODE.swapper)


def _outage(service, seconds):
    return lambda history: history.world.down.update({service: history.world.clock.now + seconds})


OUTAGES = {
    f"{service}_is_away_for_{seconds}_s": _outage(service, seconds)
    for service in ("bmc", "ironic", "neutron", "nova")
    for seconds in (3, 1000)
}
for _name, _event in OUTAGES.items():
    setattr(History, _name, _event)

PORT_EDITS = ("add_pair", "add_vrrp_mac_to_the_pair", "rename_port", "bind_port_elsewhere")
EVENTS = (
    *PORT_EDITS,
    "end_maintenance",
    "take_maintenance",
    "remove_instance",
    "rescue_node",
    "give_port_to_another_device",
    "give_ironic_another_mac",
    "move_the_bmcs_address",
    "give_up_the_lock",
    "tenant_stops",
    "tenant_reboots_hard",
    "technician_will_mistype",
    "technician_goes_home",
    "signal",
    "disk_fills",
    "switch_driver_fails",
    "inventory_is_edited",
    *OUTAGES,
)
