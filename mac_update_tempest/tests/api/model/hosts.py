"""Where a port can be bound."""

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, binding_hosts, rule


class BindingTest(base.PortUpdateTest):
    features = {"binding-host": binding_hosts.FEATURE}

    def find_binding_host(self, network_id: str) -> str:
        """The configured host, or the first agent's that binds a port of the network."""
        for host in binding_hosts.to_try(type(self)):
            probe = {"network_id": network_id, "fixed_ips": [], base.HOST: host}
            port = self.admin.create("ports", name=new_name("port"), **probe)
            self.admin.delete(f"ports/{port['id']}")
            if port[base.VIF_TYPE] not in rule.UNPLUGGED:
                return host
        raise binding_hosts.none_binds(type(self))
