"""The hosts on which the tests try to bind a port."""

from tempest import config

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
