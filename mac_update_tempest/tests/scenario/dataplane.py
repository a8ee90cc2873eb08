"""What the VM and backend tests share: replacing a guest's NIC, and judging traffic."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from tempest import config
from tempest.lib import exceptions
from tempest.scenario import manager

from hil import snapshot
from hil.clock import CLOCK
from hil.model import Mac
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.base import MacUpdateMixin
from mac_update_tempest.tests.features import Feature, Features, option
from mac_update_tempest.tests.scenario.guest import REPORTS_REPEATED, Guest
from mac_update_tempest.tests.scenario.networks import Networks
from mac_update_tempest.tests.tempest_internals import BaseTestCase, Json

CONF = config.CONF

# How long a packet that must not arrive is waited for, beside a control that did arrive.
SILENCE = 2
# How l2pop refuses a port whose status is not DOWN.
LEFT_ACTIVE = "mac_address of ACTIVE port"

# A resource that a class's tests share, made when the first of them asks for it. So a test that
# skips costs nothing, and a failure is that of a test and not of its class.
shared = functools.cache


_T = TypeVar("_T")

if TYPE_CHECKING:

    class _ScenarioTest(BaseTestCase):
        """What the tests use of Tempest's scenario class, which ships no types."""

        floating_ips_client: ClassVar[Any]
        keypairs_client: ClassVar[Any]
        servers_client: ClassVar[Any]

else:
    _ScenarioTest = manager.NetworkScenarioTest


class DataPlaneTest(MacUpdateMixin, _ScenarioTest):
    credentials = ["primary", "admin"]
    features: ClassVar[Features] = {"ipv6": Feature(option("network-feature-enabled", "ipv6"))}
    for_class: ClassVar[Networks]

    @classmethod
    def setup_credentials(cls) -> None:
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        cls.for_class = Networks(cls.os_primary, cls.os_admin, cls.addClassResourceCleanup)

    def setUp(self) -> None:
        super().setUp()
        self.for_test = Networks(self.os_primary, self.os_admin, self.addCleanup)
        self._endings: list[BaseException] = []
        test = getattr(self, self._testMethodName)

        @functools.wraps(test)
        def then_deviate() -> None:
            try:
                test()
            except self.skipException as skip:
                self._endings.append(skip)
            for nudge in self.nudges:
                if nudge["id"] == REPORTS_REPEATED:
                    self.deviates_and_goes_on("reports-lost", nudge["seen"])
            if self._endings:
                # A failure comes before any skip.
                raise min(self._endings, key=lambda each: isinstance(each, self.skipException))

        setattr(self, self._testMethodName, then_deviate)

    def deviates_and_goes_on(self, deviation_id: str, seen: str) -> None:
        """As `deviates`, but the test ends so only once the rest has held.

        That goes for one that is not tolerated too, since `certify --release` may excuse it later.
        """
        try:
            self.deviates(deviation_id, seen)
        except (self.skipException, self.failureException) as ending:
            self._endings.append(ending)

    @classmethod
    @shared
    def open_group(cls) -> Json:
        """Port attributes that let all traffic in. Anti-spoofing still applies."""
        if not cls.has_extension("security-group"):
            return {}
        rules = ({"ethertype": "IPv4"}, {"ethertype": "IPv6"})
        return {"security_groups": [cls.for_class.security_group(*rules)]}

    def replace_nic(self, guest: Guest, **also: Any) -> Mac:
        """Unplug, update the port and plug in again. Returns the old MAC."""
        old = self.update_mac(guest, **also)
        guest.plug()
        return old

    def update_mac(
        self, guest: Guest, release: Callable[[Mac], None] | None = None, **also: Any
    ) -> Mac:
        """Free the guest's port and give it a new MAC, which must cost it no address.

        The MAC is random unless `mac_address` names one.
        """
        before, new = guest.port, Mac(also.pop("mac_address", None) or Mac.random())
        preparation.note_mac_update()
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

    def _reset_status(self, guest: Guest, before: Json) -> None:
        """Reset the status by a change of host, which is the workaround for `l2pop-left-active`."""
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

    def eventually(self, read: Callable[[], _T], done: Callable[[_T], object]) -> _T:
        """The first reading that is `done`, or else the last one, for the test to judge."""
        return CLOCK.settle(read, done, CONF.mac_update.dataplane_timeout, interval=0.3)

    def assert_soon(self, holds: Callable[[], object], failure: str) -> None:
        if not self.eventually(holds, bool):
            self.fail(f"{failure} (waited {CONF.mac_update.dataplane_timeout} s)")

    def assert_becomes(self, expected: object, read: Callable[[], object], what: str) -> None:
        seen = self.eventually(read, lambda reading: reading == expected)
        self.attach(what, seen)
        self.assertEqual(expected, seen, f"{what}, after {CONF.mac_update.dataplane_timeout} s")

    def assert_reaches(self, source: Guest, address: str, when: str) -> None:
        self.assert_soon(lambda: source.pings(address), f"{when}, {source} cannot ping {address}")
