"""Everything that is looked at before a run, as a list of findings."""

import contextlib
import dataclasses
import enum
import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from pathlib import Path

from hil import background, bmc_address, guest
from hil.change import NicChange
from hil.checks.observed import Baseline
from hil.drivers import hooks
from hil.errors import CloudError, HilError, Refused
from hil.explain import explain
from hil.model import Doubt, Mac, Power
from hil.protocols import SwapJob
from hil.record import Sighting
from hil.snapshot import HOST, IronicNode, IronicPort, addresses_of, is_bound, mac_of
from hil.swap import label, technician
from hil.swap.guard import card, node, rules, wire
from hil.swap.guard.rules import Caution
from hil.swap.guard.server import Server
from hil.swap.label import Shape
from hil.swap.rig import Rig
from hil.swap.scenario import Pins, Scenario


class Level(str, enum.Enum):
    OK = "ok"
    WARNING = "warning"
    REFUSAL = "refusal"


@dataclass(frozen=True)
class Finding:
    topic: str
    level: Level
    message: str


@dataclass
class Survey:
    """The guard's look at one node. Reading `findings` fills in the other fields."""

    rig: Rig
    scenario: Scenario
    directory: Path  # the run's, which does not exist yet
    job: Callable[[], SwapJob]
    adopting: Sequence[Mac] = ()  # the MACs of a card that is in already
    shape: Shape = field(default_factory=Shape)  # how that differs from the old one
    node: IronicNode | None = None
    baseline: Baseline = field(default_factory=Baseline)
    changes: list[NicChange] = field(default_factory=list)
    others: list[NicChange] = field(default_factory=list)
    firmware: dict[str, str] = field(default_factory=dict)
    sightings: dict[str, Sighting] = field(default_factory=dict)
    virtual: str | None = None  # what shows that the server is no physical one

    def __post_init__(self) -> None:
        self._candidates: list[str] = []
        self.rig.expect_board(self.shape.serial)

    def findings(self) -> Generator[Finding, None, None]:
        yield _look("opt-in", lambda: rules.opted_in(self.rig.node))
        yield _look("scenario", self._scenario)
        if self.rig.node.hook:
            yield _look("hook", self._hook)
        yield _look("bmc-nic", self._bmc_has_its_own_nic)
        yield (bmc := _look("bmc", self._bmc))
        yield _look("cloud", lambda: self.rig.clock.abandonable(self._cloud))
        # A capture takes most of a second to start, and nothing else waits for it.
        capture = background.start(lambda: _look("capture", self._start_capture))
        try:
            if bmc.level is not Level.REFUSAL and not self.adopting:
                yield _look("swapper", self._swapper)
            if found := self.node:
                yield from self.rig.clock.abandonable(lambda: self._ask_the_cloud_more(found))
            # Without the BMC, a server that works would look as if it were off.
            if self.node and bmc.level is not Level.REFUSAL:
                yield from self._look_at_the_server(capture)
            else:
                yield capture.result()
        finally:
            # Even after a refusal, or the rig could close before there is a capture to end.
            futures.wait([capture])

    def _ask_the_cloud_more(self, ironic: IronicNode) -> list[Finding]:
        found = [
            _look(kind.value, functools.partial(self._doubt, kind, cause))
            for kind, cause in node.doubts(ironic).items()
        ]
        found.append(_look("rights", lambda: node.look_at_rights(self.rig.cloud.rights(), ironic)))
        found += [_look("spare", self._spares), _look("agents", self._agents)]
        if instance := ironic.instance:
            found.append(_look("instance", lambda: self._instance(instance)))
        return found

    def _look_at_the_server(self, capture: futures.Future[Finding]) -> Iterator[Finding]:
        rig, first = self.rig, self.changes[0]
        server = Server(
            rig, self.scenario, self.baseline, self.changes, self.others, self._candidates
        )
        yield (
            reached := _look(
                "baseline", server.see_new_card if self.adopting else server.see_it_work
            )
        )
        self.virtual = self.virtual or server.virtual
        if first.interface and (found := guest.find_interface(server.interfaces, first.port_mac)):
            self.sightings["guest"] = Sighting(first.old, list(found.addresses))
        if reached.level is not Level.REFUSAL and not self.adopting:
            yield _look("pins", server.look_for_pins)
        started = rig.clock.abandonable(capture.result)
        if rig.node.wire and started.level is Level.OK:
            started = _look("capture", lambda: wire.look(rig, self.scenario, self.changes))
        yield started
        card_is_out = self.adopting and all(mac.is_placeholder for mac in self.adopting)
        if reached.level is not Level.REFUSAL and not card_is_out:
            typed = rig.node.swapper.by_hand or bool(self.adopting)
            yield _look("afterwards", lambda: server.look_ahead(typed))

    def _doubt(self, kind: Doubt, cause: str) -> str:
        try:
            rules.doubt(self.rig.node, self.scenario, kind, cause)
        except Caution:
            if kind is Doubt.DEPLOYED:
                return "it may be interrupted"
            raise

    def _scenario(self) -> str:
        """Refuse a setting that the run could not honour, so that none is dropped in silence."""
        scenario, has_login = self.scenario, bool(self.rig.node.ssh)
        impossible = {
            "its commands need an ssh login": scenario.commands and not has_login,
            "reboot_through_nova needs an ssh login and an instance": (
                scenario.reboot_through_nova and not (has_login and self.rig.node.instance)
            ),
            "swap_back cannot put back a card that is adopted": scenario.swap_back
            and self.adopting,
            "a guest cannot be unpinned once its card is out": (
                scenario.pins is Pins.UNPIN and self.adopting
            ),
            "only a technician can replace a mainboard": (
                scenario.mainboard and not (self.rig.node.swapper.by_hand or self.adopting)
            ),
            "a new mainboard needs its --serial": (
                scenario.mainboard and self.adopting and not self.shape.serial
            ),
            "wire.forge_macs needs a bmc, since Ironic cannot show that the server is off": (
                self.rig.through_ironic and self.rig.node.wire and self.rig.node.wire.forge_macs
            ),
        }
        if cause := next((cause for cause, holds in impossible.items() if holds), None):
            raise Refused(f"the scenario {scenario.name} cannot be followed: {cause}")
        return f"{scenario.name} can be followed"

    def _hook(self) -> str:
        hooks.require_program("hook", self.rig.node.hook)
        return f"{self.rig.node.hook[0]} will be told of the change"

    def _bmc_has_its_own_nic(self) -> str:
        access, names = self.rig.node.bmc, [nic.name for nic in self.rig.card]
        # A mainboard takes its BMC with it in any case.
        if access and access.shares_nic in names and not (self.adopting or self.scenario.mainboard):
            raise Refused(f"its BMC shares {access.shares_nic}, and would be cut off with it")
        return f"its BMC is not known to share {', '.join(names)}"

    def _bmc(self) -> str:
        rig = self.rig
        identity = rules.same_bmc(rig)
        self.firmware, self.virtual = dict(identity.firmware), identity.virtual
        if access := rig.node.bmc:
            # An adopted mainboard's BMC is the new one already.
            old = access if self.shape.serial else identity
            self.baseline.bmc_uuid, self.baseline.bmc_serial = old.uuid, access.serial or old.serial
        power = rig.ask_bmc(lambda bmc: bmc.power())
        self.baseline.was_on = power is Power.ON
        for obstacle in rig.ask_bmc(lambda bmc: bmc.obstacles(self.scenario.cut_power)):
            raise Refused(obstacle)
        self.baseline.bmc_macs = macs = list(rig.ask_bmc(lambda bmc: bmc.host_macs()))
        expected = self.adopting or [nic.mac for nic in rig.card]
        if expected[0] in macs:
            self.sightings["bmc"] = Sighting(expected[0])
        # Not a refusal: many BMCs leave add-in cards out.
        unlisted = [mac for mac in expected if mac not in macs and not mac.is_placeholder]
        if macs and unlisted:
            raise Caution(f"the BMC lists {', '.join(macs)}, and not {', '.join(unlisted)}")
        if rig.through_ironic:
            return f"Ironic switches its power, and has it as {power.value}"
        return (
            f"{identity.uuid or identity.serial} is the inventory's server; power is {power.value}"
        )

    def _cloud(self) -> str:
        rig = self.rig
        ironic = rig.cloud.node(rig.node.ironic_node or rig.node.name)
        technician.require_none_open(self.directory.parent, ironic.uuid)
        node.require_at_rest(ironic, self.scenario.take_maintenance)
        rules.free_to_use(rig.node, ironic)
        ports = rig.cloud.ironic_ports(ironic.uuid)
        if self.adopting:
            self.changes = card.to_adopt(rig, ports, self.adopting)
        else:
            self.changes = card.to_replace(rig, ports)
        self.others = card.other_nics(rig, ports, self.changes)
        lost = (nic for nic in self.others if nic.name in self.shape.lost)
        label.require_unused({nic.name: nic.ironic_port.vif for nic in lost if nic.ironic_port})
        self._begin_baseline(ironic, ports)
        if rig.node.bmc and (difference := bmc_address.compare(rig.node.bmc, ironic)):
            raise Caution(difference[1])
        vifs = [
            f"Neutron's port {vif.id} has {', '.join(addresses_of(vif.port)) or 'no address'} "
            f"and vif_type {vif.port['binding:vif_type']}"
            for vif in (change.vif for change in self.changes if change.vif)
        ]
        return f"Ironic's node is {ironic.provision_state}; {'; '.join(vifs) or 'it has no VIF'}"

    def _begin_baseline(self, ironic: IronicNode, ports: Sequence[IronicPort]) -> None:
        baseline, first = self.baseline, self.changes[0]
        baseline.addresses = [address for one in self.changes for address in one.addresses]
        self._candidates = self._addresses(ports)
        self.node, baseline.node_uuid = ironic, ironic.uuid
        baseline.provision_state, baseline.instance = ironic.provision_state, ironic.instance
        baseline.taken_maintenance = ironic.maintenance
        baseline.taken_reason = (ironic.maintenance_reason or "") if ironic.maintenance else None
        baseline.nic_names = [nic.name for nic in self.rig.node.nics]
        baseline.sets_boot_device = ironic.sets_boot_device
        baseline.address = next(iter(self._candidates), None)
        if first.ironic_port:
            self.sightings["ironic"] = Sighting(first.ironic_port.mac)
        if vif := first.vif:
            self.sightings["neutron"] = Sighting(mac_of(vif.port), addresses_of(vif.port))

    def _addresses(self, ports: Sequence[IronicPort]) -> list[str]:
        """Where the server may answer: at the card's addresses, its login's, or any other."""
        login, own = (
            self.rig.node.ssh.address if self.rig.node.ssh else None,
            self.baseline.addresses,
        )
        if login:
            return [login] if login in own else [*own, login]
        vifs = dict.fromkeys(port.vif for port in ports if port.vif and not own)
        return own or [ip for vif in vifs for ip in addresses_of(self.rig.cloud.port(vif))]

    def _swapper(self) -> str:
        swapper, nics = self.rig.swapper, card.swapped_nics(self.rig)
        if self.scenario.swap_back and not swapper.reverts:
            raise Refused("the scenario has swap_back, but this swapper cannot put a card back")
        plans = []
        if not (driver := swapper.driver):
            names = ", ".join(f"{nic.name} ({nic.mac})" for nic in nics)
            light = "" if self.rig.through_ironic else "light the locator, and "
            plans.append(f"{light}ask a technician to replace the card {names}")
        for nic in nics if driver else ():
            assert driver
            job = dataclasses.replace(self.job(), nic=nic, card=nics)
            plans += driver.plan(job)
            if (fitted := driver.observe(job)) and fitted.mac != nic.mac:
                raise Refused(
                    f"the fitted NIC has {fitted.mac}, but the inventory says {nic.mac}. "
                    "If Ironic has the old MAC too, use 'mac-update adopt'"
                )
        self.baseline.swapper_plan = list(dict.fromkeys(plans))
        for change in self.changes if swapper.moves_switch_port else ():
            card.require_movable(change)
        return f"ready, and it declares the fidelity {swapper.fidelity.value}"

    def _start_capture(self) -> str:
        if not self.rig.node.wire:
            return "there is no capture host, so the server itself is the evidence"
        self.rig.clock.abandonable(self.rig.observer)
        return f"capturing on {self.rig.node.wire.interface} works"

    def _spares(self) -> str:
        spares = [change.spare for change in self.changes if change.spare]
        if not spares:
            return "the new MAC is not known yet; it will be looked up before it is used"
        for change in self.changes:
            if not (spare := change.spare):
                continue
            # An adoption may have to uncross the card's own MACs.
            if not self.adopting and spare in (one.old for one in self.changes):
                raise Refused(f"the spare MAC {spare} is the one that it has now")
            if spares.count(spare) > 1:
                raise Refused(f"two NICs of the card have the spare MAC {spare}")
            if cause := rules.in_use(self.rig.cloud, spare, change, self.changes):
                if self.adopting:
                    self._doubt(Doubt.MAC_IN_USE, cause)
                raise Refused(cause)
        return f"nothing else in Ironic or Neutron has {', '.join(spares)}"

    def _agents(self) -> str:
        """A port is unbound for its update, and Neutron binds none for an agent that is dead."""
        ports = [change.vif.port for change in self.changes if change.vif and change.leads]
        for host in {port[HOST] for port in ports if is_bound(port)}:
            dead: Sequence[str] = ()
            with contextlib.suppress(CloudError):  # Some backends have no agents to list.
                dead = self.rig.cloud.dead_agents(host)
            if dead:
                cause = f"Neutron's {dead[0]} for {host} is dead, so its port may stay unbound"
                self._doubt(Doubt.DEAD_AGENT, cause)
        return "no agent that binds its ports is known to be dead"

    def _instance(self, instance_id: str) -> str:
        risk = "so its user can switch the server on during the swap"
        if not self.scenario.lock_instance:
            raise Caution(f"the scenario does not lock the instance, {risk}")
        try:
            instance = self.rig.cloud.instance(instance_id)
        except HilError as error:
            return self._doubt(Doubt.UNLOCKED, f"the instance cannot be locked, {risk}: {error}")
        if not instance:
            cause = f"no Nova shows these credentials the instance {instance_id}, {risk}"
            return self._doubt(Doubt.UNLOCKED, cause)
        if instance.locked:
            return "someone has locked the instance, and their lock stays"
        self.baseline.lockable = True
        return f"Nova has the instance as {instance.status}; it will be locked for the swap"


def _look(topic: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(topic, Level.OK, look())
    except Caution as caution:
        return Finding(topic, Level.WARNING, str(caution))
    except Exception as error:
        return Finding(topic, Level.REFUSAL, explain(error))
