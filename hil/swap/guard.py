"""Look before touching. Nothing here changes the server or the cloud."""

import enum
import urllib.parse
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hil import guest
from hil.errors import DeadlineExceeded, HilError, Refused, ShellError
from hil.model import BmcAccess, BmcIdentity, Mac, Node, Power
from hil.protocols import Cloud, Shell, SwapJob
from hil.record import Sighting
from hil.snapshot import IronicNic, IronicNode, Port, addresses_of, mac_of
from hil.swap.journal import Baseline
from hil.swap.rig import Rig
from hil.swap.scenario import Scenario

DEFAULT_PORTS = {"ipmi": 623, "redfish": 443}


class Level(str, enum.Enum):
    OK = "ok"
    WARNING = "warning"
    REFUSAL = "refusal"


@dataclass(frozen=True)
class Finding:
    topic: str
    level: Level
    message: str


class Caution(Exception):
    """Worth knowing, but no reason to refuse."""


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

    def findings(self) -> Iterator[Finding]:
        yield _look("opt-in", lambda: opted_in(self.rig.node))
        yield _look("bmc-nic", self._bmc_has_its_own_nic)
        yield (bmc := _look("bmc", self._bmc))
        yield _look("cloud", self._cloud)
        if bmc.level is not Level.REFUSAL:
            yield _look("swapper", self._swapper)
        yield _look("capture", self._capture)
        if baseline := self.baseline:
            baseline.was_on = self.powered
            yield _look("spare", lambda: self._spare(baseline))
            # Without the BMC, a server that works would look as if it were off.
            if bmc.level is not Level.REFUSAL:
                yield _look("baseline", lambda: self._baseline(baseline))

    def _bmc_has_its_own_nic(self) -> str:
        access = self.rig.node.bmc
        if access and access.shares_nic == self.rig.nic.name:
            raise Refused(f"its BMC shares {self.rig.nic.name}, and would be cut off with it")
        return f"the inventory does not put the BMC on {self.rig.nic.name}"

    def _bmc(self) -> str:
        identity = same_bmc(self.rig)
        self.firmware = dict(identity.firmware)
        power = self.rig.bmc.power()
        self.powered = power is Power.ON
        macs = self.rig.bmc.host_macs()
        if self.rig.nic.mac in macs:
            self.sightings["bmc"] = Sighting(self.rig.nic.mac)
        elif macs:
            # Not a refusal: many BMCs leave add-in cards out.
            raise Caution(f"the BMC lists {', '.join(macs)}, and not {self.rig.nic.mac}")
        return (
            f"{identity.uuid or identity.serial} is the inventory's server; power is {power.value}"
        )

    def _cloud(self) -> str:
        cloud, name = self.rig.cloud, self.rig.node.ironic_node or self.rig.node.name
        node = cloud.node(name)
        if node.maintenance:
            reason = node.maintenance_reason or "no reason was given"
            raise Refused(f"someone else has put it in maintenance: {reason}")
        free_to_use(self.rig.node, node)
        if node.busy_with:
            raise Refused(f"Ironic is taking it from {node.provision_state} to {node.busy_with}")
        nic = _ironic_nic(cloud, node, self.rig.nic.mac)
        if not nic.vif:
            raise Refused(f"Ironic's port {nic.uuid} has no VIF, so there is no address to keep")
        port = cloud.port(nic.vif)
        _agree(nic, port)
        self.baseline = Baseline(node.uuid, nic, port)
        self.sightings["ironic"] = Sighting(nic.mac)
        self.sightings["neutron"] = Sighting(mac_of(port), addresses_of(port))
        if not node.bmcs:
            raise Caution("Ironic has no BMC address for it to compare with the inventory's")
        return (
            f"Ironic's node is {node.provision_state}; Neutron's port {port['id']} has "
            f"{', '.join(addresses_of(port))} and vif_type {port['binding:vif_type']}"
        )

    def _swapper(self) -> str:
        swapper, job = self.rig.swapper, self.job()
        self.swapper_plan = list(swapper.plan(job))
        fitted = swapper.observe(job)
        if fitted and fitted.mac != job.nic.mac:
            raise Refused(f"the fitted NIC has {fitted.mac}, but the inventory says {job.nic.mac}")
        return f"ready, with fidelity {swapper.fidelity.value}"

    def _capture(self) -> str:
        if not self.rig.node.wire:
            raise Caution("the inventory names no wire, so DHCP cannot be checked")
        self.rig.observer()
        return f"capturing on {self.rig.node.wire.interface} works"

    def _spare(self, baseline: Baseline) -> str:
        if not (spare := self.rig.nic.spare_mac):
            return "the new MAC is not known yet; it will be looked up before it is used"
        if spare == self.rig.nic.mac:
            raise Refused(f"the spare MAC {spare} is the one that it has now")
        require_free(self.rig.cloud, spare, baseline)
        return f"{spare} is free in Ironic and Neutron"

    def _baseline(self, baseline: Baseline) -> str:
        if not self.scenario.baseline:
            raise Caution(f"the scenario {self.scenario.name} does not look at the server first")
        remedy = "If its NIC is broken, use the scenario failed-nic"
        if not self.powered:
            raise Refused(f"it is not known to be on, so it cannot be seen working. {remedy}")
        address = server_address(self.rig.node, addresses_of(baseline.port))
        clock, timeout = self.job().clock, self.scenario.timeouts.baseline
        shell = self.rig.guest(address)
        try:
            clock.wait_for(f"{address} to answer ping", lambda: self.rig.ping(address), timeout)
            found = clock.wait_for("SSH", lambda: guest.interfaces(shell), timeout) if shell else []
        except DeadlineExceeded as error:
            raise Refused(f"it does not work before the swap: {error}. {remedy}") from None
        baseline.answered = True
        if not shell:
            raise Caution("ping works, but without an ssh login the guest cannot be checked")
        baseline.host_key = shell.host_key
        if not (interface := guest.find_interface(found, mac_of(baseline.port))):
            macs = ", ".join(other.mac for other in found)
            raise Refused(f"the server at {address} has {macs}, and not {mac_of(baseline.port)}")
        baseline.interface = interface.name
        self.sightings["guest"] = Sighting(interface.mac, list(interface.addresses))
        self._pins(shell, baseline)
        return f"ping and SSH reach {address} on {interface.name}; nothing pins the old MAC"

    def _pins(self, shell: Shell, baseline: Baseline) -> None:
        mac = self.rig.nic.mac
        try:
            baseline.pins = [str(pin) for pin in guest.find_pins(shell, mac)]
        except ShellError as error:
            raise Caution(f"cannot tell whether the guest is pinned to {mac}: {error}") from None
        if baseline.pins:
            raise Caution(
                f"the guest is pinned to {mac} in {', '.join(baseline.pins)}. "
                "Unless that is changed first, it may come back without its address"
            )


