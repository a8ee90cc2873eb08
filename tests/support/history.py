"""A swap in a world where others act too, with a note of each invariant that gets broken."""

import contextlib
import shutil
from dataclasses import dataclass, replace
from unittest import mock

from support.events import PORT_EDITS, Events
from support.fake_cloud import FakeCloud
from support.fake_drivers import FakeLocks
from support.sample_server import LINK, NODE, PIN, by_hand
from support.swaps import confirm
from support.world import World

from hil.catalog import Tolerance
from hil.errors import InputError
from hil.model import Doubt, Mac, Nic, Power
from hil.record import Verdict
from hil.snapshot import Instance
from hil.swap import journal, run_folder, technician
from hil.swap.journal import Ending, Journal
from hil.swap.runner import SwapRunner
from hil.swap.scenario import Pins, Scenario, Timeouts

# Short, because every poll costs real time.
TIMEOUTS = Timeouts(
    baseline=2, shutdown=4, power=4, swap=8, cloud=2, boot=6, lease=2, outage=8, revert=4, rejoin=2
)
# A run may always take back the marks that carry its own id.
OWN_MARKS = {"maintenance", "end of maintenance", "mark", "unlock"}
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
    network: str = "filters"  # or "flat", which filters nothing, or "static", with no DHCP either
    login: bool = True
    bmc_lists_macs: bool = False
    loses_names: bool = False  # a fault of the cloud's that fails a check, and harms no server
    through_ironic: bool = False
    first_answer: str = "right"  # or one of `WRONG_ANSWERS`

    @property
    def typed(self):
        return self.swapper in ("technician", "adopt")


def card(server, number, ports):
    """A maker numbers a card's MACs upwards from its first port."""
    return [Mac(f"52:54:00:0{server}:{number}0:0{port}") for port in range(ports)]


