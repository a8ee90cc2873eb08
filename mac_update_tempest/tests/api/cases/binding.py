"""Only a port that is not plugged in anywhere may change its MAC."""

import functools
from dataclasses import replace

from tempest import config
from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, binding_hosts, rule
from mac_update_tempest.tests.api.base import HOST, PORT_BOUND, PROFILE, VIF_TYPE, VNIC_TYPE
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.marks import needs, proves, skips_without
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

NO_SUCH_HOST = "mac-update-no-such-host"
# No switch has this name, so no driver acts on it.
UNKNOWN_LINK = {"switch_id": "02:00:00:00:00:99", "port_id": "none", "switch_info": NO_SUCH_HOST}
REBOUND = {VIF_TYPE: rule.ANY, "binding:vif_details": rule.ANY}
PAIRS = "allowed_address_pairs"
_BARE_METAL: Json = {VNIC_TYPE: "baremetal", "device_owner": "baremetal:none"}
_OTHER_SERVICES = ["manila:share", "networking:other"]
_NO_BAREMETAL_BINDING = "nothing binds a bare-metal port; set [mac_update] baremetal_link"


def _why_no_baremetal_binding(test: type["Cases"]) -> str | None:
    if _has_switch_port() or (test.backend() == "ovn" and not test.lacks("binding-host")):
        return None
    return _NO_BAREMETAL_BINDING


def _has_switch_port() -> bool:
    return bool(CONF.mac_update.baremetal_link and CONF.mac_update.baremetal_network_id)


