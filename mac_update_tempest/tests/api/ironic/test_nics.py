"""A NIC's new address in Ironic reaches its Neutron port, or else neither service changes.

The cases of `cards`, `partings` and `policy` run in the same class, to share its nodes and VIFs.
"""

from dataclasses import replace

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.ironic import cards, partings, policy
from mac_update_tempest.tests.api.ironic.base import NEUTRON_REFUSED
from mac_update_tempest.tests.api.ironic.nodes import on_each_interface, on_one_interface
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json


class IronicNicTest(cards.Cases, partings.Cases, policy.Cases):
    credentials = ["primary", "admin"]

    def plugged_nic(self) -> tuple[Json, Json]:
        """Like `shared_nic`, but the test's own. The attach must keep all that its user set."""
        nic = self.create_nic(self.active_node())
        port = self.show(self.rich_port({"admin_state_up": False}))
        vif = self.plug_active(nic, port)
        binding = {name: value for name, value in vif.items() if name.startswith("binding:")}
        self._assert_same_but({"mac_address": nic["address"], **binding}, port, vif, "the attach")
        return nic, vif

    def _assert_same_but(self, changed: Json, before: Json, now: Json, occasion: str) -> None:
        complaints = rule.differences("the VIF", {**before, **changed}, now, rule.VERSION_FIELDS)
        self.assert_no(complaints, occasion)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("296a4c09-b450-4240-8422-268fe86752a4")
    @on_each_interface
    def test_idle_node_needs_no_maintenance(self) -> None:
        """The address is sent in upper case, and both services store it in lower."""
        nic = self.create_nic(self.idle_node())
        vif = self.plug(nic, self.rich_port())
        # Newer releases name the node as the port's host as soon as it is attached.
        self.assertIn(vif[base.VIF_TYPE], rule.UNPLUGGED)
        self.assert_both_stored(self.patch(nic, vif, address=new_mac().upper()))

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("2d71658f-1a54-4fd9-b904-c91841e63efa")
    @on_each_interface
    def test_vif_whose_binding_failed(self) -> None:
        nic, vif = self.shared_nic()
        self.assertEqual("binding_failed", vif[base.VIF_TYPE])
        self.assert_both_stored(self.patch(nic, vif, address=new_mac()))
        self.assert_both_stored(self.patch(nic, vif, address=nic["address"]))

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware", "baremetal-link")
    @decorators.idempotent_id("e4a0439e-ecba-4879-ac3c-46cdfa97d678")
    @on_each_interface
    def test_bound_vif(self) -> None:
        nic, vif = self.bound_nic()

        patch = self.patch(nic, vif, address=new_mac())

        if (
            patch.status == 500
            and f"Update MAC address on port: {vif['id']} failed" in patch.answer
        ):
            self.assert_neither_changed(patch, 500)
            # The workaround shows that the binding, and nothing else, was in the way.
            self.admin.update_port(vif, {base.HOST: ""})
            mac = patch.neutron.request["mac_address"]
            unbound = self.patch(nic, vif, address=mac)
            self.assert_ironic_stored(unbound)
            self.assert_stored(replace(unbound.neutron, just_unplugged=True))
            self.admin.update_port(vif, {base.HOST: vif[base.HOST]})
            rebound = self.wait_until_active(vif)
            self._assert_same_but({"mac_address": mac}, vif, rebound, "the workaround")
            self.deviates("ironic-bound-port", "Ironic answered 500, and neither service changed.")
        self.assert_both_stored(patch)
        self.wait_until_active(vif)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("67cd2e6a-2e21-471d-beda-abb83ae23f55")
    @on_each_interface
    def test_active_node_needs_maintenance(self) -> None:
        nic, vif = self.shared_nic()
        self.end_maintenance()

        patch = self.patch(nic, vif, address=new_mac())

        self.assert_neither_changed(patch, 409)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("5e24c283-64d6-41dc-a0b5-4ea133bb8b98")
    @on_each_interface
    def test_node_with_an_instance_needs_maintenance(self) -> None:
        """As Nova does, the test names no NIC, and Ironic must choose the one that can boot."""
        node = self.idle_node()
        self.create_nic(node, pxe_enabled=False)
        nic = self.create_nic(node)
        self.ironic().update_resource("nodes", node, instance_uuid=data_utils.rand_uuid())
        vif = self.plug(nic, self.instance_port(), placed=False)

        patch = self.patch(nic, vif, address=new_mac())

        self.assert_neither_changed(patch, 409)
        self.begin_maintenance(node)
        self.assert_both_stored(self.patch(nic, vif, address=new_mac()))

    @proves("valid-unique")
    @needs("ironic", "fake-hardware")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("0c7f28ad-30e6-4fa5-a6ed-94e5a9a64194")
    @on_one_interface
    def test_invalid_address_and_duplicate_in_neutron(self) -> None:
        nic, vif = self.shared_nic()
        for address, statuses in (
            ("3c:fd:fe:00:01", [400]),
            ("00:00:00:00:00:00", NEUTRON_REFUSED),
            (self.other_port["mac_address"], NEUTRON_REFUSED),
        ):
            patch = self.patch(nic, vif, address=address)
            self.assert_ironic_refused(patch, *statuses)
            self.assert_neutron_as_before(patch)

    @proves("valid-unique", "nic-replacement")
    @needs("ironic", "fake-hardware", "baremetal-link")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("1d20aea1-0a59-4a72-8d96-2ebc2a9330d6")
    @on_each_interface
    def test_duplicate_in_neutron_leaves_the_vif_bound(self) -> None:
        """An Ironic that unbinds the port first must put it back when the new MAC is refused."""
        nic, vif = self.bound_nic()
        holder = self.plain_port({"network_id": vif["network_id"], "fixed_ips": []})

        patch = self.patch(nic, vif, address=holder["mac_address"])

        self.assert_ironic_refused(patch, *NEUTRON_REFUSED)
        self.assert_neutron_as_before(patch)

    @proves("valid-unique")
    @needs("ironic", "fake-hardware")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("d9591f1f-d08b-4428-b044-962c8f66605d")
    @on_one_interface
    def test_duplicate_in_ironic(self) -> None:
        nic, vif = self.shared_nic()
        holder = self.create_nic(self.active_node())
        taken = holder["address"]

        patch = self.patch(nic, vif, address=taken)

        self.assert_ironic_refused(patch, 409)
        # A search finds the holder and no other, so it would have warned of the duplicate.
        found = self.ironic().list_resources("ports", address=taken)
        self.assertEqual([holder["uuid"]], [port["uuid"] for port in found])
        if patch.neutron.after["mac_address"] == taken:
            self.assert_stored(patch.neutron)
            # A MAC that nobody has brings the two services together again.
            self.assert_both_stored(self.patch(nic, vif, address=new_mac()))
            seen = f"Ironic refused {taken} with 409, but Neutron has stored it."
            self.deviates("ironic-duplicate-splits", seen)
        self.assert_neutron_as_before(patch)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("860013bb-0a07-43f2-827a-1e02ec1be5f5")
    @on_one_interface
    def test_each_nic_changes_its_own_vif(self) -> None:
        plugged = [self.shared_nic(), self.plugged_nic()]
        spare = self.create_nic(self.active_node())
        # The rule sees to the other VIF, since they share a network.
        for nic, vif in plugged:
            self.assert_both_stored(self.patch(nic, vif, address=new_mac()))

        patch = self.patch(spare, plugged[0][1], address=new_mac())

        self.assert_only_ironic_stored(patch)

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("e3d2f0da-dbc7-445f-ba39-19425580d7d9")
    @on_each_interface
    def test_port_group(self) -> None:
        """The VIF has the bond's address, so a member's new card does not touch it."""
        group, vif = self.shared_bond()

        for member in self.members(group):
            self.assert_only_ironic_stored(self.patch(member, vif, address=new_mac()))

        self.assert_both_stored(self.patch(group, vif, address=new_mac()))

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("6c0f5a0e-7f0b-4d6e-9a39-2f1c8d4b7e15")
    @on_one_interface
    def test_port_group_without_an_address(self) -> None:
        """The guest gives such a bond the VIF's MAC, so that must stay until the bond has one."""
        node, port = self.active_node(), self.instance_port()
        group = self.create_nic(node, "portgroups", address=None)
        self.create_nic(node, portgroup_uuid=group["uuid"])

        vif = self.attach_vif(group, port)

        self.assertEqual(port["mac_address"], vif["mac_address"])
        self.assert_both_stored(self.patch(group, vif, address=new_mac()))

    @proves("nic-replacement")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("b3a1d9c4-52e8-4f07-8c6b-9e7d0a4f2c68")
    @on_each_interface
    def test_vif_that_already_names_a_host(self) -> None:
        """Deployment tools hand over such ports. It takes the NIC's MAC like any other."""
        nic = self.create_nic(self.idle_node())
        port = self.plain_port({base.HOST: nic["node_uuid"], base.VNIC_TYPE: "baremetal"})
        port = self.show(port)

        vif = self.attach_vif(nic, port)

        mac, before = vif["mac_address"], port["mac_address"]
        binding = {name: vif[name] for name in (base.HOST, base.PROFILE, base.VIF_TYPE)}
        self._assert_same_but({"mac_address": mac, **binding}, port, vif, "the attach")
        self.assertIn(vif[base.VIF_TYPE], rule.UNPLUGGED)
        stored = self.ironic().show_resource("ports", nic["uuid"])
        self.assertEqual(nic["address"], stored["address"])
        # The cloud's base_mac fixes the first octets of every MAC that it generates.
        if mac != before and mac[:5] == before[:5]:
            self.assertEqual([port["id"]], self.ironic().list_vifs(nic["node_uuid"]))
            # The workaround: the port names no host when it is attached.
            self.ironic().detach_vif(nic["node_uuid"], port["id"])
            self.admin.update_port(port, {base.HOST: ""})
            self.plug(nic, port)
            self.deviates("ironic-attach-resets-mac", f"The VIF got {mac}, not {nic['address']}.")
        self.assertEqual(nic["address"], mac)

    @proves("nic-replacement", "update")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("134eab9c-bd5b-4122-a7b6-65e535902a9e")
    @on_one_interface
    def test_detached_vif_gives_the_mac_back(self) -> None:
        nic, vif = self.plugged_nic()
        mac = new_mac()
        self.assert_both_stored(self.patch(nic, vif, address=mac))

        self.ironic().detach_vif(nic["node_uuid"], vif["id"])

        now = self.show(vif)
        self.assertNotEqual(mac, now["mac_address"])
        self.assertEqual(("unbound", vif["fixed_ips"]), (now[base.VIF_TYPE], now["fixed_ips"]))
        self.plug({**nic, "address": mac}, self.plain_port())
