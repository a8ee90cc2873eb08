"""See the server work, and learn from it what to expect afterwards."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hil import guest
from hil.change import NicChange
from hil.checks import new_mac
from hil.checks.observed import Baseline, Observed
from hil.errors import DeadlineExceeded, Refused, ShellError, Unavailable
from hil.guest.links import card_ports
from hil.model import Doubt
from hil.protocols import Shell
from hil.snapshot import addresses_of
from hil.swap import witnesses
from hil.swap.guard.rules import Caution, doubt
from hil.swap.rig import Rig, Route
from hil.swap.scenario import Pins, Scenario

_BROKEN = "If its card is dead, add --dead-card. If the new card is in already, use adopt"
_A_LOGIN = "a login (--ssh USER, or the inventory's ssh)"


@dataclass
class Server:
    """Fills in the baseline and the NICs, and keeps the shell for later looks."""

    rig: Rig
    scenario: Scenario
    baseline: Baseline
    changes: Sequence[NicChange]
    others: Sequence[NicChange]
    candidates: Sequence[str]  # the addresses at which it may answer, the likeliest first
    shell: Shell | None = None
    interfaces: Sequence[guest.Interface] = ()
    virtual: str | None = None

    def see_it_work(self) -> str:
        """Reach the server with its old card. A scenario without a baseline tries only once."""
        required = self.scenario.baseline
        if not self.candidates:
            raise Caution("no address of the server is known, so it cannot be seen working")
        try:
            if not self.baseline.was_on:
                raise DeadlineExceeded("it is switched off")
            address = self._reach(self.scenario.timeouts.baseline if required else 0)
        except DeadlineExceeded as error:
            if required:
                raise Refused(f"it does not work before the swap: {error}. {_BROKEN}") from None
            return "it does not answer, as is to be expected with a dead card"
        self.baseline.answered = True
        if self.shell:
            self._find_card(address)
            self._learn(self.shell)
        self._ping_the_rest(address)
        if not self.shell:
            raise Caution("without an ssh login, only ping can show that the server works")
        names = ", ".join(change.interface or "not seen" for change in self.changes)
        how = "SSH reaches" if self.baseline.drops_ping else "ping and SSH reach"
        return f"{how} {address}, and the card is {names}"

    def see_new_card(self) -> str:
        """Refuse an adoption that a witness contradicts, or that a working server does not need."""
        seen = Observed(self.changes, Baseline(), self.others, bmc_macs=self.baseline.bmc_macs)
        address = None
        # Ironic's record of the power may be out of date.
        if (self.baseline.was_on or self.rig.through_ironic) and self.candidates:
            with contextlib.suppress(DeadlineExceeded, ShellError):
                address = self._reach(0)
        if all(change.fitted.is_placeholder for change in self.changes):
            return self._see_card_gone(address)
        if address and self.shell:
            seen.interfaces = self.interfaces
        elif address and self.baseline.neighbour:
            seen.neighbours[address] = self.baseline.neighbour
        new = [change for change in self.changes if change.new]
        if found := witnesses.contradiction(seen):
            shown = ", ".join(found.shows or filter(None, found.macs.values()))
            wrong = ", ".join(one.fitted for one in self.changes if one.name in found.macs)
            where = ", ".join(f"{mac} as {name}" for name, mac in found.macs.items() if mac)
            raise Refused(
                f"{found.witness} shows {where or shown or 'other MACs'}, and not {wrong}"
            )
        listed = self.baseline.bmc_macs
        kept = [one.old for one in new if one.old in listed and one.fitted not in listed]
        shown_by = [witness for change in new for witness in new_mac.witnesses(seen, change)]
        # Many BMCs read the cards only when the server starts.
        if kept and self.baseline.was_on and not shown_by:
            raise Refused(f"the server is on, and its BMC still lists {', '.join(kept)}")
        if address and not shown_by:
            raise Refused(
                f"the server answers at {address}, and nothing shows that it has "
                f"{', '.join(one.fitted for one in new)}. Give {_A_LOGIN}, or "
                "run this from a host on the server's network"
            )
        return f"the new card is shown by the {shown_by[0]}" if shown_by else "it does not answer"

    def _see_card_gone(self, address: str | None) -> str:
        """Refuse to free the MACs of a card that may still be at work in this server."""
        baseline = self.baseline
        listed = baseline.bmc_macs if baseline.was_on else []
        shown = [*listed, *(port.own_mac for port in card_ports(self.interfaces))]
        if still := [change.old for change in self.changes if change.old in shown]:
            raise Refused(f"the server is on, and still has {', '.join(still)}")
        if address and not self.shell:
            raise Refused(f"the server answers at {address}, so it has a card")
        if baseline.was_on and baseline.deployed and not (self.shell or self._is_within_reach()):
            self._doubt("it is on and out of this host's reach, so it may be using that card")
        return "nothing shows that the card is still in"

    def look_ahead(self, typed: bool) -> str:
        """Make sure that something could show afterwards that it works, and which card it has."""
        baseline = self.baseline
        if not (baseline.answered or self.shell or self._is_within_reach()):
            baseline.address = None
            if not baseline.deployed:
                return "it has no system that could answer"
            self._doubt(
                "nothing could show afterwards that it works: none of its addresses is on this "
                "host's network, and no ssh login reaches one"
            )
        if self.rig.node.ssh or not baseline.deployed:
            return "it can be seen working afterwards"
        if typed and self.changes[1:]:
            self._doubt("only an ssh login could show which of the card's MACs is on which cable")
        if not baseline.answered:
            return "it can be seen working afterwards"
        own = {mac for nic in (*self.changes, *self.others) for mac in (nic.old, nic.port_mac)}
        if baseline.neighbour not in (None, *own):
            self._doubt(f"{baseline.neighbour} answers at {baseline.address}, and is not its MAC")
        if typed and (hidden := [one.name for one in self.changes if not self._is_in_sight(one)]):
            self._doubt(
                f"nothing could show afterwards which MAC {', '.join(hidden)} has, so a slip of "
                "the technician's would go unnoticed. An ssh login or a wire would show it"
            )
        return "it can be seen working afterwards"

    def look_for_pins(self) -> str:
        """Refuse a guest whose settings would cut it off, or may. Plan the edits of `unpin`."""
        policy, olds = self.scenario.pins, ", ".join(change.old for change in self.changes)
        if not self.shell:
            return self._without_a_look(policy)
        tools = self.rig.drivers.tools
        try:
            pins = [
                p for one in self.changes for p in tools.find_pins(self.shell, one.old, one.spare)
            ]
            if policy is Pins.UNPIN:
                edits = tools.plan_unpin(self.shell, {one.old: one.spare for one in self.changes})
                self.baseline.edits = [f"{edit.path}: {edit.summary}" for edit in edits]
            if self.baseline.edits:
                return f"{len(self.baseline.edits)} of the guest's files will be written"
            demands = (tools.card_demand(self.shell, change.old) for change in self.changes)
            self.baseline.card_demand = " ".join(dict.fromkeys(filter(None, demands))) or None
        except ShellError as error:
            if policy is Pins.IGNORE:
                raise Caution(str(error)) from None
            raise Refused(f"{error}. To swap regardless, use --pins ignore") from None
        if harmful := _listed(pin for pin in pins if pin.cuts_off):
            pinned = f"the guest is pinned to {olds} in {', '.join(harmful)}"
            if policy is not Pins.IGNORE:
                raise Refused(
                    f"{pinned}, and would come back without its network. Use --pins unpin to "
                    "have that edited first, with a backup, or edit it yourself. "
                    "--pins ignore swaps regardless"
                )
            self.baseline.pins = harmful
            raise Caution(f"{pinned}. It may come back without its address")
        if pins:
            raise Caution(f"{', '.join(_listed(pins))} names {olds}, which does no harm")
        if self.baseline.card_demand:
            raise Caution(f"{self.baseline.card_demand} --pins unpin lifts that demand")
        return f"nothing in the guest names {olds}"

    def _without_a_look(self, policy: Pins) -> str:
        cause = "it does not answer" if self.rig.node.ssh else "there is no ssh login"
        remedy = "" if self.rig.node.ssh else f". Give {_A_LOGIN}"
        if policy is Pins.UNPIN:
            raise Refused(f"the guest cannot be unpinned, because {cause}{remedy}")
        if not self.baseline.deployed:
            return "it has no system whose settings could name the MAC"
        risk = f"the guest may be pinned to its old MAC, which cannot be read because {cause}"
        # A server that is cut off already has nothing more to lose.
        if policy is Pins.IGNORE or not (self.baseline.answered or self.scenario.baseline):
            raise Caution(risk)
        raise Refused(f"{risk}{remedy}. To swap regardless, use --pins ignore")

    def _doubt(self, cause: str) -> None:
        doubt(self.rig.node, self.scenario, Doubt.UNSEEN, cause)

    def _is_within_reach(self) -> bool:
        rig = self.rig
        if any(rig.route(rig.peer, address) is Route.DIRECT for address in self.candidates):
            return True
        # Beyond a router, whatever answers ping may be another machine with the same address.
        targets = [self._login_address(address) for address in self.candidates if rig.node.ssh]
        return any(rig.route(rig.ssh_origin, target) is not Route.NONE for target in targets)

    def _is_in_sight(self, change: NicChange) -> bool:
        if change.old in self.baseline.bmc_macs:
            return True
        vif = change.vif if change.leads else None
        return bool(vif and (vif.on_wire or change.old in map(self.rig.neighbour, vif.answering)))

    def _login_address(self, address: str) -> str:
        return (self.rig.node.ssh and self.rig.node.ssh.address) or address

    def _reach(self, timeout: float) -> str:
        """Wait for ping or SSH to reach the server, and then for the login if there is one."""
        rig, baseline = self.rig, self.baseline
        trouble = f"{' or '.join(self.candidates)} does not answer"
        for _ in rig.clock.attempts(timeout, what="the server to answer with its old card"):
            pinged = next(filter(rig.ping, self.candidates), None)
            address = pinged or self._login_address(self.candidates[0])
            if shell := rig.guest(self._login_address(address)):
                try:
                    self.interfaces = rig.drivers.tools.interfaces(shell)
                except Unavailable as error:
                    shell.close()
                    trouble = f"{address} answers ping, but {error}" if pinged else trouble
                    continue
                self.shell, baseline.host_key = shell, shell.host_key
                # It may have come up between the two tries.
                pinged = pinged or next(filter(rig.ping, self.candidates), None)
            if pinged or shell:
                baseline.address, baseline.drops_ping = pinged or address, not pinged
                baseline.neighbour = rig.neighbour(pinged) if pinged and not shell else None
                return baseline.address
        raise DeadlineExceeded(f"after {timeout:g} s, {trouble}" if timeout else trouble)

    def _find_card(self, address: str) -> None:
        macs = [port.own_mac for port in card_ports(self.interfaces)]
        self.baseline.guest_macs = list(dict.fromkeys(macs))
        for nic in (*self.changes, *self.others):
            if port := guest.find_card_port(self.interfaces, nic.old):
                nic.interface, nic.place = port.name, port.place
                nic.had_carrier, nic.master = port.up, port.master
        for change in self.changes:
            # A dead card may not show at all, and some bonds show only their own MAC.
            if self.scenario.baseline and not (change.interface or change.bonded):
                found = ", ".join(self.baseline.guest_macs)
                raise Refused(f"the server at {address} has {found}, and not {change.old}")

    def _learn(self, shell: Shell) -> None:
        tools = self.rig.drivers.tools
        for change in self.changes:
            if not (vif := change.vif) or not (self.scenario.baseline or change.had_carrier):
                continue
            vif.in_use = {}
            for interface in self.interfaces:
                if held := [ip for ip in addresses_of(vif.port) if ip in interface.addresses]:
                    vif.in_use |= dict.fromkeys(held, "unknown")
                    with contextlib.suppress(ShellError):
                        origins = tools.addressing(shell, interface)
                        vif.in_use |= {ip: origins[ip] for ip in held if ip in origins}
        with contextlib.suppress(ShellError):
            self.virtual = tools.virtual_platform(shell)
            self.baseline.physical = not self.virtual

    def _ping_the_rest(self, answered: str) -> None:
        if self.baseline.drops_ping:
            return
        for vif in (change.vif for change in self.changes if change.vif):
            used = [ip for ip in addresses_of(vif.port) if vif.in_use is None or ip in vif.in_use]
            vif.answering = [ip for ip in used if ip == answered or self.rig.ping(ip)]


def _listed(pins: Iterable[guest.Pin]) -> list[str]:
    return list(dict.fromkeys(map(str, pins)))