class Cases(base.PortUpdateTest):
    features = {
        "binding-host": binding_hosts.FEATURE,
        "baremetal-binding": Feature(_why_no_baremetal_binding, needs=("binding",)),
    }

    @classmethod
    @functools.cache
    def bound_port(cls) -> Json:
        """A rich port on the configured host, or on the first agent's host that binds it."""
        for host in binding_hosts.to_try(cls):
            port = cls.create_rich_port({HOST: host})
            if port[VIF_TYPE] not in rule.UNPLUGGED:
                return port
        raise binding_hosts.none_binds(cls)

    @classmethod
    def binding_host(cls) -> str:
        return cls.bound_port()[HOST]

    def assert_bound(self, port: Json) -> Json:
        self.assertNotIn(port[VIF_TYPE], rule.UNPLUGGED, f"not bound on {port[HOST]!r}")
        return port

    def set_profile(self, port: Json, profile: Json, host: str = "") -> Json:
        """Set the binding's profile as the service role, which by default alone may."""
        self.caller_with("service").update_port(port, {PROFILE: profile, HOST: host})
        return self.current(port)

    @proves("unbound-only")
    @needs("binding-host")
    @decorators.attr(type=["negative", "smoke"])
    @decorators.idempotent_id("309bd4be-2cc3-460b-950a-93520e21bf4d")
    def test_bound_port_is_refused(self) -> None:
        """Also when the same request unbinds it, moves it or gives it another address."""
        port = self.assert_bound(self.current(self.bound_port()))
        others: list[Json] = [
            {HOST: ""},
            {HOST: NO_SUCH_HOST},
            {"fixed_ips": [self.free_address()]},
        ]
        self.assert_refused(port, [PORT_BOUND], {}, *others, *self.null_request())
        if not self.lacks("service-role") and not CONF.mac_update.policy_roles:
            # The spec's own rule does not know this role. `test_service` judges that.
            outcomes = [PORT_BOUND, base.FORBIDDEN]
            self.assert_refused(port, outcomes, by=self.caller_with("service"))

    @proves("unbound-only", "update")
    @needs("binding-host")
    @decorators.idempotent_id("c6a3f042-bd09-4d2b-8a62-72e5ccb623c8")
    def test_update_and_bind_in_one_request(self) -> None:
        """As Ironic does. From then on the port is refused, whatever its owner or state."""
        port = self.plain_port({"admin_state_up": False})
        self.assert_bound(self.assert_accepted(port, {HOST: self.binding_host()}, REBOUND))

        self.assert_refused(port, [PORT_BOUND])
        self.admin.update_port(port, {"device_owner": "baremetal:none", "admin_state_up": True})
        self.assert_refused(port, [PORT_BOUND])

    @proves("unbound-only")
    @needs("binding-host")
    @decorators.idempotent_id("98dec6dd-9ac1-4708-85d1-8c7511f9a492")
    def test_bound_port_accepts_the_mac_that_it_has(self) -> None:
        """Clients that send the whole port with every change rely on this."""
        port = self.assert_bound(self.current(self.bound_port()))
        self.assert_accepted(port, {"mac_address": port["mac_address"], "name": new_name("same")})

    @proves("unbound-only", "update")
    @needs("binding-host")
    @decorators.idempotent_id("11485233-a31a-49fe-ab34-639ff5022614")
    def test_unbind_update_rebind(self) -> None:
        port = self.assert_bound(self.current(self.bound_port()))
        self.addCleanup(self._bind_again, port)
        binding = {name: port[name] for name in (VIF_TYPE, "binding:vif_details")}
        unbound = {VIF_TYPE: "unbound", "binding:vif_details": {}, "status": "DOWN"}

        self.assert_stored(self.attempt(port, {HOST: ""}), unbound)
        self.assert_accepted(port)
        self.assert_stored(self.attempt(port, {HOST: port[HOST]}), binding)

        self.assert_untouched(self.attempt(port, {"mac_address": new_mac()}), PORT_BOUND)

    def _bind_again(self, port: Json) -> None:
        if not self.current(port)[HOST]:
            self.admin.update_port(port, {HOST: port[HOST]})

    @proves("address-pairs", "unbound-only")
    @needs("binding-host", "allowed-address-pairs")
    @decorators.idempotent_id("1fa04c49-87c6-4612-abbb-68e9b2e8afe4")
    def test_port_with_a_default_pair_binds_again(self) -> None:
        pairs = {PAIRS: [{"ip_address": "192.0.2.11"}]}
        port = self.plain_port(pairs)
        self.admin.update_port(port, {"mac_address": new_mac()})
        host = self.binding_host()

        attempt = self.attempt(port, {HOST: host})

        if attempt.answer.outcome == (400, "InvalidVirtualMACAddress"):
            self.assertEqual(port[PAIRS], attempt.before[PAIRS])
            half_bound = {**attempt.before, HOST: host}
            complaints = rule.differences("it", half_bound, attempt.after, rule.VERSION_FIELDS)
            self.assert_no(complaints, "the refused bind")
            # The workaround: the pair is sent again beside the MAC, and then the port binds.
            mac = new_mac()
            moved = {PAIRS: [{**pairs[PAIRS][0], "mac_address": mac}]}
            self.assert_accepted(port, {"mac_address": mac, HOST: "", **pairs}, moved)
            self.assert_bound(self.assert_stored(self.attempt(port, {HOST: host}), REBOUND))
            self.deviates("pair-blocks-rebind", "The bind got 400, yet the host was stored.")
        self.assert_bound(self.assert_stored(attempt, REBOUND))

    @proves("unbound-only", "update")
    @skips_without("binding")
    @decorators.idempotent_id("afe27625-4295-4831-a23f-48014adb674f")
    def test_port_whose_binding_failed(self) -> None:
        port = self.plain_port({HOST: NO_SUCH_HOST, **self._in_use()})
        self.assertEqual("binding_failed", port[VIF_TYPE])
        self.assert_accepted(port)
        duplicate = self.attempt(port, {"mac_address": self.mac_of(self.other_port)})
        self.assert_untouched(duplicate, base.MAC_IN_USE)

    @proves("unbound-only", "update")
    @skips_without("binding")
    @decorators.idempotent_id("13edaff6-956d-4415-9a14-5197811667b8")
    def test_baremetal_port_unbound_and_failed(self) -> None:
        port = self.rich_port(_BARE_METAL)
        self.assert_accepted(port)

        binding = {HOST: data_utils.rand_uuid()}
        if self.lacks("service-role"):
            port = self.admin.update_port(port, binding)
        else:
            port = self.set_profile(port, {"local_link_information": [UNKNOWN_LINK]}, binding[HOST])
        self.assertEqual("binding_failed", port[VIF_TYPE])
        self.assert_accepted(port)

    def bound_baremetal_port(self) -> Json | None:
        """A bare-metal port, bound by the configured switch or else by OVN. None if OVN won't."""
        if _has_switch_port():
            return self._bind_to_the_switch()
        port = self._bind_in_switchdev_mode()
        # OVN may be told to leave such ports alone.
        return None if port[VIF_TYPE] in rule.UNPLUGGED else port

    def _bind_to_the_switch(self) -> Json:
        # It gets an address: before 2025.1, Neutron offers the generic switch no port without one.
        port = self.plain_port({"network_id": CONF.mac_update.baremetal_network_id, **_BARE_METAL})
        profile = {"local_link_information": [CONF.mac_update.baremetal_link]}
        binding = {PROFILE: profile, HOST: data_utils.rand_uuid()}
        port = self.caller_with("service").update_port(port, binding)
        return port if port[VIF_TYPE] in rule.UNPLUGGED else self.wait_until_first_active(port)

    def _bind_in_switchdev_mode(self) -> Json:
        """Give a port the profile first, and only then make it a bare-metal one and bind it.

        A bare-metal port without that profile is an external port to OVN, which reports it up.
        That report can land after the bind, and another then follows that the port is down.
        """
        port = self.plain_port({"fixed_ips": []})
        self.caller_with("service").update_port(port, {PROFILE: {"capabilities": ["switchdev"]}})
        return self.admin.update_port(port, {**_BARE_METAL, HOST: self.binding_host()})

    @proves("unbound-only")
    @needs("service-role", "baremetal-binding")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("031aa277-810e-45a0-bf5c-62fa8e9a232b")
    def test_bound_baremetal_port_is_refused_until_unbound(self) -> None:
        if not (port := self.bound_baremetal_port()):
            self.skipTest(_NO_BAREMETAL_BINDING)
        self.assert_refused(self.assert_bound(port), [PORT_BOUND])

        self.admin.update_port(port, {HOST: ""})
        attempt = self.attempt(port, {"mac_address": new_mac()})
        self.assert_stored(replace(attempt, just_unplugged=port["status"] == "ACTIVE"))

    @proves("update")
    @skips_without("binding")
    @decorators.idempotent_id("b2328944-2d06-486f-9766-ff487cda5a44")
    def test_direct_physical_port(self) -> None:
        """Given a service role to bind it, it also borrows the card's MAC, and gives that back."""
        port = self.plain_port({VNIC_TYPE: "direct-physical", **self._in_use()})
        self.assert_accepted(port)
        if not self.lacks("service-role"):
            self._assert_borrows_the_cards_mac(port)

    def _in_use(self) -> Json:
        return {"device_owner": "compute:mac-update", "device_id": self.device_id}

    def _assert_borrows_the_cards_mac(self, port: Json) -> None:
        card = new_mac()
        taken = self.set_profile(port, {"device_mac_address": card}, NO_SUCH_HOST)
        self.assertEqual((card, port["fixed_ips"]), (taken["mac_address"], taken["fixed_ips"]))

        attempt = self.attempt(port, {"device_owner": "", "device_id": "", HOST: ""})

        mac = attempt.after["mac_address"]
        self.assertNotEqual(card, mac)
        self.assert_stored(attempt, {"mac_address": mac, VIF_TYPE: "unbound"})

    @proves("update", "unbound-only")
    @needs("trunk")
    @decorators.idempotent_id("2a07c6a2-7588-4c70-bb7d-a5f761fbc935")
    def test_trunk_parent_and_subport(self) -> None:
        """OVN counts a subport as bound at once, and Open vSwitch only with its parent."""
        parent, subport = self.other_port, self.bare_port()
        link = {"port_id": subport["id"], "segmentation_type": "vlan", "segmentation_id": 7}
        trunk = self.create(
            "trunks",
            self.addCleanup,
            name=new_name("trunk"),
            port_id=parent["id"],
            sub_ports=[link],
        )

        self.assert_accepted(parent)
        attempt = self.attempt(subport, {"mac_address": new_mac()})

        if attempt.before[VIF_TYPE] in rule.UNPLUGGED:
            # The one other port that must change: the parent shows its subports' MACs.
            details = attempt.listed_before[parent["id"]].get("trunk_details", {})
            for shown in details.get("sub_ports", []):
                shown.update(attempt.request)
            self.assert_stored(attempt)
        else:
            self.assert_untouched(attempt, PORT_BOUND)
        now = self.admin.get(f"trunks/{trunk['id']}")
        self.assertEqual((parent["id"], [link]), (now["port_id"], now["sub_ports"]))

    @proves("compute-only", "valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("c9c6051b-587e-43f5-8b9e-8a725b2cf785")
    def test_networks_own_port_is_refused(self) -> None:
        """Nor may another port take its MAC, though it is down and has no address."""
        idle = {"device_owner": "network:dhcp", "admin_state_up": False, "fixed_ips": []}
        port = self.plain_port(idle)
        its_mac = {"mac_address": port["mac_address"]}
        self.assert_refused(port, [base.NETWORKS_OWN_PORT], {}, *self.null_request())
        self.assert_untouched(self.attempt(self.other_port, its_mac), base.MAC_IN_USE)
        # The MAC that it has already is no update.
        changes = {"device_owner": "network:mac-update", "admin_state_up": True}
        self.assert_accepted(port, {**its_mac, **changes})
        self.assert_refused(port, [base.NETWORKS_OWN_PORT])

    @proves("compute-only")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("b07fe09b-5f80-4040-b7b3-f6f27ea5b670")
    def test_port_cannot_become_the_networks_with_a_new_mac(self) -> None:
        kinds = ("router_interface", "router_interface_distributed", "router_gateway", "floatingip")
        requests = [{"device_owner": f"network:{kind}"} for kind in kinds]
        self.assert_refused(self.other_port, [base.NETWORKS_OWN_PORT], *requests)

    @proves("compute-only")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("d3d8f156-7919-4cf6-a24d-391aa58f19a6")
    def test_port_of_another_service_is_refused(self) -> None:
        """One of the owners only resembles the network's, and must be treated like the other."""
        port, accepted = self.bare_port(), []
        self.addCleanup(self.admin.update_port, port, {"device_owner": ""})
        self.admin.update_port(port, {"device_owner": _OTHER_SERVICES[0]})
        for owner in _OTHER_SERVICES:
            handover = {} if owner == _OTHER_SERVICES[0] else {"device_owner": owner}
            attempt = self.attempt(port, {"mac_address": new_mac(), **handover})
            if attempt.answer.status == 200:
                self.assert_stored(attempt)
                accepted.append(owner)
            else:
                self.assert_untouched(attempt, base.NETWORKS_OWN_PORT)
        if accepted:
            self.assertEqual(_OTHER_SERVICES, accepted, "only some of these owners were accepted")
            self.deviates("any-owner-accepted", f"Ports of {' and '.join(accepted)} took new MACs.")
