"""Neutron's OVN agent, in which the fix for `no-gratuitous-arp` sends its announcements."""

from collections.abc import Collection
from functools import partial

from hil.lab.definition import HOST, Part, Service
from hil.lab.parts.core import agent_alive, configured
from hil.lab.parts.switch import OVSDB

_BINARY = "neutron-ovn-agent"

OVN_AGENT = Part(
    services=(
        Service(
            "ovn-agent",
            configured(_BINARY, "neutron"),
            after=("backend",),
            ready=partial(agent_alive, host=HOST, binary=_BINARY),
            interval=0.5,
            venv="core",
        ),
    ),
    settings={
        "neutron": {
            # It is root already. With no extension, it serves no metadata.
            "agent": {"root_helper": "env", "extensions": ""},
            "ovs": {"ovsdb_connection": OVSDB},
        }
    },
)


def needs_ovn_agent(backend: str, fixes: Collection[str]) -> bool:
    return backend == "ovn" and "no-gratuitous-arp" in fixes
