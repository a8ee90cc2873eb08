"""Where a port can be bound."""

from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.api.cases import binding
from mac_update_tempest.tests.api.resources import new_name


class BindingTest(base.PortUpdateTest):
    features = {"binding-host": binding.Cases.features["binding-host"]}
    _hosts_to_try = vars(binding.Cases)["_hosts_to_try"]

    def find_binding_host(self, network_id: str) -> str:
        """The configured host, or the first agent's that binds a port of the network."""
        for host in self._hosts_to_try():
            probe = {"network_id": network_id, "fixed_ips": [], base.HOST: host}
            port = self.admin.create("ports", name=new_name("port"), **probe)
            self.admin.delete(f"ports/{port['id']}")
            if port[base.VIF_TYPE] not in rule.UNPLUGGED:
                return str(host)
        raise self.failureException(
            "No host binds a port. Name one that does in [mac_update] binding_host."
        )
