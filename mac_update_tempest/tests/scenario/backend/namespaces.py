"""Guests that cost next to nothing: a network namespace on a host, cabled to one of its bridges."""

import abc
import re
from collections.abc import Callable
from typing import Any, ClassVar

from tempest import config

from hil import snapshot
from hil.clock import CLOCK
from hil.model import Mac, WireAccess
from mac_update_tempest.tests.scenario.backend.hosts import Host, PrefixedShell
from mac_update_tempest.tests.scenario.guest import REPORTS_REPEATED, Guest
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

NIC = "eth0"
REPORT_WAIT = 20
_LEASE_FIELDS = ("ip", "mask", "router", "dns", "mtu", "staticroutes", "ntpsrv")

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
# udhcpc runs `sh EVENT`, so each event's script is a file of that name in a folder of its own.
_DHCP_CLIENT = """
folder=$(mktemp -d) && cd "$folder" || exit
trap 'rm -r "$folder"' EXIT
touch deconfig leasefail nak
echo "$1" > bound; echo "$2" > renew; shift 2
"$@" -f -n -T 1 -s /bin/sh
"""


class NamespaceGuest(Guest):
    """A guest in a network namespace. It sends no ARP unasked, and never releases a lease."""

    toolbox = ("busybox",)
    port_attributes: ClassVar[Json]

    def __init__(
        self,
        host: Host,
        ports_client: Any,
        network: Json,
        port: Json,
        nudged: Callable[[str, str], None],
    ) -> None:
        # The same name for each NIC, as with Nova: the agent mistakes a new one for a removal.
        self.name = f"mut-{port['id'][:11]}"
        shell = PrefixedShell(host.shell, ("ip", "netns", "exec", self.name))
        super().__init__(shell, ports_client, network, port)
        self.host, self._nudged = host, nudged
        self.wire = WireAccess(NIC, host.ssh, host.python)
        # DHCP option 61, in hexadecimal. None derives it from the MAC.
        self.client_id: str | None = None

    @abc.abstractmethod
    def connect(self) -> None:
        """Fit a NIC with the port's present MAC, and leave it down."""

    def cable(self, *bridge_port: str) -> None:
        self.host.run("sh", "-ec", _PLUG, "sh", self.name, self.mac, *bridge_port)

    def uncable(self) -> None:
        self.host.run("sh", "-ec", _UNPLUG, "sh", self.name)

    def first_boot(self) -> None:
        self.boot()

    def boot(self) -> None:
        self.run("ip", "link", "set", NIC, "up")
        timeout = CONF.mac_update.dataplane_timeout
        leased = CLOCK.settle(self.lease, bool, timeout, interval=0)
        addresses = [each for each in snapshot.addresses_of(self.port) if ":" not in each]
        if leased not in addresses:
            raise AssertionError(
                f"{self.mac} must lease its port's {' or '.join(addresses)}, "
                f"but got {leased or f'no lease in {timeout} s'}"
            )
        for address in addresses:
            cidr = f"{address}/{self.network['prefix_length']}"
            self.run("ip", "address", "add", cidr, "dev", NIC)
        self.run("ip", "route", "add", "default", "via", self.network["gateway"])

    def lease(self, seconds: int = 3) -> str | None:
        """Go through a whole DHCP exchange, and return the address that was acknowledged."""
        identity = ("-C", "-x", f"0x3d:{self.client_id}") if self.client_id else ()
        once = ("-f", "-q", "-n", "-T", "1", "-t", str(seconds), "-s", "/bin/true")
        _, said = self.attempt("udhcpc", "-i", NIC, *once, *identity)
        found = re.search(r"lease of (\S+) obtained", said, re.IGNORECASE)
        return found[1] if found else None

    def lease_options(self) -> dict[str, str]:
        """What a new lease says, by udhcpc's names. None of it is applied."""
        wanted = ("-O", "mtu", "-O", "staticroutes")
        show = "; ".join(f'echo "{name}=${name}"' for name in _LEASE_FIELDS)
        said = self._dhcp_client(show, "", "udhcpc", "-i", NIC, "-q", "-t", "3", *wanted)
        return dict(re.findall(r"^([a-z]+)=(.*)$", said, re.MULTILINE))

    def renewed_lease(self) -> str | None:
        """Take a lease and renew it at once with its server. Returns the renewed address."""
        scripts = ("kill -USR1 $PPID", "echo renewed $ip; kill $PPID")
        said = self._dhcp_client(*scripts, "timeout", "5", "busybox", "udhcpc", "-i", NIC)
        found = re.search(r"^renewed (\S+)", said, re.MULTILINE)
        return found[1] if found else None

    def _dhcp_client(self, on_bound: str, on_renew: str, *argv: str) -> str:
        return self.attempt("sh", "-c", _DHCP_CLIENT, "sh", on_bound, on_renew, "busybox", *argv)[1]

    def set_mac(self, mac: str) -> None:
        """Change the NIC's address behind the cloud's back."""
        self.run("ip", "link", "set", NIC, "address", mac)

    def restart_link(self, mac: str) -> None:
        """As `set_mac`, but the link-local address follows. The routes are lost."""
        self.run("ip", "link", "set", NIC, "down")
        self.run("ip", "link", "set", NIC, "address", mac, "up")

    def neighbour(self, address: str) -> str | None:
        """The MAC that this guest has learnt for an address."""
        found = re.search(r"lladdr (\S+)", self.run("ip", "neigh", "show", address, "dev", NIC))
        return found[1] if found else None

    def set_neighbour(self, address: str, mac: str, state: str = "permanent") -> None:
        self.run("ip", "neigh", "replace", address, "lladdr", mac, "nud", state, "dev", NIC)

    def set_sysctl(self, name: str, value: int) -> None:
        """A setting of this namespace, by its path below /proc/sys/net."""
        self.run("sh", "-c", 'echo "$2" > "/proc/sys/net/$1"', "sh", name, str(value))

    def announce(self, mac: str) -> None:
        """Send a gratuitous ARP and a neighbour advertisement for each address, from that MAC."""
        for notify, address in ((1, mac), (0, self.mac)):
            self.set_sysctl(f"ipv4/conf/{NIC}/arp_notify", notify)
            self.set_sysctl(f"ipv6/conf/{NIC}/ndisc_notify", notify)
            self.set_mac(address)

    def delivers(self, peer: "NamespaceGuest", mac: str, address: str) -> bool:
        """Whether a ping with that source MAC and address gets to the peer. No answer is needed."""
        version, target = (6, peer.address6) if ":" in address else (4, peer.address)
        counted = peer.pings_received(version)
        self.set_mac(mac)
        self.set_neighbour(target, peer.mac)
        self.pings(target, "-I", address, "-c", "2", "-i", "0.2")
        self.set_mac(self.mac)
        return peer.pings_received(version) > counted

    def delivers_udp(self, peer: "NamespaceGuest", port: int) -> bool:
        """Whether a datagram gets to that port of the peer, or to the next one."""
        counted = peer._counter("Udp", "NoPorts")
        once = ("-n", "-m", "1", "-q", "1", "-w", "1")
        self.attempt("traceroute", *once, "-p", str(port), peer.address)
        return peer._counter("Udp", "NoPorts") > counted

    def pings_received(self, version: int = 4) -> int:
        if version == 4:
            return self._counter("Icmp", "InEchos")
        words = self.run("cat", "/proc/net/snmp6").split()
        return int(words[words.index("Icmp6InEchos") + 1])

    def _counter(self, protocol: str, name: str) -> int:
        counters = self.run("cat", "/proc/net/snmp").splitlines()
        names, values = (line.split() for line in counters if line.startswith(f"{protocol}:"))
        return int(values[names.index(name)])


