"""However a card and its VIF part, no port is left behind with the card's MAC."""

from tempest.lib import decorators

from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.ironic.base import IronicTest, outcome
from mac_update_tempest.tests.api.ironic.nodes import on_one_interface
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

# Older releases free the MAC only of a node that is active or being torn down.
_FREED_WHEN_AVAILABLE_SINCE = "2025.2"


class Cases(IronicTest):
    def _assert_not_deleted(self, nic: Json, vif: Json) -> None:
        """Nothing would take the MAC back from the VIF of a NIC that is gone."""
        before = self.read_nic(nic)
        status, answer = outcome(lambda: self.ironic().delete_resource("ports", nic["uuid"]))
        self.assertIn(status, (400, 409), f"the deletion of a NIC that has a VIF: {answer}")
        complaints = rule.differences("Ironic's NIC", before, self.read_nic(nic))
        self.assert_no(complaints + rule.changes("the VIF", vif, self.show(vif)), "the refusal")

    def _detach(self, nic: Json, vif: Json, occasion: str) -> None:
        status, answer = outcome(lambda: self.ironic().detach_vif(nic["node_uuid"], vif["id"]))
        self.assertEqual(200, status, f"{occasion}: {answer}")
        self.assertEqual([], self.ironic().list_vifs(nic["node_uuid"]), occasion)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("e47a118f-90f6-4f4d-b8ef-f48353e81314")
    @on_one_interface
    def test_each_way_for_a_card_and_its_vif_to_part(self) -> None:
        """The NIC is deleted, the VIF is deleted, or it is detached, as after a failed build."""
        in_service = self.shared_nic()
        self.end_maintenance()
        self._assert_not_deleted(*in_service)
        nic = self.create_nic(self.available_node())

        vif = self.plug(nic, self.instance_port())
        self._assert_not_deleted(nic, vif)
        self.admin.delete(f"ports/{vif['id']}")
        self._detach(nic, vif, "the detach of a VIF that was deleted")

        vif = self.plug(nic, self.instance_port())
        self._detach(nic, vif, "the detach")
        now = self.show(vif)
        self.assertCountEqual(vif["fixed_ips"], now["fixed_ips"])
        if all(name >= _FREED_WHEN_AVAILABLE_SINCE for name in self.tolerance().releases):
            self.assertNotEqual(nic["address"], now["mac_address"], "the VIF kept the card's MAC")
            self.assertEqual("unbound", now[base.VIF_TYPE])
