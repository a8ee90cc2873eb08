"""The harness's drivers and locks, acting on a `World`."""

import contextlib

from support.sample_server import (
    HOST_KEY,
    NEW,
    NEW_2,
    OLD,
    OLD_2,
)

from hil import guest
from hil.errors import (
    BmcError,
    HostKeyMismatch,
    Refused,
    ShellError,
    ShellUnavailable,
    SwapperError,
    WireError,
)
from hil.model import (
    BmcIdentity,
    CommandResult,
    Fidelity,
    FittedNic,
    Power,
    WireEvent,
    WireKind,
)
from hil.swap import locks


class FakeBmc:
    def __init__(self, world):
        self.world = world

    def identity(self):
        self.world.reach("bmc")
        return BmcIdentity(self.world.system_uuid, self.world.serial)

    def power(self):
        self.world.reach("bmc")
        if "bmc-refuses" in self.world.bugs:
            self.world.changes.append("refused login")
            raise BmcError("the BMC refused the login")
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
        return tuple(self.world.card) if self.world.bmc_lists_macs else ()

    def obstacles(self, cut_power=False):
        return []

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
        return FittedNic(mac, self.world.spare_link if mac not in self.world.old_card else {})

    def revert(self, job):
        if "one-way" in self.world.bugs and self.world.card != self.world.old_card:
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
        self.world.catch_up()
        return [] if "deaf" in self.world.bugs else list(self.world.packets)

    def probe_dhcp(self, mac, timeout, forge, counts):
        """Like OVN, the pretend DHCP answers only a forged probe, unless it is dnsmasq."""
        world = self.world
        self.events()
        if forge:
            world.forged.append(mac)
            if any(server.powered and mac in server.card for server in world.rack):
                world.hazards.append(f"forged {mac}, which a running server has")
        offers = {"192.0.2.2": world.offer(mac) if forge or "dnsmasq" in world.bugs else None}
        if "inspection" in world.bugs and not world.port_of(mac):
            offers["192.0.2.3"] = "192.0.2.250"
        if "first-probe-lost" in world.bugs and len(world.forged) == 1:
            offers = {}
        for server, address in offers.items():
            offer = WireEvent(world.clock.now, WireKind.DHCP_OFFER, mac, address, server=server)
            if address and "deaf" not in world.bugs and counts(offer):
                return offer
        world.clock.now += timeout
        return None

    def ask_for(self, address):
        if mac := self.world.holder(address):
            self.world.packets.append(
                WireEvent(self.world.clock.now, WireKind.ARP_REPLY, mac, address)
            )

    def announce(self, mac, addresses):
        for address in addresses:
            self.world.peer_cache[address] = mac, None
            event = WireEvent(
                self.world.clock.now, WireKind.ARP_REQUEST, mac, address, address, probe=True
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
        if argv[:3] == ["ip", "neigh", "show"]:
            mac, _ = world.peer_cache.get(argv[-1], (None, None))
            shown = mac and world.route == "direct"
            return CommandResult(0, f"{argv[-1]} dev probe lladdr {mac}" if shown else "", "")
        if argv[:3] == ["ip", "route", "get"]:
            return CommandResult(0 if world.route else 2, f"{argv[-1]} {world.route} x", "")
        if world.clock.now < world.refuses_logins_until and world.holder(self.access.address):
            world.refused_logins += 1
            raise ShellError("it refused the login")
        if not (world.route and world.holder(self.access.address)):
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
            name = f"enp{2 if mac in world.old_card else 6}s0" + (f"f{number}" if number else "")
            addresses = (world.held[mac],) if mac in world.held else ()
            found.append(guest.Interface(name, mac, addresses, mac in world.cabled))
        return found

    def addressing(self, shell, interface):
        return dict.fromkeys(interface.addresses, "static" if self.world.static else "dhcp")

    def virtual_platform(self, shell):
        return self.world.virtual

    def announce(self, shell, interface):
        for address in interface.addresses:
            self.world.peer_cache[address] = interface.mac, None
            event = WireEvent(
                self.world.clock.now, WireKind.ARP_REQUEST, interface.mac, address, address
            )
            self.world.packets.append(event)
        return list(interface.addresses)

    def find_pins(self, shell, mac, new=None):
        if "unreadable" in self.world.bugs:
            raise guest.GuestError("cannot tell whether the guest is pinned")
        return self.world.pins if mac == self.world.old_card[0] else []

    def card_demand(self, shell, mac):
        return "Use the same model in the same slot." if "by-name" in self.world.bugs else None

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

    def restore_pins(self, shell, run_id, tell):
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
        self.reserved = {}

    @contextlib.contextmanager
    def hold(self, node_uuid, run_id, resuming=False, clock=None):
        if others := [one for one in self.reservations() if one.run_id != run_id]:
            raise Refused(locks.needs_recovery(others[0]))
        yield

    def reservations(self, node_uuid=None):
        return list(self.reserved.values())

    def reserve(self, node_uuid, run_id):
        self.reserved[run_id] = locks.Reservation(node_uuid, run_id, "runner")

    def still_holds(self, node_uuid, run_id):
        return run_id in self.reserved

    def release(self, run_id):
        self.reserved.pop(run_id, None)
