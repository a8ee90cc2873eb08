"""A machine behind a Neutron port, and the traffic that a test can have it send."""

import abc
from typing import Any

from tempest import config

from hil import guest, snapshot
from hil.clock import CLOCK
from hil.guest.script import run_script
from hil.model import Mac
from hil.protocols import Shell
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

# The nudge that a test may give only at the price of the deviation `reports-lost`.
REPORTS_REPEATED = "reports-repeated"

# A tool that is missing must not look like a packet that was dropped.
_SUCCEEDS = """
"$@" </dev/null 2>&1
status=$?
case $status in 126 | 127) exit $status ;; esac
echo " $status"
"""


class Guest(abc.ABC):
    """A VM or a network namespace. Commands are those that BusyBox and iproute2 have in common."""

    toolbox: tuple[str, ...] = ()  # what goes before `ping`, `nc` and the like

    def __init__(self, shell: Shell, ports_client: Any, network: Json, port: Json) -> None:
        self.shell, self.ports_client = shell, ports_client
        self.network, self.port = network, port

    def __str__(self) -> str:
        return f"{self.address} ({self.mac})"

    @abc.abstractmethod
    def unplug(self, next_mac: Mac) -> None:
        """Remove the NIC without a word to the network, and leave the port free to be updated."""

    @abc.abstractmethod
    def plug(self) -> None:
        """Fit a NIC with the port's present MAC, and return once it has taken a lease."""

    @property
    def mac(self) -> Mac:
        return snapshot.mac_of(self.port)

    @property
    def address(self) -> str:
        return snapshot.addresses_of(self.port)[0]

    @property
    def address6(self) -> str:
        return next(each for each in snapshot.addresses_of(self.port) if ":" in each)

    def read_port(self) -> Json:
        self.port = self.ports_client.show_port(self.port["id"])["port"]
        return self.port

    def update_port(self, **attributes: Any) -> None:
        self.port = self.ports_client.update_port(self.port["id"], **attributes)["port"]

    def wait_for_port(self, attribute: str, value: object) -> None:
        CLOCK.wait_for(
            f"port {self.port['id']} to have {attribute} {value!r}",
            lambda: self.read_port()[attribute] == value,
            CONF.mac_update.dataplane_timeout,
        )

    def nic(self, mac: str | None = None) -> guest.Interface:
        """The interface that has the port's MAC, or that one, whatever it is called."""
        present = guest.interfaces(self.shell)
        if found := guest.find_interface(present, mac or self.mac):
            return found
        raise AssertionError(f"the guest should have {mac or self.mac}, but has {present}")

    def run(self, *argv: str) -> str:
        return run_script(self.shell, f"run {' '.join(argv)}", '"$@"', *argv, root=True)

    def attempt(self, tool: str, *arguments: str) -> tuple[bool, str]:
        """Whether the tool succeeded, and what it printed."""
        argv = (*self.toolbox, tool, *arguments)
        output = run_script(self.shell, f"run {tool}", _SUCCEEDS, *argv, root=True)
        said, _, status = output.rstrip().rpartition(" ")
        return status == "0", said

    def pings(self, address: str, *options: str, wait: int = 1) -> bool:
        tool = "ping6" if ":" in address else "ping"
        return self.attempt(tool, "-c", "1", "-W", str(wait), *options, address)[0]

    def connects(self, address: str, port: int, wait: int = 1) -> bool:
        """Whether a TCP segment gets there and is answered. A refusal is an answer."""
        connected, said = self.attempt("nc", "-w", str(wait), address, str(port))
        return connected or "refused" in said or "SSH-" in said

    def add_address(self, address: str) -> None:
        if ":" in address:
            cidr, flags = f"{address}/{self.network['prefix_length6']}", ["nodad"]
        else:
            cidr, flags = f"{address}/{self.network['prefix_length']}", []
        self.run("ip", "address", "add", cidr, "dev", self.nic().name, *flags)

    def forget_neighbours(self) -> None:
        """Empty the ARP cache. Stale entries have a test of their own."""
        self.run("ip", "neigh", "flush", "dev", self.nic().name)