def opted_in(node: Node) -> str:
    if not node.allow_swap:
        raise Refused("it has not opted in: the inventory must say 'allow_swap: true'")
    return "the inventory allows a swap"


def same_bmc(rig: Rig) -> BmcIdentity:
    """Make sure that the BMC which answers is the inventory's."""
    identity = rig.bmc.identity()
    access = rig.node.bmc
    assert access
    wanted = {"uuid": access.uuid, "serial": access.serial}
    reported = {"uuid": identity.uuid, "serial": identity.serial}
    said = ", ".join(f"{key}: {value}" for key, value in reported.items() if value) or "nothing"
    if not any(wanted.values()):
        raise Refused(
            f"the inventory gives its bmc no uuid or serial. This BMC reports {said}; "
            "if it is the right server, add that"
        )
    for key, value in wanted.items():
        if value and _plain(value) != _plain(reported[key] or ""):
            raise Refused(f"its BMC reports {said}, but the inventory's {key} is {value}")
    return identity


def free_to_use(node: Node, ironic: IronicNode) -> None:
    """Make sure that Ironic's node is the inventory's server, and that nobody depends on it."""
    if ironic.instance and _plain(ironic.instance) != _plain(node.instance or ""):
        raise Refused(
            f"it hosts the instance {ironic.instance}. If that may be switched off, "
            "name it as the node's 'instance' in the inventory"
        )
    if ironic.protected:
        raise Refused("Ironic marks it as protected")
    if node.bmc and ironic.bmcs and not _same_endpoint(node.bmc, ironic):
        known = ", ".join(f"{host}:{port}" for host, port in ironic.bmcs.values())
        host, port = _endpoint(node.bmc)
        raise Refused(f"Ironic has its BMC at {known}, but the inventory at {host}:{port}")


def require_free(cloud: Cloud, mac: Mac, baseline: Baseline) -> None:
    """Asked first because Ironic, given a duplicate, would leave the two services disagreeing."""
    if not mac.assignable:
        raise Refused(f"the new MAC {mac} is multicast or all zeros")
    own = (baseline.nic.uuid, baseline.nic.group, baseline.port["id"])
    holders = cloud.holders(mac, baseline.port["network_id"])
    if others := [holder for key, holder in holders.items() if key not in own]:
        raise Refused(f"the new MAC {mac} is in use by {' and '.join(others)}")


def server_address(node: Node, addresses: list[str]) -> str:
    """Of the port's addresses, the one that the server is known to use."""
    login = node.ssh.address if node.ssh else None
    return login if login in addresses and login else addresses[0]


def _look(topic: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(topic, Level.OK, look())
    except Caution as caution:
        return Finding(topic, Level.WARNING, str(caution))
    except HilError as error:
        return Finding(topic, Level.REFUSAL, str(error))


def _ironic_nic(cloud: Cloud, node: IronicNode, mac: Mac) -> IronicNic:
    nics = cloud.nics(node.uuid)
    for nic in nics:
        if nic.mac == mac:
            return nic
    known = ", ".join(nic.mac for nic in nics) or "no port"
    raise Refused(
        f"the inventory gives it the MAC {mac}, but Ironic has {known}. "
        "After a swap, write the new MAC into the inventory"
    )


def _agree(nic: IronicNic, port: Port) -> None:
    # A port group without an address of its own leaves the MAC to Neutron.
    expected = nic.group_mac if nic.group else nic.mac
    if expected and mac_of(port) != expected:
        raise Refused(f"Ironic has the MAC {expected}, but Neutron's port has {mac_of(port)}")
    if not port["fixed_ips"]:
        raise Refused(f"Neutron's port {port['id']} has no address to keep")


def _endpoint(access: BmcAccess) -> tuple[str, int]:
    host, port = access.address, access.port
    if access.protocol == "redfish":
        url = urllib.parse.urlsplit(host if "//" in host else f"//{host}")
        host, port = url.hostname or host, port or url.port
    return host, port or DEFAULT_PORTS[access.protocol]


def _same_endpoint(access: BmcAccess, ironic: IronicNode) -> bool:
    host, port = _endpoint(access)
    if same_protocol := ironic.bmcs.get(access.protocol):
        return (same_protocol[0].lower(), same_protocol[1]) == (host.lower(), port)
    return any(other.lower() == host.lower() for other, _ in ironic.bmcs.values())


def _plain(identifier: str) -> str:
    try:
        return uuid.UUID(identifier).hex
    except ValueError:
        return identifier.strip().lower()
