"""A port whose MAC was changed is like one that was made with it, on the hosts and on the wire."""

import collections
from typing import Any, ClassVar

from tempest import config
from tempest.lib import decorators

from hil.clock import CLOCK
from mac_update_tempest.tests.api import base
from mac_update_tempest.tests.api.twins import comparison, views
from mac_update_tempest.tests.api.twins.topology import (
    METAL,
    OPEN,
    ROLES,
    STEADY_VIP,
    SUBPORT,
    VM,
    Site,
    SiteTest,
    Twin,
)
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.preparation import SetUpFailed
from mac_update_tempest.tests.scenario.backend.base import HostsTest, MetalTest
from mac_update_tempest.tests.scenario.backend.namespaces import (
    MetalGuest,
    NamespaceGuest,
    VirtualGuest,
)
from mac_update_tempest.tests.scenario.backend.twins import state
from mac_update_tempest.tests.scenario.backend.twins.stage import Stage
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

HARMLESS = (*views.HARMLESS, *state.HARMLESS)
# The first twin has settled when this many readings in a row are alike.
_STEADY = 3


# The bases give their `features` tables different types.
class _Twins(HostsTest, SiteTest):  # type: ignore[misc]
    """Read ports that were made with their MACs, delete them, and make them with other MACs.

    Then replace each NIC, ask for a MAC that is taken, and read again.
    """

    plugged: ClassVar[dict[str, type[NamespaceGuest]]]

    @classmethod
    def set_up_network(cls) -> None:
        """The test does that, so that it costs nothing where it skips."""

    def build_site(self) -> Site:
        super().set_up_network()
        # With Open vSwitch, only Nova can plug a trunk in.
        trunks = self.backend() == "ovn" and not self.lacks("trunk")
        roles = [role for role in (*ROLES, STEADY_VIP) if trunks or role != SUBPORT]
        site = Site(type(self), [self.home().name], roles)
        if any(agent["agent_type"] == "DHCP agent" for agent in self.agents()):
            # A lease with extra options can crash its dnsmasq.
            site.overrides = {role: {"extra_dhcp_opts": []} for role in self.plugged}
        return site

    def check_twins(self) -> None:
        site = self.build_site()
        stage = Stage(self, site)
        expected = self._facts_of_the_first_twin(stage)
        twin = Twin(site, with_old_macs=True)
        stage.boot(twin, self.plugged)
        # All that learns or keeps copies must have seen the old MACs.
        stage.read(twin, site.macs | site.old_macs)

        for role in site.old_macs:
            if guest := stage.guests.get(role):
                self.replace_nic(guest, mac_address=site.macs[role], **site.resent(role))
                stage.add_addresses(role, guest)
            else:
                twin.replace_mac(role)
        for role in site.old_macs:
            twin.refuse_a_duplicate(role)

        def differences() -> list[str]:
            seen = comparison.facts(stage.read(twin, site.macs), twin.names(), HARMLESS)
            return comparison.differences(expected, seen)

        found = self.eventually(differences, lambda each: not each)
        self.attach("compared", {"facts": comparison.tally(expected), "found": found})
        self.assert_no(comparison.summary(found), "the updates, against ports that were made so")

    def _facts_of_the_first_twin(self, stage: Stage) -> comparison.Facts:
        """Build it, read it until it works and no longer changes, and remove it."""
        twin = Twin(stage.site, with_old_macs=False)
        stage.boot(twin, self.plugged)
        last = collections.deque([comparison.Facts()], maxlen=_STEADY)
        for _ in CLOCK.attempts(_STEADY * CONF.mac_update.dataplane_timeout, interval=0):
            reading = stage.read(twin, stage.site.macs)
            last.append(comparison.facts(reading, twin.names(), HARMLESS))
            changes = [line for facts in last for line in comparison.differences(facts, last[-1])]
            if not (pending := stage.missing_controls(reading) or changes):
                for guest in stage.guests.values():
                    guest.uncable()
                twin.remove()
                return last[-1]
        title = "The ports that were made with their MACs did not settle:"
        raise SetUpFailed("\n  ".join([title, *comparison.summary(pending)]))


class TwinsTest(_Twins):
    plugged = {VM: VirtualGuest, OPEN: VirtualGuest}

    @decorators.attr(type="slow")
    @decorators.idempotent_id("5a3c9e12-84d7-4b60-a1f5-c72e0d6b8f49")
    @proves("update", "dhcp", "security-groups")
    @needs("hosts", "router")
    def test_changed_ports_are_like_their_twins(self) -> None:
        """VMs' ports, virtual IPs and a trunk are as if made with the new MACs, in all layers."""
        self.check_twins()


class MetalTwinsTest(_Twins, MetalTest):  # type: ignore[misc]
    """The same on a VLAN network, where the port without port security is a server's too."""

    plugged = {VM: VirtualGuest, OPEN: MetalGuest, METAL: MetalGuest}

    @classmethod
    def create_network(cls, **attributes: Any) -> Json:
        return super().create_network(**cls.provider(), **attributes)

    def build_site(self) -> Site:
        site = super().build_site()
        site.overrides[OPEN] = {base.VNIC_TYPE: "baremetal", base.HOST: site.node}
        return site

    @decorators.attr(type="slow")
    @decorators.idempotent_id("e7140b6d-39af-4c82-b5d3-1f8a6c2e9075")
    @proves("update", "dhcp")
    @needs("provider-bridge", "router")
    def test_changed_ports_are_like_their_twins(self) -> None:
        """Bare-metal ports are as if made with the new MACs, in all layers."""
        self.check_twins()
