"""Everything that a check may look at: the server as it was found, and as the probes see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hil.change import NicChange, Vif
from hil.model import CommandResult, Mac, WireEvent
from hil.record import Blame
from hil.snapshot import DEPLOYED_STATES, IronicPort, Port

# The guest's editors are slow to import, and every journal has a `Baseline`.
if TYPE_CHECKING:
    from hil.guest import Interface


@dataclass
class Baseline:
    """The server as the run found it. The guard fills it in, and the journal keeps it."""

    node_uuid: str = ""
    provision_state: str | None = None  # None in a journal of version 1, until the first look
    instance: str | None = None
    lockable: bool = False  # whether Nova has the instance, and nobody has locked it
    taken_maintenance: bool = False  # someone else's, which the run works under
    taken_reason: str | None = None  # its reason; None in an older journal, until the first look
    sets_boot_device: bool = False  # so it is switched on through Ironic
    was_on: bool = True
    address: str | None = None  # where it answered, or is likeliest to. None if out of reach
    addresses: list[str] = field(default_factory=list)  # those of the card's ports
    answered: bool = False  # whether it answered, by SSH where there is a login
    drops_ping: bool = False  # only SSH reached it
    neighbour: Mac | None = None  # what the peer's neighbour table had for `address`
    host_key: str | None = None
    guest_macs: list[Mac] = field(default_factory=list)  # of all its NICs; empty if not seen
    bmc_macs: list[Mac] = field(default_factory=list)
    bmc_uuid: str | None = None
    bmc_serial: str | None = None
    nic_names: list[str] = field(default_factory=list)  # all those of the inventory's node
    physical: bool = False  # whether the guest was asked, and showed no sign of being virtual
    pins: list[str] = field(default_factory=list)  # those that would cut it off
    edits: list[str] = field(default_factory=list)  # what `unpin` is to do, in words
    card_demand: str | None = None  # what the new card must be, for the guest's settings to fit
    swapper_plan: list[str] = field(default_factory=list)

    @property
    def deployed(self) -> bool:
        return self.provision_state in DEPLOYED_STATES


@dataclass
class Observed:
    """One pass through the loop. A field that is None or empty has not been observed."""

    changes: Sequence[NicChange]
    baseline: Baseline = field(default_factory=Baseline)
    others: Sequence[NicChange] = ()  # the node's other NICs, which should stay as they are
    has_login: bool = False
    known_host_key: str | None = None
    last_ping: float | None = None
    unseen_accepted: bool = False  # the user has said that the server may be out of sight

    # The server.
    address: str | None = None  # where it answered, or else where it is looked for first
    restarted: bool = False
    checked: bool = False  # whether the probes of the server have all had their turn
    answered_at: float | None = None
    pinged: list[str] = field(default_factory=list)  # the addresses that answered ping
    silent: dict[str, str] = field(default_factory=dict)  # address -> how long it was waited for
    neighbours: dict[str, Mac] = field(default_factory=dict)  # address -> the MAC that answered
    flushed: bool = False  # whether the peer's ARP entry was dropped
    announced_by: str | None = None
    interfaces: Sequence["Interface"] | None = None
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
    forges: bool = False  # whether a probe may come from a MAC of the server's
    # By old MAC: what a probe was offered for that MAC, and for the new one.
    old_offers: dict[Mac, str | None] = field(default_factory=dict)
    new_offers: dict[Mac, str | None] = field(default_factory=dict)

    # One more reboot, through Nova.
    reboot_wanted: bool = False
    reboot_trouble: tuple[Blame, str] | None = None
    rebooted: bool = False
    lost_after_reboot: bool = False

    # The cloud, by id.
    ironic_ports: Mapping[str, IronicPort] = field(default_factory=dict)
    ports: Mapping[str, Port] = field(default_factory=dict)

    @property
    def vifs(self) -> list[tuple[NicChange, Vif]]:
        return [(change, change.vif) for change in self.changes if change.vif]

    @property
    def guest_addresses(self) -> set[str]:
        return {address for one in self.interfaces or () for address in one.addresses}

    def card_port(self, mac: Mac) -> "Interface | None":
        from hil.guest import find_card_port

        return find_card_port(self.interfaces or (), mac)

    def missing_addresses(self, change: NicChange) -> list[str]:
        """The port's addresses that the guest should have, and has not."""
        if not change.vif:
            return []
        if (in_use := change.vif.in_use) is None:
            # Unless the guest was seen beforehand, any one of them will do.
            wanted = list(change.addresses.values())
            return [] if self.guest_addresses.intersection(wanted) else wanted[:1]
        wanted = [now for before, now in change.addresses.items() if before in in_use]
        kept = [address for address in wanted if address in change.vif.present_addresses]
        return [address for address in kept if address not in self.guest_addresses]

    def misplaced_addresses(self, change: NicChange) -> list[str]:
        """The port's addresses that the guest has on another port of the card."""
        macs = {mac for one in self.changes for mac in (one.old, one.fitted)}
        others = map(self.card_port, macs - {change.fitted, change.port_mac})
        held = {address for port in others if port for address in port.addresses}
        return [address for address in change.addresses.values() if address in held]

    def expected_pings(self) -> list[str]:
        """The addresses that answered ping before the swap, as they should be now."""
        others = [
            now
            for change, vif in self.vifs
            for before, now in change.addresses.items()
            if before in vif.answering and now in vif.present_addresses
        ]
        first = self.address if self.baseline.answered and not self.baseline.drops_ping else None
        return list(dict.fromkeys(filter(None, [first, *others])))
