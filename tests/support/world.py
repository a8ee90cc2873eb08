"""A pretend rack and cloud, for unit tests of the swap's own logic. Time passes without sleep.

tests/lab/swap/test_model_contract.py holds its Ironic and Neutron to the real ones.
"""

import contextlib
import copy
from dataclasses import replace

from hil import guest
from hil.clock import Clock
from hil.errors import (
    BmcError,
    BmcUnavailable,
    CloudError,
    CloudUnavailable,
    HostKeyMismatch,
    PortChanged,
    Refused,
    ShellUnavailable,
    SwapperError,
    WireError,
)
from hil.model import (
    BmcAccess,
    BmcIdentity,
    CommandResult,
    Fidelity,
    FittedNic,
    Mac,
    Nic,
    Node,
    Power,
    SshAccess,
    SwapperChoice,
    WireAccess,
    WireEvent,
)
from hil.secret import Secret
from hil.snapshot import HOST, PAIRS, Instance, IronicNic, IronicNode, addresses_of, is_bound
from hil.swap import locks
from hil.swap.rig import Drivers, Rig

OLD, NEW = Mac("52:54:00:00:00:01"), Mac("52:54:00:00:00:02")
OLD_2, NEW_2 = Mac("52:54:00:00:01:01"), Mac("52:54:00:00:01:02")
ADDRESS, ADDRESS_2, PAIR_ADDRESS = "192.0.2.10", "192.0.2.11", "192.0.2.200"
SYSTEM_UUID = "6f1c1a52-0c0f-4c58-9d53-0a8f4f0b7e11"
HOST_KEY = "ssh-ed25519 AAAAfirst"
LINK = {"switch_id": "02:00:00:00:00:01", "port_id": "p1"}
INSTANCE = "instance-0"
PIN = guest.Pin("/etc/netplan/50-cloud-init.yaml", 7, "netplan")
# How long a peer goes on using a MAC that has gone, unless it is told.
STALE_SECONDS = 30

NODE = Node(
    "node-0",
    (Nic("nic0", OLD, spare_mac=NEW),),
    allow_swap=True,
    instance=INSTANCE,
    bmc=BmcAccess("ipmi", "192.0.2.1", "admin", Secret(env="UNUSED"), uuid=SYSTEM_UUID),
    ssh=SshAccess("root"),
    wire=WireAccess("probe"),
    swapper=SwapperChoice("pretend"),
)
TWO_PORTS = replace(NODE, nics=(Nic("nic0", OLD, NEW, "PCI 1"), Nic("nic1", OLD_2, NEW_2, "PCI 1")))


def by_hand(node=NODE):
    nics = tuple(replace(nic, spare_mac=None) for nic in node.nics)
    return replace(node, nics=nics, swapper=SwapperChoice("technician"), rack="A3", unit="17")


def neutron_port(port_id, mac, address, **more):
    return {
        "id": port_id,
        "name": "server",
        "network_id": "net-0",
        "device_id": "device-0",
        "mac_address": mac,
        "status": "ACTIVE",
        "revision_number": 1,
        "fixed_ips": [{"ip_address": address, "subnet_id": "subnet-0"}],
        PAIRS: [],
        HOST: "uuid-0",
        "binding:vif_type": "other",
        "binding:profile": {"local_link_information": [LINK]},
        **more,
    }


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

    def beside(self, call, heed):
        return call()


