"""What the VM and backend tests share: replacing a guest's NIC, and judging traffic."""

import functools

from tempest import config
from tempest.lib import exceptions
from tempest.scenario import manager

from hil import snapshot
from hil.clock import CLOCK
from hil.model import Mac
from mac_update_tempest.tests.base import MacUpdateMixin
from mac_update_tempest.tests.scenario.networks import Networks

CONF = config.CONF

# How long a packet that must not arrive is waited for, beside a control that did arrive.
SILENCE = 2
# How l2pop refuses a port whose status is not DOWN.
LEFT_ACTIVE = "mac_address of ACTIVE port"

# A resource that a class's tests share, made when the first of them asks for it. So a test that
# skips costs nothing, and a failure is that of a test and not of its class.
shared = functools.cache


class DataPlaneTest(MacUpdateMixin, manager.NetworkScenarioTest):
    credentials = ["primary", "admin"]

    @classmethod
    def setup_credentials(cls):
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def resource_setup(cls):
        super().resource_setup()
        cls.for_class = Networks(cls.os_primary, cls.os_admin, cls.addClassResourceCleanup)

    def setUp(self):
        super().setUp()
        self.for_test = Networks(self.os_primary, self.os_admin, self.addCleanup)
        # On the class, since the guests that its tests share are started by class methods.
        type(self)._nudges = self._record["nudges"] = []
        self._tolerated = []
        test = getattr(self, self._testMethodName)

        @functools.wraps(test)
        def then_deviate():
            test()
            if self._tolerated:
                raise self._tolerated[0]

        setattr(self, self._testMethodName, then_deviate)

    @classmethod
    def nudged(cls, nudge_id, seen):
        """Record help that the running test gave the cloud. The report lists it."""
        cls._nudges.append({"id": nudge_id, "seen": seen})

    def deviates_and_goes_on(self, deviation_id, seen):
        """As `deviates`, but a tolerated deviation ends the test only once the rest has held."""
        try:
            self.deviates(deviation_id, seen)
        except self.skipException as skip:
            self._tolerated.append(skip)

    @classmethod
    def lacks_ipv6(cls):
        enabled = CONF.network_feature_enabled.ipv6
        return None if enabled else "[network-feature-enabled] ipv6 is false"

    @classmethod
    @shared
    def open_group(cls):
        """Port attributes that let all traffic in. Anti-spoofing still applies."""
        if not cls.has_extension("security-group"):
            return {}
        rules = ({"ethertype": "IPv4"}, {"ethertype": "IPv6"})
        return {"security_groups": [cls.for_class.security_group(*rules)]}

    def replace_nic(self, guest, **also):
        """Unplug, update the port and plug in again. Returns the old MAC."""
        old = self.update_mac(guest, **also)
        guest.plug()
        return old

    def update_mac(self, guest, release=None, **also):
        """Free the guest's port and give it a new MAC, which must cost it no address."""
        before, new = guest.port, Mac.random()
        (release or guest.unplug)(new)
        try:
            guest.update_port(mac_address=new, **also)
        except exceptions.BadRequest as refusal:
            if LEFT_ACTIVE not in str(refusal) or snapshot.is_bound(guest.read_port()):
                raise
            self._reset_status(guest, before)
            guest.update_port(mac_address=new, **also)
        self.attach("ports", {"before": before, "after": guest.read_port()})
        self.assertEqual(new, guest.mac, "Neutron did not store the new MAC")
        self.assertCountEqual(
            snapshot.addresses_after(before, new),
            snapshot.addresses_of(guest.port),
            "the port's addresses did not survive the update",
        )
        return snapshot.mac_of(before)

    def _reset_status(self, guest, before):
        """The workaround for `l2pop-left-active`. Any change of host resets the status."""
        self.attach("left-active", guest.port)
        self.assertEqual(
            (snapshot.mac_of(before), snapshot.addresses_of(before)),
            (guest.mac, snapshot.addresses_of(guest.port)),
            "the refused update changed the port",
        )
        port = f"port {guest.port['id']}"
        self.deviates_and_goes_on(
            "l2pop-left-active", f"Neutron refused the new MAC of the unbound {port} as ACTIVE."
        )
        self.nudged("status-reset", f"The test gave {port} a host and cleared it, to reset ACTIVE.")
        for host in ("mac-update-no-such-host", ""):
            guest.update_port(**{snapshot.HOST: host})

    def eventually(self, read, done):
        """The first reading that is `done`, or else the last one, for the test to judge."""
        return CLOCK.settle(read, done, CONF.mac_update.dataplane_timeout, interval=0.3)

    def assert_soon(self, holds, failure):
        if not self.eventually(holds, bool):
            self.fail(f"{failure} (waited {CONF.mac_update.dataplane_timeout} s)")

    def assert_becomes(self, expected, read, what):
        seen = self.eventually(read, lambda reading: reading == expected)
        self.attach(what, seen)
        self.assertEqual(expected, seen, f"{what}, after {CONF.mac_update.dataplane_timeout} s")

    def assert_reaches(self, source, address, when):
        self.assert_soon(lambda: source.pings(address), f"{when}, {source} cannot ping {address}")
