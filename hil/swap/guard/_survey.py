"""Everything that is looked at before a run, as a list of findings."""

import dataclasses
import enum
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field

from hil import background, bmc_address, guest
from hil.change import NicChange
from hil.errors import CloudError, Refused, Unavailable
from hil.explain import explain
from hil.model import Fidelity, Mac, Power
from hil.protocols import SwapJob
from hil.record import Sighting
from hil.snapshot import IronicNic, IronicNode, addresses_of, mac_of
from hil.swap import _requests
from hil.swap.guard import _card, _node, _rules
from hil.swap.guard._rules import Caution
from hil.swap.guard._server import Server
from hil.swap.journal import Baseline
from hil.swap.rig import Rig
from hil.swap.scenario import Scenario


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
    """`findings` looks at one thing after another, and fills in the other fields."""

    rig: Rig
    scenario: Scenario
    job: Callable[[], SwapJob]
    baseline: Baseline | None = None
    powered: bool = False
    firmware: dict[str, str] = field(default_factory=dict)
    sightings: dict[str, Sighting] = field(default_factory=dict)
    swapper_plan: list[str] = field(default_factory=list)
    adopting: Sequence[Mac] = ()  # the MACs of a card that is in already
    changes: list[NicChange] = field(default_factory=list)
    node: IronicNode | None = None
    virtual: str | None = None  # what shows that the server is no physical one

    def __post_init__(self) -> None:
        self._bmc_macs: Sequence[Mac] = ()
        self._candidates: list[str] = []

    def findings(self) -> Generator[Finding, None, None]:
        yield _look("opt-in", lambda: _rules.opted_in(self.rig.node))
        yield _look("bmc-nic", self._bmc_has_its_own_nic)
        yield (bmc := _look("bmc", self._bmc))
        yield _look("cloud", lambda: self.rig.clock.abandonable(self._cloud))
        # A capture takes most of a second to start, and nothing else waits for it.
        capture = background.start(lambda: _look("capture", self._capture))
        try:
            yield from self._findings_after(bmc)
        finally:
            # Even after a refusal, or the rig could close before there is a capture to end.
            futures.wait([capture])
        yield capture.result()

    def _findings_after(self, bmc: Finding) -> Iterator[Finding]:
        if bmc.level is not Level.REFUSAL and not self.adopting:
            yield _look("swapper", self._swapper)
        if not (self.baseline and self.node):
            return
        yield from self.rig.clock.abandonable(self._ask_the_cloud_more)
        # Without the BMC, a server that works would look as if it were off.
        if bmc.level is not Level.REFUSAL:
            yield from self._look_at_the_server(self.baseline)

    def _ask_the_cloud_more(self) -> list[Finding]:
        node = self.node
        assert node
        found = [
            _look("rights", lambda: _node.look_at_rights(self.rig.whole_cloud.rights(), node)),
            _look("spare", self._spares),
        ]
        if instance := node.instance:
            found.append(_look("instance", lambda: self._instance(instance)))
        return found

    def _look_at_the_server(self, baseline: Baseline) -> Iterator[Finding]:
        baseline.was_on, baseline.swapper_plan = self.powered, self.swapper_plan
        server = Server(self.rig, baseline, self.changes, self._candidates)
        yield _look("baseline", lambda: self._baseline(server))
        self.virtual = self.virtual or server.virtual
        if server.shell and baseline.answered:
            if found := guest.find_interface(server.interfaces, self.changes[0].port_mac):
                self.sightings["guest"] = Sighting(self.changes[0].old, list(found.addresses))
            yield _look("pins", lambda: server.look_for_pins(self.scenario.pins))

    def _bmc_has_its_own_nic(self) -> str:
        access, names = self.rig.node.bmc, [nic.name for nic in self.rig.card]
        if access and access.shares_nic in names and not self.adopting:
            raise Refused(f"its BMC shares {access.shares_nic}, and would be cut off with it")
        return f"the inventory does not put the BMC on {', '.join(names)}"

    def _bmc(self) -> str:
        rig, cut_power = self.rig, self.scenario.cut_power
        identity = _rules.same_bmc(rig)
        self.firmware, self.virtual = dict(identity.firmware), identity.virtual
        power = rig.ask_bmc(lambda bmc: bmc.power())
        self.powered = power is Power.ON
        if ask := getattr(rig.bmc, "obstacles", None):
            for obstacle in rig.ask_bmc(lambda _: ask(cut_power=cut_power)):
                raise Refused(obstacle)
        self._bmc_macs = macs = rig.ask_bmc(lambda bmc: bmc.host_macs())
        expected = self.adopting[0] if self.adopting else rig.nic.mac
        if expected in macs:
            self.sightings["bmc"] = Sighting(expected)
        elif macs:
            # Not a refusal: many BMCs leave add-in cards out.
            raise Caution(f"the BMC lists {', '.join(macs)}, and not {expected}")
        return (
            f"{identity.uuid or identity.serial} is the inventory's server; power is {power.value}"
        )

    def _cloud(self) -> str:
        rig = self.rig
        node = rig.cloud.node(rig.node.ironic_node or rig.node.name)
        _node.require_at_rest(node, self.scenario.take_maintenance)
        _rules.free_to_use(rig.node, node)
        nics = rig.cloud.nics(node.uuid)
        if self.adopting:
            self.changes = _card.to_adopt(rig, nics, self.adopting)
        else:
            self.changes = _card.to_replace(rig, nics)
        self._begin_baseline(node, nics)
        if rig.node.bmc and (difference := bmc_address.compare(rig.node.bmc, node)):
            raise Caution(difference[1])
        ports = [
            f"Neutron's port {vif.id} has {', '.join(addresses_of(vif.port)) or 'no address'} "
            f"and vif_type {vif.port['binding:vif_type']}"
            for vif in (change.vif for change in self.changes if change.vif)
        ]
        return f"Ironic's node is {node.provision_state}; {'; '.join(ports) or 'it has no VIF'}"

    def _begin_baseline(self, node: IronicNode, nics: Sequence[IronicNic]) -> None:
        first = self.changes[0]
        assert first.nic
        others = [nic for nic in nics if all(change.nic != nic for change in self.changes)]
        self._candidates = self._addresses(others)
        self.node = node
        self.baseline = Baseline(
            node.uuid,
            first.nic,
            first.vif.port if first.vif else {},
            provision_state=node.provision_state,
            instance=node.instance,
            taken_maintenance=node.maintenance,
            address=next(iter(self._candidates), None),
            other_macs={nic.mac: ["bmc"] if nic.mac in self._bmc_macs else [] for nic in others},
        )
        self.sightings["ironic"] = Sighting(first.nic.mac)
        if vif := first.vif:
            self.sightings["neutron"] = Sighting(mac_of(vif.port), addresses_of(vif.port))

    def _addresses(self, others: Sequence[IronicNic]) -> list[str]:
        """Where the server may answer: at the card's addresses, or failing those at any other."""
        login = self.rig.node.ssh.address if self.rig.node.ssh else None
        own = [ip for one in self.changes if one.vif for ip in addresses_of(one.vif.port)]
        if login and (login in own or not own):
            return [login]
        vifs = dict.fromkeys(nic.vif for nic in others if nic.vif and not own)
        return own or [ip for vif in vifs for ip in addresses_of(self.rig.cloud.port(vif))]

    def _swapper(self) -> str:
        swapper, card = self.rig.swapper, _card.swapped_nics(self.rig)
        plans: list[str] = []
        for nic in card:
            job = dataclasses.replace(self.job(), nic=nic, card=card)
            plans += swapper.plan(job)
            if (fitted := swapper.observe(job)) and fitted.mac != nic.mac:
                raise Refused(
                    f"the fitted NIC has {fitted.mac}, but the inventory says {nic.mac}. "
                    "If Ironic has the old MAC too, use 'mac-update adopt'"
                )
        self.swapper_plan = list(dict.fromkeys(plans))
        if getattr(swapper, "moves_switch_port", swapper.fidelity is Fidelity.OTHER_NIC):
            for change in self.changes:
                _card.require_movable(change)
        return f"ready, and it declares the fidelity {swapper.fidelity.value}"

    def _capture(self) -> str:
        if not self.rig.node.wire:
            raise Caution(
                "the inventory names no wire, so the guest's own lease and links are the evidence"
            )
        self.rig.clock.abandonable(self.rig.observer)
        return f"capturing on {self.rig.node.wire.interface} works"

    def _spares(self) -> str:
        spares = [change.spare for change in self.changes if change.spare]
        if not spares:
            return "the new MAC is not known yet; it will be looked up before it is used"
        for change in self.changes:
            if not (spare := change.spare):
                continue
            if spare in (one.old for one in self.changes):
                raise Refused(f"the spare MAC {spare} is the one that it has now")
            if spares.count(spare) > 1:
                raise Refused(f"two NICs of the card have the spare MAC {spare}")
            _rules.require_unused(self.rig.cloud, spare, change, self.changes)
        return f"nothing else in Ironic or Neutron has {', '.join(spares)}"

    def _instance(self, instance_id: str) -> str:
        assert self.baseline
        risk = "so its user can switch the server on during the swap"
        if not self.scenario.lock_instance:
            raise Caution(f"the scenario does not lock the instance, {risk}")
        try:
            instance = self.rig.whole_cloud.instance(instance_id)
        except CloudError as error:
            if isinstance(error, Unavailable) or error.status not in (401, 403):
                raise Caution(f"the instance cannot be locked now, {risk}: {error}") from None
            instance = None
        if not instance:
            raise Caution(f"no Nova shows these credentials the instance {instance_id}, {risk}")
        if instance.locked:
            return "someone has locked the instance, and their lock stays"
        self.baseline.lockable = True
        return f"Nova has the instance as {instance.status}; it will be locked for the swap"

    def _baseline(self, server: Server) -> str:
        runs = self.job().directory.parent if self.rig.node.bmc else None
        if runs and not self.powered:
            _requests.require_none_open(runs, server.baseline.node_uuid)
        if self.adopting:
            return server.see_no_old_card()
        if not self.scenario.baseline:
            raise Caution(f"the scenario {self.scenario.name} does not look at the server first")
        return server.see_it_work(self.scenario.timeouts.baseline)


def _look(topic: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(topic, Level.OK, look())
    except Caution as caution:
        return Finding(topic, Level.WARNING, str(caution))
    except Exception as error:
        return Finding(topic, Level.REFUSAL, explain(error))
