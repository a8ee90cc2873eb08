"""Reading `ovs-ofctl dump-flows`."""

import re
from collections.abc import Mapping

from mac_update_tempest.tests.scenario.backend.hosts import Host

# The agent's bridges refuse versions that it does not speak itself.
PROTOCOLS = "OpenFlow10,OpenFlow13,OpenFlow14"
_NUMBER = re.compile(
    r"(?P<matched>\w+)=(?P<value>0x\w+)|(?:set_field|load):(?P<loaded>0x\w+)[/\w]*->(?P<set>\w+)"
)


def dump(host: Host, bridge: str, *options: str) -> str:
    return host.run("ovs-ofctl", "--no-stats", *options, "-O", PROTOCOLS, "dump-flows", bridge)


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


def with_names(flow: str, meanings: Mapping[str, Mapping[int, str]]) -> str:
    """The flow with a name for each number that it matches or sets, if `meanings` has one.

    `meanings` is by the field, such as reg14 or metadata.
    """

    def rename(found: re.Match[str]) -> str:
        field = (found["matched"] or found["set"]).lower().rpartition("_nx_")[2]
        number = found["value"] or found["loaded"]
        name = meanings.get(field.removeprefix("oxm_of_"), {}).get(int(number, 16))
        return found[0].replace(number, name, 1) if name else found[0]

    return _NUMBER.sub(rename, flow)


def split(flow: str) -> tuple[str, list[str]]:
    """The flow's match, and its actions. One with brackets, such as ct(...), stays whole."""
    match, _, text = flow.strip().partition(" actions=")
    actions: list[str] = []
    for piece in text.split(","):
        if actions and actions[-1].count("(") > actions[-1].count(")"):
            actions[-1] += f",{piece}"
        else:
            actions.append(piece)
    return match, actions


def number(flow: str, field: str) -> int | None:
    """The flow's cookie, or what it matches a field such as metadata against."""
    found = re.search(rf"\b{field}=(0x\w+)", flow)
    return int(found[1], 16) if found else None
