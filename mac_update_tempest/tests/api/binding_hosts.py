"""The hosts on which the tests try to bind a port."""

from tempest import config

from mac_update_tempest.tests.accounts import new_name
from mac_update_tempest.tests.api import base, rule
from mac_update_tempest.tests.base import MacUpdateMixin
from mac_update_tempest.tests.features import Feature

CONF = config.CONF

LIMIT = 3
# Agents that bind an ordinary port.
_SWITCHES = ("Open vSwitch agent", "OVN Controller", "Linux bridge agent")


def to_try(test: type[MacUpdateMixin]) -> list[str]:
    if CONF.mac_update.binding_host:
        return [CONF.mac_update.binding_host]
    switches = [agent for agent in test.agents() if agent["agent_type"].startswith(_SWITCHES)]
    return sorted({agent["host"] for agent in switches if agent["alive"]})[:LIMIT]


def none_binds(test: type[MacUpdateMixin]) -> BaseException:
    return test.failureException(
        f"Neutron binds no port on {', '.join(to_try(test))}. "
        "If it should not, name a host where it does in [mac_update] binding_host."
    )


def _why_none(test: type[MacUpdateMixin]) -> str | None:
    if to_try(test):
        return None
    return "the agent list has no live switch agent; set [mac_update] binding_host"


FEATURE = Feature(_why_none, needs=("binding",))


class BindingTest(base.PortUpdateTest):
    features = {"binding-host": FEATURE}

    def find_binding_host(self, network_id: str) -> str:
        """The configured host, or the first agent's that binds a port of the network."""
        for host in to_try(type(self)):
            probe = {"network_id": network_id, "fixed_ips": [], base.HOST: host}
            port = self.admin.create("ports", name=new_name("port"), **probe)
            self.admin.delete(f"ports/{port['id']}")
            if port[base.VIF_TYPE] not in rule.UNPLUGGED:
                return host
        raise none_binds(type(self))
