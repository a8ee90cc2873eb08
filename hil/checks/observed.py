"""Everything that a check may look at. The probes fill it in as the run goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hil import guest
from hil.change import NicChange, Vif
from hil.model import CommandResult, Mac, WireEvent
from hil.record import Blame
from hil.snapshot import IronicNic, Port


@dataclass
class Observed:
    """A field that is None or empty has not been observed."""

    changes: Sequence[NicChange]
    has_login: bool = False
    address: str | None = None  # the one at which the server is pinged first, and logged in to

    # From before the swap.
    adopted: bool = False  # the card was in before the run began
    answered_before: bool = False
    known_host_key: str | None = None
    pins: Sequence[str] = ()  # what still names an old MAC in the guest, and would cut it off
    # For each MAC of the node's other Ironic ports, who saw it: the guest, the BMC or neither.
    other_macs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    last_ping: float | None = None

    # The server.
    restarted: bool = False
    checked: bool = False  # whether the probes of the server have all had their turn
    answered_at: float | None = None
    silent: dict[str, str] = field(default_factory=dict)  # address -> how long it was waited for
    flushed: bool = False  # whether the peer's ARP entry was dropped
    announced_by: str | None = None
    interfaces: Sequence[guest.Interface] | None = None
    addressing: dict[str, str] = field(default_factory=dict)  # address -> how the guest got it
    host_key: str | None = None
    ssh_failure: tuple[Blame, str] | None = None
    # By name: the program, and its result or why it could not be run.
    commands: dict[str, tuple[str, CommandResult | str]] = field(default_factory=dict)
    bmc_macs: Sequence[Mac] = ()
    console_blame: str | None = None

    # The wire, without the harness's own announcements.
    events: Sequence[WireEvent] | None = None
    wire_error: str | None = None
    # By old MAC: what a probe was offered as that MAC, and as the new one.
    offers: dict[Mac, tuple[str | None, str | None]] = field(default_factory=dict)

    # One more reboot, through Nova.
    reboot_wanted: bool = False
    reboot_trouble: tuple[Blame, str] | None = None
    rebooted: bool = False

    # The cloud, by id.
    nics: Mapping[str, IronicNic] = field(default_factory=dict)
    ports: Mapping[str, Port] = field(default_factory=dict)

    @property
    def vifs(self) -> list[tuple[NicChange, Vif]]:
        return [(change, change.vif) for change in self.changes if change.vif]

    @property
    def guest_addresses(self) -> set[str]:
        return {address for one in self.interfaces or () for address in one.addresses}

    def card_port(self, mac: Mac) -> guest.Interface | None:
        return guest.find_card_port(self.interfaces or (), mac)

    def needed_addresses(self, change: NicChange) -> list[str]:
        """The port's addresses that the guest had before, as they should be now."""
        in_use = (change.vif and change.vif.in_use) or {}
        return [now for before, now in change.addresses.items() if before in in_use]

    def pinged_addresses(self) -> list[str]:
        """The server's address, and each other that answered before the swap."""
        others = [
            now
            for change, vif in self.vifs
            for before, now in change.addresses.items()
            if before in vif.answering
        ]
        return list(dict.fromkeys([self.address, *others])) if self.address else []
