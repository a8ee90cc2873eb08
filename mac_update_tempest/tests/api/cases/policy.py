"""Who may update a MAC: under the spec's rule, Neutron's defaults or an operator's own roles."""

import functools
from collections.abc import Callable

from tempest import config
from tempest.lib import decorators

from mac_update_tempest.tests import accounts
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base
from mac_update_tempest.tests.api.base import FORBIDDEN
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.api.resources import new_mac
from mac_update_tempest.tests.features import Feature
from mac_update_tempest.tests.marks import needs, proves
from mac_update_tempest.tests.tempest_internals import Json

CONF = config.CONF

HIDDEN_BY_POLICY = (404, "HTTPNotFound")
HIDDEN = [(404, "PortNotFound"), HIDDEN_BY_POLICY]
# Keystone's default implications.
IMPLIED = {"manager": {"manager", "member", "reader"}, "member": {"member", "reader"}}
STOCK_ROLES = {"admin", "service", "advsvc", "manager", "member", "reader"}


def allowed(role: str, by_default: bool) -> bool:
    listed = set(CONF.mac_update.policy_roles)
    return bool(listed & IMPLIED.get(role, {role})) if listed else by_default


def _with_plain_accounts(test: Callable[["Cases"], None]) -> Callable[["Cases"], None]:
    """Skip where Tempest gives every account a role that decides the matter by itself.

    This is no optional feature: a run that cannot show the policy must not be certified.
    """

    @functools.wraps(test)
    def checked(self: "Cases") -> None:
        deciding = {CONF.identity.admin_role.lower(), "admin", "service", "advsvc", "manager"}
        added = accounts.added_roles()
        if found := [role for role in added if allowed(role, False) or role in deciding]:
            self.skipTest(f"[auth] tempest_roles gives every account the role {found[0]}")
        test(self)

    return checked


def _why_no_advsvc(test: type["Cases"]) -> str | None:
    # Keystone does not come with it, so with dynamic credentials the test adds it.
    return None if CONF.auth.use_dynamic_credentials else test.why_no_role("advsvc")


def _why_no_operator_policy(_: type["Cases"]) -> str | None:
    if set(CONF.mac_update.policy_roles) - STOCK_ROLES:
        return None
    return "[mac_update] policy_roles names no role of the operator's own"


