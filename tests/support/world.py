"""A pretend rack and cloud, for unit tests of the swap's own logic. Time passes without sleep."""

import contextlib
import copy
from dataclasses import replace

from support.fake_cloud import FakeCloud
from support.fake_drivers import (
    FakeBmc,
    FakeGuestTools,
    FakeObserver,
    FakeShell,
    FakeSwapper,
)
from support.sample_server import (
    ADDRESS,
    ADDRESS_2,
    HOST_KEY,
    INSTANCE,
    LINK,
    NODE,
    OLD,
    OLD_2,
    PAIR_ADDRESS,
    STALE_SECONDS,
    SYSTEM_UUID,
    neutron_port,
)

from hil.clock import Clock
from hil.drivers import Swapper
from hil.errors import (
    BmcUnavailable,
    CloudError,
    CloudUnavailable,
)
from hil.model import (
    Power,
    WireEvent,
    WireKind,
)
from hil.snapshot import HOST, PAIRS, Instance, IronicNode, IronicPort, addresses_of, is_bound
from hil.swap.rig import Drivers, Rig


class FakeClock(Clock):
    def __init__(self):
        self.now = 1_000_000.0
        self.on_sleep = lambda: None

    def monotonic(self):
        return self.now

    wall = monotonic

    def sleep(self, seconds):
        self.now += seconds
        self.on_sleep()

    def without_moments(self):
        """A clock at the same time, at whose waits nobody acts."""
        other = FakeClock()
        other.now = self.now
        return other

    def in_background(self, call, check):
        return call()