class World:
    """Behaves as stock OpenStack does, and notes it as a hazard if the server is put at risk."""

    def __init__(self, ports=1, instance=False):
        self.clock = FakeClock()
        self.changes = []
        self.hazards = []
        self.down = {}  # "bmc", "ironic", "neutron" or "nova" -> until when
        self.bugs = {"ironic-bound-port", "pair-keeps-old-mac"}
        self.after_write = self.before_port_update = lambda *port_id: None
        # The server.
        self.card = [OLD, OLD_2][:ports]
        self.powered, self.boots = True, 0
        self.system_uuid, self.host_key, self.virtual = SYSTEM_UUID, HOST_KEY, None
        self.pins, self.backup, self.static, self.console = [], None, False, "login:"
        self.spare_link = {}
        # The network.
        self.packets, self.peer_cache = [], {}
        # The cloud.
        self.vif_type, self.failing_binds, self.taken, self.rights = "other", 0, {}, None
        self.ironic_node = IronicNode(
            "uuid-0",
            "active",
            instance=INSTANCE if instance else None,
            bmcs={"ipmi": ("192.0.2.1", 623)},
            power=Power.ON,
        )
        self.instance = Instance("ACTIVE", False) if instance else None
        self.nics = [
            IronicNic(f"nic-{n}", mac, LINK, f"vif-{n}") for n, mac in enumerate(self.card)
        ]
        self.ports = {
            nic.vif: neutron_port(nic.vif, nic.mac, address)
            for nic, address in zip(self.nics, (ADDRESS, ADDRESS_2), strict=False)
        }
        self.neutron[PAIRS] = [{"ip_address": PAIR_ADDRESS, "mac_address": OLD}]
        self.held = {mac: self.offer(mac) for mac in self.card}  # the guest's addresses
        self.own_addresses = list(self.held.values())

    fitted = property(lambda self: self.card[0], lambda self, mac: self.card.__setitem__(0, mac))
    ironic_nic = property(
        lambda self: self.nics[0], lambda self, nic: self.nics.__setitem__(0, nic)
    )
    neutron = property(lambda self: self.ports["vif-0"])

    def rig(self, node=NODE):
        def swapper(choice):
            return FakeSwapper(self) if choice.driver == "pretend" else Drivers().swapper(choice)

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
            network = [
                one for one in self.ports.values() if one["network_id"] == port["network_id"]
            ]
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
        stale = mac == OLD and "old-offered" in self.bugs
        return next((port for port in up if port["mac_address"] == mac or stale), None)

    def offer(self, mac):
        return addresses_of(port)[0] if (port := self.port_of(mac)) else None

    def boot(self):
        self.powered, self.held = True, {}
        self.boots += 1
        if (self.pins and self.fitted != OLD) or ("one-boot-only" in self.bugs and self.boots > 1):
            self.console = "ValueError: Unable to find a system nic for the old MAC"
            return
        for mac, own in zip(self.card, self.own_addresses, strict=False):
            if self.static:
                self.held[mac] = own
                self.packets.append(WireEvent(self.clock.now, "arp-request", mac, own, "192.0.2.1"))
            else:
                self.ask_for_lease(mac)

    def ask_for_lease(self, mac):
        self.packets.append(WireEvent(self.clock.now, "dhcp-discover", mac, transaction=7))
        if address := self.offer(mac):
            self.packets.append(WireEvent(self.clock.now, "dhcp-ack", mac, address, None, 7))
            self.held[mac] = address

    def holder(self, address):
        if self.powered and "keeps-asking" in self.bugs:
            for mac in set(self.card) - set(self.held):
                self.ask_for_lease(mac)
        macs = [mac for mac, held in self.held.items() if held == address and mac in self.card]
        reachable = [mac for mac in macs if self.port_of(mac) or not self.ports]
        return reachable[0] if self.powered and reachable else None

    def ping(self, address):
        mac, (cached, since) = self.holder(address), self.peer_cache.get(address, (None, None))
        if mac and cached not in (None, mac):
            self.peer_cache[address] = cached, (since := since or self.clock.now)
            mac = mac if self.clock.now - since > STALE_SECONDS else None
        if mac:
            self.peer_cache[address] = mac, None
        else:
            self.clock.now += 1
        return bool(mac)

    @property
    def answers(self):
        return all(map(self.holder, self.own_addresses))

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
        self.edit_node(power=state)
        if state is Power.OFF:
            self.powered = False
        elif not self.powered:
            self.boot()


