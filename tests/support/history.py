"""A swap in a world where others act too, with a note of each invariant that gets broken."""

import contextlib
import shutil
from dataclasses import dataclass
from unittest import mock

from support.events import PORT_EDITS, Events
from support.fake_cloud import FakeCloud
from support.fake_drivers import FakeLocks
from support.sample_server import (
    LINK,
    NEW,
    NEW_2,
    NODE,
    PIN,
    TWO_PORTS,
    by_hand,
)
from support.world import World

from hil.catalog import Tolerance
from hil.drivers import technician
from hil.errors import InputError
from hil.model import Power
from hil.record import Verdict
from hil.snapshot import Instance
from hil.swap import journal
from hil.swap.journal import Ending, Journal
from hil.swap.procedure import Operator
from hil.swap.scenario import Pins, Scenario, Timeouts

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


class History(Events):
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
