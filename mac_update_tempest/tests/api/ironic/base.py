"""Ironic nodes without hardware, and their NICs."""

import functools
from dataclasses import dataclass

from tempest import config
from tempest.lib import exceptions

from hil.clock import CLOCK
from mac_update_tempest.services.ironic import fault_string
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.neutron import Answer
from mac_update_tempest.tests.api.resources import new_mac, new_name
from mac_update_tempest.tests.base import ironic_client

CONF = config.CONF

DRIVER = "fake-hardware"
# The interfaces that tell Neutron about a node's NICs.
NETWORK_INTERFACES = ("flat", "neutron")


@dataclass(frozen=True)
class Patch:
    """One change of an address in Ironic, with both services' state before it and after."""

    status: int
    error: str
    before: dict  # Ironic's port or port group
    after: dict
    neutron: rule.Attempt


class IronicTest(base.PortUpdateTest):
    @classmethod
    def set_up_network(cls):
        # Without Ironic every test skips, each under its own id.
        if not cls.lacks("ironic"):
            super().set_up_network()

    @classmethod
    @functools.cache
    def ironic(cls):
        return ironic_client(cls.get_client_manager(credential_type="system_admin"))

    @classmethod
    @functools.cache
    def network_interface(cls):
        enabled = [
            interface
            for driver in cls.ironic().list_resources("drivers")
            if driver["name"] == DRIVER
            for interface in driver["enabled_network_interfaces"]
        ]
        return next((name for name in NETWORK_INTERFACES if name in enabled), None)

    @classmethod
    def lacks_fake_hardware(cls):
        if cls.network_interface():
            return None
        return f"Ironic has no {DRIVER} driver with the flat or neutron network interface"

    @classmethod
    def lacks_baremetal_link(cls):
        if CONF.mac_update.baremetal_link and CONF.mac_update.baremetal_network_id:
            return None
        return "[mac_update] baremetal_link and baremetal_network_id are not both set"

    @classmethod
    def create_node(cls, cleanup):
        node = cls.ironic().create_resource(
            "nodes",
            name=new_name("node"),
            driver=DRIVER,
            network_interface=cls.network_interface(),
            # Anything but the fake interfaces would look for a machine.
            **{f"{kind}_interface": "fake" for kind in ("boot", "deploy", "management", "power")},
            driver_info={"fail_on_binding_failure": False},
        )
        cleanup(cls._delete_node, node["uuid"])
        return node["uuid"]

    @classmethod
    @functools.cache
    def active_node(cls):
        """In maintenance, as for a repair. Each test gives it NICs of its own."""
        node = cls.create_node(cls.addClassResourceCleanup)
        for verb, state in (("manage", "manageable"), ("adopt", "active")):
            cls.ironic().set_provision_state(node, verb)
            CLOCK.wait_for(
                f"node {node} to be {state}",
                lambda state=state: cls._has_reached(node, state),
                CONF.network.build_timeout,
            )
        cls.ironic().set_maintenance(node, "a test of MAC updates")
        return node

    def create_nic(self, node, kind="ports", **fields):
        """An Ironic port, or a port group."""
        nic = self.ironic().create_resource(
            kind, node_uuid=node, **{"address": new_mac(), **fields}
        )
        self.addCleanup(self.ironic().delete_resource, kind, nic["uuid"])
        return {**nic, "kind": kind}

    def attach_vif(self, nic, vif):
        """Attach the Neutron port to that NIC, and return it as it then is."""
        place = {nic["kind"].removesuffix("s") + "_uuid": nic["uuid"]}
        self.ironic().attach_vif(nic["node_uuid"], vif["id"], **place)
        self.addCleanup(self._unplug, nic["node_uuid"], vif["id"])
        return self.show(vif)

    def plug(self, nic, vif):
        """Like `attach_vif`, and the port must have taken the NIC's MAC."""
        vif = self.attach_vif(nic, vif)
        self.assertEqual(nic["address"], vif["mac_address"], "the VIF did not get the NIC's MAC")
        return vif

    def bound_nic(self):
        """A NIC whose VIF a switch's driver has really bound."""
        link = CONF.mac_update.baremetal_link
        nic = self.create_nic(self.active_node(), local_link_connection=link)
        vif = self.plug(nic, self.plain_port({"network_id": CONF.mac_update.baremetal_network_id}))
        self.assertNotIn(vif[base.VIF_TYPE], rule.UNPLUGGED, "check [mac_update] baremetal_link")
        return nic, self.wait_until_active(vif)

    def patch(self, nic, vif, address):
        read = functools.partial(self.ironic().show_resource, nic["kind"], nic["uuid"])
        before, listed = read(), self.list_ports(vif)
        status, error = 200, ""
        try:
            self.ironic().update_resource(nic["kind"], nic["uuid"], address=address)
        except exceptions.RestClientException as refusal:
            status, error = refusal.resp.status, fault_string(refusal)
        port = self.show(vif)
        request = {"mac_address": address.lower()}
        seen = rule.Attempt(
            vif["id"], request, Answer(200, port), listed, self.list_ports(vif), port
        )
        patch = Patch(status, error, before, read(), seen)
        self.attach(
            "patch",
            {
                "address": address,
                "status": status,
                "error": error,
                "ironic": {"before": before, "after": patch.after},
                "neutron": {"before": seen.before, "after": port},
            },
        )
        return patch

    def assert_ironic_stored(self, patch):
        self.assertEqual(200, patch.status, patch.error)
        expected = {**patch.before, "address": patch.neutron.request["mac_address"]}
        complaints = rule.differences("Ironic's NIC", expected, patch.after, ["updated_at"])
        self.assert_no(complaints, "the PATCH")

    def assert_both_stored(self, patch):
        self.assert_ironic_stored(patch)
        self.assert_stored(patch.neutron)

    def assert_ironic_refused(self, patch, *statuses):
        self.assertIn(patch.status, statuses, patch.error)
        self.assert_no(rule.differences("Ironic's NIC", patch.before, patch.after), "the refusal")

    def assert_neutron_as_before(self, patch):
        """Ironic may unbind the port and bind it again, so its revision may have moved."""
        self.assert_stored(patch.neutron, {"mac_address": patch.neutron.before["mac_address"]})

    def assert_neutron_untouched(self, patch):
        seen = patch.neutron
        self.assert_no(rule.refusal_complaints(seen, [seen.answer.outcome]), "the PATCH")

    def _unplug(self, node, vif_id):
        if vif_id in self.ironic().list_vifs(node):
            self.ironic().detach_vif(node, vif_id)

    @classmethod
    def _has_reached(cls, node, state):
        now = cls.ironic().show_resource("nodes", node)
        if now["last_error"]:
            raise exceptions.TempestException(f"node {node}: {now['last_error']}")
        return now["provision_state"] == state and not now["reservation"]

    @classmethod
    def _delete_node(cls, node):
        # In maintenance a node may be deleted from any state.
        cls.ironic().set_maintenance(node, "about to be deleted")
        cls.ironic().delete_resource("nodes", node)