class VirtualGuest(NamespaceGuest):
    """Plugged into the integration bridge, as Nova plugs a VM."""

    port_attributes = {"device_owner": "compute:mac-update"}

    def connect(self) -> None:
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

    def first_boot(self) -> None:
        # If the DHCP and the switch agent report at the same moment, Neutron loses both reports.
        # Any update makes them report again. Before the MAC changes, that hides nothing.
        if not self._becomes("ACTIVE", REPORT_WAIT):
            self._nudged(
                "port-renamed",
                f"The new port {self.port['id']} was not ACTIVE {REPORT_WAIT} s after it was "
                "plugged in, so the test renamed it to make its agent report again.",
            )
            self._rename()
        self.boot()

    def boot(self) -> None:
        if not self._becomes("ACTIVE", CONF.mac_update.dataplane_timeout):
            self._repeat_lost_reports()
            self.wait_for_port("status", "ACTIVE")
        super().boot()

    def _repeat_lost_reports(self) -> None:
        """Rename a port that has a lease and is down: the workaround for `reports-lost`."""
        timeout = CONF.mac_update.dataplane_timeout
        down = f"Port {self.port['id']} was not ACTIVE {timeout} s after it was plugged in"
        # A rename would also cure agents that were never told. A lease shows that both were.
        self.run("ip", "link", "set", NIC, "up")
        if self.lease(10) not in snapshot.addresses_of(self.port):
            raise AssertionError(f"{down}, and {self.mac} does not lease its address.")
        self._nudged(
            REPORTS_REPEATED,
            f"{down}, although {self.mac} leased its address, so the test renamed it.",
        )
        self._rename()

    def _rename(self) -> None:
        self.update_port(name=f"{self.port['name']}-again")

    def plug(self) -> None:
        self.connect()
        self.boot()

    def unplug(self, next_mac: Mac) -> None:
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

    def _becomes(self, status: str, timeout: float) -> bool:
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

    def connect(self) -> None:
        vlan = self.network["provider:segmentation_id"]
        self.cable(str(self.host.provider_bridge), self.name, f"tag={vlan}")

    def plug(self) -> None:
        self.connect()
        self.boot()

    def unplug(self, next_mac: Mac) -> None:
        self.uncable()