class World:
    """Behaves as stock OpenStack does, and notes it as a hazard if the server is put at risk."""

    def __init__(self, ports=1, instance=False, card=(OLD, OLD_2), beside=None):
        """`beside` is another server of the same rack and cloud."""
        self.clock = beside.clock if beside else FakeClock()
        self.rack = beside.rack if beside else []
        self.rack.append(self)
        self.changes = []
        self.hazards = []
        self.down = {}  # "bmc", "ironic", "neutron" or "nova" -> until when
        self.bugs = {"ironic-bound-port", "pair-keeps-old-mac"}
        self.after_write = self.before_port_update = lambda *port_id: None
        # The server.
        self.old_card = list(card[:ports])
        self.card = list(self.old_card)  # the MAC on each cable
        self.unplugged = set()  # the numbers of the ports whose cable is out
        self.firmware_seconds, self.system_due = 0, None  # it tries PXE, if it takes any time
        self.refuses_logins_until = self.refused_logins = 0
        self.drops_ping = self.bmc_lists_macs = False
        self.powered, self.boots = True, 0
        self.system_uuid, self.host_key, self.virtual = SYSTEM_UUID, HOST_KEY, None
        self.pins, self.backup, self.static, self.console = [], None, False, "login:"
        self.spare_link, self.serial, self.inspected = {}, None, []
        # The network.
        self.packets, self.peer_cache, self.forged = [], {}, []
        self.filters = True  # whether only a port's own MAC gets on to it
        self.route = "direct"  # from the peer to the server; or "via", or None
        # The cloud.
        self.vif_type, self.failing_binds, self.taken, self.rights = "other", 0, {}, None
        self.ironic_node = IronicNode(
            f"uuid-{len(self.rack) - 1}",
            "active",
            instance=INSTANCE if instance else None,
            bmcs={"ipmi": ("192.0.2.1", 623)},
            power=Power.ON,
        )
        self.instance = Instance("ACTIVE", False) if instance else None
        self.nics = [
            IronicPort(f"nic-{n}", mac, LINK, f"vif-{n}") for n, mac in enumerate(self.card)
        ]
        self.ports = {
            nic.vif: neutron_port(nic.vif, nic.mac, address)
            for nic, address in zip(self.nics, (ADDRESS, ADDRESS_2), strict=False)
        }
        self.neutron[PAIRS] = [{"ip_address": PAIR_ADDRESS, "mac_address": self.card[0]}]
        self.held = {mac: self.offer(mac) for mac in self.card}  # the guest's addresses
        self.own_addresses = list(self.held.values())

    fitted = property(lambda self: self.card[0], lambda self, mac: self.card.__setitem__(0, mac))
    ironic_nic = property(
        lambda self: self.nics[0], lambda self, nic: self.nics.__setitem__(0, nic)
    )
    neutron = property(lambda self: self.ports["vif-0"])

    def rig(self, node=NODE):
        def swapper(choice):
            if choice.driver == "pretend":
                return Swapper.of(FakeSwapper(self))
            return Drivers().swapper(choice)

        drivers = Drivers(
            bmc=lambda access: FakeBmc(self),
            swapper=swapper,
            shell=lambda access: FakeShell(self, access),
            observer=lambda shell, access: FakeObserver(self),
            tools=FakeGuestTools(self),
        )
        return Rig(node, FakeCloud(self), using=drivers)

    def reach(self, service):
        if self.down.get(service, 0) > self.clock.now:
            raise (BmcUnavailable if service == "bmc" else CloudUnavailable)(f"{service} is down")

    def change(self, what, hazard=False):
        """Called before each of the harness's writes takes effect."""
        self.changes.append(what)
        if hazard:
            self.hazards.append(what)

    @contextlib.contextmanager
    def write(self, service, what, hazard=False):
        self.reach(service)
        self.change(what, hazard)
        yield
        self.after_write()

    def edit_node(self, **fields):
        self.ironic_node = replace(self.ironic_node, **fields)

    def edit_nic(self, uuid, **fields):
        self.nics = [replace(nic, **fields) if nic.uuid == uuid else nic for nic in self.nics]

    def edit_port(self, port_id, changes):
        """Neutron's own rules, for whoever asks."""
        port = self.ports[port_id]
        old, mac = port["mac_address"], changes.get("mac_address", port["mac_address"])
        if mac != old:
            if is_bound(port):
                raise CloudError("PortBound", 409)
            ports = (one for server in self.rack for one in server.ports.values())
            network = [one for one in ports if one["network_id"] == port["network_id"]]
            if any(other["mac_address"] == mac for other in network):
                raise CloudError("MacAddressInUse", 409)
            for pair in port[PAIRS] if "pair-keeps-old-mac" not in self.bugs else ():
                pair["mac_address"] = mac if pair["mac_address"] == old else pair["mac_address"]
            if "name-lost" in self.bugs:
                port["name"] = ""
        binds = changes.get(HOST) not in (None, "", port[HOST])
        port.update(copy.deepcopy(changes), revision_number=port["revision_number"] + 1)
        if binds:
            # A switch driver's failure is only logged.
            self.failing_binds, failed = max(self.failing_binds - 1, 0), self.failing_binds > 0
            port.update(
                {"binding:vif_type": self.vif_type, "status": "DOWN" if failed else "ACTIVE"}
            )
        elif not port[HOST]:
            port.update({"binding:vif_type": "unbound", "status": "DOWN"})

    def port_of(self, mac):
        """The port that lets this MAC on to the network."""
        ports = (self.ports.get(nic.vif) for nic in self.nics)
        up = [port for port in ports if port and port["status"] == "ACTIVE" and port[HOST]]
        stale = mac == self.old_card[0] and "old-offered" in self.bugs
        return next((port for port in up if port["mac_address"] == mac or stale), None)

    def offer(self, mac):
        return addresses_of(port)[0] if (port := self.port_of(mac)) else None

    def boot(self):
        self.powered, self.held = True, {}
        self.boots += 1
        self.system_due = self.clock.now + self.firmware_seconds
        for mac in self.cabled if self.firmware_seconds else ():
            self.packets.append(
                WireEvent(self.clock.now, WireKind.DHCP_DISCOVER, mac, firmware=True)
            )
        self.catch_up()

    @property
    def cabled(self):
        return [mac for number, mac in enumerate(self.card) if number not in self.unplugged]

    def catch_up(self):
        """Let happen what the time that has passed brings."""
        if self.powered and self.system_due is not None and self.clock.now >= self.system_due:
            self.system_due = None
            self._start_system()
        elif self.powered and self.system_due is None and "keeps-asking" in self.bugs:
            for mac in set(self.cabled) - set(self.held):
                self.ask_for_lease(mac)

    def _start_system(self):
        pinned = self.pins and self.fitted != self.old_card[0]
        if pinned or ("one-boot-only" in self.bugs and self.boots > 1):
            self.console = "ValueError: Unable to find a system nic for the old MAC"
            return
        for mac, own in zip(self.card, self.own_addresses, strict=False):
            if self.static:
                self.held[mac] = own
            elif mac in self.cabled:
                self.ask_for_lease(mac)

    def ask_for_lease(self, mac):
        """A capture host on an ordinary port hears the broadcasts, and not the replies."""
        now = self.clock.now
        self.packets.append(WireEvent(now, WireKind.DHCP_DISCOVER, mac, transaction=7))
        if address := self.offer(mac):
            self.packets.append(WireEvent(now, WireKind.DHCP_REQUEST, mac, address, None, 7))
            self.held[mac] = address

    def holder(self, address):
        self.catch_up()
        macs = [mac for mac, held in self.held.items() if held == address and mac in self.cabled]
        reachable = [mac for mac in macs if self.port_of(mac) or not (self.ports and self.filters)]
        return reachable[0] if self.powered and reachable else None

    def ping(self, address):
        mac, (cached, since) = self.holder(address), self.peer_cache.get(address, (None, None))
        if mac and cached not in (None, mac):
            self.peer_cache[address] = cached, (since := since or self.clock.now)
            mac = mac if self.clock.now - since > STALE_SECONDS else None
        mac = None if self.drops_ping or not self.route else mac
        if mac:
            self.peer_cache[address] = mac, None
        else:
            self.clock.now += 1
        return bool(mac)

    @property
    def answers(self):
        """Whether each address answers, and on the cable that it belongs to."""
        return list(map(self.holder, self.own_addresses)) == self.card[: len(self.own_addresses)]

    def works_with(self, *macs):
        """Whether the card, Ironic and Neutron agree on these MACs, and the server answers."""
        ports = [self.ports.get(nic.vif) for nic in self.nics]
        return (
            self.answers
            and all(port and is_bound(port) for port in ports)
            and self.card == [nic.mac for nic in self.nics] == list(macs)
            and [port["mac_address"] for port in ports] == list(macs)
            and {"ip_address": PAIR_ADDRESS, "mac_address": macs[0]} in self.neutron[PAIRS]
        )

    def in_service_with(self, *macs):
        return self.works_with(*macs) and not self.ironic_node.maintenance

    def set_power_through_ironic(self, state):
        """As Nova does for its user, whether or not the node is in maintenance."""
        self.edit_node(power=state, last_error=None)
        if "wrong-bmc" in self.bugs:
            return
        if self.powered != (state is Power.ON):
            self.edit_node(switched_at=f"{self.ironic_node.switched_at} and again")
        if state is Power.OFF:
            self.powered = False
        elif not self.powered:
            self.boot()
