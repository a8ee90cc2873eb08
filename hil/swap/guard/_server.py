"""See the server work, and learn from it what to expect afterwards."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hil import guest
from hil.change import NicChange
from hil.errors import DeadlineExceeded, Refused, ShellError
from hil.model import Mac
from hil.protocols import Shell
from hil.snapshot import addresses_of
from hil.swap.guard._rules import Caution
from hil.swap.journal import Baseline
from hil.swap.rig import Rig
from hil.swap.scenario import Pins

_BROKEN = "If its NIC is broken, use the scenario failed-nic; if the new card is in, use adopt"


@dataclass
class Server:
    """`see_it_work` fills in the baseline and the changes, and keeps the shell for later looks."""

    rig: Rig
    baseline: Baseline
    changes: Sequence[NicChange]
    candidates: Sequence[str]  # the addresses at which it may answer, the likeliest first
    shell: Shell | None = None
    interfaces: Sequence[guest.Interface] = ()
    virtual: str | None = None

    def see_it_work(self, timeout: float) -> str:
        if not self.candidates:
            raise Caution("no address of the server is known, so it cannot be seen working")
        if not self.baseline.was_on:
            raise Refused(f"it is not known to be on, so it cannot be seen working. {_BROKEN}")
        try:
            address = self._log_in(timeout)
        except DeadlineExceeded as error:
            raise Refused(f"it does not work before the swap: {error}. {_BROKEN}") from None
        self.baseline.answered = True
        if not self.shell:
            self._ping_the_rest(address)
            raise Caution("ping works, but without an ssh login the guest cannot be checked")
        self._find_card(address)
        self._learn(self.shell)
        self._ping_the_rest(address)
        return f"ping and SSH reach {address}, and the card is {self.baseline.interface}"

    def see_no_old_card(self) -> str:
        """A card is adopted on the operator's word, unless the server contradicts it."""
        if not (self.baseline.was_on and self.candidates):
            return "it cannot be asked which card it has"
        try:
            self._log_in(0)
        except (DeadlineExceeded, ShellError):
            return "it does not answer, as is to be expected"
        for change in self.changes:
            if self.shell and change.spare and not self._has(change.spare):
                raise Refused(f"the server answers and has {self._macs()}, but not {change.spare}")
        return "it answers already"

    def look_for_pins(self, policy: Pins) -> str:
        assert self.shell
        olds = ", ".join(change.old for change in self.changes)
        try:
            pins = [pin for change in self.changes for pin in self._pins(self.shell, change)]
        except ShellError as error:
            if policy is Pins.UNPIN:
                raise Refused(f"the guest cannot be unpinned: {error}") from None
            raise Caution(f"cannot tell whether the guest is pinned to {olds}: {error}") from None
        harmful = _listed(pin for pin in pins if pin.cuts_off)
        if harmful and policy is Pins.REFUSE:
            raise Refused(
                f"the guest is pinned to {olds} in {', '.join(harmful)}, and would come back "
                "without its network. Use --pins unpin to have that edited first, with a backup, "
                "or edit it yourself. --pins ignore swaps regardless"
            )
        if pins and policy is Pins.UNPIN:
            edits = self.rig.drivers.tools.plan_unpin(self.shell, wanted_macs(self.changes))
            self.baseline.edits = [f"{edit.path}: {edit.summary}" for edit in edits]
            if edits:
                return f"{len(edits)} of the guest's files will be edited, with a backup"
        self.baseline.pins = harmful
        if harmful:
            raise Caution(
                f"the guest is pinned to {olds} in {', '.join(harmful)}. "
                "It may come back without its address"
            )
        if pins:
            raise Caution(f"{', '.join(_listed(pins))} names {olds}, which should do no harm")
        return f"nothing in the guest names {olds}"

    def _pins(self, shell: Shell, change: NicChange) -> Sequence[guest.Pin]:
        return self.rig.drivers.tools.find_pins(shell, change.old, change.spare)

    def _log_in(self, timeout: float) -> str:
        rig, tools = self.rig, self.rig.drivers.tools
        self.baseline.address = address = rig.clock.wait_for(
            f"{' or '.join(self.candidates)} to answer ping",
            lambda: next(filter(rig.ping, self.candidates), None),
            timeout,
        )
        if shell := rig.guest(address):
            self.interfaces = rig.clock.wait_for("SSH", lambda: tools.interfaces(shell), timeout)
            self.shell, self.baseline.host_key = shell, shell.host_key
        return address

    def _has(self, mac: Mac) -> guest.Interface | None:
        found = self.interfaces
        return guest.find_card_port(found, mac) or guest.find_interface(found, mac)

    def _macs(self) -> str:
        return ", ".join(dict.fromkeys(one.permanent_mac or one.mac for one in self.interfaces))

    def _find_card(self, address: str) -> None:
        for change in self.changes:
            # Where a guest cannot tell a bond's members apart, it shows only the bond's MAC.
            if own := self._has(change.old):
                change.interface = own.name
            elif not (change.nic and change.nic.group):
                raise Refused(f"the server at {address} has {self._macs()}, and not {change.old}")
        self.baseline.interface = self.changes[0].interface
        for mac, witnesses in self.baseline.other_macs.items():
            if guest.find_card_port(self.interfaces, mac):
                witnesses.append("guest")

    def _learn(self, shell: Shell) -> None:
        tools = self.rig.drivers.tools
        for vif in (change.vif for change in self.changes if change.vif):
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
        for vif in (change.vif for change in self.changes if change.vif):
            used = [ip for ip in addresses_of(vif.port) if vif.in_use is None or ip in vif.in_use]
            vif.answering = [ip for ip in used if ip == answered or self.rig.ping(ip)]


def wanted_macs(changes: Sequence[NicChange]) -> dict[Mac, Mac | None]:
    return {change.old: change.spare for change in changes}


def _listed(pins: Iterable[guest.Pin]) -> list[str]:
    return list(dict.fromkeys(map(str, pins)))