class Cases(base.PortUpdateTest):
    """Who may update a MAC.

    The member, the manager and the reader share the project that owns the network.
    """

    features = {
        "manager-role": Feature(lambda test: test.why_no_role("manager")),
        "reader-role": Feature(lambda test: test.why_no_role("reader")),
        "advsvc-role": Feature(_why_no_advsvc),
        "operator-policy": Feature(_why_no_operator_policy),
    }

    @classmethod
    @functools.cache
    def persona(cls, name: str) -> Neutron:
        return Neutron(cls.get_client_manager(credential_type=name))

    @classmethod
    @functools.cache
    def advsvc(cls) -> Neutron:
        if cls.why_no_role("advsvc"):
            roles = cls.os_admin.roles_v3_client
            role = roles.create_role(name="advsvc", description=new_name("role"))["role"]
            cls.addClassResourceCleanup(roles.delete_role, role["id"])
        return cls.caller_with("advsvc")

    @classmethod
    @functools.cache
    def port_on_shared_network(cls) -> Json:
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

    def stranger(self, role: str) -> Neutron:
        if CONF.auth.use_dynamic_credentials:
            return self.persona(f"project_alt_{role}")
        # An accounts file has no such personas. Take the project's own manager out of the pool.
        self.persona("project_manager")
        caller = self.caller_with(role)
        if caller.project_id == self.owner.project_id:
            self.skipTest(f"[auth] test_accounts_file has no free {role} of another project")
        return caller

    def assert_verdict(self, is_allowed: bool, port: Json, caller: Neutron) -> None:
        if is_allowed:
            self.assert_accepted(port, by=caller)
        else:
            self.assert_refused(port, [FORBIDDEN], {}, *self.null_request(), by=caller)

    def assert_a_service_may(self, port: Json) -> None:
        """The rule admits the service role or, as the spec's own does, advsvc in its place."""
        service = self.caller_with("service")
        attempt = self.attempt(port, {"mac_address": new_mac()}, service)
        if attempt.answer.outcome != FORBIDDEN:
            self.assert_stored(attempt, by=service)
            return
        self.assert_untouched(attempt, FORBIDDEN)
        self.assertIsNone(self.lacks("advsvc-role"), "the service role got 403")
        advsvc = self.advsvc()
        if CONF.auth.use_dynamic_credentials:
            # Under the new defaults it takes the service role to reach another project's port.
            advsvc = self.caller_with("advsvc", "service")
        self.assert_accepted(port, by=advsvc)

    @proves("policy")
    @needs("service-role")
    @decorators.idempotent_id("6b479e1d-cbc5-4b2a-9fb9-5509c87f68bb")
    @_with_plain_accounts
    def test_service(self) -> None:
        if CONF.mac_update.policy_roles:
            service = self.caller_with("service")
            self.assert_verdict(allowed("service", True), self.shared_port(), service)
        else:
            self.assert_a_service_may(self.shared_port())

    @proves("policy")
    @needs("advsvc-role")
    @decorators.idempotent_id("96063c2c-a433-47ae-a886-218a1ce40657")
    @_with_plain_accounts
    def test_advsvc(self) -> None:
        advsvc, port = self.advsvc(), self.other_port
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
            if allowed("service", True) and not self.lacks("service-role"):
                self.assert_a_service_may(port)  # the workaround
            self.deviates("advsvc-refused", "Neutron answered 404 and changed nothing.")

    @proves("policy")
    @decorators.attr(type=["negative", "smoke"])
    @decorators.idempotent_id("23b4def8-3eec-4ad4-a2d3-6cc965a55edd")
    @_with_plain_accounts
    def test_member_who_owns_the_network(self) -> None:
        self.assert_verdict(allowed("member", False), self.shared_port(), self.owner)

    @proves("policy")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("5eb764d5-42bb-4964-b976-4ea82a793a45")
    @_with_plain_accounts
    def test_member_on_a_port_of_its_own_making(self) -> None:
        """It may choose the MAC at creation, but not change it, even on a bare-metal port."""
        chosen = {
            "name": new_name("port"),
            "mac_address": new_mac(),
            "device_owner": "baremetal:none",
        }
        if self.has_extension("binding"):
            chosen[base.VNIC_TYPE] = "baremetal"
        port = self.owner.create("ports", network_id=self.network["id"], fixed_ips=[], **chosen)
        self.addCleanup(self.admin.delete, f"ports/{port['id']}")
        self.assertEqual(chosen["mac_address"], port["mac_address"])
        self.assert_verdict(allowed("member", False), port, self.owner)

    @proves("policy", "update")
    @decorators.idempotent_id("02623a7b-8cae-4cb9-b897-e8abb45cd760")
    @_with_plain_accounts
    def test_admin_updates_the_mac_and_the_member_something_else(self) -> None:
        """The member's later update is allowed, and does not bring the old MAC back."""
        self.assertNotEqual(self.admin.project_id, self.owner.project_id)
        port = self.assert_accepted(self.other_port)
        rename = self.attempt(port, {"name": new_name("renamed")}, self.owner)
        self.assert_stored(rename, by=self.owner)

    @proves("policy")
    @needs("reader-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("f7309c49-10d0-4633-9816-1d80d7277d43")
    @_with_plain_accounts
    def test_reader(self) -> None:
        self.assert_refused(self.shared_port(), [FORBIDDEN], by=self.persona("project_reader"))

    @proves("policy")
    @needs("manager-role")
    @decorators.idempotent_id("1134861d-654a-4c43-91d1-95165e4efc29")
    @_with_plain_accounts
    def test_manager_who_owns_the_network(self) -> None:
        """The spec leaves the network's owner out, whatever its role in its own project."""
        manager = self.persona("project_manager")
        attempt = self.attempt(self.other_port, {"mac_address": new_mac()}, manager)
        if allowed("manager", False):
            self.assert_stored(attempt, by=manager)
        elif attempt.answer.status == 200 and not CONF.mac_update.policy_roles:
            self.assert_stored(attempt, by=manager)
            self.deviates("manager-allowed", "A manager changed a MAC on its project's network.")
        else:
            self.assert_untouched(attempt, FORBIDDEN)

    @proves("policy")
    @needs("rbac-policies")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("11c500b7-8891-43fe-99d2-39ace0a438d6")
    @_with_plain_accounts
    def test_member_on_a_shared_network(self) -> None:
        self.assert_verdict(allowed("member", False), self.port_on_shared_network(), self.owner)
        # The control: it is the caller that decides, not the kind of network.
        self.assert_accepted(self.port_on_shared_network())

    @proves("policy")
    @needs("manager-role", "rbac-policies")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("0329140e-bd50-4b88-a7ed-6f7d9cac041a")
    @_with_plain_accounts
    def test_manager_on_a_shared_network(self) -> None:
        manager = self.persona("project_manager")
        attempt = self.attempt(self.port_on_shared_network(), {"mac_address": new_mac()}, manager)
        if allowed("manager", False):
            self.assert_stored(attempt, by=manager)
        elif attempt.answer.status == 200 and not CONF.mac_update.policy_roles:
            self.assert_stored(attempt, by=manager)
            # The right reaches no further than the ports of the manager's own project.
            theirs = {"network_id": attempt.before["network_id"], "fixed_ips": []}
            port = self.plain_port({**theirs, "project_id": self.admin.project_id})
            self.assert_refused(port, HIDDEN, by=manager)
            self.deviates("foreign-manager", "A manager changed a MAC on another's network.")
        else:
            self.assert_untouched(attempt, FORBIDDEN)

    @proves("policy", "valid-unique")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("40866209-fedf-4858-ba21-f1ecf634df8a")
    @_with_plain_accounts
    def test_another_projects_port_on_the_network(self) -> None:
        """The network's owner may not change its MAC, and nobody may take it."""
        port = self.plain_port({"project_id": self.admin.project_id, "fixed_ips": []})
        self.assert_refused(port, [FORBIDDEN, *HIDDEN], by=self.owner)
        duplicate = self.attempt(self.shared_port(), {"mac_address": port["mac_address"]})
        self.assert_untouched(duplicate, base.MAC_IN_USE)

    @proves("policy")
    @needs("manager-role")
    @decorators.attr(type="negative")
    @decorators.idempotent_id("83f9ca1f-d827-411f-842e-adf2f2b97ed6")
    @_with_plain_accounts
    def test_member_and_manager_of_another_project(self) -> None:
        for role in ("member", "manager"):
            self.assert_refused(self.shared_port(), HIDDEN, by=self.stranger(role))

    @proves("policy")
    @needs("operator-policy")
    @decorators.idempotent_id("5f94c651-90ab-4ec2-b630-56948748ccbf")
    @_with_plain_accounts
    def test_operators_own_roles(self) -> None:
        """Each works on its holder's own ports, and opens no other project's."""
        for role in sorted(set(CONF.mac_update.policy_roles) - STOCK_ROLES):
            self.assertIsNone(self.why_no_role(role), "[mac_update] policy_roles names it")
            caller = self.caller_with("member", role)
            network = self.create_network(project_id=caller.project_id)
            port = self.plain_port({"network_id": network["id"], "project_id": caller.project_id})
            self.assert_accepted(port, by=caller)
            if caller.project_id != self.owner.project_id:
                self.assert_refused(self.shared_port(), HIDDEN, by=caller)