class History(Events):
    def __init__(self, setting, state_dir, beside=None):
        self.setting, self.broken = setting, beside.broken if beside else []
        server = int(bool(beside))
        self.old_card, self.new_card = (card(server, number, setting.ports) for number in (1, 2))
        self.world = world = World(
            setting.ports, setting.nova != "none", self.old_card, beside and beside.world
        )
        self.runner = SwapRunner(state_dir / "first", FakeLocks(), clock=world.clock)
        self.neighbour = beside  # the other server, whose card is being changed too
        pairs = enumerate(zip(self.old_card, self.new_card, strict=True))
        self.node = replace(
            NODE,
            nics=tuple(Nic(f"nic{number}", old, new, "PCI 1") for number, (old, new) in pairs),
            ssh=NODE.ssh if setting.login else None,
        )
        self.scenario = Scenario(
            swap_back=setting.swap_back and not setting.typed,
            pins=Pins.UNPIN if setting.login and setting.swapper != "adopt" else Pins.IGNORE,
            take_maintenance=setting.in_maintenance,
            accept=[Doubt.UNLOCKED],
            timeouts=TIMEOUTS,
        )
        self.taken = {}  # what others have taken from the run -> how they give it back
        self.kept = {}  # what others have changed -> whether it is still so
        self.unseen = False  # whether someone has acted since the run last asked Ironic
        # What the technician will fit, and what they or the adopter will say.
        self.fits = self.label = self.new_card
        self.may_shut_down = True  # whether the run has a reason to stop a server that works
        self.dead, self.plan, self.kill_at = False, {}, None
        self.moments = self.effects = self.idle = 0
        self._arrange()

    def _arrange(self):
        setting, world = self.setting, self.world
        world.bugs = set() if setting.fixed_cloud else world.bugs
        world.bugs |= {f"{setting.swapper}-swapper", setting.nova}
        world.bugs |= {"name-lost"} if setting.loses_names else set()
        world.filters, world.static = setting.network == "filters", setting.network == "static"
        world.bmc_lists_macs = setting.bmc_lists_macs
        if setting.swapper == "standby" and setting.ports == 1:
            world.spare_link = {**LINK, "port_id": "p2"}
        if setting.through_ironic:
            wire = replace(NODE.wire, forge_macs=False)
            self.node = replace(self.node, bmc=None, power="ironic", wire=wire)
        if setting.swapper == "technician":
            self.node = by_hand(self.node)
        if setting.typed and setting.first_answer != "right":
            getattr(self, setting.first_answer)()
        if setting.swapper == "adopt":
            world.card = list(self.fits)
            world.boot()
        elif setting.pinned and setting.login:
            world.pins = [PIN]
        self.pins = list(world.pins)
        if setting.nova == "locked":
            world.instance = lock = Instance("ACTIVE", True, "mine")
            self.kept["its user's lock"] = lambda: world.instance == lock
        if setting.in_maintenance:
            world.edit_node(maintenance=True, maintenance_reason="ticket 7")
            self.kept["reason"] = lambda: "ticket 7" in world.ironic_node.maintenance_reason

    # The operator's commands.

    @property
    def directory(self):
        return next(iter(run_folder.run_directories(self.runner.state_dir)), None)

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
        self.runner.stop.clear()
        self.disk_is_full = False
        self.may_shut_down = name == "recover" or self._is_going_back()
        # Whoever takes a run up takes its lock again, and accepts the power as it stands.
        self.taken.pop("lock", None)
        self.taken.pop("recorded power", None)
        with self._watched(), contextlib.suppress(Killed):
            record = self._invoke(name)
            if not self.dead:
                self._judge_ending(record)
        self.dead = False

    def _is_going_back(self):
        return self.is_open and Journal.load(self.directory).state.wanted_card is journal.Card.OLD

    def _invoke(self, name):
        runner, rig = self.runner, self.world.rig(self.node)
        if name != "start":
            return getattr(runner, name)(rig, self.directory).record
        if self.setting.swapper == "adopt":
            return runner.adopt(rig, self.scenario, Tolerance(), self.label)
        return runner.swap(rig, self.scenario, Tolerance())

    def find_the_way_out(self):
        """What docs/swap.md tells an operator to do, with nobody in the way any more."""
        servers = [one for one in (self, self.neighbour) if one]
        for server in servers:
            server.world.down.clear()
            server.world.unplugged.clear()
            server.fits = server.label = server.world.card
            server.technician_answers()
        # Two servers that have each other's MAC take one round to let go, and one to finish.
        for remedy in ("resume", "resume", "recover", "resume"):
            for server in (one for one in servers if one.is_open):
                if "needs a restart" in server._left_as() and server.world.powered:
                    server.world.boot()
                server.command(remedy)
        for server in servers:
            server.require_an_end()

    def require_an_end(self):
        if self.is_open:
            # Only a person can put right what was taken, or free a guest from its old MAC.
            owed = self.taken or self.setting.swapper == "idle" or self._is_pinned_for_good()
            blocked = self.neighbour and self.neighbour.taken
            self.require(owed or blocked, f"neither recover nor resume ends it: {self._left_as()}")
            self.runner.give_up(self.directory)
        self.require(not self.runner.locks.reservations(), "the node stays locked")

    def _is_pinned_for_good(self):
        return self.world.pins and self.world.card != self.old_card

    def technician_answers(self):
        """Answer an open request, or correct the last answer while the run still takes that."""
        if not (self.label and self.is_open):
            return
        if self.request_is_open:
            self.world.card = list(self.fits)
        elif Journal.load(self.directory).ending:
            return
        if technician.was_asked(self.directory) or self.setting.swapper == "adopt":
            confirm(self.directory, *self.label)

    def _left_as(self):
        return Journal.load(self.directory).record.node_state

    def close(self):
        shutil.rmtree(self.runner.state_dir.parent, ignore_errors=True)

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
        world = self.world
        if what == "shut down" and world.boots > (self.setting.swapper == "adopt"):
            asked = self.may_shut_down or self.scenario.swap_back or self.runner.stop.is_set()
            # A tenant's stop is honoured, and the first shutdown of a swap is what it is for.
            written = Journal.load(self.directory)
            state = written.state
            due = state.wanted_power is Power.OFF or not (state.card_done or self.setting.typed)
            # This step sees a shutdown through, which was judged when it was first asked for.
            due |= written.pending == "settle-power"
            due |= self.setting.swapper == "technician" and not state.card_done
            self.require(
                asked or due or not world.works_with(*world.card),
                "a working server was shut down for a check",
            )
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
            changed = world.card == self.new_card or self.scenario.swap_back
            self.require(changed and self.setting.swapper != "idle", "a pass without a new card")

    def _judge_hand_back(self, ended):
        world, node = self.world, self.world.ironic_node
        self.require(world.powered == (node.power is Power.ON), "Ironic's power record is wrong")
        self.require("mac-update" not in (node.maintenance_reason or ""), "it stays in maintenance")
        self.require(not node.mark, "the node keeps the run's mark")
        self.require("mac-update" not in repr(world.instance), "the instance stays locked")
        if ended.ending is Ending.RESTORED:
            self.require(world.pins == self.pins, "the guest's files are not as they were")
        if self.setting.swapper == "adopt" and ended.ending is Ending.RESTORED:
            found = [nic.mac for nic in world.nics] == self.old_card
            self.require(found, "an adoption was undone, and the cloud is not as it was")
            if ended.state.wanted_card is journal.Card.OLD:
                return  # It was cut off before, and the operator has asked for it as it was.
        self.require(
            [nic.mac for nic in world.nics] == world.card,
            "it was handed back, and the cloud does not have the MAC that is on each cable",
        )
        if not world.powered:
            world.boot()
        works = world.works_with(*world.card) or world.unplugged or self.unbound_for_good
        self.require(works, "it was handed back, and does not work")

    @property
    def unbound_for_good(self):
        """A port that cannot be bound again is reported, and keeps no working server back."""
        warnings = Journal.load(self.directory).record.warnings
        return self.world.answers and any("had been bound 3 times" in one for one in warnings)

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
            node = read(cloud, name)
            self.unseen &= cloud.world is not world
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

    def second_user_tries(self):
        """With a state folder of their own, and every flag that could get them in."""
        node, world = self.world.ironic_node, self.world
        if not (node.mark or "mac-update run" in (node.maintenance_reason or "")):
            return
        runner = SwapRunner(self.runner.state_dir.with_name("second"), FakeLocks())
        flags = {"take_maintenance": True, "baseline": False, "pins": Pins.IGNORE}
        scenario = replace(self.scenario, swap_back=False, accept=list(Doubt), **flags)
        wrote = lambda what, hazard=False: self.broken.append(f"a second user wrote '{what}'")  # noqa: E731
        with mock.patch.object(world, "change", wrote), mock.patch.object(self, "unseen", True):
            runner.clock = world.clock.without_moments()
            runner.adopt(world.rig(self.node), scenario, Tolerance(), self.new_card)
            runner.swap(world.rig(self.node), scenario, Tolerance())

    def swap_the_neighbour(self):
        """Another server's card is changed too, and each is given the other's label."""
        setting = Setting(self.setting.ports, "technician", network=self.setting.network)
        other = self.neighbour = History(setting, self.runner.state_dir.with_name("other"), self)
        other.label, self.label = self.new_card, other.new_card
        other.command("start")

    def happen(self, event):
        getattr(self, event)()
        self.unseen = True
