"""The two ways to give a VM's port a new MAC, and the states in which that is refused."""

import netaddr
from tempest import config
from tempest.lib import decorators, exceptions

from hil.model import Mac
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.scenario.checks import AFTER, BEFORE
from mac_update_tempest.tests.scenario.dataplane import shared
from mac_update_tempest.tests.scenario.vm import Vm, VmTest
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

BOOT_ID = "/proc/sys/kernel/random/boot_id"


class VmUpdateTest(VmTest):
    """Keep a VM's addresses through a change of its MAC.

    1. Boot the VM and a peer on its subnet.
    2. Check SSH from outside, and ping the peer and, through the router, the external gateway.
    3. Free the port, update its MAC, and give it back to the VM.
    4. Check that Nova, Neutron and the guest agree, and the traffic again.
    """

    @classmethod
    @shared
    def network(cls) -> Json:
        return cls.for_class.network(router=cls.router())

    @classmethod
    @shared
    def peer(cls) -> Vm:
        return cls.launch(cls.for_class, cls.network())

    @classmethod
    @shared
    def address_beyond_the_router(cls) -> str:
        """The external gateway, as in Tempest's own scenario, or else the peer's floating IP.

        That is second choice, because OVN on a userspace datapath does not loop such traffic back.
        """
        floating = cls.peer().floating_ip["floating_ip_address"]
        public = cls.os_admin.subnets_client.list_subnets(network_id=CONF.network.public_network_id)
        gateways = (
            subnet["gateway_ip"]
            for subnet in public["subnets"]
            if netaddr.IPAddress(floating) in netaddr.IPNetwork(subnet["cidr"])
        )
        return next(gateways, None) or floating

    def start_beside_peer(self) -> Vm:
        vm, peer = self.launch(self.for_test, self.network()), self.peer()
        self.wait_for(vm, peer)
        self.check_traffic(vm, BEFORE)
        return vm

    def check_traffic(self, vm: Vm, when: str) -> None:
        self.peer().forget_neighbours()
        for address in (self.peer().address, self.address_beyond_the_router()):
            self.assert_reaches(vm, address, when)
        self.assert_all_agree(vm)

    @decorators.idempotent_id("925b083d-63f2-49a2-ab16-632809f8feab")
    @decorators.attr(type=["compute", "network"])
    @proves("vm", "dhcp")
    @needs("nova", "interface-attach")
    def test_detach_update_attach(self) -> None:
        """A running VM keeps its addresses when its port is detached, updated and attached."""
        vm = self.start_beside_peer()
        boot = vm.run("cat", BOOT_ID)
        self.replace_nic(vm)

        self.check_traffic(vm, AFTER)
        self.assertEqual(boot, vm.run("cat", BOOT_ID), "the VM was restarted")

    @decorators.idempotent_id("c8d73f83-a503-4990-a3ec-69c2a61744df")
    @decorators.attr(type=["compute", "network"])
    @proves("vm", "dhcp")
    @needs("nova", "shelve")
    def test_shelve_update_unshelve(self) -> None:
        """A VM keeps its addresses when its port is updated while it is shelved and offloaded."""
        vm = self.start_beside_peer()
        self.update_mac(vm, release=vm.shelve)
        vm.unshelve()

        self.check_traffic(vm, AFTER)

    @decorators.idempotent_id("8f3a6745-60be-44fe-ba45-abeb09309643")
    @decorators.attr(type="negative")
    @decorators.attr(type=["compute", "network"])
    @proves("vm", "unbound-only")
    @needs("nova")
    def test_refused_while_running_or_stopped(self) -> None:
        """The MAC of a running or stopped VM cannot be updated, and the VM is none the worse."""
        vm = self.launch(self.for_test, self.network())
        self.wait_for(vm)
        self.check_refused(vm)

        self.servers_client.stop_server(vm.id)
        vm.wait_for_status("SHUTOFF")
        self.check_refused(vm)

        self.servers_client.start_server(vm.id)
        vm.wait_for_status("ACTIVE")
        vm.log_in_after_boot()
        self.assert_all_agree(vm)

    def check_refused(self, vm: Vm) -> None:
        kept = ("mac_address", "fixed_ips", "device_id", "binding:host_id", "binding:vif_type")
        before = vm.read_port()
        refusal = self.assertRaises(exceptions.Conflict, vm.update_port, mac_address=Mac.random())
        self.assertEqual("PortBound", refusal.resp_body["type"])
        after = vm.read_port()
        self.assertEqual({key: before[key] for key in kept}, {key: after[key] for key in kept})
