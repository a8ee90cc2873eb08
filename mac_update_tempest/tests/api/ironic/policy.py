"""Who may change a NIC's address under Ironic's default policy, and whose rights reach Neutron."""

import functools

from tempest import config
from tempest.lib import decorators

from mac_update_tempest.services.ironic import IronicClient
from mac_update_tempest.tests import accounts
from mac_update_tempest.tests.api import rule
from mac_update_tempest.tests.api.ironic.base import NEUTRON_REFUSED, IronicTest, outcome
from mac_update_tempest.tests.api.ironic.nodes import on_one_interface
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.base import ironic_client
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

FORBIDDEN, HIDDEN = 403, 404
# With any of these, Ironic's policy lets the owner's project change a port.
DECIDING_ROLES = {"admin", "manager", "service"}


def _why_no_system_personas(test: type["Cases"]) -> str | None:
    if accounts.is_dynamic(provider := test._get_credentials_provider()):
        if added := {"member", *DECIDING_ROLES}.intersection(accounts.added_roles()):
            return f"[auth] tempest_roles gives every account the role {min(added)}"
        return None
    if {"system_member", "system_reader"} <= provider.hash_dict["scoped_roles"].keys():
        return None
    return "[auth] test_accounts_file lacks a system-scoped member or reader"


class Cases(IronicTest):
    """Ironic's policy.

    One project owns the VIFs, and is the node's owner, its lessee or a stranger in turn.
    """

    features = {
        "manager-role": Feature(lambda test: test.why_no_role("manager")),
        "reader-role": Feature(lambda test: test.why_no_role("reader")),
        "system-personas": Feature(_why_no_system_personas),
    }

    @classmethod
    @functools.cache
    def persona(cls, name: str) -> IronicClient:
        deciding = {CONF.identity.admin_role.lower(), *DECIDING_ROLES}
        if added := deciding.intersection(accounts.added_roles()):
            reason = f"[auth] tempest_roles gives every account the role {min(added)}"
            raise cls.skipException(reason)
        if cls.admin.project_id == cls.owner.project_id:
            reason = "[auth] test_accounts_file has the administrator in the member's project"
            raise cls.skipException(reason)
        return ironic_client(cls.get_client_manager(credential_type=name))

    @classmethod
    @functools.cache
    def hidden_network(cls) -> str:
        return str(cls.create_network(project_id=cls.admin.project_id)["id"])

    def assign_node(self, owner: str, lessee: str | None = None) -> None:
        """Give the active node to these projects for the rest of the round."""
        update = functools.partial(self.ironic().update_resource, "nodes", self.active_node())
        update(owner=owner, lessee=lessee)
        self.addCleanup(update, owner=None, lessee=None)

    def assert_cannot_change(self, caller: IronicClient, status: int) -> None:
        for nic, vif in (self.shared_nic(), self.shared_bond()):
            self.assert_neither_changed(self.patch(nic, vif, caller, address=new_mac()), status)

    def assert_sees(self, caller: IronicClient, nic: Json, address: str) -> None:
        self.assertEqual(address, caller.show_resource(nic["kind"], nic["uuid"])["address"])
        found = caller.list_resources(nic["kind"], address=address)
        self.assertEqual([nic["uuid"]], [one["uuid"] for one in found], f"a search for {address}")

    def assert_cannot_attach(
        self, caller: IronicClient, nic: Json, port: Json, *statuses: int
    ) -> None:
        """An attach is refused, so the port does not get the NIC's MAC that way."""
        before, nics = self.show(port), self.neighbours(nic)
        status, answer = outcome(lambda: self.attach_vif(nic, port, caller))
        self.assertIn(status, statuses, f"the attach: {answer}")
        self.assert_no(rule.changes("the port", before, self.show(port)), "the refused attach")
        self.assertEqual(nics, self.neighbours(nic))

    def assert_cannot_detach(self, caller: IronicClient, status: int) -> None:
        """A detach is refused, so the VIF does not lose the NIC's MAC that way."""
        nic, vif = self.shared_nic()
        got, answer = outcome(lambda: caller.detach_vif(nic["node_uuid"], vif["id"]))
        self.assertEqual(status, got, f"the detach: {answer}")
        self.assert_no(rule.changes("the VIF", vif, self.show(vif)), "the refused detach")
        self.assertEqual(nic, self.read_nic(nic))

    @proves("nic-replacement", "ironic-policy")
    @needs("ironic", "fake-hardware", "manager-role", "reader-role")
    @decorators.idempotent_id("648baee9-38c9-4124-9e0d-95920c127c03")
    @on_one_interface
    def test_owners_manager(self) -> None:
        """It may replace a card, and the project's reader and member then see the new address."""
        manager, reader = self.persona("project_manager"), self.persona("project_reader")
        self.assign_node(self.owner.project_id, lessee=self.admin.project_id)

        for nic, vif in (self.shared_nic(), self.shared_bond()):
            mac = new_mac()
            self.assert_both_stored(self.patch(nic, vif, manager, address=mac))
            self.assert_sees(reader, nic, mac)
            self.assertEqual(mac, self.owner.get(f"ports/{vif['id']}")["mac_address"])

    @proves("nic-replacement", "ironic-policy")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("1ded28ba-4fed-4088-9875-36e80ea884d9")
    @on_one_interface
    def test_owners_administrator(self) -> None:
        """Neutron shows it every port, so it may replace a card under a lessee's VIF."""
        nic, vif = self.shared_nic()
        self.assign_node(self.admin.project_id, lessee=self.owner.project_id)
        mac = new_mac()

        self.assert_both_stored(self.patch(nic, vif, ironic_client(self.os_admin), address=mac))

        self.assert_sees(ironic_client(self.os_primary), nic, mac)

    @proves("ironic-policy")
    @needs("ironic", "fake-hardware", "reader-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("dd53cc8d-a367-4fd2-92f4-92e27bfdab1f")
    @on_one_interface
    def test_owners_member_and_reader(self) -> None:
        self.assign_node(self.owner.project_id)
        for name in ("project_member", "project_reader"):
            self.assert_cannot_change(self.persona(name), FORBIDDEN)
        if "member" not in accounts.added_roles():
            self.assert_cannot_detach(self.persona("project_reader"), FORBIDDEN)

    @proves("ironic-policy")
    @needs("ironic", "fake-hardware", "manager-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("ee9729f6-ae0c-4d62-8737-9d27201d585e")
    @on_one_interface
    def test_lessee(self) -> None:
        """It may change no address. Its manager may attach a VIF, and its member may not."""
        manager, member = self.persona("project_manager"), self.persona("project_member")
        self.assign_node(self.admin.project_id, lessee=self.owner.project_id)

        for caller in (manager, member):
            self.assert_cannot_change(caller, FORBIDDEN)
        self.assert_cannot_detach(member, FORBIDDEN)

        nic, port = self.create_nic(self.active_node()), self.instance_port()
        self.assert_cannot_attach(member, nic, port, FORBIDDEN)
        self.plug_active(nic, port, manager)

    @proves("ironic-policy")
    @needs("ironic", "fake-hardware", "manager-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("ae911807-3f24-4faf-b492-b909bcc31d7c")
    @on_one_interface
    def test_stranger(self) -> None:
        """Owning the VIF gives no right to a node of another project, or of none."""
        manager = self.persona("project_manager")
        self.assert_cannot_change(manager, HIDDEN)
        self.assign_node(self.admin.project_id, lessee=self.admin.project_id)

        self.assert_cannot_change(manager, HIDDEN)
        self.assert_cannot_detach(manager, HIDDEN)
        nic, _ = self.shared_nic()
        self.assertEqual([], manager.list_resources("ports", address=nic["address"]))

    @proves("nic-replacement", "ironic-policy")
    @needs("ironic", "fake-hardware", "system-personas")
    @decorators.idempotent_id("e35ed5db-b1d1-4ea5-8109-e27ba155b4ea")
    @on_one_interface
    def test_system_member_and_reader(self) -> None:
        """The member may replace a card, although its token gives it no right in Neutron."""
        member, reader = self.persona("system_member"), self.persona("system_reader")
        (nic, vif), mac = self.shared_nic(), new_mac()

        self.assert_cannot_change(reader, FORBIDDEN)
        self.assert_both_stored(self.patch(nic, vif, member, address=mac))
        self.assert_sees(reader, nic, mac)

    @proves("nic-replacement", "ironic-policy")
    @needs("ironic", "fake-hardware")
    @decorators.idempotent_id("8f5137d9-b98d-4c7a-b554-b1102b81466d")
    @on_one_interface
    def test_ironic_writes_with_its_own_rights(self) -> None:
        """The owner's member may not update a MAC in Neutron, yet its VIF takes the NIC's."""
        member = self.persona("project_member")
        self.assign_node(self.owner.project_id)
        nic = self.create_nic(self.active_node())

        vif = self.plug_active(nic, self.instance_port(), member)
        member.detach_vif(nic["node_uuid"], vif["id"])

        self.assertNotEqual(nic["address"], self.show(vif)["mac_address"])

    @proves("ironic-policy")
    @needs("ironic", "fake-hardware", "manager-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("42fe0454-cb23-4d59-9c2e-ea02e8370523")
    @on_one_interface
    def test_ironic_lends_its_rights_for_no_hidden_port(self) -> None:
        """A node's owner changes no port that Neutron hides from it, by an attach or a new card."""
        manager = self.persona("project_manager")
        self.assign_node(self.owner.project_id)
        nic = self.create_nic(self.active_node())
        port = self.instance_port(
            network_id=self.hidden_network(), project_id=self.admin.project_id
        )
        self.assertEqual(HIDDEN, self.owner.ask("GET", f"ports/{port['id']}").status)
        refusals = (FORBIDDEN, HIDDEN, *NEUTRON_REFUSED)

        self.assert_cannot_attach(manager, nic, port, *refusals)
        # The control: without the VIF, it may change this NIC.
        self.assert_only_ironic_stored(self.patch(nic, port, manager, address=new_mac()))
        vif = self.plug(self.read_nic(nic), port)
        self.assert_neither_changed(self.patch(nic, vif, manager, address=new_mac()), *refusals)

    @proves("nic-replacement", "ironic-policy")
    @needs("ironic", "fake-hardware", "manager-role")
    @decorators.idempotent_id("7748e9e6-9cbf-4fc2-8543-a33ccce7e421")
    @on_one_interface
    def test_owner_who_cannot_see_the_cleaning_network(self) -> None:
        """Operators keep that network to themselves, and a new card has no need of it."""
        manager, (nic, vif) = self.persona("project_manager"), self.shared_nic()
        self.assign_node(self.owner.project_id)
        hidden = self.hidden_network()
        update = functools.partial(self.ironic().update_resource, "nodes", nic["node_uuid"])
        self.addCleanup(update, driver_info=self.driver_info())
        update(driver_info=self.driver_info(hidden))

        patch = self.patch(nic, vif, manager, address=new_mac())

        if patch.status == 400 and f"{hidden} was not found" in patch.answer:
            self.assert_neither_changed(patch, 400)
            # The workaround: the same request with a system-scoped token.
            self.assert_both_stored(self.patch(nic, vif, **patch.fields))
            seen = "Ironic answered 400, because it looked the network up as the caller."
            self.deviates("ironic-owner-refused", seen)
        self.assert_both_stored(patch)
