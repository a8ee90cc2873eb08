"""Neutron against a model of the spec. See docs/tests.md."""

import functools

from tempest import config
from tempest.lib import decorators

from mac_update_tempest.tests import accounts
from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api.base import FORBIDDEN
from mac_update_tempest.tests.api.binding_hosts import BindingTest
from mac_update_tempest.tests.api.model import builder, moves
from mac_update_tempest.tests.api.model.base import ModelTest
from mac_update_tempest.tests.api.model.live import LiveNeutron
from mac_update_tempest.tests.api.model.stage import AWAY, SUBPORT, Stage
from mac_update_tempest.tests.api.neutron import Neutron
from mac_update_tempest.tests.marks import needs, proves

CONF = config.CONF

_EXTENSIONS = (
    "fip-port-details",
    "qos",
    "quota_details",
    "rbac-policies",
    "revision-if-match",
    "security-group",
    "security-groups-remote-address-group",
    "trunk",
)


class NeutronModelTest(ModelTest, BindingTest):
    credentials = ["primary", "admin"]

    @proves("update", "unbound-only", "compute-only", "valid-unique")
    @needs("binding")
    @decorators.idempotent_id("0b6f6a52-5d0e-4c1b-9f0a-7a3c1e5d8b21")
    def test_sequences_match_the_model(self) -> None:
        """Seeded sequences of operations around MAC updates, with all compared after each step."""
        stage, known = self.set_stage(self._features(), ipv6_modes=3)
        features, making = set(stage.features), {}
        if "service" in features and self._refuses_the_service_role(known[SUBPORT]):
            features.remove("service")
        if self._creates_ports_in_bulk(known[AWAY]):
            features.add("bulk-ports")
        if not self.lacks("binding-host"):
            host = self.find_binding_host(known[AWAY])
            features.add("binding-host")
            known["$host"], making["$host"] = host, f"host={host}"
        if CONF.mac_update.model_rounds > 1 and self._route(known):
            features.add("floating-ips")
            making["$public"] = _ROUTING.format(known["$public"])
        stage = Stage(stage.subnets, features, stage.attributes)
        rounds = CONF.mac_update.model_rounds
        self.explore(
            LiveNeutron(stage, known, self.caller),
            lambda seed: builder.build_sequence(
                stage, seed, rounds, moves.opening, moves.MOVES, moves.LATER
            ),
            making,
        )

    @classmethod
    @functools.cache
    def caller(cls, role: str) -> Neutron:
        if role in ("admin", "member"):
            return cls.admin if role == "admin" else cls.owner
        if role == "service":
            return cls.caller_with(role)
        return Neutron(cls.get_client_manager(credential_type=f"project_{role}"))

    def _features(self) -> set[str]:
        features = {alias for alias in _EXTENSIONS if self.has_extension(alias)}
        if not self.lacks("port-mac-address-regenerate"):
            features.add("port-mac-address-regenerate")
        if self.tolerance().objection("spelling-kept"):
            features.add("spellings")
        # The model knows the default policy only, and callers who have no further role.
        added = set(accounts.added_roles())
        roles = [] if CONF.mac_update.policy_roles or added - {"member", "reader"} else ["member"]
        if CONF.auth.use_dynamic_credentials:
            features.add("own-project")
            roles += ["reader", "manager", "service"] if roles else []
        return features | {role for role in roles if role == "member" or not self.why_no_role(role)}

    def _refuses_the_service_role(self, port_id: str) -> bool:
        """Whether the rule for MACs does, as the spec's own would. `test_service` judges that."""
        path = f"ports/{port_id}"
        same = {"port": self.admin.get(path, fields="mac_address")}
        return self.caller("service").ask("PUT", path, same).outcome == FORBIDDEN

    def _creates_ports_in_bulk(self, network_id: str) -> bool:
        """Whether a bulk request works before any update. Without security groups it gets 500."""
        probe = {"network_id": network_id, "name": new_name("bulk"), "fixed_ips": []}
        answer = self.admin.ask("POST", "ports", {"ports": [probe]})
        if answer.status >= 400:
            self.attach("bulk-refused", {"status": answer.status, "answer": answer.body})
            return False
        for port in answer.body:
            self.admin.delete(f"ports/{port['id']}")
        return True

    def _route(self, known: dict[str, str]) -> bool:
        """Connect the stage to the public network, if the cloud has one."""
        public = CONF.network.public_network_id
        if not (public and CONF.network_feature_enabled.floating_ips) or self.lacks("router"):
            return False
        gateway = {"external_gateway_info": {"network_id": public}}
        router = self.create("routers", self.addCleanup, name=new_name("router"), **gateway)
        path, interface = f"routers/{router['id']}", {"subnet_id": known["$ipv4"]}
        self.admin.require("PUT", f"{path}/add_router_interface", interface)
        self.addCleanup(self.admin.require, "PUT", f"{path}/remove_router_interface", interface)
        known["$public"] = public
        return True


_ROUTING = """\
public={}
openstack router create --project $project --external-gateway $public router
openstack router add subnet router $ipv4"""
