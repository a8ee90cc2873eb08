"""A machine behind a Neutron port, and the traffic that a test can have it send."""

import abc

from tempest import config

from hil import guest, snapshot
from hil.clock import CLOCK
from hil.guest.script import run_script

CONF = config.CONF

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

    def __init__(self, shell, ports_client, network, port):
        self.shell, self.ports_client = shell, ports_client
        self.network, self.port = network, port

    def __str__(self):
        return f"{self.address} ({self.mac})"

    @abc.abstractmethod
    def unplug(self, next_mac):
        """Remove the NIC without a word to the network, and leave the port free to be updated."""

    @abc.abstractmethod
    def plug(self):
        """Fit a NIC with the port's present MAC, and return once it has taken a lease."""

    @property
    def mac(self):
        return snapshot.mac_of(self.port)

    @property
    def address(self):
        return snapshot.addresses_of(self.port)[0]

    @property
    def address6(self):
        return snapshot.addresses_of(self.port)[1]

    def read_port(self):
        self.port = self.ports_client.show_port(self.port["id"])["port"]
        return self.port

    def update_port(self, **attributes):
        self.port = self.ports_client.update_port(self.port["id"], **attributes)["port"]

    def wait_for_port(self, attribute, value):
        CLOCK.wait_for(
            f"port {self.port['id']} to have {attribute} {value!r}",
            lambda: self.read_port()[attribute] == value,
            CONF.mac_update.dataplane_timeout,
            interval=0.5,
        )

    def nic(self):
        """The interface that has the port's MAC, whatever it is called."""
        present = guest.interfaces(self.shell)
        if found := guest.find_interface(present, self.mac):
            return found
        raise AssertionError(f"Neutron says {self.mac}, but the guest has {present}")

    def run(self, *argv):
        return run_script(self.shell, f"run {' '.join(argv)}", '"$@"', *argv, root=True)

    def attempt(self, tool, *arguments):
        """Whether the tool succeeded, and what it printed."""
        argv = (*self.toolbox, tool, *arguments)
        output = run_script(self.shell, f"run {tool}", _SUCCEEDS, *argv, root=True)
        said, _, status = output.rstrip().rpartition(" ")
        return status == "0", said

    def pings(self, address, *options, wait=1):
        tool = "ping6" if ":" in address else "ping"
        return self.attempt(tool, "-c", "1", "-W", str(wait), *options, address)[0]

    def connects(self, address, port, wait=1):
        """Whether a TCP segment gets there and is answered. A refusal is an answer."""
        connected, said = self.attempt("nc", "-w", str(wait), address, str(port))
        return connected or "refused" in said or "SSH-" in said

    def add_address(self, address):
        cidr = f"{address}/{self.network['prefix_length']}"
        self.run("ip", "address", "add", cidr, "dev", self.nic().name)

    def forget_neighbours(self):
        """Stale ARP entries have a test of their own. The others need not wait for them."""
        self.run("ip", "neigh", "flush", "dev", self.nic().name)
