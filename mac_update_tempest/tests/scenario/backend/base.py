"""The base of the tests that put namespace guests on the cloud's hosts."""

from typing import Any, ClassVar

from tempest import config

from hil import snapshot
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.features import Feature, Features, option
from mac_update_tempest.tests.scenario.backend import hosts
from mac_update_tempest.tests.scenario.backend.hosts import Host
from mac_update_tempest.tests.scenario.backend.namespaces import (
    MetalGuest,
    NamespaceGuest,
    VirtualGuest,
)
from mac_update_tempest.tests.scenario.dataplane import DataPlaneTest, shared
from mac_update_tempest.tests.scenario.networks import Networks
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

OVS_AGENT = "Open vSwitch agent"
SWITCH_AGENTS = (OVS_AGENT, "OVN Controller agent", "OVN Controller Gateway agent")


def _why_no_provider_vlans(test: "type[HostsTest]") -> str | None:
    if reason := test.why_no_host_with("provider_bridge"):
        return reason
    if not (allowed := CONF.mac_update.provider_vlan):
        return "[mac_update] provider_vlan is not set"
    if ":" in allowed:
        return "[mac_update] provider_vlan names one VLAN, and these tests need several at once"
    if not test._provider_hosts():
        return f"no host has {allowed}, of [mac_update] provider_vlan, as its physical_network"
    return None


def _why_no_firewall(test: "type[HostsTest]") -> str | None:
    if any(settings.get("ovs_hybrid_plug") for _, settings in test.switches()):
        return "the iptables_hybrid firewall filters only what Nova plugs in"
    return None


class HostsTest(DataPlaneTest):
    """The base of the tests with guests on the cloud's hosts.

    Guests are plugged in like VMs. `MetalTest` has them plugged in like servers.
    """

    kind: ClassVar[type[NamespaceGuest]] = VirtualGuest
    features: ClassVar[Features] = {
        "hosts": Feature(option("mac_update", "hosts")),
        "provider-bridge": Feature(_why_no_provider_vlans, needs=("hosts",)),
        "firewall": Feature(_why_no_firewall, needs=("hosts", "security-group")),
    }

    @classmethod
    @shared
    def hosts(cls) -> list[Host]:
        listed = hosts.load(CONF.mac_update.hosts)
        for host in listed:
            cls.addClassResourceCleanup(host.shell.close)
        return listed

    @classmethod
    def hosts_with(cls, key: str) -> list[Host]:
        return [host for host in cls.hosts() if getattr(host, key)]

    @classmethod
    def switches(cls) -> list[tuple[Host, Json]]:
        """The hosts that can take a guest, each with the configuration of its agent."""
        agents = {
            each["host"]: each for each in cls.agents() if each["agent_type"] in SWITCH_AGENTS
        }
        found = [
            (host, agents[host.name]["configurations"])
            for host in cls.hosts()
            if host.name in agents
        ]
        if not found:
            raise cls.failureException(
                f"{CONF.mac_update.hosts} names none of the hosts with an OVS or OVN agent, "
                f"which are {sorted(agents)}"
            )
        return found

    @classmethod
    def why_no_host_with(cls, key: str) -> str | None:
        if (reason := cls.lacks("hosts")) or cls.hosts_with(key):
            return reason
        return f"no host in {CONF.mac_update.hosts} has {key}"

    @classmethod
    def _provider_hosts(cls) -> list[Host]:
        allowed = CONF.mac_update.provider_vlan
        return [host for host in cls.hosts() if allowed and host.physical_network == allowed]

    @classmethod
    def home(cls) -> Host:
        """Where the guest under test goes: away from its peers, if there are several hosts."""
        return cls.switches()[-1][0]

    @classmethod
    def peer_host(cls) -> Host:
        return cls.switches()[0][0]

    @classmethod
    def new_network(cls, **attributes: Any) -> Json:
        return cls.for_class.network(**attributes)

    @classmethod
    def connect(
        cls,
        networks: Networks,
        network: Json,
        host: Host,
        kind: type[NamespaceGuest] | None = None,
        **attributes: Any,
    ) -> NamespaceGuest:
        """A guest that is cabled but not booted, so that several can come up at once."""
        kind = kind or cls.kind
        attributes = {
            # Not a UUID, or Neutron would tell Nova about the port.
            "device_id": new_name("guest"),
            snapshot.HOST: host.name,
            **kind.port_attributes,
            **({} if "security_groups" in attributes else cls.open_group()),
            **attributes,
        }
        port = networks.port(network, **attributes)
        guest = kind(host, cls.os_admin.ports_client, network, port, cls.nudged)
        networks.on_cleanup(guest.uncable)
        guest.connect()
        return guest

    @classmethod
    def start_peer(
        cls, network: Json, host: Host | None = None, **attributes: Any
    ) -> NamespaceGuest:
        """A guest that the class's tests share. They must not change it."""
        peer = cls.connect(cls.for_class, network, host or cls.peer_host(), **attributes)
        peer.first_boot()
        return peer

    def start_guest(
        self,
        network: Json,
        host: Host | None = None,
        client_id: str | None = None,
        **attributes: Any,
    ) -> NamespaceGuest:
        guest = self.connect(self.for_test, network, host or self.home(), **attributes)
        guest.client_id = client_id
        guest.first_boot()
        return guest


class PeerTest(HostsTest):
    """The class's tests share one network, with one peer on it."""

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.new_network()

    @classmethod
    @shared
    def peer(cls) -> NamespaceGuest:
        return cls.start_peer(cls.network())


class MetalTest(HostsTest):
    kind = MetalGuest

    @classmethod
    def home(cls) -> Host:
        return cls._provider_hosts()[0]

    @classmethod
    def peer_host(cls) -> Host:
        return cls.home()

    @classmethod
    def provider(cls) -> Json:
        """The attributes of a provider network.

        Neutron picks the VLAN, so it is one that the operator has set aside for Neutron.
        """
        return {
            "provider:network_type": "vlan",
            "provider:physical_network": cls.home().physical_network,
        }

    @classmethod
    def new_network(cls, **attributes: Any) -> Json:
        return super().new_network(**cls.provider(), **attributes)