class FakeCloud:
    def __init__(self, world):
        self.world = world

    def describe(self):
        return {"endpoint": "https://keystone.example/v3"}

    def rights(self):
        return self.world.rights

    def node(self, name):
        self.world.reach("ironic")
        return self.world.ironic_node

    def nics(self, node):
        self.world.reach("ironic")
        return list(self.world.nics)

    def port(self, port_id):
        self.world.reach("neutron")
        if not (port := self.world.ports.get(port_id)):
            raise CloudError("PortNotFound", 404)
        port = {**port, PAIRS: [dict(pair) for pair in port[PAIRS]]}
        if subports := port.pop("subports", None):
            macs = {key: self.world.ports[key]["mac_address"] for key in subports}
            listed = [{"port_id": key, "mac_address": mac} for key, mac in macs.items()]
            port["trunk_details"] = {"sub_ports": listed}
        return port

    def subnet(self, subnet_id):
        return {"enable_dhcp": True}

    def holders(self, mac, network_id):
        return {"other": self.world.taken[mac]} if mac in self.world.taken else {}

    def set_maintenance(self, node, reason):
        with self.world.write("ironic", "maintenance" if reason else "end of maintenance"):
            self.world.edit_node(maintenance=bool(reason), maintenance_reason=reason)

    def set_power(self, node, state):
        with self.world.write("ironic", f"power {state.value}"):
            self.world.set_power_through_ironic(state)

    def set_nic_mac(self, nic, mac):
        with self.world.write("ironic", "ironic"):
            found = self._nic(nic)
            if found.vif and not found.group:
                self._tell_neutron(found.vif, mac)
            if any(other.mac == mac for other in self.world.nics if other is not found):
                raise CloudError("MACAlreadyExists", 409)
            self.world.edit_nic(nic, mac=mac)

    def set_group_mac(self, group, mac):
        with self.world.write("ironic", "ironic"):
            members = [nic for nic in self.world.nics if nic.group == group]
            self._tell_neutron(members[0].vif, mac)
            for nic in members:
                self.world.edit_nic(nic.uuid, group_mac=mac)

    def set_nic_link(self, nic, link):
        with self.world.write("ironic", "ironic"):
            self.world.edit_nic(nic, link=link)

    def detach_vif(self, node, vif):
        with self.world.write("ironic", "ironic"):
            if self.world.ironic_node.provision_state == "active":
                self._reset(vif)
            for nic in [nic for nic in self.world.nics if nic.vif == vif]:
                self.world.edit_nic(nic.uuid, vif=None)

    def attach_vif(self, node, vif, nic):
        with self.world.write("ironic", "ironic"):
            now = self._nic(nic.uuid)
            self.world.reach("neutron")
            self.world.edit_port(vif, {"mac_address": now.mac})
            if self.world.ports[vif][HOST]:  # ironic-attach-resets-mac
                self._reset(vif)
            profile = {"local_link_information": [now.link]}
            self.world.edit_port(vif, {HOST: node, "binding:profile": profile})
            self.world.edit_nic(nic.uuid, vif=vif)

    def update_port(self, port_id, changes, revision=None):
        self.world.before_port_update(port_id)
        self.world.reach("neutron")
        if revision not in (None, self.world.ports[port_id]["revision_number"]):
            raise PortChanged("RevisionNumberConstraintFailed", 412)
        with self.world.write("neutron", "neutron"):
            self.world.edit_port(port_id, changes)

    def instance(self, instance_id):
        self.world.reach("nova")
        return self.world.instance

    def set_instance_lock(self, instance_id, reason):
        if "lock-forbidden" in self.world.bugs:
            raise CloudError("Policy doesn't allow os_compute_api:os-lock-server:lock", 403)
        with self.world.write("nova", "lock" if reason else "unlock"):
            self.world.instance = Instance("ACTIVE", bool(reason), reason)

    def reboot_instance(self, instance_id):
        with self.world.write("nova", "power on"):
            if "no-reboot" not in self.world.bugs:
                self.world.boot()

    def _nic(self, uuid):
        return next(nic for nic in self.world.nics if nic.uuid == uuid)

    def _reset(self, vif):
        self.world.reach("neutron")
        self.world.edit_port(vif, {HOST: "", "binding:profile": {}})
        self.world.edit_port(vif, {"mac_address": Mac.random()})

    def _tell_neutron(self, vif, mac):
        world = self.world
        host = world.ports[vif][HOST]
        try:
            world.reach("neutron")
            if "ironic-bound-port" not in world.bugs:
                world.edit_port(vif, {HOST: ""})
            world.edit_port(vif, {"mac_address": mac})
            if "left-unbound" not in world.bugs:
                world.edit_port(vif, {HOST: host})
        except CloudError:
            raise CloudError(f"Update MAC address on port: {vif} failed.", 500) from None


