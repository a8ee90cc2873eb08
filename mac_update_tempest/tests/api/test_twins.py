"""A port whose MAC was changed looks like one that was made with it, in every view of the API."""

import functools
from typing import ClassVar

from tempest.lib import decorators

from hil import snapshot
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, binding_hosts
from mac_update_tempest.tests.api.twins import comparison, views
from mac_update_tempest.tests.api.twins.topology import OPEN, VIRTUAL_FUNCTION, Site, SiteTest, Twin
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json


class TwinsTest(SiteTest):
    # The twin that is there now, and its facts if nothing was sent since they were read.
    standing: ClassVar[Twin]
    last_read: ClassVar[comparison.Facts | None]

    @classmethod
    @functools.cache
    def first_twin(cls) -> comparison.Facts:
        """Build the twin that is made with its MACs, and return its facts."""
        site = Site(cls, [] if cls.lacks("binding-host") else binding_hosts.to_try(cls))
        # No guest is plugged in here, so one port can be an SR-IOV card's.
        site.overrides[OPEN] = {base.VNIC_TYPE: "direct"}
        site.profiles[OPEN] = VIRTUAL_FUNCTION
        cls.standing = Twin(site, with_old_macs=False)
        return cls._facts(views.read(cls.standing))

    @classmethod
    def _facts(cls, reading: Json) -> comparison.Facts:
        cls.last_read = comparison.facts(reading, cls.standing.names(), views.HARMLESS)
        return cls.last_read

    def _assert_alike(self, expected: comparison.Facts, reading: Json, occasion: str) -> None:
        found = comparison.differences(expected, self._facts(reading))
        requests = list(map(self.standing.names().put_in, reading))
        self.attach("compared", {"views": requests, "found": found})
        self.assert_no(comparison.summary(found), occasion)

    @proves("update")
    @decorators.idempotent_id("0d6b2f4e-71c3-4a58-9e07-b3a5c8f1d926")
    def test_changed_ports_are_like_their_twins(self) -> None:
        """Ports of each kind, and all that refers to them, are as if made with the new MACs."""
        cls, expected, site = type(self), self.first_twin(), self.standing.site
        cls.last_read = None
        self.standing.remove()
        twin = cls.standing = Twin(site, with_old_macs=True)
        # A view that keeps copies must have seen the old MACs.
        views.read(twin)

        for role in site.roles:
            twin.replace_mac(role)

        reading = views.read(twin)
        self._assert_alike(expected, reading, "the updates, against ports that were made so")
        macs = {twin.id(role): mac for role, mac in site.macs.items()}
        self.assert_no(views.wrong_copies(list(reading.values()), macs), "the updates")

    @proves("valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("b84e19a7-2c5d-4f63-8a90-6e1d7c3b5f08")
    def test_refused_updates_change_no_view(self) -> None:
        """All that refers to a port outlives a refusal, whether the port is bound or not."""
        self.first_twin()
        twin = self.standing
        before = self.last_read or self._facts(views.read(twin))

        for role in twin.site.roles:
            twin.refuse_a_duplicate(role)

        self._assert_alike(before, views.read(twin), "the refusals")

    @proves("update", "ipv6")
    @needs("ipv6", "l3-ndp-proxy", "address-scope", "rbac-policies")
    @decorators.idempotent_id("6f2d8c47-a0b9-4e15-93c6-d54b7e1a08f3")
    def test_ndp_proxies_publish_the_ports_addresses(self) -> None:
        """They outlive a refusal and an update, and one for a SLAAC address moves with it."""
        router, port = self.published_port()
        publish = functools.partial(
            self.create, "ndp_proxies", self.addCleanup, router_id=router["id"], port_id=port["id"]
        )
        static, slaac = (
            publish(ip_address=address["ip_address"], name=new_name("proxy"))
            for address in sorted(
                port["fixed_ips"], key=lambda each: each["subnet_id"] in self.autoconfigured_subnets
            )
        )

        def assert_proxies(occasion: str, *expected: Json) -> None:
            # Neutron filters them by nothing but their names.
            ours = [one for one in self.admin.get("ndp_proxies") if one["port_id"] == port["id"]]
            wanted, listed = (
                comparison.facts({"GET proxies": proxies}, comparison.Names({}, {}), views.HARMLESS)
                for proxies in (expected, ours)
            )
            self.assert_no(comparison.differences(wanted, listed), occasion)

        taken = self.plain_port({"network_id": port["network_id"], "fixed_ips": []})["mac_address"]
        self.assert_refused(port, [base.MAC_IN_USE], {"mac_address": taken})
        assert_proxies("the refusal", static, slaac)

        addresses = snapshot.addresses_of(self.assert_accepted(port))
        (derived,) = set(addresses) - {static["ip_address"]}
        if self.admin.get(f"ndp_proxies/{slaac['id']}")["ip_address"] == slaac["ip_address"]:
            assert_proxies("the update", static, slaac)
            self.admin.delete(f"ndp_proxies/{slaac['id']}")
            assert_proxies(
                "the workaround", static, publish(ip_address=derived, name=slaac["name"])
            )
            self.deviates("ndp-proxy-stale", f"The proxy kept {slaac['ip_address']}.")
        assert_proxies("the update", static, {**slaac, "ip_address": derived})
