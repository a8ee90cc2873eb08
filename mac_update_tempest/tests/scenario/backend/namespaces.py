"""Guests that cost next to nothing: a network namespace on a host, cabled to one of its bridges."""

import re

from oslo_log import log as logging
from tempest import config

from hil import snapshot
from hil.clock import CLOCK
from hil.model import WireAccess
from mac_update_tempest.tests.scenario.backend.hosts import PrefixedShell
from mac_update_tempest.tests.scenario.guest import Guest

CONF = config.CONF
LOG = logging.getLogger(__name__)

NIC = "eth0"
REPORT_WAIT = 20

# Open vSwitch's userspace datapath forwards unfinished checksums, so the NIC must finish them.
_PLUG = f"""
name=$1 mac=$2; shift 2
ip netns add "$name"
ip link add "$name" type veth peer name {NIC} address "$mac" netns "$name"
echo 1 > "/proc/sys/net/ipv6/conf/$name/disable_ipv6"
ip link set "$name" up
ip netns exec "$name" ethtool -K {NIC} tx off
ovs-vsctl --timeout=30 add-port "$@"
"""
_UNPLUG = """
ovs-vsctl --timeout=30 --if-exists del-port "$1"
[ ! -e "/sys/class/net/$1" ] || ip link delete "$1"
[ ! -e "/run/netns/$1" ] || ip netns delete "$1"
"""


def _log_nudge(nudge_id, seen):
    LOG.warning("%s: %s", nudge_id, seen)


class NamespaceGuest(Guest):
    """It sends no ARP unless it is told to, and never releases a lease."""

    toolbox = ("busybox",)

    def __init__(self, host, ports_client, network, port, nudged=_log_nudge):
        # The same name for each NIC, as with Nova: the agent mistakes a new one for a removal.
        self.name = f"mut-{port['id'][:11]}"
        shell = PrefixedShell(host.shell, ("ip", "netns", "exec", self.name))
        super().__init__(shell, ports_client, network, port)
        self.host, self._nudged = host, nudged
        self.wire = WireAccess(NIC, host.ssh, host.python)
        self.client_id = None  # DHCP option 61, in hexadecimal. None derives it from the MAC

    def cable(self, *bridge_port):
        self.host.run("sh", "-ec", _PLUG, "sh", self.name, self.mac, *bridge_port)

    def uncable(self):
        self.host.run("sh", "-ec", _UNPLUG, "sh", self.name)

    def first_boot(self):
        self.boot()

    def boot(self):
        self.run("ip", "link", "set", NIC, "up")
        timeout = CONF.mac_update.dataplane_timeout
        leased = CLOCK.settle(self.lease, bool, timeout, interval=0)
        if leased != self.address:
            raise AssertionError(
                f"{self.mac} must lease its port's {self.address}, "
                f"but got {leased or f'no lease in {timeout} s'}"
            )
        self.run("ip", "address", "add", f"{leased}/{self.network['prefix_length']}", "dev", NIC)
        self.run("ip", "route", "add", "default", "via", self.network["gateway"])

    def lease(self, seconds=3):
        """Go through a whole DHCP exchange, and return the address that was acknowledged."""
        identity = ("-C", "-x", f"0x3d:{self.client_id}") if self.client_id else ()
        once = ("-f", "-q", "-n", "-T", "1", "-t", str(seconds), "-s", "/bin/true")
        _, said = self.attempt("udhcpc", "-i", NIC, *once, *identity)
        found = re.search(r"lease of (\S+) obtained", said, re.IGNORECASE)
        return found and found[1]

    def wear(self, mac):
        """Change the NIC's address behind the cloud's back."""
        self.run("ip", "link", "set", NIC, "address", mac)

    def delivers(self, peer, mac, address):
        """Whether a ping with that source MAC and address gets to the peer. No answer is needed."""
        counted = peer.pings_received()
        self.wear(mac)
        self.run("ip", "neigh", "replace", peer.address, "lladdr", peer.mac, "dev", NIC)
        self.pings(peer.address, "-I", address, "-c", "2", "-i", "0.2")
        self.wear(self.mac)
        return peer.pings_received() > counted

    def pings_received(self):
        counters = self.run("cat", "/proc/net/snmp").splitlines()
        names, values = (line.split() for line in counters if line.startswith("Icmp:"))
        return int(values[names.index("InEchos")])


class VirtualGuest(NamespaceGuest):
    """Plugged into the integration bridge, as Nova plugs a VM."""

    port_attributes = {"device_owner": "compute:mac-update"}

    def connect(self):
        if not self.port[snapshot.HOST]:
            self.update_port(**{snapshot.HOST: self.host.name})
        if not snapshot.is_bound(self.read_port()):
            raise AssertionError(f"Neutron cannot bind port {self.port['id']} on {self.host.name}")
        identifiers = {
            "iface-id": self.port["id"],
            "attached-mac": self.mac,
            "iface-status": "active",
        }
        settings = [f"external_ids:{key}={value}" for key, value in identifiers.items()]
        bridge = self.host.integration_bridge
        self.cable(bridge, self.name, "--", "set", "interface", self.name, *settings)

    def first_boot(self):
        # If the DHCP and the switch agent report at the same moment, Neutron loses both reports.
        # Any update makes the agent report again. A port with a new MAC gets no such help.
        if not self._becomes("ACTIVE", REPORT_WAIT):
            self._nudged(
                "port-renamed",
                f"The new port {self.port['id']} was not ACTIVE {REPORT_WAIT} s after it was "
                "plugged in, so the test renamed it to make its agent report again.",
            )
            self.update_port(name=f"{self.port['name']}-again")
        self.boot()

    def boot(self):
        self.wait_for_port("status", "ACTIVE")
        super().boot()

    def plug(self):
        self.connect()
        self.boot()

    def unplug(self, next_mac):
        self.uncable()
        # The switch agent must see it go before it is unbound. But a late report from the DHCP
        # agent can mark the port ACTIVE again, and only the unbinding ends that.
        timeout = CONF.mac_update.dataplane_timeout
        if not self._becomes("DOWN", timeout):
            self._nudged(
                "unbound-while-active",
                f"Port {self.port['id']} was not DOWN {timeout} s after it was unplugged, "
                "and the test unbound it all the same.",
            )
        self.update_port(**{snapshot.HOST: ""})

    def _becomes(self, status, timeout):
        return CLOCK.settle(lambda: self.read_port()["status"] == status, bool, timeout, 0.5)


class MetalGuest(NamespaceGuest):
    """On the physical side of a VLAN network, where a server would be.

    Its port names no switch, so the binding fails and no real switch is reconfigured.
    """

    port_attributes = {
        "device_owner": "baremetal:mac-update",
        "binding:vnic_type": "baremetal",
        snapshot.HOST: "mac-update-server",
    }

    def connect(self):
        vlan = self.network["provider:segmentation_id"]
        self.cable(self.host.provider_bridge, self.name, f"tag={vlan}")

    def plug(self):
        self.connect()
        self.boot()

    def unplug(self, next_mac):
        self.uncable()