class FakeBmc:
    def __init__(self, world):
        self.world = world

    def identity(self):
        self.world.reach("bmc")
        return BmcIdentity(self.world.system_uuid)

    def power(self):
        self.world.reach("bmc")
        return Power.ON if self.world.powered else Power.OFF

    def set_power(self, state):
        with self._command(f"power {state.value}"):
            if state is Power.OFF:
                self.world.powered = False
            elif "drops-a-power-on" in self.world.bugs:
                self.world.bugs.remove("drops-a-power-on")
            elif not self.world.powered:
                self.world.boot()

    def shut_down(self):
        with self._command("shut down"):
            self.world.powered &= "ignores-shutdown" in self.world.bugs

    def set_locator(self, lit):
        return True

    def host_macs(self):
        return ()

    def console(self):
        if self.world.console is None:
            raise BmcError("SOL is disabled")
        return self

    text = property(lambda self: self.world.console)

    def close(self):
        pass

    def _command(self, what):
        return self.world.write("bmc", what, hazard=not self.world.ironic_node.maintenance)


class FakeSwapper:
    def __init__(self, world):
        self.world = world
        self.fidelity = Fidelity.PHYSICAL if "boasts" in world.bugs else Fidelity.VIRTUAL
        self.reverts, self.moves_switch_port = "no-revert" not in world.bugs, bool(world.spare_link)

    def plan(self, job):
        return ["swap the pretend NIC"]

    def apply(self, job):
        with self.world.write("swapper", "swap", hazard=self.world.powered):
            if "idle-swapper" in self.world.bugs:
                return FittedNic(job.nic.spare_mac)
            self.world.card[self._port(job)] = job.nic.spare_mac
            if "whole-card" in self.world.bugs:
                self.world.card = [NEW, NEW_2]
            if "imposter" in self.world.bugs:
                self.world.host_key = "ssh-ed25519 AAAAother"
        return self.observe(job)

    def observe(self, job):
        if "idle-swapper" in self.world.bugs:
            return None
        mac = self.world.card[self._port(job)]
        return FittedNic(mac, self.world.spare_link if mac == NEW else {})

    def revert(self, job):
        if "one-way" in self.world.bugs and self.world.fitted != OLD:
            raise SwapperError("there is no way back")
        with self.world.write("swapper", "revert", hazard=self.world.powered):
            self.world.card[self._port(job)], self.world.host_key = job.nic.mac, HOST_KEY
            if "whole-card" in self.world.bugs:
                self.world.card = [OLD, OLD_2]

    def _port(self, job):
        return int(job.nic.name[-1])


