"""Security groups, address pairs and IPv6 with real VMs, for clouds that give no host access."""

from typing import Any

from tempest.lib import decorators

from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE, TrafficChecks, default_pair
from mac_update_tempest.tests.scenario.dataplane import shared
from mac_update_tempest.tests.scenario.vm import Vm, VmTest
from mac_update_tempest.tests.tempest_internals import Json


class VmTrafficTest(TrafficChecks, VmTest):
    """Boot a VM beside a peer, try the traffic, detach, update and attach, and try it again."""

    @classmethod
    @shared
    def network(cls) -> Json:
        mode = None if cls.lacks("ipv6") else "slaac"
        return cls.for_class.network(router=cls.router(), ipv6_mode=mode)

    @classmethod
    @shared
    def peer(cls) -> Vm:
        return cls.launch(cls.for_class, cls.network())

    def start_vms(self, *attributes: Any) -> list[Vm]:
        peer = self.peer()
        vms = [self.launch(self.for_test, self.network(), **each) for each in attributes]
        self.wait_for(peer, *vms)
        return vms

    @decorators.idempotent_id("9f15c840-1fdd-4c0d-89e2-84f01964b66b")
    @decorators.attr(type=["compute", "network"])
    @proves("security-groups", "vm")
    @needs("nova", "interface-attach", "security-group")
    def test_rules_and_remote_groups_apply_to_the_new_mac(self) -> None:
        """What a VM's security group allowed still passes, and what it blocked still does not."""
        # The guest's group is not the one that it lets ping, so a twin is a stranger to it.
        picky = self.picky_group(self.peer())
        vm, stranger = self.start_vms(picky, picky)
        self.check_rules_hold(vm, self.peer(), stranger, BEFORE)
        self.replace_nic(vm)
        self.check_rules_hold(vm, self.peer(), stranger, AFTER)

    @decorators.idempotent_id("f490d759-e7dc-49c0-81db-94b546cf939d")
    @decorators.attr(type=["compute", "network"])
    @proves("address-pairs", "vm")
    @needs("nova", "interface-attach", "allowed-address-pairs")
    def test_pair_sent_with_the_update_follows(self) -> None:
        """A pair that is sent again with the new MAC carries the VM's traffic."""
        (vm,) = self.start_vms(default_pair(self.network()))
        self.check_pair_sent_along_follows(vm, self.peer())

    @decorators.idempotent_id("73bcf829-909d-41f5-8819-da4b170ce410")
    @decorators.attr(type=["compute", "network"])
    @proves("ipv6", "vm")
    @needs("nova", "interface-attach", "ipv6")
    def test_slaac_and_link_local_addresses_follow(self) -> None:
        """The VM answers on the addresses that derive from the new MAC, and not on the old ones."""
        (vm,) = self.start_vms({})
        self.check_slaac_follows(vm, self.peer())
        self.assert_all_agree(vm)
