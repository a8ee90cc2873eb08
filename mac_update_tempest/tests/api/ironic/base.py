"""Ironic nodes without hardware, and their NICs."""

import functools
from dataclasses import dataclass
from typing import Any

from tempest import config
from tempest.lib import exceptions

from hil.clock import CLOCK
from mac_update_tempest.services.ironic import IronicClient, fault_string
from mac_update_tempest.tests import preparation
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.neutron import Answer
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.base import ironic_client
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.tempest_internals import Json, OnCleanup

CONF = config.CONF

DRIVER = "fake-hardware"
# The interfaces that tell Neutron about a node's NICs.
NETWORK_INTERFACES = ("flat", "neutron")


@dataclass(frozen=True)
class Patch:
    """One change of an address in Ironic, with both services' state before it and after."""

    status: int
    error: str
    before: Json  # Ironic's port or port group
    after: Json
    neutron: rule.Update


def _why_no_fake_hardware(test: type["IronicTest"]) -> str | None:
    if test.network_interface():
        return None
    return f"Ironic has no {DRIVER} driver with the flat or neutron network interface"


def _why_no_link(_: type["IronicTest"]) -> str | None:
    if CONF.mac_update.baremetal_link and CONF.mac_update.baremetal_network_id:
        return None
    return "[mac_update] baremetal_link and baremetal_network_id are not both set"


class IronicTest(base.PortUpdateTest):
    features = {
        "fake-hardware": Feature(_why_no_fake_hardware),
        "baremetal-link": Feature(_why_no_link),
    }

    @classmethod
    def set_up_network(cls) -> None:
        # Without Ironic every test skips, each under its own id.
        if not cls.lacks("ironic"):
            super().set_up_network()

    @classmethod
    @functools.cache
    def ironic(cls) -> IronicClient:
        return ironic_client(cls.get_client_manager(credential_type="system_admin"))

    @classmethod
    @functools.cache
    def network_interface(cls) -> str | None:
        enabled = [
            interface
            for driver in cls.ironic().list_resources("drivers")
            if driver["name"] == DRIVER
            for interface in driver["enabled_network_interfaces"]
        ]
        return next((name for name in NETWORK_INTERFACES if name in enabled), None)

    @classmethod
    def create_node(cls, cleanup: OnCleanup) -> str:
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
    def active_node(cls) -> str:
        """An active node in maintenance, as for a repair. Each test gives it ports of its own."""
        node = cls.create_node(cls.addClassResourceCleanup)
        for verb, state in (("manage", "manageable"), ("adopt", "active")):
            cls.ironic().set_provision_state(node, verb)
            CLOCK.wait_for(
                f"node {node} to be {state}",
                functools.partial(cls._has_reached, node, state),
                CONF.network.build_timeout,
            )
        cls.ironic().set_maintenance(node, "a test of MAC updates")
        return node

    def create_nic(self, node: str, kind: str = "ports", **fields: Any) -> Json:
        """An Ironic port, or a port group."""
        nic = self.ironic().create_resource(
            kind, node_uuid=node, **{"address": new_mac(), **fields}
        )
        self.addCleanup(self.ironic().delete_resource, kind, nic["uuid"])
        return {**nic, "kind": kind}

    def attach_vif(self, nic: Json, vif: Json) -> Json:
        """Attach the Neutron port to that NIC, and return it as it then is."""
        place = {nic["kind"].removesuffix("s") + "_uuid": nic["uuid"]}
        preparation.note_mac_update()  # Ironic gives the port the NIC's MAC.
        self.ironic().attach_vif(nic["node_uuid"], vif["id"], **place)
        self.addCleanup(self._unplug, nic["node_uuid"], vif["id"])
        return self.show(vif)

    def plug(self, nic: Json, vif: Json) -> Json:
        """Like `attach_vif`, and the port must have taken the NIC's MAC."""
        vif = self.attach_vif(nic, vif)
        self.assertEqual(nic["address"], vif["mac_address"], "the VIF did not get the NIC's MAC")
        return vif

    def bound_nic(self) -> tuple[Json, Json]:
        """A NIC whose VIF a switch's driver has really bound."""
        link = CONF.mac_update.baremetal_link
        nic = self.create_nic(self.active_node(), local_link_connection=link)
        vif = self.plug(nic, self.plain_port({"network_id": CONF.mac_update.baremetal_network_id}))
        self.assertNotIn(vif[base.VIF_TYPE], rule.UNPLUGGED, "check [mac_update] baremetal_link")
        return nic, self.wait_until_first_active(vif)

    def patch(self, nic: Json, vif: Json, address: str) -> Patch:  # type: ignore[override]
        read = functools.partial(self.ironic().show_resource, nic["kind"], nic["uuid"])
        before, listed = read(), self.list_ports(vif)
        status, error = 200, ""
        preparation.note_mac_update()
        try:
            self.ironic().update_resource(nic["kind"], nic["uuid"], address=address)
        except exceptions.RestClientException as refusal:
            status, error = refusal.resp.status, fault_string(refusal)
        port = self.show(vif)
        request = {"mac_address": address.lower()}
        seen = rule.Update(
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

    def assert_ironic_stored(self, patch: Patch) -> None:
        self.assertEqual(200, patch.status, patch.error)
        expected = {**patch.before, "address": patch.neutron.request["mac_address"]}
        complaints = rule.differences("Ironic's NIC", expected, patch.after, ["updated_at"])
        self.assert_no(complaints, "the PATCH")

    def assert_both_stored(self, patch: Patch) -> None:
        self.assert_ironic_stored(patch)
        self.assert_stored(patch.neutron)

    def assert_ironic_refused(self, patch: Patch, *statuses: int) -> None:
        self.assertIn(patch.status, statuses, patch.error)
        self.assert_no(rule.differences("Ironic's NIC", patch.before, patch.after), "the refusal")

    def assert_neutron_as_before(self, patch: Patch) -> None:
        """The port is as it was, but for its revision: Ironic may have unbound and bound it."""
        self.assert_stored(patch.neutron, {"mac_address": patch.neutron.before["mac_address"]})

    def assert_neutron_untouched(self, patch: Patch) -> None:
        self.assert_rule_holds(rule.change_complaints, patch.neutron, "the PATCH")

    def _unplug(self, node: str, vif_id: str) -> None:
        if vif_id in self.ironic().list_vifs(node):
            self.ironic().detach_vif(node, vif_id)

    @classmethod
    def _has_reached(cls, node: str, state: str) -> bool:
        now = cls.ironic().show_resource("nodes", node)
        if now["last_error"] or now["provision_state"].endswith("failed"):
            raise cls.failureException(
                f"node {node} is {now['provision_state']}, not {state}: {now['last_error']}"
            )
        return now["provision_state"] == state and not now["reservation"]

    @classmethod
    def _delete_node(cls, node: str) -> None:
        # In maintenance a node may be deleted from any state.
        cls.ironic().set_maintenance(node, "about to be deleted")
        cls.ironic().delete_resource("nodes", node)