class FakeObserver:
    def __init__(self, world):
        self.world = world

    def start(self):
        pass

    close = start

    def events(self):
        if "capture-breaks" in self.world.bugs and self.world.fitted != OLD:
            raise WireError("the capture broke")
        return [] if "deaf" in self.world.bugs else list(self.world.packets)

    def probe_dhcp(self, mac, timeout):
        self.events()
        offer = None if "deaf" in self.world.bugs else self.world.offer(mac)
        self.world.clock.now += 0 if offer else timeout
        return offer

    def announce(self, mac, addresses):
        for address in addresses:
            self.world.peer_cache[address] = mac, None
            event = WireEvent(
                self.world.clock.now, "arp-request", mac, address, address, probe=True
            )
            self.world.packets.append(event)


class FakeShell:
    """The peer, or with an access the server."""

    def __init__(self, world, access):
        self.world, self.access, self.host_key = world, access, None

    def run(self, argv, timeout, stdin=""):
        world = self.world
        if argv[0] == "ping":
            return CommandResult(int(not world.ping(argv[-1])), "", "")
        if argv[:3] == ["ip", "neigh", "flush"]:
            world.peer_cache.pop(argv[-1], None)
            return CommandResult(0, "", "")
        if not world.holder(self.access.address):
            raise ShellUnavailable("no route to host")
        if self.access.host_key not in (None, world.host_key):
            raise HostKeyMismatch("it shows another host key")
        self.host_key = world.host_key
        return CommandResult(int(argv[0] == "false"), f"boot {world.boots}", "it went wrong")

    def close(self):
        pass


class FakeGuestTools:
    def __init__(self, world):
        self.world = world

    def interfaces(self, shell):
        shell.run(["ip"], 1)
        world, found = self.world, []
        for number, mac in enumerate(world.card):
            name = f"enp{2 if mac in (OLD, OLD_2) else 6}s0" + f"f{number}" * bool(number)
            addresses = (world.held[mac],) if mac in world.held else ()
            found.append(guest.Interface(name, mac, addresses, True))
        return found

    def addressing(self, shell, interface):
        return dict.fromkeys(interface.addresses, "static" if self.world.static else "dhcp")

    def virtual_platform(self, shell):
        return self.world.virtual

    def announce(self, shell, interface):
        for address in interface.addresses:
            self.world.peer_cache[address] = interface.mac, None
            event = WireEvent(self.world.clock.now, "arp-request", interface.mac, address, address)
            self.world.packets.append(event)
        return list(interface.addresses)

    def find_pins(self, shell, mac, new=None):
        return self.world.pins if mac == OLD else []

    def plan_unpin(self, shell, macs):
        if "uneditable" in self.world.bugs:
            raise Refused("it cannot be edited safely")
        return [guest.Edit(pin.path, "match the new MAC too") for pin in self.world.pins]

    def unpin(self, shell, macs, run_id):
        shell.run(["edit"], 1)
        edits = self.plan_unpin(shell, macs)
        with self.world.write("guest", "edit"):
            self.world.backup, self.world.pins = self.world.backup or self.world.pins, []
        return edits

    def restore_pins(self, shell, run_id):
        shell.run(["edit"], 1)
        with self.world.write("guest", "edit"):
            self.world.pins, self.world.backup = self.world.backup or self.world.pins, None
        return [pin.path for pin in self.world.pins]

    def forget_backup(self, shell, run_id):
        shell.run(["edit"], 1)
        with self.world.write("guest", "edit"):
            self.world.backup = None


class FakeLocks:
    """For searches, in which tooz's files would take most of the time."""

    def __init__(self):
        self.claimed = {}

    @contextlib.contextmanager
    def hold(self, node_uuid, run_id, resuming=False, clock=None):
        if others := [claim for claim in self.claims() if claim.run_id != run_id]:
            raise Refused(locks.needs_recovery(others[0]))
        yield

    def claims(self, node_uuid=None):
        return list(self.claimed.values())

    def claim(self, node_uuid, run_id):
        self.claimed[run_id] = locks.Claim(node_uuid, run_id, "runner")

    def still_holds(self, node_uuid, run_id):
        return run_id in self.claimed

    def release(self, run_id):
        self.claimed.pop(run_id, None)
