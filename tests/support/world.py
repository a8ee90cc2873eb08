"""A pretend server and cloud, for unit tests of the swap's own logic. Time passes without sleep."""

import copy
import dataclasses

from hil import guest
from hil.clock import Clock
from hil.errors import (
    BmcUnavailable,
    CloudError,
    CloudUnavailable,
    HostKeyMismatch,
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
from hil.snapshot import HOST, IronicNic, IronicNode, is_bound
from hil.swap.rig import Rig

OLD, NEW = Mac("52:54:00:00:00:01"), Mac("52:54:00:00:00:02")
ADDRESS, PAIR_ADDRESS = "192.0.2.10", "192.0.2.200"
SYSTEM_UUID = "6f1c1a52-0c0f-4c58-9d53-0a8f4f0b7e11"
HOST_KEY = "ssh-ed25519 AAAAfirst"
LINK = {"switch_id": "02:00:00:00:00:01", "port_id": "p1"}

NODE = Node(
    "node-0",
    (Nic("nic0", OLD, spare_mac=NEW),),
    allow_swap=True,
    bmc=BmcAccess("ipmi", "192.0.2.1", "admin", Secret(env="UNUSED"), uuid=SYSTEM_UUID),
    ssh=SshAccess("root"),
    wire=WireAccess("probe"),
    swapper=SwapperChoice("pretend"),
)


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


class World:
    """Behaves as stock OpenStack does, and fails the test if the server is put at risk."""

    def __init__(self):
        self.clock = FakeClock()
        self.changes = []
        self.down = {}  # "bmc", "ironic" or "neutron" -> until when
        self.bugs = {"ironic-bound-port", "pair-keeps-old-mac"}
        self.hazards = []
        self.powered, self.fitted, self.leased = True, OLD, True
        self.system_uuid, self.host_key, self.pins = SYSTEM_UUID, HOST_KEY, []
        self.spare_link, self.taken, self.packets = {}, {}, []
        self.vif_type = "other"  # what a binding comes to
        self.ironic_node = IronicNode("uuid-0", "active", bmcs={"ipmi": ("192.0.2.1", 623)})
        self.ironic_nic = IronicNic("nic-uuid", OLD, LINK, "vif-0")
        self.neutron = {
            "id": "vif-0",
            "name": "server",
            "network_id": "net-0",
            "mac_address": OLD,
            "status": "ACTIVE",
            "fixed_ips": [{"ip_address": ADDRESS, "subnet_id": "subnet-0"}],
            "allowed_address_pairs": [{"ip_address": PAIR_ADDRESS, "mac_address": OLD}],
            HOST: "uuid-0",
            "binding:vif_type": "other",
            "binding:profile": {"local_link_information": [LINK]},
        }

    def rig(self, node=NODE):
        return FakeRig(self, node)

    def reach(self, service):
        if self.down.get(service, 0) > self.clock.now:
            raise (BmcUnavailable if service == "bmc" else CloudUnavailable)(f"{service} is down")

    def change(self, what, hazard=False):
        self.changes.append(what)
        if hazard:
            self.hazards.append(what)

    def offer(self, mac):
        known = mac == self.neutron["mac_address"] or (mac == OLD and "old-offered" in self.bugs)
        return ADDRESS if known and self.neutron[HOST] else None

    def boot(self):
        self.powered, self.leased = True, False
        if self.pins and self.fitted != OLD:
            return
        self.packets.append(WireEvent(self.clock.now, "dhcp-discover", self.fitted, transaction=7))
        if address := self.offer(self.fitted):
            self.packets.append(
                WireEvent(self.clock.now, "dhcp-ack", self.fitted, address, None, 7)
            )
            self.leased = True

    @property
    def answers(self):
        return self.powered and self.leased


class FakeCloud:
    def __init__(self, world):
        self.world = world

    def node(self, name):
        self.world.reach("ironic")
        return self.world.ironic_node

    def nics(self, node):
        self.world.reach("ironic")
        return [self.world.ironic_nic]

    def port(self, port_id):
        self.world.reach("neutron")
        return copy.deepcopy(self.world.neutron)

    def holders(self, mac, network_id):
        return {"other": self.world.taken[mac]} if mac in self.world.taken else {}

    def set_maintenance(self, node, reason):
        self.world.reach("ironic")
        self.world.change("maintenance")
        self.world.ironic_node = dataclasses.replace(
            self.world.ironic_node, maintenance=bool(reason), maintenance_reason=reason
        )

    def set_nic_mac(self, nic, mac):
        if not self.world.ironic_nic.group:
            self._tell_neutron(mac)
        self._edit_nic(mac=mac)

    def set_group_mac(self, group, mac):
        self._tell_neutron(mac)
        self._edit_nic(group_mac=mac)

    def set_nic_link(self, nic, link):
        self._edit_nic(link=link)

    def detach_vif(self, node, vif):
        if self.world.ironic_node.provision_state == "active":
            self._reset(vif)
        self._edit_nic(vif=None)

    def _reset(self, vif):
        self.update_port(vif, {HOST: "", "binding:profile": {}})
        self.update_port(vif, {"mac_address": Mac.random()})

    def attach_vif(self, node, vif, nic):
        now = self.world.ironic_nic
        self.update_port(vif, {"mac_address": now.mac})
        if self.world.neutron[HOST]:  # ironic-attach-resets-mac
            self._reset(vif)
        self.update_port(
            vif, {HOST: node, "binding:profile": {"local_link_information": [now.link]}}
        )
        self._edit_nic(vif=vif)

    def update_port(self, port_id, changes):
        world, port = self.world, self.world.neutron
        world.reach("neutron")
        mac = changes.get("mac_address", port["mac_address"])
        if mac != port["mac_address"]:
            if is_bound(port):
                raise CloudError("PortBound", 409)
            if "pair-keeps-old-mac" not in world.bugs:
                port["allowed_address_pairs"][0]["mac_address"] = mac
            if "name-lost" in world.bugs:
                port["name"] = ""
        world.change("neutron")
        port.update(changes)
        port["binding:vif_type"] = world.vif_type if port[HOST] else "unbound"

    def _edit_nic(self, **fields):
        self.world.reach("ironic")
        self.world.change("ironic")
        self.world.ironic_nic = dataclasses.replace(self.world.ironic_nic, **fields)

    def _tell_neutron(self, mac):
        self.world.reach("ironic")
        host = self.world.neutron[HOST]
        try:
            if "ironic-bound-port" not in self.world.bugs:
                self.update_port("vif-0", {HOST: ""})
            self.update_port("vif-0", {"mac_address": mac})
            if "left-unbound" not in self.world.bugs:
                self.update_port("vif-0", {HOST: host})
        except CloudError:
            raise CloudError("Update MAC address on port: vif-0 failed.", 500) from None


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
        self._command(f"power {state.value}")
        self.world.powered = False
        if state is Power.ON:
            self.world.boot()

    def shut_down(self):
        self._command("shut down")
        self.world.powered = "ignores-shutdown" in self.world.bugs

    def set_locator(self, lit):
        return True

    def host_macs(self):
        return ()

    def _command(self, what):
        self.world.reach("bmc")
        self.world.change(what, hazard=not self.world.ironic_node.maintenance)


class FakeSwapper:
    fidelity = Fidelity.VIRTUAL

    def __init__(self, world):
        self.world = world

    def plan(self, job):
        return ["swap the pretend NIC"]

    def apply(self, job):
        self.world.change("swap", hazard=self.world.powered)
        self.world.fitted = job.nic.spare_mac
        if "imposter" in self.world.bugs:
            self.world.host_key = "ssh-ed25519 AAAAother"
        return self.observe(job)

    def observe(self, job):
        world = self.world
        return FittedNic(world.fitted, {} if world.fitted == OLD else world.spare_link)

    def revert(self, job):
        if "one-way" in self.world.bugs and self.world.fitted != OLD:
            raise SwapperError("there is no way back")
        self.world.change("revert", hazard=self.world.powered)
        self.world.fitted, self.world.host_key = OLD, HOST_KEY


class FakeObserver:
    def __init__(self, world):
        self.world = world

    def events(self):
        if "capture-breaks" in self.world.bugs and self.world.fitted != OLD:
            raise WireError("the capture broke")
        return [] if "deaf" in self.world.bugs else list(self.world.packets)

    def probe_dhcp(self, mac, timeout):
        self.events()
        return None if "deaf" in self.world.bugs else self.world.offer(mac)


class FakeGuest:
    def __init__(self, world, pinned):
        self.world, self.pinned, self.host_key = world, pinned, None

    def run(self, argv, timeout, stdin=""):
        return CommandResult(int(argv[0] == "false"), "", "it went wrong")

    def interfaces(self):
        if not self.world.answers:
            raise ShellUnavailable("no route to host")
        if self.pinned not in (None, self.world.host_key):
            raise HostKeyMismatch("it shows another host key")
        self.host_key = self.world.host_key
        name = "enp2s0" if self.world.fitted == OLD else "enp6s0"
        return [guest.Interface(name, self.world.fitted, (ADDRESS,), True)]


class FakeRig(Rig):
    def __init__(self, world, node):
        super().__init__(node, FakeCloud(world))
        self.world = world
        self.bmc = FakeBmc(world)
        if node.swapper.driver == "pretend":
            self.swapper = FakeSwapper(world)

    def guest(self, address, host_key=None):
        return FakeGuest(self.world, host_key) if self.node.ssh else None

    def observer(self):
        if not self.node.wire:
            raise WireError("the inventory names no wire to capture on")
        return FakeObserver(self.world)

    def ping(self, address):
        self.world.clock.now += 1
        return self.world.answers

    def flush_peer_arp(self, address):
        return True
