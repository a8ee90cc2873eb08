"""Who may update a MAC: under Neutron's new or legacy defaults, or an operator's list of roles."""

import functools

from tempest import config
from tempest.lib import decorators, exceptions

from mac_update_tempest.tests.api import base
from mac_update_tempest.tests.api.base import FORBIDDEN
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.api.resources import new_mac, new_name
from mac_update_tempest.tests.marks import needs, proves

CONF = config.CONF

HIDDEN_BY_POLICY = (404, "HTTPNotFound")
HIDDEN = [(404, "PortNotFound"), HIDDEN_BY_POLICY]
# Keystone's default implications.
IMPLIED = {"manager": {"manager", "member", "reader"}, "member": {"member", "reader"}}
STOCK_ROLES = {"admin", "service", "advsvc", "manager", "member", "reader"}


def allowed(role, by_default):
    listed = set(CONF.mac_update.policy_roles)
    return bool(listed & IMPLIED.get(role, {role})) if listed else by_default


class Cases(base.PortUpdateTest):
    """The member, the manager and the reader share the project that owns the network."""

    @classmethod
    @functools.cache
    def persona(cls, name):
        return Neutron(cls.get_client_manager(credential_type=name))

    @classmethod
    @functools.cache
    def port_on_shared_network(cls):
        """The project's port, on a network that another project shares with it."""
        port = cls.bare_port()
        # It goes with the network. Sharing with everybody would disturb other suites.
        cls.admin.create(
            "rbac-policies",
            object_type="network",
            object_id=port["network_id"],
            action="access_as_shared",
            target_tenant=cls.owner.project_id,
        )
        return port

    @classmethod
    def lacks_manager_role(cls):
        return cls.lacks_role("manager")

    @classmethod
    def lacks_reader_role(cls):
        return cls.lacks_role("reader")

    @classmethod
    def lacks_advsvc_role(cls):
        # Keystone does not come with it, so with dynamic credentials the test adds it.
        return None if CONF.auth.use_dynamic_credentials else cls.lacks_role("advsvc")

    @classmethod
    def lacks_operator_policy(cls):
        if set(CONF.mac_update.policy_roles) - STOCK_ROLES:
            return None
        return "[mac_update] policy_roles names no role of the operator's own"

    def stranger(self, role):
        if CONF.auth.use_dynamic_credentials:
            return self.persona(f"project_alt_{role}")
        # An accounts file has no such personas. Take the project's own manager out of the pool.
        self.persona("project_manager")
        try:
            caller = self.caller_with(role)
        except exceptions.InvalidCredentials:
            caller = None
        if not caller or caller.project_id == self.owner.project_id:
            self.skipTest(f"the accounts file has no free {role} of another project")
        return caller

    def assert_verdict(self, is_allowed, port, caller):
        if is_allowed:
            self.assert_accepted(port, by=caller)
        else:
            self.assert_refused(port, [FORBIDDEN], {}, *self.null_request(), by=caller)

    @proves("policy")
    @needs("service-role")
    @decorators.idempotent_id("6b479e1d-cbc5-4b2a-9fb9-5509c87f68bb")
    def test_service(self):
        service = self.caller_with("service")
        self.assert_verdict(allowed("service", True), self.shared_port(), service)

    @proves("policy")
    @needs("advsvc-role")
    @decorators.idempotent_id("96063c2c-a433-47ae-a886-218a1ce40657")
    def test_advsvc(self):
        if self.lacks_role("advsvc"):
            role = self.os_admin.roles_v3_client.create_role(name="advsvc")["role"]
            self.addCleanup(self.os_admin.roles_v3_client.delete_role, role["id"])
        advsvc, port = self.caller_with("advsvc"), self.shared_port()
        # The legacy defaults, and only they, let this role read another project's port.
        legacy = advsvc.ask("GET", f"ports/{port['id']}").status == 200
        self.attach("defaults", "legacy" if legacy else "new")

        attempt = self.attempt(port, {"mac_address": new_mac()}, advsvc)

        if not allowed("advsvc", True):
            self.assert_untouched(attempt, *([FORBIDDEN] if legacy else HIDDEN))
        elif legacy or attempt.answer.status == 200:
            self.assert_stored(attempt, by=advsvc)
        else:
            self.assert_untouched(attempt, HIDDEN_BY_POLICY)
            self.deviates("advsvc-refused", "Neutron answered 404 and changed nothing.")

    @proves("policy")
    @decorators.attr(type=["negative", "smoke"])
    @decorators.idempotent_id("23b4def8-3eec-4ad4-a2d3-6cc965a55edd")
    def test_member_who_owns_the_network(self):
        self.assert_verdict(allowed("member", False), self.shared_port(), self.owner)

    @proves("policy")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("5eb764d5-42bb-4964-b976-4ea82a793a45")
    def test_member_on_a_port_of_its_own_making(self):
        """It may choose the MAC at creation, but not change it, even on a bare-metal port."""
        chosen = {"mac_address": new_mac(), "device_owner": "baremetal:none"}
        if self.has_extension("binding"):
            chosen[base.VNIC_TYPE] = "baremetal"
        port = self.owner.create("ports", network_id=self.network["id"], **chosen)
        self.addCleanup(self.admin.delete, f"ports/{port['id']}")
        self.assertEqual(chosen["mac_address"], port["mac_address"])
        self.assert_verdict(allowed("member", False), port, self.owner)

    @proves("policy", "update")
    @decorators.idempotent_id("02623a7b-8cae-4cb9-b897-e8abb45cd760")
    def test_admin_updates_the_mac_and_the_member_something_else(self):
        """The member's later update is allowed, and does not bring the old MAC back."""
        self.assertNotEqual(self.admin.project_id, self.owner.project_id)
        port = self.assert_accepted(self.other_port)
        rename = self.attempt(port, {"name": new_name("renamed")}, self.owner)
        self.assert_stored(rename, by=self.owner)

    @proves("policy")
    @needs("reader-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("f7309c49-10d0-4633-9816-1d80d7277d43")
    def test_reader(self):
        self.assert_refused(self.shared_port(), [FORBIDDEN], by=self.persona("project_reader"))

    @proves("policy")
    @needs("manager-role")
    @decorators.idempotent_id("1134861d-654a-4c43-91d1-95165e4efc29")
    def test_manager_who_owns_the_network(self):
        manager = self.persona("project_manager")
        self.assert_verdict(allowed("manager", True), self.shared_port(), manager)

    @proves("policy")
    @needs("rbac-policies")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("11c500b7-8891-43fe-99d2-39ace0a438d6")
    def test_member_on_a_shared_network(self):
        self.assert_verdict(allowed("member", False), self.port_on_shared_network(), self.owner)
        # The control: it is the caller that decides, not the kind of network.
        self.assert_accepted(self.port_on_shared_network())

    @proves("policy")
    @needs("manager-role", "rbac-policies")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("0329140e-bd50-4b88-a7ed-6f7d9cac041a")
    def test_manager_on_a_shared_network(self):
        manager = self.persona("project_manager")
        attempt = self.attempt(self.port_on_shared_network(), {"mac_address": new_mac()}, manager)
        if allowed("manager", False):
            self.assert_stored(attempt, by=manager)
        elif attempt.answer.status == 200 and not CONF.mac_update.policy_roles:
            self.assert_stored(attempt, by=manager)
            self.deviates("foreign-manager", "A manager changed a MAC on another's network.")
        else:
            self.assert_untouched(attempt, FORBIDDEN)

    @proves("policy", "valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("40866209-fedf-4858-ba21-f1ecf634df8a")
    def test_another_projects_port_on_the_network(self):
        """The network's owner may not change its MAC, and nobody may take it."""
        port = self.plain_port({"project_id": self.admin.project_id})
        self.assert_refused(port, [FORBIDDEN, *HIDDEN], by=self.owner)
        duplicate = self.attempt(self.shared_port(), {"mac_address": port["mac_address"]})
        self.assert_untouched(duplicate, base.MAC_IN_USE)

    @proves("policy")
    @needs("manager-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("83f9ca1f-d827-411f-842e-adf2f2b97ed6")
    def test_member_and_manager_of_another_project(self):
        for role in ("member", "manager"):
            self.assert_refused(self.shared_port(), HIDDEN, by=self.stranger(role))

    @proves("policy")
    @needs("operator-policy")
    @decorators.idempotent_id("5f94c651-90ab-4ec2-b630-56948748ccbf")
    def test_operators_own_roles(self):
        """Each works on its holder's own ports, and opens no other project's."""
        for role in sorted(set(CONF.mac_update.policy_roles) - STOCK_ROLES):
            self.assertIsNone(self.lacks_role(role), "[mac_update] policy_roles names it")
            caller = self.caller_with("member", role)
            network = self.create_network(project_id=caller.project_id)
            port = self.plain_port({"network_id": network["id"], "project_id": caller.project_id})
            self.assert_accepted(port, by=caller)
            if caller.project_id != self.owner.project_id:
                self.assert_refused(self.shared_port(), HIDDEN, by=caller)
