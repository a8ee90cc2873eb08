"""What the swap needs from the world. Every call ends within a limit and raises only `HilError`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from hil.clock import Clock
from hil.model import (
    BmcIdentity,
    CommandResult,
    Fidelity,
    FittedNic,
    Mac,
    Nic,
    Node,
    Power,
    WireEvent,
)
from hil.snapshot import Instance, IronicNode, IronicPort, Port, Rights


class Bmc(Protocol):
    """A server's BMC. A request returns once it is accepted, and `power` shows its effect."""

    def identity(self) -> BmcIdentity: ...

    def power(self) -> Power: ...

    def set_power(self, state: Power) -> None:
        """Switch on, or cut the power. Asking for the present state is a success."""

    def shut_down(self) -> None:
        """Ask the operating system to power off."""

    def set_locator(self, lit: bool) -> bool:
        """Switch the locator light. Return False if this BMC has none."""

    def host_macs(self) -> tuple[Mac, ...]:
        """The server's own MACs, freshly read. Empty where the BMC cannot tell, as over IPMI."""

    def obstacles(self, cut_power: bool = False) -> Sequence[str]:
        """Say what would stop a swap halfway. `cut_power` is the scenario's. Changes nothing."""

    def console(self) -> "Console":
        """Begin to record the serial console, or raise `BmcError`."""

    def close(self) -> None: ...


class Console(Protocol):
    """A serial console that is being recorded."""

    @property
    def text(self) -> str: ...

    def close(self) -> None: ...


class Process(Protocol):
    """A running command that is spoken to in lines."""

    def write_line(self, line: str) -> None: ...

    def read_line(self, timeout: float) -> str | None:
        """The next line of output, or None if none came in time. Raises once the command ended."""

    def close(self) -> None: ...


class Shell(Protocol):
    @property
    def host_key(self) -> str | None:
        """The key that the host showed, as "TYPE BASE64". None if local or not yet connected."""

    def run(self, argv: Sequence[str], timeout: float, stdin: str = "") -> CommandResult:
        """Run a command, with each argument as it is. A failing status is no error."""

    def spawn(self, argv: Sequence[str]) -> Process: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class SwapJob:
    """One change of one NIC. `nic.mac` is the old address and `nic.spare_mac` the wanted one."""

    run_id: str
    node: Node
    nic: Nic
    bmc: Bmc
    directory: Path  # private to this run, and outlives the process; made before `apply`
    timeout: float
    clock: Clock
    say: Callable[[str], None]
    card: Sequence[Nic] = ()  # every NIC that changes behind this shutdown, `nic` among them


class NicSwapper(Protocol):
    """Software that changes a NIC.

    `apply` and `revert` are called with the server off, once for each NIC of the card, and again
    after a crash. A swapper that cannot put the old NIC back says so with `reverts = False`. One
    whose new NIC is on another switch port says so with `moves_switch_port = True`.
    """

    @property
    def fidelity(self) -> Fidelity: ...

    def plan(self, job: SwapJob) -> Sequence[str]:
        """Say what `apply` would do, or raise if it cannot work. Changes nothing."""

    def apply(self, job: SwapJob) -> FittedNic: ...

    def observe(self, job: SwapJob) -> FittedNic | None:
        """What is fitted now, or None if software cannot tell. Changes nothing."""

    def revert(self, job: SwapJob) -> None:
        """Bring the old NIC back, or raise `SwapperError`."""


class Observer(Protocol):
    """A capture. Once it has broken, every call but `close` raises `WireError`."""

    def start(self) -> None:
        """Return once packets are being captured."""

    def events(self) -> Sequence[WireEvent]:
        """Everything seen since `start`, oldest first."""

    def probe_dhcp(
        self, mac: Mac, timeout: float, forge: bool, counts: Callable[[WireEvent], bool]
    ) -> WireEvent | None:
        """Send a DHCP discover for that MAC, and return the first offer that counts.

        With `forge` the frame comes from that MAC, and not from the capture host's own.
        """

    def ask_for(self, address: str) -> None:
        """Ask by ARP or neighbour discovery who has the address. The answer is among the events."""

    def announce(self, mac: Mac, addresses: Iterable[str]) -> None:
        """Tell the network's hosts that the addresses are now at that MAC."""

    def pcap(self) -> bytes: ...

    def close(self) -> None: ...


class Cloud(Protocol):
    """Ironic, Neutron and Nova. A service that is down or busy raises `CloudUnavailable`."""

    def node(self, name_or_uuid: str) -> IronicNode: ...

    def ironic_ports(self, node: str) -> Sequence[IronicPort]: ...

    def port(self, port_id: str) -> Port: ...

    def holders(self, mac: Mac, network_id: str) -> Mapping[str, str]:
        """Who has this MAC in Ironic, or on that network: a description for each id."""

    def node_with(self, mac: Mac) -> str | None:
        """Name the node that has an Ironic port with this MAC."""

    def inspection(self, node: str) -> Mapping[str, Any]:
        """Read what inspection found in the node. Empty if there was none, or Ironic hides it."""

    def set_maintenance(self, node: str, reason: str | None) -> None:
        """Put the node in maintenance with this reason, or with None end that."""

    def set_mark(self, node: str, mark: Mapping[str, Any] | None) -> None:
        """Write `IronicNode.mark`. None removes one that is there."""

    def dead_agents(self, host: str) -> Sequence[str]:
        """Name Neutron's agents for this host that are not alive."""

    def set_nic_mac(self, nic: str, mac: Mac) -> None: ...

    def create_nic(self, node: str, mac: Mac) -> str:
        """Enrol a port from which the node does not boot, and return its UUID."""

    def delete_nic(self, nic: str) -> None: ...

    def set_group_mac(self, group: str, mac: Mac) -> None: ...

    def set_nic_link(self, nic: str, link: Mapping[str, str]) -> None: ...

    def attach_vif(self, node: str, vif: str, nic: IronicPort) -> None: ...

    def detach_vif(self, node: str, vif: str) -> None: ...

    def update_port(self, port_id: str, changes: Port, revision: int | None = None) -> None:
        """Update the port, or raise `PortChanged` if it is no longer at that revision."""

    def subnet(self, subnet_id: str) -> Mapping[str, Any]: ...

    def rights(self) -> Rights | None:
        """Say what the token may do in Ironic. None where there is no Keystone."""

    def set_power(self, node: str, state: Power) -> None:
        """Switch the server through Ironic, so that its record and Nova's follow."""

    def shut_down(self, node: str, timeout: int) -> None:
        """Have Ironic ask the operating system to power off, and wait so long for that."""

    def instance(self, instance_id: str) -> Instance | None:
        """Read Nova's server. None if there is no Nova, or it has no such server."""

    def set_instance_lock(self, instance_id: str, reason: str | None) -> None:
        """Lock the instance with this reason, or with None unlock it."""

    def start_instance(self, instance_id: str) -> None: ...

    def reboot_instance(self, instance_id: str) -> None:
        """Reboot the instance gently, as `openstack server reboot` does."""

    def describe(self) -> Mapping[str, str]:
        """Which cloud this is, for a report: its endpoint and region."""
