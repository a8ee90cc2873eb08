"""Reading `ovs-ofctl dump-flows`."""

import re

from mac_update_tempest.tests.scenario.backend.hosts import Host

# The agent's bridges refuse versions that it does not speak itself.
PROTOCOLS = "OpenFlow10,OpenFlow13,OpenFlow14"


def dump(host: Host, bridge: str) -> str:
    return host.run("ovs-ofctl", "--no-stats", "-O", PROTOCOLS, "dump-flows", bridge)


def tables_naming(flows: str, mac: str) -> list[int]:
    """The table of each flow that the agent wrote for that MAC, in order.

    A flow with a timeout was learnt from traffic, and expires by itself.
    """
    spellings = re.compile(rf"{mac}|\b0x0*{int(mac.replace(':', ''), 16):x}\b")
    return sorted(
        int(table[1]) if (table := re.search(r"(?:^|\s)table=(\d+)", flow)) else 0
        for flow in flows.splitlines()
        if spellings.search(flow) and "hard_timeout=" not in flow
    )
